package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// workflowIDPrefix starts the ID of each RetryEvent workflow.
const workflowIDPrefix = "retry/"

// maxGroupSize limits the events of one workflow, and so the duration of the transactions that update all of them.
const maxGroupSize = 10_000

// RetryWorkflow is the store's record of a RetryEvent workflow. The record exists before the workflow is started and
// until it has closed, so a workflow that Temporal has lost can be started again.
type RetryWorkflow struct {
	ID string
	// RunID is the run of the latest attempt. PreviousRunID is the run that it has replaced, until that is deleted.
	RunID, PreviousRunID string
	// ActivityID is set while an attempt waits for the results of the workflow's events.
	ActivityID string

	// attemptStartedAt and checkAt are compared in updates, so that an update does not overwrite a concurrent one.
	attemptStartedAt, checkAt int64
}

const retryWorkflowFields = `id, run_id, previous_run_id, activity_id, attempt_started_at, check_at`

func retryWorkflowColumns(w *RetryWorkflow) []any {
	return []any{&w.ID, &w.RunID, &w.PreviousRunID, &w.ActivityID, &w.attemptStartedAt, &w.checkAt}
}

// LockRetries waits until no other process manages the RetryEvent workflows of rule.
func (j *Journal) LockRetries(ctx context.Context, rule string) (unlock func(), err error) {
	return j.coordinator.Acquire(ctx, "retries "+rule, 1)
}

// ListRulesWithFailures returns the names of the rules that have workflows, or failed events that need one.
func (j *Journal) ListRulesWithFailures(ctx context.Context) ([]string, error) {
	return j.db.Readers.SelectAll(ctx, db.OneColumn[string], `SELECT name FROM rules
		WHERE EXISTS (SELECT 1 FROM retry_workflows WHERE rule = name)
		OR EXISTS (SELECT 1 FROM held_events WHERE rule = name AND workflow_id = '')`)
}

// HasRetryWork reports whether ListUnassignedFailures, ListWorkflowsToCheck or ListFinishedAttempts has a result.
func (j *Journal) HasRetryWork(ctx context.Context, rule string) (bool, error) {
	return j.db.Readers.SelectOne(ctx, db.OneColumn[bool], `SELECT
		EXISTS (SELECT 1 FROM held_events WHERE rule = $1 AND workflow_id = '')
		OR EXISTS (SELECT 1 FROM retry_workflows WHERE rule = $1 AND check_at <= $2)
		OR EXISTS (SELECT 1 FROM retry_workflows w WHERE rule = $1 AND `+isAttemptFinished+`)`, rule, db.NowMillis())
}

// FailureSet is the failed events of one topic that have no workflow, and that are either all parked or all not.
type FailureSet struct {
	Topic      string
	Parked     bool
	EventCount int
}

// ListUnassignedFailures returns the rule's failed events that have no workflow.
func (j *Journal) ListUnassignedFailures(ctx context.Context, rule string) ([]FailureSet, error) {
	return j.db.Readers.SelectAll(ctx, func(s *FailureSet) []any { return []any{&s.Topic, &s.Parked, &s.EventCount} },
		`SELECT topic, parked, COUNT(*) FROM held_events WHERE rule = $1 AND workflow_id = '' GROUP BY topic, parked`, rule)
}

const selectUnassigned = `SELECT id FROM held_events WHERE rule = $1 AND workflow_id = '' AND parked = $2 AND topic = $3 LIMIT $4`

// AssignWorkflows gives each event of failures its own workflow, whose ID ends with the event's number.
func (j *Journal) AssignWorkflows(ctx context.Context, rule string, failures FailureSet) error {
	return j.db.Write(ctx, func(tx *db.Tx) {
		for _, number := range tx.SelectIntegers(selectUnassigned, rule, failures.Parked, failures.Topic, failures.EventCount) {
			workflowID := fmt.Sprintf("%s%s/%d", workflowIDPrefix, rule, number)
			insertRetryWorkflow(tx, rule, workflowID)
			tx.ExecPrepared(`UPDATE held_events SET workflow_id = $2 WHERE id = $1`, number, workflowID)
		}
	})
}

// AssignGroupWorkflow gives one workflow to the events of failures, or to maxGroupSize of them.
func (j *Journal) AssignGroupWorkflow(ctx context.Context, rule string, failures FailureSet) error {
	return j.db.Write(ctx, func(tx *db.Tx) {
		workflowID := fmt.Sprint(getGroupPrefix(rule), allocateEventNumber(tx))
		insertRetryWorkflow(tx, rule, workflowID)
		tx.Exec(`UPDATE held_events SET workflow_id = $5 WHERE id IN (`+selectUnassigned+`)`,
			rule, failures.Parked, failures.Topic, maxGroupSize, workflowID)
	})
}

