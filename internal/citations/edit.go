package citations

import (
	"cmp"
	"context"
	"slices"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
)

// maxCatchUpRevisions limits how many missed revisions of one page a batch reads, so that other events are not delayed.
const maxCatchUpRevisions = 4 * mediawiki.MaxBatchRevisions

// apply applies one change to its page in memory.
func (b *batch) apply(ctx context.Context, pending *pendingChange) error {
	pending.Time = cmp.Or(pending.Time, pending.event.ReceivedAt)
	switch pending.Kind {
	case change.Deleted:
		return b.applyDeletion(ctx, pending.Change)
	case change.Restored:
		return b.applyRestoration(ctx, pending.Change)
	case change.HistoryChanged:
		return b.applyHistoryChange(ctx, pending.Change)
	case change.Moved:
		return b.applyMove(ctx, pending.Change)
	}
	target, isFetched := b.revisions[pending.Revision]
	if !isFetched {
		return errNotReplicated
	}
	if target.PageID == 0 {
		return nil // The revision is already applied.
	}
	p := b.pages[target.PageID]
	if !p.isTracked {
		if err := b.startTrackingBefore(ctx, p, b.earliestEdits[p.PageID]); err != nil {
			return err
		}
	}
	return b.advanceTo(ctx, p, target)
}

// startTrackingBefore starts tracking p from the last readable revision before first, or from an empty set if there is
// none.
func (b *batch) startTrackingBefore(ctx context.Context, p *page, first revision) error {
	baseline := b.revisions[first.ParentID]
	if first.ParentID != 0 && (!baseline.readable || baseline.PageID != p.PageID) {
		var err error
		isEarlier := func(r revision) bool { return r.Compare(first.Edit) < 0 }
		_, baseline, err = b.findLastRevision(ctx, mediawiki.HistoryRange{PageID: p.PageID, From: first.Time}, isEarlier)
		if err != nil {
			return err
		}
	}
	// Start at the parent of first: the revisions between the baseline and first are unreadable, so they need not be
	// fetched.
	baseline.ID = first.ParentID
	baseline.Time = min(cmp.Or(baseline.Time, first.Time), first.Time)
	p.startTracking(baseline, first.Title)
	b.hasCurrentRules[p.PageID] = true
	return nil
}

// findLastRevision returns the newest revision in span for which matches is true, and the newest such revision that is
// readable.
func (b *batch) findLastRevision(
	ctx context.Context, span mediawiki.HistoryRange, matches func(revision) bool,
) (last, lastReadable revision, _ error) {
	for v, err := range b.client.IterateRevisions(ctx, span) {
		if err != nil {
			return last, lastReadable, err
		}
		r := scanRevision(v)
		if !matches(r) {
			continue
		}
		if last.ID == 0 {
			last = r
		}
		if r.readable {
			return last, r, nil
		}
	}
	return last, lastReadable, nil
}

// advanceTo applies the revisions of p up to and including target. It uses b.revisions if they form an unbroken chain
// of parents from target to p.Last, and lists the revisions from the wiki otherwise.
func (b *batch) advanceTo(ctx context.Context, p *page, target revision) error {
	if !p.isBefore(target.Edit) {
		return nil
	}
	chain := []revision{target}
	for r := target; r.ParentID != p.Last.ID; {
		parent := b.revisions[r.ParentID]
		if parent.PageID != p.PageID || parent.ID >= r.ID || !p.isBefore(parent.Edit) {
			return b.catchUpTo(ctx, p, target)
		}
		chain = append(chain, parent)
		r = parent
	}
	for _, r := range slices.Backward(chain) {
		if err := b.applyRevision(ctx, p, r); err != nil {
			return err
		}
	}
	return nil
}

// catchUpTo lists and applies the revisions between p.Last and target, and then applies target. It returns
// errCatchUpIncomplete after maxCatchUpRevisions.
func (b *batch) catchUpTo(ctx context.Context, p *page, target revision) error {
	appliedCount := 0
	for v, err := range b.client.IterateRevisions(ctx, mediawiki.HistoryRange{PageID: p.PageID, From: p.Last.Time, To: target.Time}) {
		if err != nil {
			return err
		}
		if v.ID >= target.ID || !p.isBefore(v.Edit) {
			continue
		}
		if err := b.applyRevision(ctx, p, scanRevision(v)); err != nil {
			return err
		}
		appliedCount++
		if appliedCount == maxCatchUpRevisions {
			return errCatchUpIncomplete
		}
	}
	return b.applyRevision(ctx, p, target)
}
