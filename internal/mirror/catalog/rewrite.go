package catalog

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Rewrite records a change to a mirror's history that is not a fast-forward.
type Rewrite struct {
	payload.Rewrite
	MadeAt time.Time `json:"made_at"`
	// Pending is set before the branch moves, and cleared when the old objects have been pruned.
	Pending bool `json:"pending,omitzero"`
}

// BeginRewrite records rewrite as pending. keptCount is the number of leading commits that the rewrite leaves unchanged,
// and removedIDs are the revisions that it removes.
func (c *Catalog) BeginRewrite(ctx context.Context, key wiki.PageKey, rewrite payload.Rewrite, keptCount int, removedIDs []int64) error {
	return c.db.Write(ctx, func(tx *db.Tx) {
		// A pending rewrite from the same head was interrupted before it moved the branch.
		tx.Exec(`DELETE FROM rewrites WHERE wiki = $1 AND page_id = $2 AND pending AND old_head = $3`,
			key.Wiki, key.PageID, rewrite.OldHead)
		tx.Exec(`INSERT INTO rewrites VALUES ($1, $2, $3, $4, $5, $6, TRUE)`,
			key.Wiki, key.PageID, db.NowMillis(), rewrite.Reason, rewrite.OldHead, rewrite.NewHead)
		tx.Exec(`UPDATE remotes SET shared = $3 WHERE wiki = $1 AND page_id = $2 AND shared > $3`, key.Wiki, key.PageID, keptCount)
		for _, revision := range removedIDs {
			tx.ExecPrepared(`INSERT INTO removed_revisions VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, key.Wiki, key.PageID, revision)
		}
	})
}

// EndRewrite clears the Pending flag of rewrite if wasApplied is set, and otherwise deletes its row.
func (c *Catalog) EndRewrite(ctx context.Context, key wiki.PageKey, rewrite payload.Rewrite, wasApplied bool) error {
	statement := `DELETE FROM rewrites`
	if wasApplied {
		statement = `UPDATE rewrites SET pending = FALSE`
	}
	return c.db.Exec(ctx, statement+` WHERE wiki = $1 AND page_id = $2 AND pending AND old_head = $3`,
		key.Wiki, key.PageID, rewrite.OldHead)
}

// ListRewrites returns a mirror's rewrites, oldest first.
func (c *Catalog) ListRewrites(ctx context.Context, key wiki.PageKey) ([]Rewrite, error) {
	byPage, err := c.queryRewrites(ctx, `WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
	return byPage[key], err
}

// ListAllRewrites returns the rewrites of every mirror, oldest first.
func (c *Catalog) ListAllRewrites(ctx context.Context) (map[wiki.PageKey][]Rewrite, error) {
	return c.queryRewrites(ctx, "")
}

func (c *Catalog) queryRewrites(ctx context.Context, where string, args ...any) (map[wiki.PageKey][]Rewrite, error) {
	type row struct {
		wiki.PageKey
		Rewrite
	}
	rows, err := c.db.Primary.SelectAll(ctx, func(r *row) []any {
		return []any{&r.Wiki, &r.PageID, db.ScanMillis(&r.MadeAt), &r.Reason, &r.OldHead, &r.NewHead, &r.Pending}
	}, `SELECT wiki, page_id, made_at, reason, old_head, new_head, pending FROM rewrites `+where+` ORDER BY made_at`, args...)
	byPage := map[wiki.PageKey][]Rewrite{}
	for _, r := range rows {
		byPage[r.PageKey] = append(byPage[r.PageKey], r.Rewrite)
	}
	return byPage, err
}

// ListRemovedRevisions returns the revisions that a rewrite has ever removed from a mirror.
func (c *Catalog) ListRemovedRevisions(ctx context.Context, key wiki.PageKey) ([]int64, error) {
	return c.db.Primary.SelectAll(ctx, db.OneColumn[int64],
		`SELECT revision FROM removed_revisions WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
}
