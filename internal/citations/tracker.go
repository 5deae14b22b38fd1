// Package citations tracks which works the pages of wikis cite. It converts change events into deltas (identifiers
// added or removed), pushes the deltas to a receiver, looks up DOIs in Crossref, and erases the content that a wiki
// hides later.
//
// Start with [Tracker.NewTask]. Package cite extracts identifiers from wikitext, and package catalog stores the
// results.
package citations

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// batchSize is large because each request serves one wiki, and there are hundreds of wikis. The longer a batch
	// takes, the more events per wiki the next one has, so a rate limit increases latency without reducing throughput.
	batchSize = 2000
	// commitBatchSize is the maximum number of one wiki's events in a transaction.
	commitBatchSize = 100
	// maxConcurrentHosts keeps the queue for Wikimedia's rate limit short, because mirrors wait in the same queue.
	maxConcurrentHosts = 4
	// maxReplicationLag is how long an event waits for the API to reflect its change. A successful response is at
	// most five seconds out of date, because the API rejects requests if its database replica lags more than that.
	maxReplicationLag = time.Minute
	// maxOutageDelay limits how long a wiki's circuit stays open after a failed request.
	maxOutageDelay = 5 * time.Minute
)

// Options are the dependencies of a Tracker.
type Options struct {
	Config      config.Config
	Catalog     *catalog.Catalog
	Coordinator *coordination.Coordinator
	Journal     *journal.Journal
	WikiAccess  *access.Registry
	Wikis       *mediawiki.Pool
	Alerts      rule.Alerts
	// OnPushQueued is called after events have been appended to the journal of config.PushRule.
	OnPushQueued func()
}

// Tracker processes the events of a citations rule, and runs the related maintenance tasks. It is safe for concurrent
// use.
type Tracker struct {
	Options
	anonymousPool *mediawiki.Pool
	// configuredURLs maps a host name to the URLs of the configured wikis on that host.
	configuredURLs map[string][]string
	// breaker suspends requests to an unavailable wiki, by URL, so that its timeouts do not delay the other wikis.
	breaker retry.Breaker[string]
}

// New returns a Tracker that uses opts.
func New(opts Options) *Tracker {
	t := &Tracker{Options: opts, anonymousPool: opts.Wikis.WithoutCredentials(), configuredURLs: map[string][]string{}}
	for _, entry := range opts.Config.Wikis {
		parsedURL, _ := wiki.ParseURL(entry.URL) // The configuration is already validated.
		host := parsedURL.Hostname()
		t.configuredURLs[host] = append(t.configuredURLs[host], entry.URL)
	}
	return t
}

// NewTask returns the task of a citations rule. The rule's concurrency must be one.
func (t *Tracker) NewTask() rule.Task {
	return rule.Task{Select: t.filterEvents, Run: t.processEvents, BatchSize: batchSize}
}

var hostNamePattern = regexp.MustCompile(`^[a-z\d.-]+$`)

// listWikiURLs returns the URLs of the wikis on host that the tracker may query. An event can name any host, so only
// Wikimedia's wikis and configured wikis are allowed.
func (t *Tracker) listWikiURLs(host string) []string {
	if wiki.IsWikimedia(host) && hostNamePattern.MatchString(host) {
		return []string{"https://" + host}
	}
	return t.configuredURLs[host]
}

// isRelevant reports whether the tracker must process c.
func (t *Tracker) isRelevant(c change.Change) bool {
	settings := t.Config.Citations
	switch {
	case c.Kind == change.Irrelevant, c.Kind == change.Edited && c.Revision == 0, t.listWikiURLs(c.Domain) == nil:
		return false
	case c.Kind == change.VisibilityChanged || c.Kind == change.LogVisibilityChanged:
		// Visibility changes apply to every wiki and namespace, because earlier settings may have tracked them.
		return c.HiddenFlags.Has(wiki.HiddenUser | wiki.HiddenText)
	case c.Suppressed:
		return true
	case c.Kind != change.Moved && !slices.Contains(settings.Namespaces, c.Namespace):
		return false
	case len(settings.Wikis) == 0:
		return wiki.IsInDomain(c.Domain, "wikipedia.org") || t.configuredURLs[c.Domain] != nil
	}
	return slices.ContainsFunc(settings.Wikis, func(p config.Pattern) bool { return p.Matches(c.Domain) })
}

// filterEvents returns the relevant events, with their data reduced to the encoded change.
func (t *Tracker) filterEvents(_ context.Context, events []event.Event) (relevant []event.Event, _ error) {
	for _, e := range events {
		if c := change.Parse(e.Data); t.isRelevant(c) {
			e.Data = c.Encode()
			relevant = append(relevant, e)
		}
	}
	return relevant, nil
}

