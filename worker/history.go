package worker

import (
	"context"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/workflows"
)

// maxConcurrentIndexChunks limits the CPU and memory that API callers can consume through index requests.
// Additional requests are interleaved, one chunk at a time.
const maxConcurrentIndexChunks = 2

// IndexHistory updates a mirror's history index to its last commit, and waits until that is complete.
func (r *Runtime) IndexHistory(ctx context.Context, request payload.IndexRequest) error {
	queue := r.getProcessQueue("study")
	limits := workerLimits{concurrency: maxConcurrentIndexChunks, stopTimeout: defaultStopTimeout}
	err := r.ensureWorker(queue, limits, func(registry sdkworker.Registry) {
		registerWorkflow(registry, workflows.IndexHistoryType, workflows.IndexHistory)
		registerActivity(registry, workflows.IndexChunk, activities.History{Indexer: r.opts.Indexer}.IndexChunk)
	})
	if err != nil {
		return err
	}
	options := client.StartWorkflowOptions{ID: "study/" + request.String() + "/" + r.opts.Dir.ProcessID, TaskQueue: queue}
	_, err = runOwnedWorkflow[workflows.None](ctx, r, options.ID, func() (client.WorkflowRun, error) {
		return r.client.ExecuteWorkflow(ctx, options, workflows.IndexHistoryType, request)
	})
	return err
}
