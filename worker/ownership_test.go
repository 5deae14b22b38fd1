package worker

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/workflows"
)

var errInterrupted = errors.New("interrupted by the user")

// runAndInterrupt calls runOwnedWorkflow for a running workflow, and cancels its context while it waits for the result.
func (f fixture) runAndInterrupt() error {
	ctx, cancel := context.WithCancelCause(f.t.Context())
	defer cancel(nil)
	f.temporal.queuesByID[testMirrorID] = f.getSharedQueue()
	_, err := runOwnedWorkflow[workflows.None](ctx, f.Runtime, testMirrorID, func() (client.WorkflowRun, error) {
		return fakeRun{getResult: func(ctx context.Context) error {
			cancel(errInterrupted)
			return ctx.Err()
		}}, nil
	})
	return err
}

func TestRunOwnedWorkflow_OwnsWorkflowFromStartToCompletion(t *testing.T) {
	f := newFixture(t)
	_, err := runOwnedWorkflow[workflows.None](t.Context(), f.Runtime, testMirrorID, func() (client.WorkflowRun, error) {
		require.True(t, f.isOwner(testMirrorID))
		return fakeRun{}, nil
	})
	require.NoError(t, err)
	require.False(t, f.isOwner(testMirrorID))
}

func TestRunOwnedWorkflow_ReturnsRootCauseMessage(t *testing.T) {
	f := newFixture(t)
	failure := errors.Join(&temporal.WorkflowExecutionError{}, temporal.NewApplicationError("page not found", "Permanent"))
	_, err := runOwnedWorkflow[workflows.None](t.Context(), f.Runtime, testMirrorID, func() (client.WorkflowRun, error) {
		return fakeRun{getResult: func(context.Context) error { return failure }}, nil
	})
	require.EqualError(t, err, "page not found")
	require.False(t, f.isOwner(testMirrorID))
}

func TestRunOwnedWorkflow_InterruptCancelsWorkflow(t *testing.T) {
	f := newFixture(t)
	require.ErrorIs(t, f.runAndInterrupt(), errInterrupted)
	require.Equal(t, []string{"cancel"}, f.temporal.calls)
	require.False(t, f.isOwner(testMirrorID))
}

func TestRunOwnedWorkflow_InterruptKeepsWorkflowOfOtherOwner(t *testing.T) {
	f := newFixture(t)
	f.addOtherOwner(testMirrorID)
	require.ErrorIs(t, f.runAndInterrupt(), errInterrupted)
	require.Empty(t, f.temporal.calls)
}

func TestRunOwnedWorkflow_KeepsOwnershipIfCancellationFails(t *testing.T) {
	f := newFixture(t)
	f.temporal.closeErr = serviceerror.NewUnavailable("connection refused")
	require.ErrorIs(t, f.runAndInterrupt(), errInterrupted)
	require.True(t, f.isOwner(testMirrorID))
}

func TestWaitForResult_RetriesConnectionErrorsAndStalledPolls(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		startedAt := time.Now()
		pollCount := 0
		run := fakeRun{getResult: func(ctx context.Context) error {
			pollCount++
			switch pollCount {
			case 1:
				return serviceerror.NewUnavailable("connection refused")
			case 2:
				<-ctx.Done()
				return ctx.Err()
			default:
				return nil
			}
		}}
		require.NoError(t, waitForResult(t.Context(), run, &workflows.None{}))
		require.Equal(t, 2*resultPollInterval, time.Since(startedAt))
	})
}

func TestWaitForResult_ReportsLostWorkflow(t *testing.T) {
	t.Parallel()
	run := fakeRun{getResult: func(context.Context) error { return serviceerror.NewNotFound("no such workflow") }}
	require.ErrorIs(t, waitForResult(t.Context(), run, &workflows.None{}), errWorkflowLost)
}

func TestTerminateUnownedWorkflows_TerminatesOnlyAfterOwnerExits(t *testing.T) {
	f := newFixture(t)
	f.addSyncingMirror()
	f.temporal.queuesByID[testMirrorID] = f.getSharedQueue()
	removeOwner := f.addOtherOwner(testMirrorID)
	require.NoError(t, f.terminateUnownedWorkflows(t.Context()))
	require.Empty(t, f.temporal.calls)

	removeOwner()
	require.NoError(t, f.terminateUnownedWorkflows(t.Context()))
	require.Equal(t, []string{"terminate"}, f.temporal.calls)
	require.Equal(t, catalog.Failed, f.getMirror().State)
	require.Equal(t, "interrupted", f.getMirror().Detail)
}

func TestTerminateUnownedWorkflows_KeepsRecordUntilWorkflowIsClosed(t *testing.T) {
	f := newFixture(t)
	f.addSyncingMirror()
	removeOwner := f.addOtherOwner(testMirrorID)
	removeOwner()
	listUnowned := func() []string {
		ids, err := f.opts.Store.Coordinator.ListUnownedWorkflows(t.Context())
		require.NoError(t, err)
		return ids
	}

	f.temporal.closeErr = serviceerror.NewUnavailable("connection refused")
	require.ErrorContains(t, f.terminateUnownedWorkflows(t.Context()), testMirrorID)
	require.Equal(t, []string{testMirrorID}, listUnowned())

	f.temporal.closeErr = nil
	require.NoError(t, f.terminateUnownedWorkflows(t.Context()))
	require.Empty(t, listUnowned())
	require.Equal(t, catalog.Syncing, f.getMirror().State, "a workflow that was not running must not be recorded as interrupted")
}
