package activities

import (
	"context"
	"errors"
	"log/slog"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/workflows"
)

// maxListedParkedEvents limits the size of the result that one update adds to a workflow's history.
const maxListedParkedEvents = 100

// Rules implements the activities of the Rule, RetryEvent and Maintenance workflows.
type Rules struct {
	Pipeline *app.Pipeline
	Store    *app.Store
}

// ConsumeEvents processes the events of the rule with the given name until the rule is idle. A concurrent attempt waits
// for the first to return, and then processes the remaining events.
func (a Rules) ConsumeEvents(ctx context.Context, name string) (event.ConsumerResult, error) {
	consumer := a.Pipeline.FindRule(name)
	if consumer == nil {
		return event.ConsumerResult{RuleRemoved: true}, nil
	}
	return runWithHeartbeat(ctx, func(ctx context.Context, _ func(int)) (event.ConsumerResult, error) {
		result, err := consumer.Consume(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Warn("a rule cannot access the store; retrying", "rule", name, "error", err)
		}
		return result, err
	})
}

// OperateRule executes an operator's action that arrived as a workflow update.
func (a Rules) OperateRule(ctx context.Context, operation workflows.Operation) (result workflows.OperationResult, err error) {
	filter := journal.ParkedFilter{Rule: operation.Rule, Numbers: operation.IDs}
	switch {
	case operation.Action == workflows.Pause || operation.Action == workflows.Resume:
		err = a.Pipeline.SetPaused(ctx, operation.Rule, operation.Action == workflows.Pause)
	case operation.Action == workflows.ListParked:
		result.Parked, err = a.Store.Journal.ListParked(ctx, filter, 0, maxListedParkedEvents)
		result.Count = int64(len(result.Parked))
	case len(operation.IDs) == 0 && !operation.All:
		err = errors.New(`the input must be {"ids": [1, 2]} or {"all": true}`)
	case operation.Action == workflows.Retry:
		result.Count, err = a.Store.Journal.RetryParked(ctx, filter)
	case operation.Action == workflows.Drop:
		result.Count, err = a.Store.Journal.DropParked(ctx, filter)
	}
	return result, err
}

// RunMaintenanceTask processes the due items of the maintenance task with the given name. Every error is retried.
func (a Rules) RunMaintenanceTask(ctx context.Context, name string) (workflows.None, error) {
	return runWithHeartbeat(ctx, func(ctx context.Context, _ func(int)) (workflows.None, error) {
		err := a.Pipeline.RunMaintenanceTask(ctx, name)
		if err == nil || ctx.Err() != nil {
			return workflows.None{}, err
		}
		slog.Warn("a maintenance task failed; retrying", "task", name, "error", err)
		// Keep only the message, because a wrapped PermanentError or forge rate limit would override the workflow's retry policy.
		return workflows.None{}, retry.TransientError{Cause: errors.New(err.Error())}
	})
}
