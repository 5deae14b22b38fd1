package citations

import (
	"context"
	"slices"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
)

// applyRevision advances p to next. If earlier scanner rules extracted p.Cited, it rescans the last revision first, so
// that a change of the rules is not attributed to the editor of next.
func (b *batch) applyRevision(ctx context.Context, p *page, next revision) error {
	mayHaveOldRules := !b.hasCurrentRules[p.PageID] && !p.Absent && p.Last.ID != 0
	if mayHaveOldRules && next.dependsOnRulesVersion && !slices.Equal(p.Cited, next.cited) {
		if err := b.rescanLastRevision(ctx, p); err != nil {
			return err
		}
	}
	b.advancePage(p, next)
	if next.readable {
		b.hasCurrentRules[p.PageID] = true
	}
	return nil
}

// rescanLastRevision replaces p.Cited without producing deltas. If the revision is no longer readable, the stored set
// is kept.
func (b *batch) rescanLastRevision(ctx context.Context, p *page) error {
	last := b.revisions[p.Last.ID]
	if last.PageID == 0 {
		if err := b.client.FetchPageRevisions(ctx, []int64{p.Last.ID}, func(v mediawiki.PageRevision) { last = scanRevision(v) }); err != nil {
			return err
		}
	}
	if !last.dependsOnRulesVersion || slices.Equal(p.Cited, last.cited) {
		return nil
	}
	if err := b.Catalog.DeleteIndexedCitations(ctx, p.PageKey, p.Cited.Without(last.cited)); err != nil {
		return err
	}
	p.Cited = last.cited
	p.Unindexed = true
	return nil
}
