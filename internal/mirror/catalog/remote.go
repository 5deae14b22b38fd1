package catalog

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Remote is the state of a mirror's repository on a forge.
type Remote struct {
	forge.Repository
	// Head is the hash of the last commit that was pushed.
	Head string
	// CommonCommitCount is the length of the common prefix of the remote history and the local main branch.
	CommonCommitCount int
	// OutdatedSince is nonzero while the repository may contain content that must not be public. It is set when content
	// is hidden or the mirror is withdrawn or unpublished, and cleared when a push has updated the repository's history
	// and visibility.
	OutdatedSince time.Time
}

// SaveRemote inserts or replaces the row of a mirror's remote repository. It does not change OutdatedSince.
func (c *Catalog) SaveRemote(ctx context.Context, key wiki.PageKey, r Remote) error {
	return c.db.ExecFenced(ctx, `INSERT INTO remotes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0)
		ON CONFLICT (wiki, page_id) DO UPDATE SET
		forge = $3, name = $4, web_url = $5, clone_url = $6, private = $7, head = $8, shared = $9`,
		key.Wiki, key.PageID, r.Forge, r.Name, r.WebURL, r.CloneURL, r.Private, r.Head, r.CommonCommitCount)
}

// DeleteRemote deletes the row of a mirror's remote repository.
func (c *Catalog) DeleteRemote(ctx context.Context, key wiki.PageKey) error {
	return c.db.Exec(ctx, `DELETE FROM remotes WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
}

// MarkRemoteOutdated sets OutdatedSince to the current time, unless it is already set or the mirror has no remote
// repository.
func (c *Catalog) MarkRemoteOutdated(ctx context.Context, key wiki.PageKey) error {
	return c.db.Write(ctx, func(tx *db.Tx) { markRemoteOutdated(tx, key) })
}

func markRemoteOutdated(tx *db.Tx, key wiki.PageKey) {
	tx.ExecPrepared(`UPDATE remotes SET outdated_since = $3 WHERE wiki = $1 AND page_id = $2 AND outdated_since = 0`,
		key.Wiki, key.PageID, db.NowMillis())
}

// MarkRemoteCurrent clears OutdatedSince after a push, unless the repository is public and a visibility change is
// pending.
func (c *Catalog) MarkRemoteCurrent(ctx context.Context, key wiki.PageKey) error {
	return c.db.ExecFenced(ctx, `UPDATE remotes SET outdated_since = 0 WHERE wiki = $1 AND page_id = $2
		AND (private OR head = '' OR NOT EXISTS (SELECT 1 FROM pending_hidings WHERE wiki = $1 AND page_id = $2))`, key.Wiki, key.PageID)
}

// MarkRemotePrivate sets only Remote.Private. Unlike SaveRemote, it is safe to call without the mirror's lock.
func (c *Catalog) MarkRemotePrivate(ctx context.Context, key wiki.PageKey) error {
	return c.db.ExecFenced(ctx, `UPDATE remotes SET private = TRUE WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
}

// IsExposed reports whether the repository is public, outdated and not empty.
func (r Remote) IsExposed() bool {
	return !r.OutdatedSince.IsZero() && !r.Private && r.Head != ""
}

// ListExposedRemotes returns up to limit mirrors whose repository on the forge forgeID is exposed and became outdated
// earlier than before, oldest first.
func (c *Catalog) ListExposedRemotes(ctx context.Context, forgeID string, before time.Time, limit int) ([]wiki.PageKey, error) {
	return c.db.Readers.SelectAll(ctx, getPageKeyColumns,
		`SELECT wiki, page_id FROM remotes WHERE outdated_since > 0 AND outdated_since < $2 AND NOT private AND head <> '' AND forge = $1
		ORDER BY outdated_since LIMIT $3`, forgeID, before.UnixMilli(), limit)
}

func getPageKeyColumns(key *wiki.PageKey) []any {
	return []any{&key.Wiki, &key.PageID}
}
