package worker

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/workflows"
)

// requestSync sends request to the page's Mirror workflow, and starts the workflow if it is not running.
func (r *Runtime) requestSync(ctx context.Context, request workflows.SyncRequest) (run client.WorkflowRun, _ error) {
	options := client.StartWorkflowOptions{
		ID:                  workflows.GetMirrorID(request.PageKey),
		TaskQueue:           r.getSharedQueue(),
		WorkflowTaskTimeout: workflows.HeartbeatTimeout,
	}
	input := workflows.MirrorInput{Request: request}
	attributes := []temporal.SearchAttributeUpdate{
		workflows.WikiAttribute.ValueSet(string(request.Wiki)),
		workflows.TitleAttribute.ValueSet(request.Title),
	}
	err := r.startWithAttributes(ctx, attributes, func(searchAttributes temporal.SearchAttributes) (err error) {
		options.TypedSearchAttributes = searchAttributes
		run, err = r.client.SignalWithStartWorkflow(ctx, options.ID, workflows.SyncSignal, request, options, workflows.MirrorType, input)
		return err
	})
	return run, err
}
