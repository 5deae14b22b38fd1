package catalog

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ApplyWikiAccess implements access.Dependent. If the wiki has become private, it records a pending visibility change
// for each of its mirrors. If the wiki has become public, it queues a full sync of each withdrawn or private mirror.
func (c *Catalog) ApplyWikiAccess(tx *db.Tx, id wiki.ID, private bool) {
	now := db.NowMillis()
	if !private {
		tx.Exec(queueSyncWhere+`wiki = $1 AND (withdrawn OR NOT readable) AND submitted_at = 0
			AND state <> 'syncing' AND `+isTrackedCondition,
			id, now, true, true)
		return
	}
	// The next sync of each affected mirror withdraws it, or keeps it as a private mirror if a login is configured.
	const affected = ` FROM mirrors WHERE wiki = $1 AND readable AND NOT blocked AND state <> 'withdrawn'`
	tx.Exec(`INSERT INTO pending_hidings SELECT wiki, page_id, 0, 0, 0, CAST($2 AS BIGINT), FALSE`+affected+mergeVisibilityChange, id, now)
	tx.Exec(`UPDATE remotes SET outdated_since = $2
		WHERE outdated_since = 0 AND wiki = $1 AND page_id IN (SELECT page_id`+affected+`)`, id, now)
}

// RecheckHost implements access.Dependent. It queues a full sync of each tracked mirror on host.
func (c *Catalog) RecheckHost(ctx context.Context, host string) error {
	mirrors, err := c.db.Readers.SelectAll(ctx, getMirrorColumns,
		selectMirrors+`WHERE `+db.WikiOnHost+` AND `+isTrackedCondition, db.BuildHostArgs(host)...)
	if err != nil {
		return err
	}
	for _, m := range mirrors {
		if err := c.QueueBackgroundSync(ctx, m.PageKey, true); err != nil {
			return err
		}
	}
	return nil
}
