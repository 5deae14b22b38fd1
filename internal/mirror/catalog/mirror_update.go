package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// updateMirror applies the SQL assignments to a mirror's row. The placeholders for args start at $3.
func (c *Catalog) updateMirror(ctx context.Context, key wiki.PageKey, assignments string, args ...any) error {
	args = append([]any{key.Wiki, key.PageID}, args...)
	return c.db.ExecFenced(ctx, `UPDATE mirrors SET `+assignments+` WHERE wiki = $1 AND page_id = $2`, args...)
}

// AddMirror inserts or updates the row of target with the state Syncing. It leaves a withdrawn mirror unchanged,
// because only BeginSync knows that the page exists again.
func (c *Catalog) AddMirror(ctx context.Context, target wiki.SyncTarget) error {
	return c.db.Exec(ctx, `INSERT INTO mirrors (wiki, page_id, name, title, search, api, state, updated_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (wiki, page_id) DO UPDATE SET
		state = $7, done = 0, total = 0, detail = CASE WHEN mirrors.state = $7 THEN mirrors.detail ELSE '' END WHERE mirrors.state <> $9`,
		target.Wiki, target.PageID, target.RepositoryName(), target.Title, buildSearchText(target.Page), target.API,
		Syncing, db.NowMillis(), Withdrawn)
}

// BeginSync records the title, API URL, license and anonymous readability of target after the wiki has listed its
// revisions. A withdrawn mirror becomes unverified, so it stays private until the sync has verified it.
func (c *Catalog) BeginSync(ctx context.Context, target wiki.SyncTarget, readable bool) error {
	return c.updateMirror(ctx, target.PageKey, `title = $3, search = $4, api = $5, license = $6, readable = $7, detail = '',
		moved_to = CASE WHEN moved_to = $3 THEN '' ELSE moved_to END, checked = checked AND state <> $8, state = $9`,
		target.Title, buildSearchText(target.Page), target.API, target.License, readable, Withdrawn, Syncing)
}

// UpdateProgress sets the Done and Total of a mirror, and changes the state Queued to Syncing.
func (c *Catalog) UpdateProgress(ctx context.Context, key wiki.PageKey, done, total int) error {
	return c.updateMirror(ctx, key, `done = $3, total = $4, detail = '', state = CASE WHEN state = $5 THEN $6 ELSE state END`,
		done, total, Queued, Syncing)
}

// RecordWaitReason sets a mirror's Detail to what its sync is waiting for, unless the mirror is withdrawn.
func (c *Catalog) RecordWaitReason(ctx context.Context, key wiki.PageKey, detail string) error {
	return c.updateMirror(ctx, key, `detail = CASE WHEN state = $4 THEN detail ELSE $3 END`, detail, Withdrawn)
}

// RecordContents records the contents of a mirror's main branch on this node, and whether every commit has been
// verified.
func (c *Catalog) RecordContents(ctx context.Context, key wiki.PageKey, contents Contents, verified bool) error {
	return c.updateMirror(ctx, key,
		`head = $3, commits = $4, first_revision = $5, checked = $6, updated_at = $7, last_revision = $8, disk = $9`,
		contents.Head, contents.Commits, contents.FirstRevision, verified, db.NowMillis(), contents.LastRevision, c.db.NodeID)
}

// RecordReconciliation records that a mirror matches the full revision list that was requested at listedAt.
func (c *Catalog) RecordReconciliation(ctx context.Context, key wiki.PageKey, listedAt time.Time) error {
	return c.updateMirror(ctx, key, `reconciled_at = $3, withdrawn = FALSE`, listedAt.UnixMilli())
}

// MarkUnverified clears a mirror's Verified flag. Call it before main gains commits that have not been compared with
// the wiki.
func (c *Catalog) MarkUnverified(ctx context.Context, key wiki.PageKey) error {
	return c.updateMirror(ctx, key, `checked = FALSE, version = ''`)
}

// EndSync sets a mirror's state and detail, deletes its revision list and removes it from the queue. A mirror that was
// submitted after submissionCutoff stays queued, because it needs another sync.
func (c *Catalog) EndSync(ctx context.Context, key wiki.PageKey, state State, detail string, submissionCutoff time.Time) error {
	err := c.updateMirror(ctx, key, endSyncAssignments, state, detail, db.ToMillis(submissionCutoff), Current, Queued, db.NowMillis())
	return errors.Join(err, c.DeleteRevisionList(ctx, key))
}

