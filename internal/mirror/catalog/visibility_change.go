package catalog

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// WholePage is the Revision of a pending visibility change that applies to the page and not to one revision, such as a
// deletion.
const WholePage = 0

// PendingVisibilityChange is a report that a wiki hides content which a mirror may still contain. While one is stored, the mirror
// is not public, and the service retries its sync.
type PendingVisibilityChange struct {
	wiki.PageKey
	Revision int64
	// Flags are the parts of the revision that are reported as hidden. If Flags is zero, any full sync that starts
	// after ReportedAt resolves the change.
	Flags wiki.VisibilityFlags
	// ChangedAt is the time of the change on the wiki, and ReportedAt is when wikiflow received the report.
	ChangedAt, ReportedAt time.Time
	// Suspected is set if the report is ambiguous. The operator can then override it by publishing the mirror.
	Suspected bool
}

// RecordVisibilityChanges stores changes, which makes their mirrors private, and marks their remote repositories as outdated. It
// is idempotent. If a revision is reported twice, the Flags of the report with the later ChangedAt are kept.
func (c *Catalog) RecordVisibilityChanges(ctx context.Context, changes ...PendingVisibilityChange) error {
	if len(changes) == 0 {
		return nil
	}
	return c.db.WriteDurably(ctx, func(tx *db.Tx) {
		for _, change := range changes {
			tx.ExecPrepared(`INSERT INTO pending_hidings VALUES ($1, $2, $3, $4, $5, $6, $7)`+mergeVisibilityChange,
				change.Wiki, change.PageID, change.Revision, int64(change.Flags),
				db.ToMillis(change.ChangedAt), change.ReportedAt.UnixMilli(), change.Suspected)
			markRemoteOutdated(tx, change.PageKey)
		}
	})
}

// mergeVisibilityChange is the conflict clause of every insertion into pending_hidings.
const mergeVisibilityChange = ` ON CONFLICT (wiki, page_id, revision) DO UPDATE SET
	flags = CASE WHEN excluded.changed_at >= pending_hidings.changed_at THEN excluded.flags ELSE pending_hidings.flags END,
	changed_at = CASE WHEN excluded.changed_at >= pending_hidings.changed_at
		THEN excluded.changed_at ELSE pending_hidings.changed_at END,
	reported_at = CASE WHEN excluded.reported_at >= pending_hidings.reported_at
		THEN excluded.reported_at ELSE pending_hidings.reported_at END,
	suspected = pending_hidings.suspected AND excluded.suspected`

// RevertVisibilityChange clears the Flags of a pending visibility change that the wiki reverted at changedAt. The mirror stays
// private until a full sync confirms the revision's visibility.
func (c *Catalog) RevertVisibilityChange(ctx context.Context, key wiki.PageKey, revision int64, changedAt time.Time) error {
	return c.db.Exec(ctx, `UPDATE pending_hidings SET flags = 0, changed_at = $4
		WHERE wiki = $1 AND page_id = $2 AND revision = $3 AND changed_at <= $4`, key.Wiki, key.PageID, revision, db.ToMillis(changedAt))
}

// RecordSuppression makes a mirror undiscoverable, because its wiki hides even the page's title.
func (c *Catalog) RecordSuppression(ctx context.Context, key wiki.PageKey) error {
	return c.updateMirror(ctx, key, `readable = FALSE, published = FALSE, version = ''`)
}

// RecordMove sets Mirror.MovedTo to title, so that a visibility change that names only the new title matches the mirror
// before its next sync.
func (c *Catalog) RecordMove(ctx context.Context, key wiki.PageKey, title string) error {
	return c.updateMirror(ctx, key, `moved_to = $3`, db.SanitizeText(title))
}

// ListMirrorsOfPage returns the unblocked mirrors, of any wiki, whose page ID is pageID or whose current or reported
// new title is title. It includes imported and incomplete mirrors.
func (c *Catalog) ListMirrorsOfPage(ctx context.Context, pageID int64, title string) ([]Mirror, error) {
	return c.db.Readers.SelectAll(ctx, getMirrorColumns,
		selectMirrors+`WHERE (page_id = $1 OR title = $2 OR moved_to = $2 AND moved_to <> '') AND NOT blocked`,
		pageID, db.SanitizeText(title))
}

// ListPendingVisibilityChanges returns the pending visibility changes of a mirror.
func (c *Catalog) ListPendingVisibilityChanges(ctx context.Context, key wiki.PageKey) ([]PendingVisibilityChange, error) {
	getColumns := func(change *PendingVisibilityChange) []any {
		return []any{
			&change.Wiki, &change.PageID, &change.Revision, &change.Flags,
			db.ScanMillis(&change.ChangedAt), db.ScanMillis(&change.ReportedAt), &change.Suspected,
		}
	}
	return c.db.Primary.SelectAll(ctx, getColumns, `SELECT wiki, page_id, revision, flags, changed_at, reported_at, suspected
		FROM pending_hidings WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
}

// ResolveVisibilityChanges deletes changes, except those that have been reported again since the caller listed them.
func (c *Catalog) ResolveVisibilityChanges(ctx context.Context, changes []PendingVisibilityChange) error {
	if len(changes) == 0 {
		return nil
	}
	return c.db.Write(ctx, func(tx *db.Tx) {
		for _, change := range changes {
			tx.ExecPrepared(`DELETE FROM pending_hidings
				WHERE wiki = $1 AND page_id = $2 AND revision = $3 AND flags = $4 AND reported_at = $5`,
				change.Wiki, change.PageID, change.Revision, int64(change.Flags), db.ToMillis(change.ReportedAt))
			if !change.Suspected {
				// The remote repository needs the rewritten history, and may have to be made public again.
				markRemoteOutdated(tx, change.PageKey)
			}
		}
	})
}

// UnfinishedErasure is an unqueued mirror that has a pending visibility change or an outdated remote repository.
type UnfinishedErasure struct {
	wiki.PageKey
	// PendingSince is when the mirror last gained either of those, and LastAttemptAt is when its last sync ended.
	PendingSince, LastAttemptAt time.Time
}

// ListUnfinishedErasures returns the mirrors that need another sync. forgeID is the Remote.Forge of the configured
// forge, or empty. It omits imported mirrors that were never pushed, because their sync would have neither a wiki nor a
// remote repository.
func (c *Catalog) ListUnfinishedErasures(ctx context.Context, forgeID string) ([]UnfinishedErasure, error) {
	getColumns := func(e *UnfinishedErasure) []any {
		return []any{&e.Wiki, &e.PageID, db.ScanMillis(&e.PendingSince), db.ScanMillis(&e.LastAttemptAt)}
	}
	// CROSS JOIN makes SQLite scan the small subquery first, instead of all mirrors.
	return c.db.Readers.SelectAll(ctx, getColumns, `SELECT m.wiki, m.page_id, MAX(cause.since), MAX(m.updated_at) FROM (
			SELECT wiki, page_id, reported_at AS since, TRUE AS needs_wiki FROM pending_hidings
			UNION ALL SELECT wiki, page_id, outdated_since, FALSE FROM remotes WHERE outdated_since > 0 AND forge = $1
		) cause CROSS JOIN mirrors m
		WHERE m.wiki = cause.wiki AND m.page_id = cause.page_id AND m.submitted_at = 0 AND NOT m.blocked
			AND (m.api <> '' OR NOT cause.needs_wiki)
		GROUP BY m.wiki, m.page_id`, forgeID)
}
