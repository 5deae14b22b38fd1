package citations

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
)

// batch processes a group of events of one wiki. It fetches the revisions that they need in bulk, applies the events in
// order in memory, and commits the result in one transaction.
type batch struct {
	*Tracker
	site
	changes []*pendingChange

	// deferredEdits are the stored edits of the same titles that an earlier batch could not apply.
	deferredEdits []catalog.DeferredEdit
	revisions     map[int64]revision
	// earliestEdits maps a page ID to the first of the page's edits in changes and deferredEdits.
	earliestEdits map[int64]revision
	pages         map[int64]*page
	// hasCurrentRules contains the IDs of the pages whose Cited this batch has extracted, with the current scanner
	// rules.
	hasCurrentRules map[int64]bool
	update          catalog.CitationUpdate
	hidden          catalog.HiddenContent
}

// revision is a mediawiki.PageRevision whose text has been replaced by the citations in it.
type revision struct {
	mediawiki.PageRevision
	cited cite.Set
	// readable is false if the text is hidden or missing.
	readable bool
	// dependsOnRulesVersion is set if earlier scanner rules extract a different set from the text.
	dependsOnRulesVersion bool
}

func scanRevision(v mediawiki.PageRevision) revision {
	text, readable := v.GetMainText()
	v.Slots = nil
	cited, dependsOnRulesVersion := cite.ScanVersioned(text)
	return revision{PageRevision: v, cited: cited, readable: readable, dependsOnRulesVersion: dependsOnRulesVersion}
}

func newBatch(t *Tracker, s site, changes []*pendingChange) *batch {
	return &batch{
		Tracker:         t,
		site:            s,
		changes:         changes,
		revisions:       map[int64]revision{},
		earliestEdits:   map[int64]revision{},
		pages:           map[int64]*page{},
		hasCurrentRules: map[int64]bool{},
		update:          catalog.CitationUpdate{Wiki: s.ID},
		hidden:          catalog.HiddenContent{Wiki: s.ID},
	}
}

// run applies and commits the changes, and sets the err of each.
func (b *batch) run(ctx context.Context) {
	fetchErr := b.callWithBreaker(b.url, func() error { return b.fetch(ctx) })
	for _, pending := range b.changes {
		switch {
		case pending.Kind == change.VisibilityChanged || pending.Kind == change.LogVisibilityChanged:
			addHiddenChange(&b.hidden, pending.Change)
		case fetchErr != nil:
			pending.err = fetchErr
		default:
			pending.err = b.callWithBreaker(b.url, func() error { return b.apply(ctx, pending) })
		}
		// After maxReplicationLag, assume that the revision or page has been deleted. If it has not, the page's next
		// edit applies the change.
		if errors.Is(pending.err, errNotReplicated) && time.Since(pending.event.ReceivedAt) > maxReplicationLag {
			pending.err = nil
		}
	}
	// Commit the changes that were applied, even if ctx expired before the others.
	if err := b.commit(context.WithoutCancel(ctx)); err != nil {
		for _, pending := range b.changes {
			pending.err = err
		}
	}
}

// fetch loads the revision of each edit, its parent, and its page. It skips the revisions whose citations are already
// stored.
func (b *batch) fetch(ctx context.Context) (err error) {
	var editIDs, idsToFetch []int64
	var titles []string
	sizes := map[int64]int{}
	for _, pending := range b.changes {
		if pending.Kind == change.Edited {
			editIDs = append(editIDs, pending.Revision)
			idsToFetch = append(idsToFetch, pending.Revision, pending.Parent)
			titles = append(titles, pending.Titles[0])
			sizes[pending.Revision] = pending.RevisionSize
			sizes[pending.Parent] = pending.RevisionSize // An estimate: the event has no size for the parent.
		}
	}
	if b.deferredEdits, err = b.Catalog.ListDeferredEdits(ctx, b.ID, titles); err != nil {
		return err
	}
	for _, edit := range b.deferredEdits {
		editIDs = append(editIDs, edit.Revision)
		idsToFetch = append(idsToFetch, edit.Revision)
	}
	storedIDs, err := b.Catalog.FilterLastRevisions(ctx, b.ID, idsToFetch)
	if err != nil {
		return err
	}
	for _, id := range storedIDs {
		b.revisions[id] = revision{} // A zero PageID means that the revision is already applied.
	}
	slices.Sort(idsToFetch)
	idsToFetch = slices.DeleteFunc(slices.Compact(idsToFetch), func(id int64) bool {
		_, isStored := b.revisions[id]
		return isStored || id == 0
	})
	if err := b.fetchRevisions(ctx, idsToFetch, sizes); err != nil {
		return err
	}
	slices.Sort(editIDs)
	for _, id := range slices.Backward(editIDs) {
		if r := b.revisions[id]; r.PageID != 0 {
			b.earliestEdits[r.PageID] = r
		}
	}
	return b.loadPages(ctx, slices.Collect(maps.Keys(b.earliestEdits))...)
}

func (b *batch) fetchRevisions(ctx context.Context, ids []int64, sizes map[int64]int) error {
	var mu sync.Mutex
	var requests errgroup.Group
	for _, revisionIDs := range mediawiki.SplitIntoBatches(ids, sizes) {
		requests.Go(func() error {
			return b.client.FetchPageRevisions(ctx, revisionIDs, func(v mediawiki.PageRevision) {
				r := scanRevision(v)
				mu.Lock()
				defer mu.Unlock()
				b.revisions[r.ID] = r
			})
		})
	}
	return requests.Wait()
}

// loadPages reads the pages with ids from the catalog into b.pages, and determines whether an anonymous client can read
// each.
func (b *batch) loadPages(ctx context.Context, ids ...int64) (err error) {
	ids = slices.DeleteFunc(ids, func(id int64) bool { return b.pages[id] != nil })
	var readable map[int64]bool
	if b.client.HasLogin() {
		if readable, err = b.checkAnonymousAccess(ctx, b.site, ids); err != nil {
			return err
		}
	}
	stored, err := b.Catalog.ListCitingPages(ctx, b.ID, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		b.pages[id] = &page{Wiki: b.ID, PageID: id, readable: readable[id] || !b.client.HasLogin()}
	}
	for _, p := range stored {
		b.pages[p.PageID].CitingPage = p
		b.pages[p.PageID].isTracked = true
	}
	return nil
}

// commit saves the changed pages, their deltas and the edits that failed, and then applies b.hidden.
func (b *batch) commit(ctx context.Context) error {
	deferredTitles := map[string]bool{}
	for _, pending := range b.changes {
		if pending.Kind == change.Edited && pending.err != nil {
			deferredTitles[pending.Titles[0]] = true
			edit := catalog.DeferredEdit{Title: pending.Titles[0], Revision: pending.Revision}
			b.update.DeferredEdits = append(b.update.DeferredEdits, edit)
		}
	}
	for _, edit := range b.deferredEdits {
		if !deferredTitles[edit.Title] {
			b.update.ResolvedTitles = append(b.update.ResolvedTitles, edit.Title)
		}
	}
	b.redactEditors()
	for _, p := range b.pages {
		if p.changed {
			b.update.Pages = append(b.update.Pages, p.CitingPage)
		}
	}
	err := b.Catalog.SaveCitations(ctx, b.update)
	if err == nil && len(b.update.Pushes) > 0 {
		b.OnPushQueued()
	}
	// Hidden content must be erased even if the update was not saved.
	hideErr := b.Catalog.ApplyHiddenContent(ctx, b.hidden)
	return cmp.Or(err, hideErr)
}
