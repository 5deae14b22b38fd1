package citations

import (
	"time"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// page is the in-memory state of a page during a batch.
type page struct {
	catalog.CitingPage
	// isTracked is set once the page has a last revision, or is known to have had none.
	isTracked bool
	// changed is set if the batch must save the page.
	changed bool
	// readable is set if an anonymous client can currently read the page.
	readable bool
}

// isBefore reports whether edit has not been applied to p yet.
func (p *page) isBefore(edit wiki.Edit) bool {
	// Edits from before a deletion reappear when the page is restored. The restoration's own event accounts for them.
	return edit.ID > p.Last.ID && edit.Time >= p.Last.Time && (!p.Absent || edit.Time > p.PresenceChangedAt)
}

// markVisible records that the wiki currently returns the page under title.
func (p *page) markVisible(title string) {
	// The citations of a page that was private have not been looked up in Crossref. Indexing the page again queues
	// them.
	p.Unindexed = p.Unindexed || p.readable && !p.Public && len(p.Cited) > 0
	p.Title = title
	p.MovedTo = ""
	p.Public = p.readable
	p.Suppressed = false
	p.changed = true
}

// startTracking sets the revision from which p is tracked. It produces no deltas.
func (p *page) startTracking(baseline revision, title string) {
	p.isTracked = true
	p.Since = baseline.Time
	p.Last = baseline.Edit
	p.Cited = baseline.cited
	p.Unindexed = len(baseline.cited) > 0
	p.FirstRevision = baseline.ID
	p.markVisible(title)
}

// releasePage clears p.Withheld before p.Cited is replaced. The identifiers that only the hidden text contained are
// then erased in the transaction that stores their removal.
func (b *batch) releasePage(p *page) {
	if p.Withheld {
		p.Withheld = false
		b.update.ReleasedPages = append(b.update.ReleasedPages, p.PageID)
	}
}

// advancePage applies r, the next revision of p. An unreadable revision produces no deltas: its changes are attributed
// to the next readable one.
func (b *batch) advancePage(p *page, r revision) {
	p.markVisible(r.Title)
	p.Last = r.Edit
	p.Absent = false
	if r.readable {
		b.recordDeltas(p, cite.PageChange{Cause: cite.Edit, Time: time.Unix(r.Time, 0).UTC(), Editor: r.User}, r.cited)
	} else if r.Hidden.Has(wiki.HiddenText) {
		// The revision that p.Cited comes from may have been hidden together with r. A later revision will release the
		// page, because a wiki never hides the current text.
		p.Withheld = true
	}
}

// recordDeltas replaces p.Cited with cited. It adds the resulting deltas to the update, with their Crossref lookups and
// pushes.
func (b *batch) recordDeltas(p *page, pageChange cite.PageChange, cited cite.Set) {
	b.releasePage(p)
	pageChange.PageKey = p.PageKey
	pageChange.Title = p.Title
	pageChange.Revision = p.Last.ID
	pageChange.PresenceChangeCount = p.PresenceChangeCount
	for _, delta := range pageChange.ComputeDeltas(p.Cited, cited) {
		b.update.Deltas = append(b.update.Deltas, delta)
		if delta.Action == cite.Add && delta.Type == cite.DOI && (p.Public || b.Config.Citations.Crossref.Private) {
			b.update.DOIsToLookUp = append(b.update.DOIsToLookUp, delta.ID)
		}
		if shouldPush(b.Config.Citations.Push, p, delta) {
			b.update.PushRule = config.PushRule
			b.update.Pushes = append(b.update.Pushes, newPushEvent(b.Site, delta))
		}
	}
	p.Cited = cited
	p.changed = true
}

// shouldPush reports whether settings, which may be nil, select delta of page p. The Cocytus format supports only DOIs.
func shouldPush(settings *config.Push, p *page, delta cite.Delta) bool {
	if settings == nil || !p.Public && !settings.Private {
		return false
	}
	return settings.Format != config.CocytusFormat || delta.Type == cite.DOI
}
