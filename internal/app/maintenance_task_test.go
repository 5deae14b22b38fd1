package app_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// addCountdownTask adds a maintenance task that is due while the returned counter is positive. Each batch decrements it.
func (f *fixture) addCountdownTask(name string) *atomic.Int32 {
	var remainingBatches atomic.Int32
	isDue := func(context.Context) (bool, error) { return remainingBatches.Load() > 0, nil }
	f.pipeline.AddMaintenanceTask(name, isDue, func(context.Context) error {
		remainingBatches.Add(-1)
		return nil
	})
	return &remainingBatches
}

func TestRunMaintenanceTask_ReturnsAfterOneIdleMinute(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "")
		remainingBatches := f.addCountdownTask("countdown")
		remainingBatches.Store(3)
		time.AfterFunc(29500*time.Millisecond, func() { remainingBatches.Add(1) })

		startedAt := time.Now()
		require.NoError(t, f.pipeline.RunMaintenanceTask(t.Context(), "countdown"))
		require.Zero(t, remainingBatches.Load())
		require.Equal(t, 90*time.Second, time.Since(startedAt).Round(time.Second))
	})
}

func TestRunMaintenanceTask_ReturnsErrorOfBatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	expected := errors.New("batch failed")
	isDue := func(context.Context) (bool, error) { return true, nil }
	f.pipeline.AddMaintenanceTask("failing", isDue, func(context.Context) error { return expected })
	require.ErrorIs(t, f.pipeline.RunMaintenanceTask(t.Context(), "failing"), expected)
}

func TestRunMaintenanceTask_IgnoresUnconfiguredTask(t *testing.T) {
	t.Parallel()
	require.NoError(t, newFixture(t, "").pipeline.RunMaintenanceTask(t.Context(), "removed"))
}

func TestScheduleMaintenanceTasks_StartsDueTasksWithoutLease(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "")
		f.addCountdownTask("idle")
		f.addCountdownTask("due").Store(1)
		var starts callRecorder
		f.startLoop(func(ctx context.Context) { f.pipeline.ScheduleMaintenanceTasks(ctx, starts.recordCall) })
		require.Equal(t, []string{"due"}, starts.takeCallsAfter(time.Second))

		release, err := f.Store.Coordinator.Acquire(t.Context(), "chore due", 1)
		require.NoError(t, err)
		require.Empty(t, starts.takeCallsAfter(3*time.Second))
		release()
		require.Equal(t, []string{"due"}, starts.takeCallsAfter(time.Second))
	})
}
