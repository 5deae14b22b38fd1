package worker

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
)

// foreignQueue is a task queue of another store in the same Temporal namespace.
const foreignQueue = "wikiflow-other-store"

func (f fixture) runSync() error {
	_, err := f.Sync(f.t.Context(), mediawiki.ResolvedPage{SyncTarget: testTarget})
	return err
}

func (f fixture) startSync(resync bool) error {
	return f.StartSync(f.t.Context(), payload.QueuedSync{SyncTarget: testTarget}, resync)
}

func TestSync_JoinsWorkflowOfOtherCommand(t *testing.T) {
	f := newFixture(t)
	f.temporal.queuesByID[testMirrorID] = f.getSharedQueue()
	f.addOtherOwner(testMirrorID)
	require.NoError(t, f.runSync())
	require.Equal(t, []string{"signal"}, f.temporal.calls)
}

func TestSync_PreemptsWorkflowOfService(t *testing.T) {
	f := newFixture(t)
	f.temporal.queuesByID[testMirrorID] = f.getSharedQueue()
	require.NoError(t, f.runSync())
	require.Equal(t, []string{"terminate", "start Mirror"}, f.temporal.calls)
}

func TestStartSync_SignalsRunningWorkflowOnlyForResync(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.startSync(false))
	require.NoError(t, f.startSync(false))
	require.Equal(t, []string{"start Mirror"}, f.temporal.calls)
	require.NoError(t, f.startSync(true))
	require.Equal(t, []string{"start Mirror", "signal"}, f.temporal.calls)
}

func TestStartSync_AddsMissingSearchAttributes(t *testing.T) {
	f := newFixture(t)
	f.temporal.rejectsAttributes = true
	require.NoError(t, f.startSync(false))
	require.Equal(t, 2, f.temporal.lastStartOptions.TypedSearchAttributes.Size())
}

func TestStartSync_OmitsSearchAttributesThatCannotBeAdded(t *testing.T) {
	f := newFixture(t)
	f.temporal.rejectsAttributes = true
	f.temporal.addAttributesErr = serviceerror.NewPermissionDenied("not an administrator", "")
	require.NoError(t, f.startSync(false))
	require.Equal(t, []string{"start Mirror"}, f.temporal.calls)
	require.Zero(t, f.temporal.lastStartOptions.TypedSearchAttributes.Size())
}

func TestCancelSync_ReportsWhetherSyncWasRunning(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.startSync(false))
	for _, expected := range []bool{true, false} {
		actual, err := f.CancelSync(t.Context(), testTarget.PageKey)
		require.NoError(t, err)
		require.Equal(t, expected, actual)
	}
	require.Equal(t, []string{"start Mirror", "cancel"}, f.temporal.calls)
}

func TestRuntime_DoesNotModifyWorkflowsOfOtherStore(t *testing.T) {
	f := newFixture(t)
	f.temporal.queuesByID[testMirrorID] = foreignQueue
	f.temporal.queuesByID["rule/jobs"] = foreignQueue + "-rules"

	require.ErrorContains(t, f.runSync(), "another data directory is mirroring this page")
	require.ErrorContains(t, f.startSync(true), "another data directory is mirroring this page")
	require.ErrorContains(t, f.WakeRule(t.Context(), "jobs"), `another data directory has a rule named "jobs"`)
	wasRunning, err := f.CancelSync(t.Context(), testTarget.PageKey)
	require.NoError(t, err)
	require.False(t, wasRunning)
	require.Empty(t, f.temporal.calls)
}

// The expected values are literals because running workflows store them.
func TestRuntime_UsesStoredWorkflowNames(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.startSync(false))
	require.NoError(t, f.WakeRule(t.Context(), "jobs"))
	require.NoError(t, f.StartMaintenanceTask(t.Context(), "works"))

	storeID := f.opts.Store.DB.ID
	require.Equal(t, []string{"start Mirror", "start Rule", "start Chore"}, f.temporal.calls)
	require.Equal(t, map[string]string{
		"mirror/wiki.example.org/1": "wikiflow-" + storeID,
		"rule/jobs":                 "wikiflow-" + storeID + "-rules",
		"chore/works/" + storeID:    "wikiflow-" + storeID + "-rules",
	}, f.temporal.queuesByID)
}
