package worker

import (
	"context"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/internal/relay"
	"github.com/wikiflow/wikiflow/workflows"
)

// Relay runs a Relay workflow for tableRelay and waits until it closes. It may be called only once in a process.
// If follow is set, the relay waits for new rows until ctx ends.
func (r *Runtime) Relay(ctx context.Context, tableRelay *relay.Relay, follow bool) error {
	queue := r.getProcessQueue("relay")
	err := r.ensureWorker(queue, defaultLimits, func(registry sdkworker.Registry) {
		registerWorkflow(registry, workflows.RelayType, workflows.Relay)
		registerActivity(registry, workflows.RunRelay, activities.Relays{Relay: tableRelay}.RunRelay)
	})
	if err != nil {
		return err
	}
	options := client.StartWorkflowOptions{ID: "relay/" + r.opts.Dir.ProcessID, TaskQueue: queue}
	_, err = runOwnedWorkflow[workflows.None](ctx, r, options.ID, func() (client.WorkflowRun, error) {
		return r.client.ExecuteWorkflow(ctx, options, workflows.RelayType, workflows.RelayInput{Name: tableRelay.Name, Follow: follow})
	})
	return err
}
