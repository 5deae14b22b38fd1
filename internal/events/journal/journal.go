// Package journal stores events from their arrival until a rule has finished them: the log of each rule, its deferred and
// parked events, its counters, and the position of each source.
//
// Start with [Journal.Append], which sources call, and [Journal.CommitResults], which records the results of tasks.
package journal

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// Journal is safe for concurrent use.
type Journal struct {
	db          *db.DB
	coordinator *coordination.Coordinator
}

// New returns the journal in database.
func New(database *db.DB, coordinator *coordination.Coordinator) *Journal {
	return &Journal{db: database, coordinator: coordinator}
}

// GetStoreID returns the ID of the store that holds the journal.
func (j *Journal) GetStoreID() string { return j.db.ID }

// LockRule waits until no other consumer, in any process, reads the events of rule.
func (j *Journal) LockRule(ctx context.Context, rule string) (unlock func(), err error) {
	return j.coordinator.Acquire(ctx, "rule "+rule, 1)
}

// IsRuleLocked reports whether a live process holds or awaits LockRule.
func (j *Journal) IsRuleLocked(ctx context.Context, rule string) (bool, error) {
	return j.coordinator.IsLeased(ctx, "rule "+rule)
}

// LockSource waits until no other process reads source.
func (j *Journal) LockSource(ctx context.Context, source string) (unlock func(), err error) {
	return j.coordinator.Acquire(ctx, "source "+source, 1)
}

// GetLastCompletionTime returns when any rule last finished an event.
func (j *Journal) GetLastCompletionTime(ctx context.Context) (time.Time, error) {
	millis, err := j.db.Readers.SelectOne(ctx, db.OneColumn[int64], `SELECT COALESCE(MAX(rate_at), 0) FROM rules`)
	return time.UnixMilli(millis), err
}

// DeleteExpiredRows deletes expired deduplication records, job starts and job runs.
func (j *Journal) DeleteExpiredRows(ctx context.Context) error {
	return j.db.Write(ctx, func(tx *db.Tx) {
		tx.Exec(`DELETE FROM marks WHERE expires_at > 0 AND expires_at < $1`, db.NowMillis())
		tx.Exec(`DELETE FROM started_jobs WHERE expires_at > 0 AND expires_at < $1`, db.NowMillis())
		tx.Exec(`DELETE FROM job_runs WHERE stored_at < $1`, db.NowMillis()-jobRunRetention.Milliseconds())
	})
}
