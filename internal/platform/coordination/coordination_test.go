package coordination_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestAcquire_SharesSlotsAcrossProcesses(t *testing.T) {
	t.Parallel()
	a, b := openTwice(t)
	var holderCount atomic.Int32
	var goroutines sync.WaitGroup
	for i := range 40 {
		goroutines.Go(func() {
			coordinator := []*coordination.Coordinator{a, b}[i%2]
			release, err := coordinator.Acquire(t.Context(), "wiki", 2)
			if assert.NoError(t, err) {
				assert.LessOrEqual(t, holderCount.Add(1), int32(2))
				_, _ = coordinator.IsLeased(t.Context(), "other") // The query lets other goroutines run while the slot is held.
				holderCount.Add(-1)
				release()
			}
		})
	}
	goroutines.Wait()
}

func TestRemoveProcess_ReleasesLeasesAndWorkflows(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	a, b := openTwice(t)
	_, err := a.Acquire(ctx, "page", 1)
	require.NoError(t, err)
	require.NoError(t, a.AddWorkflowOwner(ctx, "workflow"))

	shortCtx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	_, err = b.Acquire(shortCtx, "page", 1)
	require.Error(t, err)
	hasOwner, err := b.HasOtherWorkflowOwner(ctx, "workflow")
	require.NoError(t, err)
	require.True(t, hasOwner)

	require.NoError(t, b.RemoveProcess(ctx, "a"))
	_, err = b.Acquire(ctx, "page", 1)
	require.NoError(t, err)
	unowned, err := b.ListUnownedWorkflows(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"workflow"}, unowned)
	require.NoError(t, b.RemoveWorkflowOwner(ctx, "workflow"))
	unowned, err = b.ListUnownedWorkflows(ctx)
	require.NoError(t, err)
	require.Empty(t, unowned)
}

func TestReserveToken_GrantsEachTokenOnce(t *testing.T) {
	t.Parallel()
	a, b := openTwice(t)
	var tokenCount atomic.Int32
	var goroutines sync.WaitGroup
	for i := range 10 {
		goroutines.Go(func() {
			delay, err := []*coordination.Coordinator{a, b}[i%2].ReserveToken(t.Context(), "wiki", time.Hour)
			if assert.NoError(t, err) && delay == 0 {
				tokenCount.Add(1)
			}
		})
	}
	goroutines.Wait()
	require.EqualValues(t, 1, tokenCount.Load())

	require.NoError(t, a.BlockFor(t.Context(), "wiki", 3*time.Hour))
	require.NoError(t, a.BlockFor(t.Context(), "wiki", time.Second))
	delay, err := b.ReserveToken(t.Context(), "wiki", 0)
	require.NoError(t, err)
	require.Greater(t, delay, 2*time.Hour, "a shorter block must not end a longer one")
}

func openTwice(t *testing.T) (a, b *coordination.Coordinator) {
	t.Helper()
	first, second := storetest.OpenTwice(t)
	return first.Coordinator, second.Coordinator
}
