package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/wikiflow/wikiflow/internal/events/event"
)

// The ID prefix and the signal of a Rule workflow. Operators use them with the temporal CLI.
const (
	RulePrefix = "rule/"
	WakeSignal = "wake"
)

// The activities of a Rule workflow.
const (
	ConsumeEvents Activity[string, event.ConsumerResult] = "DrainRule"
	OperateRule   Activity[Operation, OperationResult]   = "OperateRule"
)

// Action is an operator's action on a rule. Its value is the name of a workflow update.
type Action string

// The actions on a rule. ListParked, Retry and Drop apply to its dead-lettered events.
const (
	Pause      Action = "pause"
	Resume     Action = "resume"
	ListParked Action = "parked"
	Retry      Action = "retry"
	Drop       Action = "drop"
)

// Selection is the input of an update. Retry and Drop require either IDs or All.
type Selection struct {
	IDs []int64 `json:"ids,omitempty"`
	All bool    `json:"all,omitzero"`
}

// Operation is the input of OperateRule.
type Operation struct {
	Rule   string `json:"rule"`
	Action Action `json:"verb"`
	Selection
}

// OperationResult is the result of an update.
type OperationResult struct {
	Count  int64            `json:"count"`
	Parked []event.Deferred `json:"parked,omitempty"`
}

// consumerRetryDelay is the delay after ConsumeEvents fails with a non-retryable error, for example on a full disk.
const consumerRetryDelay = 5 * time.Second

// Rule runs the rule with the given name until the rule is removed from the configuration.
//
// The events are in the journal, not in the workflow history. One ConsumeEvents activity processes them until the rule
// is idle. The workflow then waits for WakeSignal, or until a deferred event is due or an unavailable endpoint is tried again.
func Rule(ctx workflow.Context, name string) error {
	if err := registerUpdateHandlers(ctx, name); err != nil {
		return err
	}
	wakeSignals := workflow.GetSignalChannel(ctx, WakeSignal)
	options := newLongActivityOptions()
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: 100 * time.Millisecond, MaximumInterval: time.Second}
	isWoken := func() bool { return wakeSignals.Len() > 0 }
	for {
		discardSignals(wakeSignals)
		result, err := ConsumeEvents.execute(workflow.WithActivityOptions(ctx, options), name)
		switch {
		case result.RuleRemoved:
			return nil
		case err != nil:
			err = workflow.Sleep(ctx, consumerRetryDelay)
		case result.Wait > 0:
			_, err = workflow.AwaitWithTimeout(ctx, result.Wait, isWoken)
		default:
			err = workflow.Await(ctx, isWoken)
		}
		if err != nil {
			return err
		}
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			break
		}
	}
	if err := workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) }); err != nil {
		return err
	}
	// The next run starts with ConsumeEvents, which satisfies all pending signals.
	discardSignals(wakeSignals)
	return workflow.NewContinueAsNewError(ctx, RuleType, name)
}

// registerUpdateHandlers registers one update for each Action, which executes OperateRule once.
func registerUpdateHandlers(ctx workflow.Context, ruleName string) error {
	options := workflow.ActivityOptions{StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}}
	for _, action := range []Action{Pause, Resume, ListParked, Retry, Drop} {
		handler := func(ctx workflow.Context, selection Selection) (OperationResult, error) {
			operation := Operation{Rule: ruleName, Action: action, Selection: selection}
			return OperateRule.execute(workflow.WithActivityOptions(ctx, options), operation)
		}
		if err := workflow.SetUpdateHandler(ctx, string(action), handler); err != nil {
			return err
		}
	}
	return nil
}

func discardSignals(channel workflow.ReceiveChannel) {
	for channel.Len() > 0 {
		channel.ReceiveAsync(nil)
	}
}
