package catalog

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// A delta or a page is checked against its wiki after firstCheckDelay, and again whenever its age has doubled. The
// column check_at holds the due time in Unix milliseconds: 0 means never, and 1 means immediately.
const (
	firstCheckDelay = time.Hour
	// restrictedCheckDelay applies to a page that has just become private. It leaves time to process the events in the
	// journal.
	restrictedCheckDelay = time.Minute
	// maxCheckInterval applies to wikis other than Wikimedia's, because their suppressions may have no event.
	maxCheckInterval = 24 * time.Hour
)

// getFirstCheckTime returns the check_at of a page that has changed. An existing, unrestricted page on a Wikimedia wiki
// is never checked: the streams report all of its visibility changes, and the rate limit is too low to check every
// page.
func (p CitingPage) getFirstCheckTime() int64 {
	if !p.Absent && !p.Withheld && !p.Suppressed && wiki.IsWikimedia(p.Wiki.Hostname()) {
		return 0
	}
	return db.NowMillis() + firstCheckDelay.Milliseconds()
}

// RevisionCheck identifies a revision to check: one that has deltas, or the last revision of a tracked page.
type RevisionCheck struct {
	wiki.PageKey
	Revision int64
}

// ListDueChecks returns up to limit revisions of one wiki, if the check of at least one of them is due.
func (c *Catalog) ListDueChecks(ctx context.Context, limit int) ([]RevisionCheck, error) {
	const whereDue = ` WHERE check_at > 0 AND check_at <= $1`
	id, err := c.db.Readers.SelectOne(ctx, db.OneColumn[wiki.ID], `SELECT wiki FROM (
			SELECT * FROM (SELECT wiki, check_at FROM deltas`+whereDue+` ORDER BY check_at LIMIT 1) delta
			UNION ALL SELECT * FROM (SELECT wiki, check_at FROM citing_pages`+whereDue+` ORDER BY check_at LIMIT 1) page
		) earliest ORDER BY check_at LIMIT 1`, db.NowMillis())
	if errors.Is(err, db.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// Fill the batch with checks that are nearly due. The inner limits avoid sorting a large backlog for each batch.
	const candidates = whereDue + ` AND wiki || '' = $2 ORDER BY check_at LIMIT 100 * $3`
	nearlyDue := db.NowMillis() + firstCheckDelay.Milliseconds()*9/10
	columns := func(row *RevisionCheck) []any { return []any{&row.Wiki, &row.PageID, &row.Revision} }
	return c.db.Readers.SelectAll(ctx, columns, `SELECT wiki, page_id, revision FROM (
			SELECT * FROM (SELECT wiki, page_id, revision, check_at FROM deltas`+candidates+`) delta
			UNION ALL SELECT * FROM (SELECT wiki, page_id, revision, check_at FROM citing_pages`+candidates+`) page
		) candidate GROUP BY wiki, page_id, revision ORDER BY MIN(check_at) LIMIT $3`, nearlyDue, id, limit)
}

// RescheduleChecks schedules the next check of revisions. If responded is false, the next check is after
// firstCheckDelay.
func (c *Catalog) RescheduleChecks(ctx context.Context, id wiki.ID, revisions []int64, responded bool) error {
	isWikimedia := wiki.IsWikimedia(id.Hostname())
	maxInterval := maxCheckInterval
	if !responded {
		maxInterval = firstCheckDelay
	} else if isWikimedia {
		maxInterval = math.MaxInt64
	}
	// buildNextCheckTime returns the SQL for the current time ($2) plus the row's age, clamped to the range from $3 to
	// $4.
	buildNextCheckTime := func(since string) string {
		return `$2 + CASE WHEN $2 - ` + since + ` < $3 THEN $3 WHEN $2 - ` + since + ` > $4 THEN $4 ELSE $2 - ` + since + ` END`
	}
	whereChecked := ` WHERE wiki || '' = $1 AND check_at > 0 AND revision IN (` + db.JoinIntegers(revisions) + `)`
	args := []any{id, db.NowMillis(), firstCheckDelay.Milliseconds(), maxInterval.Milliseconds()}
	const changedAt = `1000 * CASE WHEN turned_at > revised_at THEN turned_at ELSE revised_at END`
	return c.db.Write(ctx, func(tx *db.Tx) {
		tx.Exec(`UPDATE deltas SET check_at = `+buildNextCheckTime(`made_at`)+whereChecked, args...)
		tx.Exec(`UPDATE citing_pages SET check_at = `+buildNextCheckTime(changedAt)+whereChecked, args...)
		if responded && isWikimedia {
			tx.Exec(`UPDATE citing_pages SET check_at = 0`+whereChecked+` AND NOT gone AND NOT withheld AND NOT suppressed`, id)
		}
	})
}

// requestWikiChecks makes one check due for each wiki that matches the SQL condition. That check detects whether the
// wiki is public.
func requestWikiChecks(tx *db.Tx, condition string, args ...any) {
	tx.Exec(`UPDATE deltas SET check_at = 1
		WHERE number IN (SELECT MAX(number) FROM deltas WHERE check_at > 0 AND `+condition+` GROUP BY wiki)`, args...)
	tx.Exec(`UPDATE citing_pages SET check_at = 1
		WHERE (wiki, page_id) IN (SELECT wiki, MAX(page_id) FROM citing_pages WHERE check_at > 0 AND `+condition+` GROUP BY wiki)`, args...)
}

// LoggedAction is a deletion, a restoration or a move whose deltas name its performer.
type LoggedAction struct {
	PageID int64
	// LogID is zero if the event had no log ID.
	LogID int64
	Time  time.Time
}

// ListLoggedActions returns the wiki's logged actions that took place while one of revisions was its page's last
// revision.
func (c *Catalog) ListLoggedActions(ctx context.Context, id wiki.ID, revisions []int64) ([]LoggedAction, error) {
	columns := func(action *LoggedAction) []any {
		return []any{&action.PageID, &action.LogID, db.ScanMillis(&action.Time)}
	}
	return c.db.Readers.SelectAll(ctx, columns, `SELECT DISTINCT page_id, log_id, made_at FROM deltas
		WHERE revision IN (`+db.JoinIntegers(revisions)+`) AND wiki = $1 AND cause <> 'edit' AND editor <> ''`, id)
}

// ReleaseCitations makes withheld content public again: the deltas that were withheld because of visibleRevisions, and
// pages, whose state the wiki has confirmed. It skips a page that has changed since it was read.
func (c *Catalog) ReleaseCitations(ctx context.Context, id wiki.ID, visibleRevisions []int64, pages []CitingPage) error {
	return c.db.Write(ctx, func(tx *db.Tx) {
		tx.Exec(`UPDATE deltas SET withheld_by = 0
			WHERE withheld_by > 0 AND withheld_by IN (`+db.JoinIntegers(visibleRevisions)+`) AND wiki = $1`, id)
		for _, p := range pages {
			// An absent page stays suppressed until it is restored.
			tx.ExecPrepared(`UPDATE citing_pages SET withheld = FALSE, suppressed = suppressed AND gone, version = version + 1
				WHERE wiki = $1 AND page_id = $2 AND version = $3`, id, p.PageID, p.version)
		}
	})
}

// MarkPagesReadable records that the pages with pageIDs no longer require a login, and queues them for indexing and
// lookups.
func (c *Catalog) MarkPagesReadable(ctx context.Context, id wiki.ID, pageIDs []int64) error {
	wherePrivate := ` WHERE wiki = $1 AND page_id IN (` + db.JoinIntegers(pageIDs) + `) AND NOT public AND NOT gone`
	// Usually no page is private, and a read is much cheaper than a write.
	var exists bool
	err := c.db.Readers.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM citing_pages`+wherePrivate+`)`, id).Scan(&exists)
	if err != nil || !exists {
		return err
	}
	return c.db.Write(ctx, func(tx *db.Tx) {
		tx.Exec(`UPDATE citing_pages SET public = TRUE, unindexed = TRUE, version = version + 1`+wherePrivate, id)
		journal.WakeOrderedEvents(tx) // Resume the deferred pushes.
	})
}
