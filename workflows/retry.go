package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// The search attributes of a RetryEvent workflow, besides WikiAttribute and TitleAttribute.
var (
	RuleAttribute  = temporal.NewSearchAttributeKeyKeyword("Rule")
	TopicAttribute = temporal.NewSearchAttributeKeyKeyword("Topic")
)

// RetryActivity is the activity of a RetryEvent workflow. It has one name for each kind of task, and one implementation.
type RetryActivity = Activity[AttemptInput, None]

// The names of RetryActivity.
const (
	ExecuteJob       RetryActivity = "ExecuteJob"
	PurgeURL         RetryActivity = "PurgeURL"
	PostWebhook      RetryActivity = "PostWebhook"
	RunScript        RetryActivity = "RunScript"
	QueueSync        RetryActivity = "QueueSync"
	ExtractCitations RetryActivity = "ExtractCitations"
	PushCitation     RetryActivity = "PushCitation"
	ProcessEvent     RetryActivity = "ProcessEvent"
)

// RetryActivities are all names of RetryActivity.
var RetryActivities = []RetryActivity{
	ExecuteJob, PurgeURL, PostWebhook, RunScript, QueueSync, ExtractCitations, PushCitation, ProcessEvent,
}

// The application error types of a RetryActivity.
const (
	// AttemptFailedError is retryable.
	AttemptFailedError = "AttemptFailed"
	// ParkedError is not retryable. Its detail is the ID of the run in which it occurred.
	ParkedError = "Parked"
)

const (
	// attemptTimeout is long because an attempt stays open while its rule is paused or its endpoint is unavailable. An
	// attempt that times out is not counted against the event.
	attemptTimeout = 24 * time.Hour
	// activityRestartDelay is the delay after a RetryActivity has run out of attempts without parking the events.
	activityRestartDelay = 5 * time.Second
)

// RetryInput is the input of a RetryEvent workflow. The events are in the store, which refers to the workflow's ID.
type RetryInput struct {
	Rule     string        `json:"rule"`
	Activity RetryActivity `json:"activity"`
	// The remaining fields are the rule's retry settings.
	Attempts int32         `json:"attempts"`
	Delay    time.Duration `json:"delay"`
	Factor   float64       `json:"factor"`
	MaxDelay time.Duration `json:"max_delay"`
}

// AttemptInput is the input of a RetryActivity.
type AttemptInput struct {
	Rule string `json:"rule"`
	// OriginalRunID differs from the activity's run ID after a reset.
	OriginalRunID string `json:"original_run_id"`
	// Park is set after the workflow has been cancelled.
	Park bool `json:"park,omitzero"`
}

// RetryEvent retries an event whose first attempt has failed, or a group of such events. It completes when they are
// done, and fails when they are parked. Cancelling it parks them, and resetting it runs them again.
//
// The activity's first attempt reports the failure that has already happened. Each later attempt makes the events due,
// and is completed when the rule's consumer has run them. A retry therefore obeys the rule's pause, concurrency and
// rate limit, and occupies no worker while it waits.
func RetryEvent(ctx workflow.Context, input RetryInput) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: attemptTimeout,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval:    min(input.Delay, input.MaxDelay),
			BackoffCoefficient: input.Factor,
			MaximumInterval:    input.MaxDelay,
			// A first attempt runs no event, so a second must be possible if the rule's attempts are raised later.
			MaximumAttempts: max(input.Attempts, 2),
		},
	})
	info := workflow.GetInfo(ctx)
	attempt := AttemptInput{Rule: input.Rule, OriginalRunID: info.OriginalRunID}
	for {
		_, err := input.Activity.execute(ctx, attempt)
		parkedErr, parkedRunID := getParkedError(err)
		switch {
		case err == nil:
			return nil
		case parkedErr != nil && parkedRunID == info.WorkflowExecution.RunID:
			return parkedErr
		case parkedErr != nil:
			// A reset to the last workflow task has copied the error from an earlier run.
			attempt.Park = false
		case temporal.IsCanceledError(err):
			ctx, _ = workflow.NewDisconnectedContext(ctx)
			attempt.Park = true
		default:
			// Timeouts and store errors have used up the activity's attempts, but only the store counts the event's.
			_ = workflow.Sleep(ctx, activityRestartDelay) // The next activity returns a cancellation.
		}
	}
}

// getParkedError returns the ParkedError in err and the run in which it occurred, or nil.
func getParkedError(err error) (_ *temporal.ApplicationError, runID string) {
	applicationErr, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || applicationErr.Type() != ParkedError || applicationErr.Details(&runID) != nil {
		return nil, ""
	}
	return applicationErr, runID
}
