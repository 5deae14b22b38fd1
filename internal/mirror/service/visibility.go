package service

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// RecordVisibilityChanges makes private each mirror in which one of changes hides or deletes content. It is idempotent.
// The changes are those that change.ParseVisibilityChange returns.
func RecordVisibilityChanges(ctx context.Context, mirrors *catalog.Catalog, changes []change.Change) error {
	// The changes are applied in order, because a move changes which mirror a later title refers to.
	for _, c := range changes {
		candidates, err := mirrors.ListMirrorsOfPage(ctx, c.PageID, c.Titles[0])
		if err != nil {
			return err
		}
		for _, m := range candidates {
			if !affectsMirror(c, m) {
				continue
			}
			if err := recordVisibilityChange(ctx, mirrors, c, m); err != nil {
				return err
			}
		}
	}
	return nil
}

func recordVisibilityChange(ctx context.Context, mirrors *catalog.Catalog, c change.Change, m catalog.Mirror) error {
	pending := catalog.PendingVisibilityChange{PageKey: m.PageKey, Flags: c.HiddenFlags, ChangedAt: c.Time, ReportedAt: time.Now()}
	if c.Time.IsZero() || c.Time.After(pending.ReportedAt) {
		pending.ChangedAt = pending.ReportedAt
	}
	// Several streams report the same change, and the times of recentchange have only second precision.
	pending.ChangedAt = pending.ChangedAt.Truncate(time.Second)

	revisions := c.IDs
	switch {
	case c.Kind == change.Moved:
		return mirrors.RecordMove(ctx, m.PageKey, c.MovedTo)
	case c.Kind == change.Deleted && c.PageID == 0:
		// The title may have been that of a redirect which the mirror's page has since replaced, so the next full sync decides.
		unverified := catalog.PendingVisibilityChange{PageKey: m.PageKey, Revision: catalog.WholePage, ReportedAt: pending.ReportedAt}
		return mirrors.RecordVisibilityChanges(ctx, unverified)
	case c.Kind == change.Deleted:
		revisions = []int64{catalog.WholePage}
		pending.Flags = wiki.HiddenText | wiki.HiddenUser | wiki.HiddenComment
	case c.Kind == change.Restored:
		revisions = []int64{catalog.WholePage}
		pending.Flags = 0
	}
	var pendingChanges []catalog.PendingVisibilityChange
	for _, revision := range revisions {
		pending.Revision = revision
		if pending.Flags != 0 {
			pendingChanges = append(pendingChanges, pending)
		} else if err := mirrors.RevertVisibilityChange(ctx, m.PageKey, revision, pending.ChangedAt); err != nil {
			return err
		}
	}
	if err := mirrors.RecordVisibilityChanges(ctx, pendingChanges...); err != nil || !c.Suppressed {
		return err
	}
	return mirrors.RecordSuppression(ctx, m.PageKey)
}