// endSyncAssignments is shared by the statements that end a sync. $3 is the new state, $4 the detail, $5 the submission
// cutoff, $6 Current, $7 Queued and $8 the current time.
const endSyncAssignments = `state = CASE WHEN submitted_at > $5 AND $3 = $6 THEN $7 ELSE $3 END,
	submitted_at = CASE WHEN submitted_at > $5 THEN submitted_at ELSE 0 END, detail = $4, updated_at = $8`

// Withdraw ends a sync like EndSync, for a page that is deleted or private upstream. listedAt is when the sync
// requested the revision list.
func (c *Catalog) Withdraw(ctx context.Context, key wiki.PageKey, detail string, listedAt, submissionCutoff time.Time) error {
	err := c.db.Write(ctx, func(tx *db.Tx) {
		tx.Exec(`UPDATE mirrors SET withdrawn = TRUE,
			reconciled_at = CASE WHEN commits > 0 AND $9 > reconciled_at THEN $9 ELSE reconciled_at END, `+endSyncAssignments+`
			WHERE wiki = $1 AND page_id = $2`,
			key.Wiki, key.PageID, Withdrawn, detail, db.ToMillis(submissionCutoff), Current, Queued, db.NowMillis(), db.ToMillis(listedAt))
		// The withdrawn flag keeps the mirror private until a later full sync, so the pending visibility changes are
		// redundant.
		tx.Exec(`DELETE FROM pending_hidings WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
		markRemoteOutdated(tx, key)
	})
	return errors.Join(err, c.DeleteRevisionList(ctx, key))
}

// FailSync records detail as the reason why a sync has failed. A withdrawn mirror keeps its state, and a queued mirror
// stays queued unless dequeue is set.
func (c *Catalog) FailSync(ctx context.Context, key wiki.PageKey, detail string, dequeue bool) error {
	err := c.updateMirror(ctx, key, `state = CASE WHEN state = $5 THEN state WHEN submitted_at > 0 AND NOT $7 THEN $8 ELSE $3 END,
		submitted_at = CASE WHEN $7 THEN 0 ELSE submitted_at END, detail = $4, updated_at = $6`,
		Failed, detail, Withdrawn, db.NowMillis(), dequeue, Queued)
	return errors.Join(err, c.DeleteRevisionList(ctx, key))
}

// RecordImport records the contents of a main branch that an import has written. It does not overwrite a title or a
// state that a sync has set, because the export may be older than the sync.
func (c *Catalog) RecordImport(ctx context.Context, page wiki.Page, contents Contents) error {
	return c.db.ExecFenced(ctx, `INSERT INTO mirrors
		(wiki, page_id, name, title, search, state, head, commits, first_revision, updated_at, disk)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT (wiki, page_id) DO UPDATE SET
		head = $7, commits = $8, first_revision = $9, updated_at = $10, disk = $11,
		title = CASE WHEN mirrors.state = $6 THEN $4 ELSE mirrors.title END,
		search = CASE WHEN mirrors.state = $6 THEN $5 ELSE mirrors.search END`,
		page.Wiki, page.PageID, page.RepositoryName(), page.Title, buildSearchText(page), Imported,
		contents.Head, contents.Commits, contents.FirstRevision, db.NowMillis(), c.db.NodeID)
}

// SetPublished records whether the operator has made a mirror public. Publishing deletes the suspected visibility
// changes of the mirror, but not the confirmed ones.
func (c *Catalog) SetPublished(ctx context.Context, key wiki.PageKey, published bool) error {
	return c.db.WriteDurably(ctx, func(tx *db.Tx) {
		var wasPublished, confirmedByWiki bool
		tx.ScanRow(`SELECT published, readable AND checked FROM mirrors WHERE wiki = $1 AND page_id = $2`,
			[]any{key.Wiki, key.PageID}, &wasPublished, &confirmedByWiki)
		tx.Exec(`UPDATE mirrors SET published = $3, version = '' WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID, published)
		if published {
			tx.Exec(`DELETE FROM pending_hidings WHERE wiki = $1 AND page_id = $2 AND suspected`, key.Wiki, key.PageID)
		} else if wasPublished && !confirmedByWiki {
			markRemoteOutdated(tx, key)
		}
	})
}
