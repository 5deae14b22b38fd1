package activities

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/wiki"
	"github.com/wikiflow/wikiflow/workflows"
)

// Mirrors implements the activities of the Mirror workflow. Each may run more than once for the same input.
type Mirrors struct {
	Manager *mirror.Manager
	Indexer *history.Indexer
	Store   *app.Store
	// Alerts is nil in a command, which prints failures instead.
	Alerts *alert.Alerter
}

// PlanSync fetches a page's revision list. Its heartbeat contains the number of revisions listed.
func (a Mirrors) PlanSync(ctx context.Context, target wiki.SyncTarget) (payload.Progress, error) {
	return runWithHeartbeat(ctx, func(ctx context.Context, reportCount func(int)) (payload.Progress, error) {
		progress, err := a.Manager.PlanSync(withTargetPriority(ctx, target), target, reportCount)
		logChanges(target, progress, nil)
		return progress, a.handleSyncError(ctx, target, err)
	})
}

// CommitChunk fetches and commits the next chunk of revisions. Its heartbeat contains the number of revisions
// committed.
func (a Mirrors) CommitChunk(ctx context.Context, chunk workflows.Chunk) (payload.Progress, error) {
	return runWithHeartbeat(ctx, func(ctx context.Context, reportCount func(int)) (payload.Progress, error) {
		progress, err := a.Manager.SyncChunk(withTargetPriority(ctx, chunk.Target), chunk.Target, chunk.Progress, reportCount)
		logChanges(chunk.Target, progress, chunk.Progress.Rewrites)
		if err == nil && progress.RevisionListID == "" {
			// The error can be ignored: the next reader of the index repeats the update and receives the error.
			_ = a.Indexer.Extend(ctx, chunk.Target.PageKey)
		}
		return progress, a.handleSyncError(ctx, chunk.Target, err)
	})
}

// PushMirror pushes the commits that the forge does not have yet.
func (a Mirrors) PushMirror(ctx context.Context, chunk workflows.Chunk) (payload.PushResult, error) {
	return runWithHeartbeat(ctx, func(ctx context.Context, _ func(int)) (payload.PushResult, error) {
		result, err := a.Manager.Push(ctx, chunk.Target.PageKey, chunk.Progress)
		return result, a.handleSyncError(ctx, chunk.Target, err)
	})
}

// withTargetPriority gives the API requests of a background sync a low priority.
func withTargetPriority(ctx context.Context, target wiki.SyncTarget) context.Context {
	if target.Background {
		return coordination.WithPriority(ctx, coordination.Background)
	}
	return ctx
}

// logChanges logs the withdrawal and the rewrites in progress, except loggedRewrites.
// It logs only the service's syncs, because a command prints these changes itself.
func logChanges(target wiki.SyncTarget, progress payload.Progress, loggedRewrites []payload.Rewrite) {
	if !target.Submitted {
		return
	}
	logger := slog.With("page", target.String(), "title", target.Title)
	if progress.Withdrawn != "" {
		logger.Info("a mirror is withdrawn", "cause", progress.Withdrawn)
	}
	for _, rewrite := range progress.Rewrites[min(len(loggedRewrites), len(progress.Rewrites)):] {
		logger.Info("a history has been rewritten", "reason", rewrite.Reason, "old", rewrite.OldHead, "new", rewrite.NewHead)
	}
}

// handleSyncError records a transient error as the mirror's detail. Any error delays the force push that
// erases hidden content, so it also makes an exposed remote repository private.
func (a Mirrors) handleSyncError(ctx context.Context, target wiki.SyncTarget, err error) error {
	if err == nil || ctx.Err() != nil || errors.Is(err, mirror.ErrOutdated) {
		return err
	}
	restricted, restrictErr := a.Manager.RestrictRemote(ctx, target.PageKey)
	if restrictErr != nil {
		slog.Error("a remote repository is still public", "page", target.String(), "error", restrictErr)
	} else if restricted {
		err = fmt.Errorf("%w; the remote repository is private until a sync and its push succeed", err)
	}
	if isRetryable(err) {
		_ = a.Store.Mirrors.RecordWaitReason(ctx, target.PageKey, err.Error()+"; trying again") // The sync error takes precedence.
	}
	return err
}

// IsNodeActive reports whether a live service process runs on the node nodeID.
func (a Mirrors) IsNodeActive(ctx context.Context, nodeID string) (bool, error) {
	return runWithHeartbeat(ctx, func(ctx context.Context, _ func(int)) (bool, error) {
		activeNodes, err := a.Store.Coordinator.ListActiveNodes(ctx)
		return slices.Contains(activeNodes, nodeID), err
	})
}

// RecordFailure stores the error of a failed sync in the mirror's row. For a sync of the service that was not
// cancelled, it also raises an alert.
func (a Mirrors) RecordFailure(ctx context.Context, failure workflows.Failure) (workflows.None, error) {
	target := failure.Target
	if target.Submitted && !failure.Cancelled && a.Alerts != nil {
		message := fmt.Sprintf("the sync of %s on %s has failed: %s", target.Title, target.Wiki.Host(), failure.Message)
		a.Alerts.Raise(alert.SyncFailed, message)
	}
	return workflows.None{}, a.Store.Mirrors.FailSync(ctx, target.PageKey, failure.Message, target.Submitted)
}