func getGroupPrefix(rule string) string { return workflowIDPrefix + rule + "/group-" }

// insertRetryWorkflow adds a record that is due for a check. The record already exists if an operator has just retried
// the event, and its run is then replaced.
func insertRetryWorkflow(tx *db.Tx, rule, workflowID string) {
	tx.ExecPrepared(`INSERT INTO retry_workflows (id, rule) VALUES ($1, $2) ON CONFLICT (id)
		DO UPDATE SET previous_run_id = retry_workflows.run_id, run_id = '', activity_id = '', check_at = 0`, workflowID, rule)
}

// WorkflowEvents summarizes the events of a workflow.
type WorkflowEvents struct {
	Count int
	// Sample is the zero value if Count is zero. It is parked only if all the events are.
	Sample event.Deferred
}

// GetWorkflowEvents summarizes the events of the workflow with the given ID.
func (j *Journal) GetWorkflowEvents(ctx context.Context, rule, workflowID string) (WorkflowEvents, error) {
	columns := func(e *WorkflowEvents) []any { return append(deferredColumnsWithData(&e.Sample), &e.Count) }
	events, err := j.db.Readers.SelectOne(ctx, columns, `SELECT `+deferredFields+`, data,
		(SELECT COUNT(*) FROM held_events WHERE rule = $1 AND workflow_id = $2)
		FROM held_events WHERE id = (SELECT id FROM held_events WHERE rule = $1 AND workflow_id = $2
			ORDER BY parked, is_released, due_at DESC LIMIT 1)`, rule, workflowID)
	if errors.Is(err, db.ErrNotFound) {
		return WorkflowEvents{}, nil
	}
	return events, err
}

// ListWorkflowsToCheck returns the rule's workflows that are due to be compared with Temporal's state, new ones first.
func (j *Journal) ListWorkflowsToCheck(ctx context.Context, rule string, limit int) ([]RetryWorkflow, error) {
	return j.db.Readers.SelectAll(ctx, retryWorkflowColumns, `SELECT `+retryWorkflowFields+` FROM retry_workflows
		WHERE rule = $1 AND check_at <= $2 ORDER BY check_at LIMIT $3`, rule, db.NowMillis(), limit)
}

// CheckAllWorkflows makes all of the rule's workflows due for a check.
func (j *Journal) CheckAllWorkflows(ctx context.Context, rule string) error {
	return j.db.Exec(ctx, `UPDATE retry_workflows SET check_at = $2 WHERE rule = $1 AND check_at > $2`, rule, db.NowMillis())
}

// requestWorkflowChecks makes the workflows of the events that whereClause selects due for a check. The check removes
// a workflow that has no events left from Temporal's list of failed workflows.
func requestWorkflowChecks(tx *db.Tx, whereClause string, args ...any) {
	const format = `UPDATE retry_workflows SET check_at = $%d WHERE id IN (SELECT workflow_id FROM held_events%s)`
	tx.Exec(fmt.Sprintf(format, len(args)+1, whereClause), append(args, db.NowMillis())...)
}

// PostponeCheck schedules the next check of w, unless one has been requested or scheduled since w was read.
func (j *Journal) PostponeCheck(ctx context.Context, w RetryWorkflow, delay time.Duration) error {
	return j.db.Exec(ctx, `UPDATE retry_workflows SET check_at = $3 WHERE id = $1 AND check_at = $2`,
		w.ID, w.checkAt, db.NowMillis()+delay.Milliseconds())
}

// ClearPreviousRun records that w.PreviousRunID has been deleted.
func (j *Journal) ClearPreviousRun(ctx context.Context, w RetryWorkflow) error {
	return j.db.Exec(ctx, `UPDATE retry_workflows SET previous_run_id = '' WHERE id = $1 AND previous_run_id = $2`, w.ID, w.PreviousRunID)
}

// DeleteRetryWorkflow deletes the record of a workflow that has no events. The caller must hold LockRetries.
func (j *Journal) DeleteRetryWorkflow(ctx context.Context, w RetryWorkflow) error {
	return j.db.Exec(ctx, `DELETE FROM retry_workflows WHERE id = $1`, w.ID)
}
