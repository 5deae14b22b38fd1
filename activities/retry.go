package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/workflows"
)

// storeRetryDelay replaces the rule's retry delay when an attempt cannot be recorded.
const storeRetryDelay = 2 * time.Second

// BeginAttempt implements workflows.RetryActivity. It returns as soon as the attempt is recorded, and leaves the
// activity open. rule.Rule.RunRetries completes it with the result of the events.
func (a Rules) BeginAttempt(ctx context.Context, input workflows.AttemptInput) (workflows.None, error) {
	info := activity.GetInfo(ctx)
	attempt := journal.Attempt{
		WorkflowID: info.WorkflowExecution.ID,
		RunID:      info.WorkflowExecution.RunID,
		ActivityID: info.ActivityID,
		Number:     int(info.Attempt),
		StartedAt:  info.StartedTime,
		IsResetRun: info.WorkflowExecution.RunID != input.OriginalRunID,
		Park:       input.Park,
	}
	exists, err := a.Store.Journal.BeginAttempt(ctx, input.Rule, attempt)
	if err != nil {
		options := temporal.ApplicationErrorOptions{NextRetryDelay: storeRetryDelay}
		return workflows.None{}, temporal.NewApplicationErrorWithOptions(err.Error(), unavailableErrorType, options)
	}
	if !exists {
		return workflows.None{}, nil
	}
	if r := a.Pipeline.FindRule(input.Rule); r != nil {
		r.NotifyAttemptBegun()
	}
	return workflows.None{}, activity.ErrResultPending
}
