package worker

import (
	"context"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/workflows"
)

// Import runs an Import workflow and waits for its result. It may be called only once in a process.
// names are the display names of imports.Files, for use in messages.
func (r *Runtime) Import(ctx context.Context, imports *activities.Imports, names []string) (workflows.ImportProgress, error) {
	queue := r.getProcessQueue("import")
	err := r.ensureWorker(queue, defaultLimits, func(registry sdkworker.Registry) {
		registerWorkflow(registry, workflows.ImportType, workflows.Import)
		registerActivity(registry, workflows.ImportFile, imports.ImportFile)
	})
	if err != nil {
		return workflows.ImportProgress{}, err
	}
	options := client.StartWorkflowOptions{ID: "import/" + r.opts.Dir.ProcessID, TaskQueue: queue}
	return runOwnedWorkflow[workflows.ImportProgress](ctx, r, options.ID, func() (client.WorkflowRun, error) {
		return r.client.ExecuteWorkflow(ctx, options, workflows.ImportType, workflows.ImportInput{Files: names})
	})
}
