package catalog

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// RequireFullSync makes a mirror's next sync a full sync, which verifies its repository. It does not queue that sync.
func (c *Catalog) RequireFullSync(ctx context.Context, key wiki.PageKey) error {
	return c.updateMirror(ctx, key,
		`reconcile_asked_at = CASE WHEN reconcile_asked_at < reconciled_at THEN reconciled_at ELSE reconcile_asked_at END`)
}

// RecoveredMirror holds the fields of a mirror that can be read from its repository when its row is lost.
type RecoveredMirror struct {
	wiki.Page
	Contents
	State  State
	Detail string
}

// GetNewestMirrorName returns the name of the mirror that was added last, or "" if there is none. It requires SQLite.
func (c *Catalog) GetNewestMirrorName(ctx context.Context) (string, error) {
	return c.db.Primary.SelectOne(ctx, db.OneColumn[string], `SELECT COALESCE((SELECT name FROM mirrors ORDER BY rowid DESC LIMIT 1), '')`)
}

// ListMirrorKeys returns the set of all mirrors' keys.
func (c *Catalog) ListMirrorKeys(ctx context.Context) (map[wiki.PageKey]bool, error) {
	keys, err := c.db.Readers.SelectAll(ctx, getPageKeyColumns, `SELECT wiki, page_id FROM mirrors`)
	set := make(map[wiki.PageKey]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set, err
}

// ListLocalRepositories returns the keys of the mirrors that have commits and are stored on this node.
func (c *Catalog) ListLocalRepositories(ctx context.Context) ([]wiki.PageKey, error) {
	return c.db.Readers.SelectAll(ctx, getPageKeyColumns, `SELECT wiki, page_id FROM mirrors WHERE commits > 0 AND (disk = $1 OR NOT $2)`,
		c.db.NodeID, c.db.IsShared())
}

// AddRecoveredMirrors inserts mirrors as private mirrors, in one transaction. It leaves existing rows unchanged.
func (c *Catalog) AddRecoveredMirrors(ctx context.Context, mirrors []RecoveredMirror) error {
	return c.db.WriteDurably(ctx, func(tx *db.Tx) {
		for _, m := range mirrors {
			tx.ExecPrepared(`INSERT INTO mirrors
				(wiki, page_id, name, title, search, state, detail, head, commits, first_revision, last_revision, updated_at)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT DO NOTHING`,
				m.Wiki, m.PageID, m.RepositoryName(), m.Title, buildSearchText(m.Page), m.State, m.Detail,
				m.Head, m.Commits, m.FirstRevision, m.LastRevision, db.NowMillis())
		}
	})
}
