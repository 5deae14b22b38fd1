package service_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

var operator = service.Caller{IsOperator: true}

func TestRun_StartsSubmissionImmediatelyAndRepeatsTheStart(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "contact: me@wiki.example.org", nil)
		f.startQueue()
		time.Sleep(time.Millisecond)
		require.NoError(t, f.submitPage(operator, 1))

		calls := f.workflows.takeCallsAfter(0)
		require.Len(t, calls, 1)
		require.True(t, calls[0].resync)
		require.True(t, calls[0].Submitted)
		require.Equal(t, "me@wiki.example.org", calls[0].Contact)

		require.Empty(t, f.workflows.takeCallsAfter(14*time.Second))
		calls = f.workflows.takeCallsAfter(3 * time.Second)
		require.Len(t, calls, 1)
		require.False(t, calls[0].resync, "a repeated start must not add a pass")

		f.endSync(1, catalog.Current)
		require.Empty(t, f.workflows.takeCallsAfter(20*time.Second))
	})
}

func TestRun_DoesNotResyncSubmissionFromBeforeItsStart(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		require.NoError(t, f.submitPage(operator, 1))
		time.Sleep(time.Second)
		f.startQueue()
		calls := f.workflows.takeCallsAfter(0)
		require.Len(t, calls, 1)
		require.False(t, calls[0].resync)
	})
}

func TestRun_RetriesFailedStartAtNextPoll(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		f.workflows.setStartError(errors.New("connection refused"))
		f.startQueue()
		require.NoError(t, f.submitPage(operator, 1))
		require.Empty(t, f.workflows.takeCallsAfter(2*time.Second))
		f.workflows.setStartError(nil)
		require.Len(t, f.workflows.takeCallsAfter(time.Second), 1)
	})
}

func TestRun_DebouncesBackgroundSync(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		f.addMirror(1)
		f.startQueue()
		f.queueBackgroundSync(1)
		require.Empty(t, f.workflows.takeCallsAfter(150*time.Millisecond))
		require.Len(t, f.workflows.takeCallsAfter(100*time.Millisecond), 1)
	})
}

func TestRun_LimitsConcurrentBackgroundSyncs(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		for pageID := int64(1); pageID < pageCount; pageID++ {
			f.addMirror(pageID)
			f.queueBackgroundSync(pageID)
		}
		f.startQueue()
		running := f.workflows.takeCallsAfter(time.Second)
		require.Len(t, running, 6)

		require.NoError(t, f.submitPage(operator, pageCount))
		calls := f.workflows.takeCallsAfter(0)
		require.Len(t, calls, 1, "a submission does not need a background slot")
		require.EqualValues(t, pageCount, calls[0].PageID)

		f.endSync(running[0].PageID, catalog.Current)
		require.Len(t, f.workflows.takeCallsAfter(100*time.Millisecond), 1, "a finished sync frees its slot")

		require.NoError(t, f.catalog.RecordWaitReason(t.Context(), running[1].PageKey, "the wiki is unavailable"))
		require.Len(t, f.workflows.takeCallsAfter(100*time.Millisecond), 1, "a waiting sync frees its slot")
	})
}

func TestRun_QueuesFullSyncOfStaleMirror(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "server: {reconcileEvery: 1h}", nil)
		f.addMirror(1)
		time.Sleep(time.Hour - 5*time.Second)
		f.startQueue()
		require.Empty(t, f.workflows.takeCallsAfter(4*time.Second))
		calls := f.workflows.takeCallsAfter(4 * time.Second)
		require.Len(t, calls, 1)
		require.True(t, calls[0].Background)
	})
}

func TestRun_RetriesUnfinishedErasureWithGrowingDelay(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		pending := catalog.PendingVisibilityChange{PageKey: f.addMirror(1).PageKey, Revision: 1, ReportedAt: time.Now()}
		require.NoError(t, f.catalog.RecordVisibilityChanges(t.Context(), pending))
		f.startQueue()
		require.Empty(t, f.workflows.takeCallsAfter(1500*time.Millisecond))
		require.Len(t, f.workflows.takeCallsAfter(time.Second), 1)

		// After a failure 60 s after the report, the delay reaches a quarter of the age at 80 s.
		f.workflows.takeCallsAfter(time.Until(pending.ReportedAt.Add(time.Minute)))
		f.endSync(1, catalog.Failed)
		require.Empty(t, f.workflows.takeCallsAfter(19*time.Second))
		require.Len(t, f.workflows.takeCallsAfter(3*time.Second), 1)
	})
}

func TestRun_PushesSubmissionsAndExistingRemotesOnly(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", fakeForge{})
		f.addMirror(1)
		f.addMirror(2)
		f.addRemote(2)
		f.queueBackgroundSync(1)
		f.queueBackgroundSync(2)
		require.NoError(t, f.submitPage(operator, 3))
		f.startQueue()

		pushByPageID := map[int64]bool{}
		for _, call := range f.workflows.takeCallsAfter(time.Second) {
			pushByPageID[call.PageID] = call.Push
		}
		require.Equal(t, map[int64]bool{1: false, 2: true, 3: true}, pushByPageID)
	})
}
