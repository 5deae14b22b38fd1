package journal

import (
	"context"
	"database/sql"
	"iter"
	"math"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// saveDeferredEvent inserts or updates e, and returns its number.
func saveDeferredEvent(tx *db.Tx, rule string, e event.Deferred) (number int64) {
	dueAt := e.DueAt.UnixMilli()
	if e.AwaitsRetry {
		dueAt = awaitingRetryMillis
	}
	needsWorkflow := sql.NullString{Valid: e.AwaitsRetry || e.Parked} // The ID is empty until a workflow is assigned.
	if e.Number != 0 {
		// The event is already parked if its workflow was cancelled while it ran.
		tx.ExecPrepared(`UPDATE held_events SET parked = parked OR $2, due_at = CASE WHEN parked THEN due_at ELSE $3 END,
			attempts = $4, refused_at = $5, error = $6, workflow_id = COALESCE(workflow_id, $7), is_released = FALSE WHERE id = $1`,
			e.Number, e.Parked, dueAt, e.Attempts, db.ToMillis(e.RejectedAt), db.SanitizeText(e.Error), needsWorkflow)
		return e.Number
	}
	number = allocateEventNumber(tx)
	data := append([]byte{}, e.Data...) // The driver would store a nil slice as NULL.
	tx.ExecPrepared(`INSERT INTO held_events VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, FALSE)`,
		number, rule, e.Parked, dueAt, e.Attempts, db.ToMillis(e.RejectedAt), db.SanitizeText(e.Error),
		db.SanitizeText(e.ID), db.SanitizeText(e.Topic), e.ReceivedAt.UnixMilli(), data, e.OrderKey, needsWorkflow)
	return number
}

const deferredFields = `id, rule, parked, due_at, attempts, refused_at, error, event_id, topic, received_at, COALESCE(workflow_id, '')`

func deferredColumns(e *event.Deferred) []any {
	return []any{
		&e.Number, &e.Rule, &e.Parked, db.ScanMillis(&e.DueAt), &e.Attempts, db.ScanMillis(&e.RejectedAt),
		&e.Error, &e.ID, &e.Topic, db.ScanMillis(&e.ReceivedAt), &e.WorkflowID,
	}
}

func deferredColumnsWithData(e *event.Deferred) []any { return append(deferredColumns(e), &e.Data) }

// ListDueEventIDs returns the numbers of the rule's deferred events that are due, in order of due time. inGroups selects
// either the events that a group's workflow has released, or all others.
func (j *Journal) ListDueEventIDs(ctx context.Context, rule string, inGroups bool, limit int) ([]int64, error) {
	var from, to int64 = groupDueAt, groupDueAt
	if !inGroups {
		from, to = groupDueAt+1, db.NowMillis()
	}
	return j.db.Readers.SelectAll(ctx, db.OneColumn[int64], `SELECT id FROM held_events
		WHERE rule = $1 AND parked = FALSE AND due_at BETWEEN $2 AND $3 ORDER BY due_at, received_at LIMIT $4`, rule, from, to, limit)
}

// GetDeferredEvent returns a deferred or parked event with its Data, or db.ErrNotFound.
func (j *Journal) GetDeferredEvent(ctx context.Context, number int64) (event.Deferred, error) {
	return j.db.Readers.SelectOne(ctx, deferredColumnsWithData, `SELECT `+deferredFields+`, data FROM held_events WHERE id = $1`, number)
}

// ListWaitingEvents returns the deferred events of all rules that are not parked, with their Data, the latest first.
func (j *Journal) ListWaitingEvents(ctx context.Context) iter.Seq2[event.Deferred, error] {
	const pageSize = 100
	return func(yield func(event.Deferred, error) bool) {
		for before := int64(math.MaxInt64); ; {
			events, err := j.db.Readers.SelectAll(ctx, deferredColumnsWithData,
				`SELECT `+deferredFields+`, data FROM held_events WHERE id < $1 AND NOT parked ORDER BY id DESC LIMIT $2`, before, pageSize)
			if err != nil {
				yield(event.Deferred{}, err)
				return
			}
			for _, e := range events {
				if !yield(e, nil) {
					return
				}
				before = e.Number
			}
			if len(events) < pageSize {
				return
			}
		}
	}
}

// ParkedFilter selects parked events. The zero value selects all.
type ParkedFilter struct {
	Rule    string
	Numbers []int64
}

// buildWhereClause returns a clause whose argument $1 is f.Rule.
func (f ParkedFilter) buildWhereClause() string {
	condition := ` WHERE parked AND ($1 = '' OR rule = $1)`
	if len(f.Numbers) == 0 {
		return condition
	}
	return condition + ` AND id IN (` + db.JoinIntegers(f.Numbers) + `)`
}

// ListParked returns the parked events with numbers above afterNumber, in ascending order and without their Data.
func (j *Journal) ListParked(ctx context.Context, filter ParkedFilter, afterNumber int64, limit int) ([]event.Deferred, error) {
	query := `SELECT ` + deferredFields + ` FROM held_events` + filter.buildWhereClause() + ` AND id > $2 ORDER BY id LIMIT $3`
	return j.db.Readers.SelectAll(ctx, deferredColumns, query, filter.Rule, afterNumber, limit)
}

// ParkedAction is RetryParked or DropParked.
type ParkedAction func(*Journal, context.Context, ParkedFilter) (int64, error)

// RetryParked makes parked events due, resets their attempts, and returns their count.
func (j *Journal) RetryParked(ctx context.Context, filter ParkedFilter) (int64, error) {
	const statement = `UPDATE held_events SET parked = FALSE, attempts = 0, refused_at = 0, due_at = $2, workflow_id = NULL`
	return j.unpark(ctx, filter, statement, db.NowMillis())
}

// DropParked deletes parked events, and returns their count.
func (j *Journal) DropParked(ctx context.Context, filter ParkedFilter) (int64, error) {
	return j.unpark(ctx, filter, `DELETE FROM held_events`)
}

// unpark executes statement on the parked events. It also deletes the records of their job starts, because the
// operator's decision overrides the rule that a one-attempt job is never sent twice.
func (j *Journal) unpark(ctx context.Context, filter ParkedFilter, statement string, args ...any) (count int64, err error) {
	whereClause := filter.buildWhereClause()
	err = j.db.Write(ctx, func(tx *db.Tx) {
		tx.Exec(buildJobStartDeletion(whereClause), filter.Rule)
		requestWorkflowChecks(tx, whereClause, filter.Rule)
		count = tx.ExecPrepared(statement+whereClause, append([]any{filter.Rule}, args...)...)
		WakeOrderedEvents(tx) // Ordered events may have been waiting for the parked ones.
	})
	return count, err
}

// buildJobStartDeletion returns a statement that deletes the start records of the events that whereClause selects.
func buildJobStartDeletion(whereClause string) string {
	return `DELETE FROM started_jobs WHERE (rule, event_id) IN (SELECT rule, event_id FROM held_events` + whereClause + `)`
}
