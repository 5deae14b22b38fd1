package rule

import (
	"context"
	"errors"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/journal"
)

// RetryWorkflows runs the RetryEvent workflows, which decide when a failed event runs again. worker.Runtime implements
// it. Each attempt of a workflow calls journal.BeginAttempt, and stays open until CompleteAttempt.
type RetryWorkflows interface {
	// StartRetry starts a run of the workflow, unless one is running.
	StartRetry(ctx context.Context, workflowID string, rule config.Rule, events journal.WorkflowEvents) error
	// DescribeRetry describes the given run, or the latest one if runID is empty.
	DescribeRetry(ctx context.Context, workflowID, runID string) (RetryRun, error)
	// CompleteAttempt returns ErrAttemptNotFound if the attempt is not open.
	CompleteAttempt(ctx context.Context, attempt AttemptID, result AttemptResult) error
	// DeleteRetry deletes a closed run. It returns nil if the run does not exist.
	DeleteRetry(ctx context.Context, workflowID, runID string) error
}

// ErrAttemptNotFound means that an attempt has timed out, or that its run has closed or does not exist.
var ErrAttemptNotFound = errors.New("the attempt is not open")

// RetryRun is the state of one run of a workflow. It is the zero value if the run does not exist.
type RetryRun struct {
	ID                   string
	IsRunning, HasFailed bool
	// ActivityID and AttemptStartedAt are set while an attempt is open.
	ActivityID       string
	AttemptStartedAt time.Time
}

// AttemptID identifies the open attempt of a workflow.
type AttemptID struct{ WorkflowID, RunID, ActivityID string }

// AttemptResult is the result of an attempt. It is the zero value if all of the workflow's events are done.
type AttemptResult struct {
	Error string
	// IsParked is set if the workflow must fail. Otherwise, after an error, its next attempt is due after Delay.
	IsParked bool
	Delay    time.Duration
}

// NotifyAttemptBegun signals that this process has called journal.BeginAttempt for one of the rule's workflows.
func (r *Rule) NotifyAttemptBegun() {
	notify(r.retriesChanged)
	r.NotifyAppended()
}
