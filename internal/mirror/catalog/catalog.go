// Package catalog stores the database rows of mirrors: their state, the sync queue, rewrites, remote repositories and
// pending visibility changes.
//
// Start with [Mirror]. [Mirror.IsPublic] decides whether anonymous clients may read a mirror.
package catalog

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// Catalog reads and writes the mirror tables. It is safe for concurrent use.
type Catalog struct{ db *db.DB }

// New returns a Catalog that uses database.
func New(database *db.DB) *Catalog { return &Catalog{db: database} }

// GetQueueStatus reports whether any mirror is queued, and returns the time of the most recent update to any mirror.
func (c *Catalog) GetQueueStatus(ctx context.Context) (isQueued bool, updatedAt time.Time, err error) {
	const query = `SELECT EXISTS (SELECT 1 FROM mirrors WHERE submitted_at > 0), (SELECT MAX(updated_at) FROM mirrors)`
	err = c.db.Readers.QueryRowContext(ctx, query).Scan(&isQueued, db.ScanMillis(&updatedAt))
	return isQueued, updatedAt, err
}

// PrepareBackup makes the tracked mirrors in a backup private and queues a full sync of each. A wiki may hide content
// between the backup and its restoration, and the events that report this are not delivered again.
func PrepareBackup(tx *db.Tx) {
	tx.Exec(`UPDATE mirrors SET disk = '' WHERE disk <> ''`)
	tx.Exec(`UPDATE mirrors SET checked = FALSE, version = '', background = background OR submitted_at = 0,
		submitted_at = $1, reconcile_asked_at = $1 WHERE `+isTrackedCondition, db.NowMillis())
	// A published mirror stays public when checked is cleared, so it also needs a pending visibility change.
	tx.Exec(`INSERT INTO pending_hidings SELECT wiki, page_id, 0, 0, 0, submitted_at, TRUE FROM mirrors
		WHERE published AND ` + isTrackedCondition + mergeVisibilityChange)
}

// AssignToNode records that the node nodeID has all repositories. It also queues a sync of each tracked mirror that has
// no remote repository, so that other nodes can fetch it from the forge.
func AssignToNode(tx *db.Tx, nodeID string) {
	tx.Exec(`UPDATE mirrors SET disk = $1`, nodeID)
	tx.Exec(`UPDATE mirrors SET background = TRUE, submitted_at = $1 WHERE submitted_at = 0 AND `+isTrackedCondition+`
		AND NOT EXISTS (SELECT 1 FROM remotes WHERE remotes.wiki = mirrors.wiki AND remotes.page_id = mirrors.page_id)`, db.NowMillis())
}
