package citations

import (
	"context"
	"slices"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
)

// A presence change is a deletion, a restoration or a move that takes a page out of the tracked namespaces, or into
// them. The API returns only the final state, so each presence change is derived from its event, and a duplicate event
// is recognized by its time.

func (b *batch) applyDeletion(ctx context.Context, c change.Change) (err error) {
	// A RecentChanges entry has only the title, which may belong to another page by now.
	if c.PageID == 0 {
		if c.PageID, err = b.client.FindDeletedPageID(ctx, c.Titles[0], c.LogID); err != nil {
			return err
		}
		if c.PageID == 0 {
			return errNotReplicated
		}
	}
	if err := b.loadPages(ctx, c.PageID); err != nil {
		return err
	}
	p := b.pages[c.PageID]
	if !p.isTracked {
		return nil // The page has no deltas to reverse, and its text is no longer available.
	}
	if c.Time.Unix() == p.PresenceChangedAt && !p.Absent {
		// The page was restored in the same second, so this may be a duplicate of the deletion before that restoration.
		if exists, err := b.client.HasPage(ctx, p.PageID); exists || err != nil {
			return err
		}
	}
	b.markAbsent(p, c, cite.Deletion)
	if c.Suppressed {
		// The flag is saved with the deltas of the deletion. The commit then erases the editor names.
		p.Suppressed = true
		p.changed = true
		b.hidden.SuppressedPages = append(b.hidden.SuppressedPages, p.PageID)
	}
	return nil
}

func (b *batch) applyRestoration(ctx context.Context, c change.Change) error {
	p, last, err := b.findPageAtChange(ctx, c, c.Titles[0])
	if err != nil {
		return err
	}
	b.markPresent(p, last, c, cite.Restoration)
	b.update.RestoredPages = append(b.update.RestoredPages, p.PageID)
	return nil
}

func (b *batch) applyMove(ctx context.Context, c change.Change) error {
	p, last, err := b.findPageAtChange(ctx, c, c.MovedTo)
	if err != nil {
		return err
	}
	if last.Title != c.MovedTo {
		return errNotReplicated
	}
	wasInTrackedNamespace := slices.Contains(b.Config.Citations.Namespaces, c.Namespace)
	isInTrackedNamespace := slices.Contains(b.Config.Citations.Namespaces, last.Namespace)
	switch {
	case !isInTrackedNamespace && p.isTracked:
		b.markAbsent(p, c, cite.Move)
		p.MovedTo = last.Title
		p.changed = true
	case isInTrackedNamespace && !wasInTrackedNamespace:
		b.markPresent(p, last, c, cite.Move)
	case isInTrackedNamespace && p.isTracked:
		p.markVisible(last.Title)
	}
	return nil
}

// applyHistoryChange applies an import or a history merge, either of which can change the last revision of a page.
func (b *batch) applyHistoryChange(ctx context.Context, c change.Change) error {
	p, last, err := b.findPageAtChange(ctx, c, c.Titles[0])
	if err != nil || !p.isTracked {
		return err
	}
	return b.advanceTo(ctx, p, last)
}

// findPageAtChange returns the page that c affects, and its last revision at the time of c.
func (b *batch) findPageAtChange(ctx context.Context, c change.Change, title string) (*page, revision, error) {
	span := mediawiki.HistoryRange{Title: title, From: c.Time.Unix()}
	// The page ID of a log entry is from before the change, so the page of a log entry is found by title.
	if c.LogID == 0 {
		span.PageID = c.PageID
	}
	last, lastReadable, err := b.findLastRevision(ctx, span, func(revision) bool { return true })
	if err != nil {
		return nil, last, err
	}
	if last.ID == 0 {
		return nil, last, errNotReplicated
	}
	last.cited = lastReadable.cited
	err = b.loadPages(ctx, last.PageID)
	return b.pages[last.PageID], last, err
}

// markAbsent removes all citations of p, unless c is older than the state of p.
func (b *batch) markAbsent(p *page, c change.Change, cause cite.Cause) {
	if c.Time.Unix() >= max(p.PresenceChangedAt, p.Last.Time) {
		b.setPresence(p, c, cause, true, nil)
	}
}

// markPresent adds the citations of last to p if p is absent or untracked, unless c is older than its last presence
// change.
func (b *batch) markPresent(p *page, last revision, c change.Change, cause cite.Cause) {
	// A restoration can also add revisions to a page that exists, which is not a presence change.
	if p.isTracked && !p.Absent || c.Time.Unix() < p.PresenceChangedAt {
		return
	}
	if !p.isTracked {
		p.isTracked = true
		p.Absent = true
		p.Since = last.Time
	}
	p.markVisible(last.Title)
	p.Last = last.Edit
	b.setPresence(p, c, cause, false, last.cited)
}

func (b *batch) setPresence(p *page, c change.Change, cause cite.Cause, absent bool, cited cite.Set) {
	p.PresenceChangedAt = c.Time.Unix()
	p.changed = true
	if p.Absent == absent {
		return
	}
	p.Absent = absent
	p.PresenceChangeCount++
	b.recordDeltas(p, cite.PageChange{Cause: cause, Time: c.Time, Editor: c.Performer, LogID: c.LogID}, cited)
}
