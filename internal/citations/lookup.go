package citations

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/citations/crossref"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const (
	// notFoundTTL is short because Crossref takes some time to index a new DOI.
	notFoundTTL     = 24 * time.Hour
	failedLookupTTL = 10 * time.Minute
	// privateLookupDelay is how long the lookup of a DOI that is not public is postponed.
	privateLookupDelay = time.Hour
)

// IndexCitations indexes one batch of the citations that pages had when tracking started, so that queries find them.
// It then sleeps for twice the time that this took, which leaves the store available to other writers.
func (t *Tracker) IndexCitations(ctx context.Context) error {
	const rowsPerBatch = 1000
	startTime := time.Now()
	indexErr := t.Catalog.IndexCitations(ctx, rowsPerBatch, t.Config.Citations.Crossref.Private)
	sleepErr := clock.Sleep(ctx, 2*time.Since(startTime))
	return cmp.Or(indexErr, sleepErr)
}

// IsLookupDue reports whether at least one Crossref lookup is due.
func (t *Tracker) IsLookupDue(ctx context.Context) (bool, error) {
	due, err := t.Catalog.ListDueWorks(ctx, 1)
	return len(due) > 0, err
}

// LookUpWorks looks up one batch of the due DOIs in Crossref. A failed lookup is rescheduled, so that it cannot block
// the others.
func (t *Tracker) LookUpWorks(ctx context.Context, client *crossref.Client) error {
	due, err := t.listPermittedLookups(ctx)
	if err != nil || len(due) == 0 {
		return err
	}
	works, lookupErr := client.FetchWorks(ctx, listDOIs(due))
	failed := map[string]bool{}
	for i, previous := range due {
		work, succeeded := works[previous.DOI]
		isFirstResult := previous.Lookup == "" || previous.Lookup == cite.Failed
		if work.Lookup == cite.NotFound && isFirstResult && lookupErr == nil {
			work.Agency, lookupErr = client.FetchAgency(ctx, previous.DOI)
			succeeded = lookupErr == nil
		}
		if agency := cmp.Or(work.Agency, previous.Agency); work.Lookup == cite.NotFound && agency != "" {
			work.Lookup = cite.OtherAgency
			work.Agency = agency
		}
		failed[previous.DOI] = !succeeded
		if !succeeded || previous.Lookup == cite.Found && work.Lookup != cite.Found {
			// Keep the previous result, which may include a retraction.
			due[i].Lookup = cmp.Or(previous.Lookup, cite.Failed)
			continue
		}
		due[i].Work = work
		if work.Retracted && !previous.Retracted {
			t.raiseRetractionAlert(ctx, due[i])
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	refreshInterval := t.Config.Citations.Crossref.RefreshInterval.Duration
	saveErr := t.Catalog.SaveWorks(ctx, due, func(work catalog.DueWork) time.Duration {
		switch {
		case failed[work.DOI]:
			return min(failedLookupTTL, refreshInterval)
		case work.Lookup == cite.NotFound:
			return min(notFoundTTL, refreshInterval)
		}
		return refreshInterval
	})
	return cmp.Or(saveErr, lookupErr)
}

// listPermittedLookups returns one batch of due lookups. It postpones those whose DOIs have become private since they
// were queued.
func (t *Tracker) listPermittedLookups(ctx context.Context) ([]catalog.DueWork, error) {
	due, err := t.Catalog.ListDueWorks(ctx, crossref.BatchSize)
	if err != nil || t.Config.Citations.Crossref.Private {
		return due, err
	}
	dois := listDOIs(due)
	publicDOIs, err := t.Catalog.ListPublicDOIs(ctx, dois)
	if err != nil {
		return nil, err
	}
	due = slices.DeleteFunc(due, func(work catalog.DueWork) bool { return !slices.Contains(publicDOIs, work.DOI) })
	privateDOIs := slices.DeleteFunc(dois, func(doi string) bool { return slices.Contains(publicDOIs, doi) })
	return due, t.Catalog.PostponeWorks(ctx, privateDOIs, privateLookupDelay)
}

func listDOIs(works []catalog.DueWork) []string {
	dois := make([]string, len(works))
	for i, work := range works {
		dois[i] = work.DOI
	}
	return dois
}

func (t *Tracker) raiseRetractionAlert(ctx context.Context, work catalog.DueWork) {
	filter := catalog.CitationFilter{IncludePrivate: true, Identifier: cite.Identifier{Type: cite.DOI, ID: work.DOI}}
	// If the store is unavailable, saving the work fails too, so the next lookup raises the alert.
	citing, _ := t.Catalog.ListCitations(ctx, filter, 0, 2)
	if len(citing) == 0 {
		return
	}
	location := fmt.Sprintf("%s on %s", citing[0].Title, citing[0].Wiki.Host())
	if len(citing) > 1 {
		location += " and elsewhere"
	}
	t.Alerts.Raise(alert.Retraction, fmt.Sprintf("%s (%.150s) is retracted, and is cited in %s", work.DOI, work.Title, location))
}
