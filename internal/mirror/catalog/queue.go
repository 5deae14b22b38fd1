package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

var (
	// ErrQueueFull is returned for a submission that would exceed its QueueLimit.
	ErrQueueFull = errors.New("the queue is full")
	// ErrBlocked is returned for a page that the operator has blocked.
	ErrBlocked = errors.New("the operator of this service has blocked the page")
)

// Submission is a request to the service to sync a page. The queue is kept in the store, so that it survives the loss
// of Temporal's database.
type Submission struct {
	wiki.SyncTarget
	// AnonymouslyReadable is set if the page was found without a login.
	AnonymouslyReadable bool
	// Version is a token that changes whenever the page or its history does. If it is empty, the submission is never a
	// duplicate.
	Version string
	// MaxAge is how long after a successful sync a submission of the same Version is a duplicate.
	MaxAge time.Duration
	// QueueLimit is the maximum number of queued foreground syncs. Zero means no limit.
	QueueLimit int
}

// Submit queues a sync, unless sub is a duplicate. Of any number of submissions of one Version, from any processes,
// exactly one returns isNew.
func (c *Catalog) Submit(ctx context.Context, sub Submission) (isNew bool, err error) {
	err = c.db.Write(ctx, func(tx *db.Tx) {
		var isBlocked, isQueued, isDuplicate bool
		tx.ScanRow(`SELECT blocked, submitted_at > 0 AND NOT background,
			version = $3 AND version <> '' AND (submitted_at > 0 OR state = $4 AND updated_at > $5)
			FROM mirrors WHERE wiki = $1 AND page_id = $2`,
			[]any{sub.Wiki, sub.PageID, sub.Version, Current, db.NowMillis() - sub.MaxAge.Milliseconds()},
			&isBlocked, &isQueued, &isDuplicate)
		if isBlocked {
			tx.Fail(ErrBlocked)
		}
		if isBlocked || isDuplicate {
			return
		}
		if !isQueued && sub.QueueLimit > 0 {
			var queueLength int
			tx.ScanRow(`SELECT COUNT(*) FROM mirrors WHERE submitted_at > 0 AND NOT background`, nil, &queueLength)
			if queueLength >= sub.QueueLimit {
				tx.Fail(ErrQueueFull)
			}
		}
		isNew = true
		tx.Exec(`INSERT INTO mirrors (wiki, page_id, name, title, search, api, license, state, readable, version,
				submitted_at, updated_at, reconcile_asked_at, background)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $11, $11, $14) ON CONFLICT (wiki, page_id) DO UPDATE SET
			api = $6, license = $7, readable = mirrors.readable OR $9, version = $10,
			submitted_at = $11, reconcile_asked_at = $11, detail = '',
			background = $14, checked = mirrors.checked AND mirrors.state <> $13,
			state = CASE WHEN mirrors.state = $12 THEN $12 ELSE $8 END`,
			sub.Wiki, sub.PageID, sub.RepositoryName(), sub.Title, buildSearchText(sub.Page), sub.API, sub.License, Queued,
			sub.AnonymouslyReadable, sub.Version, db.NowMillis(), Syncing, Withdrawn, sub.Background)
	})
	return isNew && err == nil, err
}

// queueSyncWhere is a statement that queues a sync of the mirrors that match a condition, which the caller appends. $2
// is the current time, $3 requests a full sync, and $4 selects background priority. The request is merged with a queued
// sync that has not started.
const queueSyncWhere = `UPDATE mirrors SET background = $4 AND (background OR submitted_at = 0),
	submitted_at = CASE WHEN state = 'queued' AND submitted_at > 0 THEN submitted_at ELSE $2 END,
	reconcile_asked_at = CASE WHEN $3 THEN $2 ELSE reconcile_asked_at END,
	detail = CASE WHEN state IN ('syncing', 'withdrawn') THEN detail ELSE '' END,
	state = CASE WHEN state IN ('syncing', 'withdrawn') THEN state ELSE 'queued' END
	WHERE NOT blocked AND `

