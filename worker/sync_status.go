package worker

import (
	"context"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
	"github.com/wikiflow/wikiflow/workflows"
)

// ErrUnreachable is returned while the Temporal server is unreachable. Workflows resume when it is available again.
var ErrUnreachable = errors.New("the Temporal server is unreachable")

// SyncStatus is a snapshot of a running sync.
type SyncStatus struct {
	payload.Progress
	// ListedCount is the number of revisions listed so far, while Total is still unknown.
	ListedCount int
	// WaitReason is the reason why the sync is blocked, or empty if it is not.
	WaitReason string
}

// GetSyncStatus queries a sync's progress and adds the count from the heartbeat of its running activity.
func (r *Runtime) GetSyncStatus(ctx context.Context, key wiki.PageKey) (status SyncStatus, err error) {
	id := workflows.GetMirrorID(key)
	description, err := r.client.DescribeWorkflowExecution(ctx, id, "")
	switch {
	case err != nil && ctx.Err() == nil && !isNotFound(err):
		return status, ErrUnreachable
	case err != nil:
		return status, err
	case description.GetWorkflowExecutionInfo().GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
		return status, errors.New("no sync is running")
	}
	response, err := r.client.QueryWorkflow(ctx, id, "", workflows.ProgressQuery)
	if err != nil {
		return status, err
	}
	if err := response.Get(&status.Progress); err != nil {
		return status, err
	}
	for _, pending := range description.GetPendingActivities() {
		// The count stays zero if the activity has not sent a heartbeat yet.
		var count int
		_ = converter.GetDefaultDataConverter().FromPayloads(pending.GetHeartbeatDetails(), &count)
		if pending.GetActivityType().GetName() == string(workflows.PlanSync) {
			status.ListedCount = count
		} else {
			status.Done = max(status.Done, count)
		}
	}
	if m, err := r.opts.Store.Mirrors.GetMirror(ctx, key); err == nil && m.State == catalog.Syncing {
		status.WaitReason = m.Detail
	}
	return status, nil
}
