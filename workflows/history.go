package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/wikiflow/wikiflow/internal/mirror/payload"
)

// IndexChunk is the activity of an IndexHistory workflow. Its result is true once the index is complete.
const IndexChunk Activity[payload.IndexRequest, bool] = "StudyChunk"

// IndexHistory builds a mirror's history index, which attributes each word to an editor. It works in chunks, so that
// syncs of the mirror can run between them. It runs on the task queue of the process that will read the index from its
// local disk.
func IndexHistory(ctx workflow.Context, request payload.IndexRequest) (None, error) {
	ctx = workflow.WithActivityOptions(ctx, newLongActivityOptions())
	for {
		done, err := IndexChunk.execute(ctx, request)
		if done || err != nil {
			return None{}, err
		}
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return None{}, workflow.NewContinueAsNewError(ctx, IndexHistoryType, request)
		}
	}
}