// QueueBackgroundSync queues a background sync of a mirror: a full sync if full is set, and otherwise an incremental
// sync.
func (c *Catalog) QueueBackgroundSync(ctx context.Context, key wiki.PageKey, full bool) error {
	return c.db.Exec(ctx, queueSyncWhere+`wiki = $1 AND page_id = $5`, key.Wiki, db.NowMillis(), full, true, key.PageID)
}

// QueueUrgentSync queues a full sync ahead of background work. Unlike Submit, it does not assume that the page exists.
func (c *Catalog) QueueUrgentSync(ctx context.Context, key wiki.PageKey) error {
	return c.db.Exec(ctx, queueSyncWhere+`wiki = $1 AND page_id = $5`, key.Wiki, db.NowMillis(), true, false, key.PageID)
}

// maxListedQueueLength limits the result of ListQueuedMirrors. It is far above the number of concurrent syncs.
const maxListedQueueLength = 2000

// ListQueuedMirrors returns the queued mirrors in order of submission, with foreground syncs before background syncs.
func (c *Catalog) ListQueuedMirrors(ctx context.Context) ([]Mirror, error) {
	return c.db.Readers.SelectAll(ctx, getMirrorColumns,
		selectMirrors+`WHERE submitted_at > 0 ORDER BY background, submitted_at LIMIT $1`, maxListedQueueLength)
}

// isTrackedCondition is the SQL condition for a mirror that the service keeps up to date: one that has finished a full
// sync, or is queued. An interrupted sync that nobody has submitted again is not resumed.
const isTrackedCondition = `api <> '' AND NOT blocked AND (reconciled_at > 0 OR submitted_at > 0)`

// The batch sizes of ListTrackedMirrors. Each title is a bound argument, and the time that SQLite's driver takes
// is quadratic in the number of arguments.
const (
	pageIDBatchSize = 500
	titleBatchSize  = 100
)

// ListTrackedMirrors returns the tracked mirrors, of any wiki, whose page ID is in pageIDs or whose title is in titles.
func (c *Catalog) ListTrackedMirrors(ctx context.Context, pageIDs []int64, titles []string) ([]Mirror, error) {
	var found []Mirror
	for len(pageIDs) > 0 || len(titles) > 0 {
		idBatch := pageIDs[:min(len(pageIDs), pageIDBatchSize)]
		titleBatch := titles[:min(len(titles), titleBatchSize)]
		placeholders, args := db.BindTexts(titleBatch)
		condition := `WHERE (page_id IN (` + db.JoinIntegers(idBatch) + `) OR title IN (` + placeholders + `)) AND ` + isTrackedCondition
		mirrors, err := c.db.Readers.SelectAll(ctx, getMirrorColumns, selectMirrors+condition, args...)
		if err != nil {
			return nil, err
		}
		found = append(found, mirrors...)
		pageIDs = pageIDs[len(idBatch):]
		titles = titles[len(titleBatch):]
	}
	return found, nil
}

// ListStaleMirrors returns up to limit tracked, unqueued mirrors whose last full sync and last request for one
// are both earlier than before, oldest first.
func (c *Catalog) ListStaleMirrors(ctx context.Context, before time.Time, limit int) ([]Mirror, error) {
	return c.db.Readers.SelectAll(ctx, getMirrorColumns, selectMirrors+`WHERE reconciled_at > 0 AND reconciled_at < $1
		AND reconcile_asked_at < $1 AND submitted_at = 0 AND `+isTrackedCondition+` ORDER BY reconciled_at LIMIT $2`,
		before.UnixMilli(), limit)
}

// CountMirrors returns the number of mirrors in each state.
func (c *Catalog) CountMirrors(ctx context.Context) (map[State]int, error) {
	type stateCount struct {
		state State
		count int
	}
	getColumns := func(row *stateCount) []any { return []any{&row.state, &row.count} }
	rows, err := c.db.Readers.SelectAll(ctx, getColumns, `SELECT state, COUNT(*) FROM mirrors GROUP BY state`)
	counts := map[State]int{Queued: 0, Syncing: 0, Current: 0, Failed: 0, Withdrawn: 0, Imported: 0}
	for _, row := range rows {
		counts[row.state] = row.count
	}
	return counts, err
}
