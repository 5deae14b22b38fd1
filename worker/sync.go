package worker

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
	"github.com/wikiflow/wikiflow/workflows"
)

// Sync updates a page's mirror on behalf of a command, and waits until that is complete.
func (r *Runtime) Sync(ctx context.Context, page mediawiki.ResolvedPage) (payload.Progress, error) {
	request := workflows.SyncRequest{SyncTarget: page.SyncTarget}
	if page.LoggedIn || page.Push || r.opts.Store.DB.IsShared() {
		// Run the activities in this process. Its configuration has the credentials, which must not pass through Temporal.
		// With a shared store, the user also expects the repository on this node.
		request.Queue = r.getProcessQueue("login")
		if err := r.ensureWorker(request.Queue, defaultLimits, r.registerMirrorActivities); err != nil {
			return payload.Progress{}, err
		}
	}
	if err := r.preemptServiceSync(ctx, page.PageKey); err != nil {
		return payload.Progress{}, err
	}
	return runOwnedWorkflow[payload.Progress](ctx, r, workflows.GetMirrorID(page.PageKey), func() (client.WorkflowRun, error) {
		return r.requestSync(ctx, request)
	})
}

func (r *Runtime) registerMirrorActivities(registry sdkworker.Registry) {
	mirrors := activities.Mirrors{Manager: r.opts.Manager, Indexer: r.opts.Indexer, Store: r.opts.Store, Alerts: r.opts.Alerts}
	registerActivity(registry, workflows.PlanSync, mirrors.PlanSync)
	registerActivity(registry, workflows.CommitChunk, mirrors.CommitChunk)
	registerActivity(registry, workflows.PushMirror, mirrors.PushMirror)
	registerActivity(registry, workflows.RecordFailure, mirrors.RecordFailure)
	registerActivity(registry, workflows.IsNodeActive, mirrors.IsNodeActive)
}

// preemptServiceSync terminates a page's running sync unless another command owns it, in which case the caller joins it.
// A command must not join the service's sync, because the service may be stopped or have a long backlog.
// The page stays in the service's queue, so the service requests it again.
func (r *Runtime) preemptServiceSync(ctx context.Context, key wiki.PageKey) error {
	isRunning, err := r.isSyncRunning(ctx, key)
	if err != nil || !isRunning {
		return err
	}
	id := workflows.GetMirrorID(key)
	if hasOtherOwner, err := r.opts.Store.Coordinator.HasOtherWorkflowOwner(ctx, id); hasOtherOwner || err != nil {
		return err
	}
	if err := r.client.TerminateWorkflow(ctx, id, "", "a command has taken over"); !isNotFound(err) {
		return err
	}
	return nil
}

// isSyncRunning reports whether a page's Mirror workflow is running. It returns an error if the workflow belongs to
// another store, because a request would join that workflow and update the repository in the other data directory.
func (r *Runtime) isSyncRunning(ctx context.Context, key wiki.PageKey) (bool, error) {
	id := workflows.GetMirrorID(key)
	queue, err := r.getRunningWorkflowQueue(ctx, id)
	if err != nil || queue == "" {
		return false, err
	}
	if queue != r.getSharedQueue() {
		return false, fmt.Errorf("another data directory is mirroring this page in the Temporal namespace %s; "+
			"wait until it finishes, or run: temporal workflow terminate -w %s", r.target.Namespace, id)
	}
	return true, nil
}

// CancelSync cancels a page's sync, whether a command or the service requested it.
// It reports whether a sync was queued or running.
func (r *Runtime) CancelSync(ctx context.Context, key wiki.PageKey) (bool, error) {
	// Remove the page from the service's queue first, or the service would restart the sync.
	m, err := r.opts.Store.Mirrors.GetMirror(ctx, key)
	wasQueued := err == nil && !m.SubmittedAt.IsZero()
	if wasQueued {
		if err := r.opts.Store.Mirrors.FailSync(ctx, key, "cancelled", true); err != nil {
			return false, err
		}
	}
	id := workflows.GetMirrorID(key)
	if queue, err := r.getRunningWorkflowQueue(ctx, id); err != nil || queue != r.getSharedQueue() {
		return wasQueued, err
	}
	return true, r.cancelWorkflow(ctx, id)
}
