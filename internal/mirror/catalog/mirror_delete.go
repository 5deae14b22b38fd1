package catalog

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func deletePageRows(tx *db.Tx, key wiki.PageKey, tables ...string) {
	for _, table := range tables {
		tx.Exec(`DELETE FROM `+table+` WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
	}
}

// DeleteMirror deletes all rows of a mirror. If block is set, it keeps the rows that are needed to reject submissions
// of the page and to delete its remote repository.
func (c *Catalog) DeleteMirror(ctx context.Context, key wiki.PageKey, block bool) error {
	return c.db.Write(ctx, func(tx *db.Tx) {
		deletePageRows(tx, key, "listings", "rewrites", "removed_revisions", "pending_hidings")
		if !block {
			deletePageRows(tx, key, "mirrors", "remotes")
			return
		}
		tx.Exec(`UPDATE mirrors SET blocked = TRUE, published = FALSE, state = $3, detail = 'removed and blocked by the operator',
			head = '', disk = '', commits = 0, done = 0, total = 0, submitted_at = 0
			WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID, Withdrawn)
	})
}

// TransferToPage moves the name, flags, rewrites and remote repository of old to the mirror of newPageID, and deletes old.
func (c *Catalog) TransferToPage(ctx context.Context, old Mirror, newPageID int64) error {
	return c.db.Write(ctx, func(tx *db.Tx) {
		// The old page ID no longer exists, so the commits are withheld until the sync of the new ID has finished.
		tx.Exec(`UPDATE mirrors SET former_name = $3, published = $4, blocked = $5, withdrawn = TRUE WHERE wiki = $1 AND page_id = $2`,
			old.Wiki, newPageID, old.Name, old.Published, old.Blocked)
		for _, table := range []string{"rewrites", "removed_revisions", "remotes"} {
			tx.Exec(`UPDATE `+table+` SET page_id = $3 WHERE wiki = $1 AND page_id = $2
				AND NOT EXISTS (SELECT 1 FROM `+table+` WHERE wiki = $1 AND page_id = $3)`, old.Wiki, old.PageID, newPageID)
		}
		deletePageRows(tx, old.PageKey, "listings", "mirrors", "rewrites", "removed_revisions", "remotes", "pending_hidings")
	})
}
