package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// RunRelay is the activity of a Relay workflow.
const RunRelay Activity[RelayInput, None] = "RunRelay"

// RelayInput identifies a relay by name. Its connection URLs stay in its process and are not stored in Temporal.
type RelayInput struct {
	Name   string `json:"name"`
	Follow bool   `json:"follow"`
}

// Relay sends the rows of a table to a queue on behalf of a command. The cursor is in the store, so each attempt of the
// activity resumes from it.
func Relay(ctx workflow.Context, input RelayInput) (None, error) {
	options := newLongActivityOptions()
	options.StartToCloseTimeout = 50 * 365 * 24 * time.Hour // A relay with Follow set runs indefinitely.
	options.HeartbeatTimeout = time.Minute                  // The timeout is long because no other worker can take over.
	return RunRelay.execute(workflow.WithActivityOptions(ctx, options), input)
}
