package coordination_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/coordination"
)

func TestPrioritySemaphore_AdmitsByPriorityThenArrival(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var semaphore coordination.PrioritySemaphore
		release, err := semaphore.Acquire(t.Context(), 1)
		require.NoError(t, err)
		background := coordination.WithPriority(t.Context(), coordination.Background)
		cancelled, cancel := context.WithCancel(t.Context())
		var order []int
		for i, ctx := range []context.Context{
			coordination.WithPriority(background, coordination.Bulk),
			coordination.WithPriority(t.Context(), coordination.Bulk),
			cancelled,
			t.Context(),
			background,
			t.Context(),
		} {
			go func() {
				if release, err := semaphore.Acquire(ctx, 1); err == nil {
					order = append(order, i)
					release()
				}
			}()
			synctest.Wait()
		}
		cancel()
		synctest.Wait()
		release()
		synctest.Wait()
		require.Equal(t, []int{3, 5, 1, 0, 4}, order)
	})
}
