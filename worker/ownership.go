package worker

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/internal/wiki"
	"github.com/wikiflow/wikiflow/workflows"
)

const (
	// cancelTimeout limits the wait for a cancelled workflow to close. After the timeout, the next command terminates the workflow.
	cancelTimeout = 5 * time.Second
	// resultPollInterval limits the duration of each long poll for a workflow's result.
	resultPollInterval = time.Second
)

var errWorkflowLost = errors.New("the workflow no longer exists on the Temporal server; run the command again")

// runOwnedWorkflow records this process as an owner of the workflow id, calls start, and waits for the result.
// If ctx ends first, it cancels the workflow, unless another process also owns it.
func runOwnedWorkflow[T any](ctx context.Context, r *Runtime, id string, start func() (client.WorkflowRun, error)) (result T, err error) {
	coordinator := r.opts.Store.Coordinator
	// Record the ownership first, so that the workflow can be found and terminated no matter when this process is killed.
	if err := coordinator.AddWorkflowOwner(ctx, id); err != nil {
		return result, err
	}
	run, err := start()
	if err == nil {
		err = waitForResult(ctx, run, &result)
	}
	cleanupCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
		hasOtherOwner, _ := coordinator.HasOtherWorkflowOwner(cleanupCtx, id)
		if hasOtherOwner || r.cancelWorkflow(cleanupCtx, id) != nil {
			// The workflow is still running. Keep the ownership record, so that terminateUnownedWorkflows can find it.
			return result, err
		}
	} else if err != nil {
		err = errors.New(workflows.GetErrorMessage(err))
	}
	if removeErr := coordinator.RemoveWorkflowOwner(cleanupCtx, id); removeErr != nil {
		slog.Debug("cannot remove a workflow's ownership record", "workflow", id, "error", removeErr)
	}
	return result, err
}

// waitForResult waits until run closes and decodes its result. It retries connection errors, so it survives server restarts.
func waitForResult[T any](ctx context.Context, run client.WorkflowRun, result *T) error {
	for {
		err := pollResult(ctx, run, result)
		if isNotFound(err) {
			return errWorkflowLost
		}
		if err == nil || isWorkflowError(err) || ctx.Err() != nil {
			return err
		}
	}
}

// pollResult makes one long poll of at most resultPollInterval. A busy server can miss the workflow's completion during a
// long poll, and would then report it only after 20 seconds.
func pollResult[T any](ctx context.Context, run client.WorkflowRun, result *T) error {
	pollCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(resultPollInterval, cancel)
	defer timer.Stop()
	err := run.Get(pollCtx, result)
	if err != nil && !isWorkflowError(err) && !isNotFound(err) {
		<-pollCtx.Done() // Limit the rate of retries.
	}
	return err
}

// isWorkflowError reports whether err is the result of a workflow that failed, timed out, or was cancelled or terminated.
func isWorkflowError(err error) bool {
	_, ok := errors.AsType[*temporal.WorkflowExecutionError](err)
	return ok
}

func isNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// cancelWorkflow cancels the workflow id and waits until it closes. It returns nil if the workflow is not running.
func (r *Runtime) cancelWorkflow(ctx context.Context, id string) error {
	err := r.client.CancelWorkflow(ctx, id, "")
	if err == nil {
		var ignoredResult jsontext.Value
		err = waitForResult(ctx, r.client.GetWorkflow(ctx, id, ""), &ignoredResult)
	}
	if isNotFound(err) || isWorkflowError(err) {
		return nil
	}
	return err
}

// terminateUnownedWorkflows terminates the workflows whose owners have all been killed.
// Otherwise a new request for the same page would wait until their activities time out.
func (r *Runtime) terminateUnownedWorkflows(ctx context.Context) error {
	coordinator := r.opts.Store.Coordinator
	// Without the lease, a slow process could terminate a workflow that a faster process has already terminated and restarted.
	release, err := coordinator.Acquire(ctx, "orphans", 1)
	if err != nil {
		return err
	}
	defer release()
	ids, err := coordinator.ListUnownedWorkflows(ctx)
	if err != nil {
		return fmt.Errorf("list the workflows of interrupted commands: %w", err)
	}
	for _, id := range ids {
		if err := r.terminateUnownedWorkflow(ctx, id); err != nil {
			return fmt.Errorf("terminate workflow %s of an interrupted command: %w", id, err)
		}
	}
	return nil
}

func (r *Runtime) terminateUnownedWorkflow(ctx context.Context, id string) error {
	err := r.client.TerminateWorkflow(ctx, id, "", "the command that started this workflow has exited")
	wasRunning := err == nil
	if !wasRunning && !isNotFound(err) {
		return err
	}
	// A terminated workflow cannot record its own failure.
	if key, isMirror := strings.CutPrefix(id, workflows.MirrorPrefix); isMirror && wasRunning {
		if err := r.opts.Store.Mirrors.FailSync(ctx, wiki.ParsePageKey(key), "interrupted", false); err != nil {
			return err
		}
	}
	return r.opts.Store.Coordinator.RemoveWorkflowOwner(ctx, id)
}
