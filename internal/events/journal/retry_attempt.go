package journal

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// The due_at of an event that runs again only when its workflow releases it, as a number and as SQL. It is in the year 9999.
const (
	awaitingRetryMillis = 253402300799000
	awaitingRetry       = "253402300799000"
)

// groupDueAt is the due_at of the events that a group's workflow has released. It separates them from the other due events.
const groupDueAt = 1

// isAttemptFinished is true for a row w of retry_workflows whose open attempt has a result: no released event is left,
// and either an event has failed again or none is left to run.
const isAttemptFinished = `activity_id <> ''
	AND NOT EXISTS (` + selectUnparkedEvents + ` AND is_released = TRUE)
	AND (EXISTS (` + selectUnparkedEvents + ` AND is_released = FALSE AND due_at = ` + awaitingRetry + `)
		OR NOT EXISTS (` + selectUnparkedEvents + `))`

const selectUnparkedEvents = `SELECT 1 FROM held_events e WHERE e.rule = w.rule AND workflow_id = w.id AND parked = FALSE`

// RetryWaitPrefix starts the RuleState.WaitingFor of an ordered rule that waits for a retry. The retry ends that wait.
const RetryWaitPrefix = "the retry of event "

// ErrOutdatedAttempt means that a later attempt of the workflow has already begun.
var ErrOutdatedAttempt = errors.New("a later attempt of the workflow has already begun")

// Attempt is one attempt of a RetryEvent workflow's activity.
type Attempt struct {
	WorkflowID, RunID, ActivityID string
	// Number starts at 1, which stands for the failure that has already happened.
	Number    int
	StartedAt time.Time
	// IsResetRun is set in every attempt of a run that a reset has created.
	IsResetRun bool
	// Park is set after the workflow has been cancelled.
	Park bool
}

// BeginAttempt opens attempt, and makes the workflow's events due if it is a retry or follows a reset. The rule's
// consumer runs them, after which ListFinishedAttempts returns the workflow. exists is false if the workflow has no
// record, because its events are done or dropped.
func (j *Journal) BeginAttempt(ctx context.Context, rule string, attempt Attempt) (exists bool, err error) {
	err = j.db.Write(ctx, func(tx *db.Tx) {
		var w RetryWorkflow
		exists = tx.ScanRow(`SELECT `+retryWorkflowFields+` FROM retry_workflows WHERE id = $1`,
			[]any{attempt.WorkflowID}, retryWorkflowColumns(&w)...)
		if !exists {
			return
		}
		if attempt.StartedAt.UnixMilli() < w.attemptStartedAt {
			tx.Fail(ErrOutdatedAttempt)
			return
		}

		isNewRun := attempt.RunID != w.RunID
		switch {
		case attempt.Park:
			parkEvents(tx, rule, w.ID)
		case isNewRun && attempt.IsResetRun:
			unparkEvents(tx, rule, w.ID)
			releaseEvents(tx, rule, w.ID)
		case attempt.Number > 1:
			releaseEvents(tx, rule, w.ID)
		}
		if isNewRun && w.RunID != "" {
			tx.Exec(`UPDATE retry_workflows SET previous_run_id = run_id, check_at = $2 WHERE id = $1`, w.ID, db.NowMillis())
		}
		tx.Exec(`UPDATE retry_workflows SET run_id = $2, activity_id = $3, attempt_started_at = $4 WHERE id = $1`,
			w.ID, attempt.RunID, attempt.ActivityID, attempt.StartedAt.UnixMilli())
	})
	return exists, err
}

func parkEvents(tx *db.Tx, rule, workflowID string) {
	tx.Exec(`UPDATE held_events SET parked = TRUE, is_released = FALSE, due_at = $3 WHERE rule = $1 AND workflow_id = $2 AND parked = FALSE`,
		rule, workflowID, db.NowMillis())
}

// unparkEvents gives the workflow's parked events a new set of attempts. Like Journal.unpark, it lets a one-attempt job
// be sent again.
func unparkEvents(tx *db.Tx, rule, workflowID string) {
	const whereClause = ` WHERE rule = $1 AND workflow_id = $2 AND parked = TRUE`
	tx.Exec(buildJobStartDeletion(whereClause), rule, workflowID)
	tx.Exec(`UPDATE held_events SET parked = FALSE, attempts = 0, refused_at = 0, due_at = `+awaitingRetry+whereClause, rule, workflowID)
}

// releaseEvents makes the workflow's waiting events due.
func releaseEvents(tx *db.Tx, rule, workflowID string) {
	dueAt := db.NowMillis()
	if strings.HasPrefix(workflowID, getGroupPrefix(rule)) {
		dueAt = groupDueAt
	}
	tx.Exec(`UPDATE held_events SET is_released = TRUE, due_at = $3
		WHERE rule = $1 AND workflow_id = $2 AND parked = FALSE AND is_released = FALSE AND due_at = `+awaitingRetry,
		rule, workflowID, dueAt)
	tx.Exec(`UPDATE rules SET waiting_until = 0 WHERE name = $1 AND waiting_for LIKE $2`, rule, RetryWaitPrefix+"%")
}

// ListFinishedAttempts returns the rule's workflows whose open attempt has a result.
func (j *Journal) ListFinishedAttempts(ctx context.Context, rule string, limit int) ([]RetryWorkflow, error) {
	return j.db.Readers.SelectAll(ctx, retryWorkflowColumns,
		`SELECT `+retryWorkflowFields+` FROM retry_workflows w WHERE rule = $1 AND `+isAttemptFinished+` LIMIT $2`, rule, limit)
}

// CloseAttempt records that the open attempt of w has ended, and schedules a check after checkDelay. It does nothing if
// the next attempt has already begun.
func (j *Journal) CloseAttempt(ctx context.Context, w RetryWorkflow, checkDelay time.Duration) error {
	return j.db.Exec(ctx, `UPDATE retry_workflows SET activity_id = '', check_at = CASE WHEN previous_run_id = '' THEN $3 ELSE check_at END
		WHERE id = $1 AND attempt_started_at = $2`, w.ID, w.attemptStartedAt, db.NowMillis()+checkDelay.Milliseconds())
}
