package worker

import (
	"context"
	"log/slog"

	"go.temporal.io/sdk/client"

	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/workflows"
)

// StartService starts the workers for the service's sync activities. With a shared store it also starts a worker for this
// node's task queue and registers the node as active.
func (r *Runtime) StartService(ctx context.Context) (err error) {
	if err := r.ensureWorker(r.getServiceQueue(), defaultLimits, r.registerMirrorActivities); err != nil {
		return err
	}
	// The attributes are added now so that operators can query them. startWithAttributes reports a failure that matters.
	if err := r.addSearchAttributes(ctx); err != nil {
		slog.Debug("cannot add the search attributes", "error", err)
	}
	if !r.opts.Store.DB.IsShared() {
		return nil
	}
	nodeQueue := workflows.GetNodeTaskQueue(r.getServiceQueue(), r.opts.Store.DB.NodeID)
	if err := r.ensureWorker(nodeQueue, defaultLimits, r.registerMirrorActivities); err != nil {
		return err
	}
	r.unregisterNode, err = r.opts.Store.Coordinator.RegisterActiveNode(ctx)
	return err
}

// StartSync starts the sync of a submitted page without waiting for it.
// If the sync is already running, StartSync requests another pass only if resync is set.
func (r *Runtime) StartSync(ctx context.Context, queued payload.QueuedSync, resync bool) error {
	isRunning, err := r.isSyncRunning(ctx, queued.PageKey)
	if err != nil || isRunning && !resync {
		return err
	}
	_, err = r.requestSync(ctx, workflows.SyncRequest{QueuedSync: queued, Queue: r.getServiceQueue()})
	return err
}

// Ping returns ErrUnreachable if the Temporal server's health check fails.
func (r *Runtime) Ping(ctx context.Context) error {
	if _, err := r.client.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
		return ErrUnreachable
	}
	return nil
}
