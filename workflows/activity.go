package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// Activity is an activity's type name, parameterized by its input and result types. The compiler therefore checks both
// the workflow that executes the activity and the worker that registers it.
type Activity[In, Out any] string

func (a Activity[In, Out]) execute(ctx workflow.Context, input In) (result Out, err error) {
	err = workflow.ExecuteActivity(ctx, string(a), input).Get(ctx, &result)
	return result, err
}

// None is the result type of an activity or workflow that returns no value.
type None struct{}

// HeartbeatTimeout is the time without a heartbeat after which Temporal reassigns a task to another worker.
const HeartbeatTimeout = 5 * time.Second

// Task priorities. A larger key means a lower priority, and both are below Temporal's default.
const (
	bulkPriority       = 4
	backgroundPriority = 5
)

// newLongActivityOptions returns the options for an activity that sends heartbeats, and whose duration depends on the
// size of its input.
func newLongActivityOptions() workflow.ActivityOptions {
	return workflow.ActivityOptions{
		StartToCloseTimeout: 30 * 24 * time.Hour,
		HeartbeatTimeout:    HeartbeatTimeout,
		// Waiting ensures that a cancelled workflow's activities have stopped writing when the workflow closes.
		WaitForCancellation: true,
		// The attempts span at least two minutes. An activity that has made any progress returns success, so the
		// attempt count restarts with the next activity.
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 30 * time.Second, MaximumAttempts: 9},
	}
}

// GetErrorMessage returns the message of the root cause of an activity or workflow error, without Temporal's wrappers.
func GetErrorMessage(err error) string {
	var applicationErr *temporal.ApplicationError
	switch {
	case errors.As(err, &applicationErr):
		return applicationErr.Message()
	case temporal.IsCanceledError(err), temporal.IsTerminatedError(err):
		return "cancelled"
	case temporal.IsTimeoutError(err):
		return "the worker process stopped responding"
	}
	return err.Error()
}