// pendingChange is an event that is being processed, with its parsed change and its result.
type pendingChange struct {
	change.Change
	event event.Event
	err   error
}

// processEvents may receive an event any number of times. The stored state of the page determines whether the event is
// already applied.
func (t *Tracker) processEvents(ctx context.Context, events []event.Event) []error {
	ctx = coordination.WithPriority(ctx, coordination.Background)
	changes := make([]pendingChange, len(events))
	byHost := map[string][]*pendingChange{}
	for i, e := range events {
		changes[i] = pendingChange{Change: change.Parse(e.Data), event: e}
		if t.isRelevant(changes[i].Change) {
			byHost[changes[i].Domain] = append(byHost[changes[i].Domain], &changes[i])
		}
	}
	var hosts errgroup.Group
	hosts.SetLimit(maxConcurrentHosts)
	for host, hostChanges := range byHost {
		hosts.Go(func() error {
			t.processHost(ctx, host, hostChanges)
			return nil
		})
	}
	_ = hosts.Wait() // Errors are recorded in each pendingChange.
	errs := make([]error, len(changes))
	for i := range changes {
		errs[i] = t.classifyResult(changes[i])
	}
	return errs
}

// processHost applies changes to the wikis on host, and sets the err of each change.
func (t *Tracker) processHost(ctx context.Context, host string, changes []*pendingChange) {
	var openErr error
	for _, wikiURL := range t.listWikiURLs(host) {
		s, err := t.openSite(ctx, wikiURL)
		if err != nil {
			openErr = err
			continue
		}
		var siteChanges, otherChanges []*pendingChange
		for _, pending := range changes {
			if pending.IsOnWiki(s.ID) {
				siteChanges = append(siteChanges, pending)
			} else {
				otherChanges = append(otherChanges, pending)
			}
		}
		for chunk := range slices.Chunk(siteChanges, commitBatchSize) {
			newBatch(t, s, chunk).run(ctx)
		}
		t.updateWikiAccess(ctx, s, siteChanges)
		changes = otherChanges
	}
	// The remaining changes may belong to a wiki whose ID is unknown because it could not be opened.
	for _, pending := range changes {
		pending.err = openErr
	}
}

// site is a wiki with a client for its API.
type site struct {
	mediawiki.Site
	url    string
	client *mediawiki.Client
}

// openSite returns the wiki at wikiURL. It may request the wiki's site information.
func (t *Tracker) openSite(ctx context.Context, wikiURL string) (site, error) {
	s := site{url: wikiURL}
	err := t.callWithBreaker(wikiURL, func() (err error) {
		s.client, s.Site, err = t.Wikis.GetConfiguredSite(ctx, wikiURL, t.Config.Contact)
		return err
	})
	return s, err
}

// callWithBreaker calls requests, unless the circuit of wikiURL is open, in which case it returns the last error.
// If the wiki is unavailable, the circuit opens for twice the duration of the failed call.
func (t *Tracker) callWithBreaker(wikiURL string, requests func() error) error {
	if outage, ok := t.breaker.GetOutage(wikiURL); ok && outage.IsOpen() {
		return outage.Cause
	}
	startTime := time.Now()
	err := requests()
	if isUnavailable(err) {
		t.breaker.RecordFailure(wikiURL, err, min(2*time.Since(startTime), maxOutageDelay))
	} else {
		t.breaker.RecordSuccess(wikiURL)
	}
	return err
}

func isUnavailable(err error) bool {
	return mediawiki.IsUnavailable(err) || errors.Is(err, context.DeadlineExceeded)
}

var (
	errNotReplicated     = errors.New("the wiki's API does not reflect the change yet")
	errCatchUpIncomplete = errors.New("the page has more missed revisions than one batch reads")
)

// classifyResult returns the rule's result for pending. An error that the event did not cause defers the event, which
// does not count as an attempt.
func (t *Tracker) classifyResult(pending pendingChange) error {
	if isUnavailable(pending.err) && time.Since(pending.event.ReceivedAt) > maxReplicationLag {
		t.Alerts.Raise(alert.RuleWaiting, fmt.Sprintf("citations are waiting for a wiki: %.300s", pending.err))
	}
	switch {
	case isUnavailable(pending.err), errors.Is(pending.err, errNotReplicated), errors.Is(pending.err, catalog.ErrConcurrentUpdate):
		return rule.NewDeferError(pending.event, pending.err.Error())
	case errors.Is(pending.err, errCatchUpIncomplete):
		return rule.DeferError{Reason: pending.err.Error()}
	}
	return pending.err
}
