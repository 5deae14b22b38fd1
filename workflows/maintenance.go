package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
)

// RunMaintenanceTask is the activity of a Maintenance workflow. Its input is the task's name.
const RunMaintenanceTask Activity[string, None] = "DoChore"

// Maintenance runs the maintenance task with the given name, such as the Crossref lookups. It retries without an
// attempt limit, so that the task completes after an outage of any length.
func Maintenance(ctx workflow.Context, name string) error {
	options := newLongActivityOptions()
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 15 * time.Second}
	_, err := RunMaintenanceTask.execute(workflow.WithActivityOptions(ctx, options), name)
	return err
}
