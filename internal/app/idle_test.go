package app_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestWaitUntilIdle(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setUp          func(*fixture)
		isExpectedIdle bool
	}{
		"no work":      {setUp: func(*fixture) {}, isExpectedIdle: true},
		"rule backlog": {setUp: func(f *fixture) { f.enqueueEvent("counter") }},
		"backlog of a paused rule": {isExpectedIdle: true, setUp: func(f *fixture) {
			f.enqueueEvent("counter")
			require.NoError(f.t, f.pipeline.SetPaused(f.t.Context(), "counter", true))
		}},
		"due maintenance task": {setUp: func(f *fixture) { f.addCountdownTask("due").Store(1) }},
		"queued mirror": {setUp: func(f *fixture) {
			storetest.Must(f.Store.Mirrors.Submit(f.t.Context(), catalog.Submission{Wiki: "w.example", PageID: 1, Title: "Finch"}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			runInBubble(t, func(t *testing.T) {
				f := newFixture(t, countRuleConfig)
				c.setUp(f)
				ctx, cancel := context.WithTimeout(t.Context(), 10500*time.Millisecond)
				defer cancel()
				err := f.pipeline.WaitUntilIdle(ctx, 5*time.Second)
				require.Equal(t, c.isExpectedIdle, err == nil, err)
			})
		})
	}
}

func TestWaitUntilIdle_DetectsWorkBetweenPolls(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "")
		submission := catalog.Submission{Wiki: "w.example", PageID: 1, Title: "Finch"}
		simulateSync := func() {
			storetest.Must(f.Store.Mirrors.Submit(t.Context(), submission))
			require.NoError(t, f.Store.Mirrors.EndSync(t.Context(), submission.PageKey, catalog.Current, "", time.Now()))
		}
		simulateSync()
		time.AfterFunc(2500*time.Millisecond, simulateSync)

		startedAt := time.Now()
		require.NoError(t, f.pipeline.WaitUntilIdle(t.Context(), 5*time.Second))
		require.Equal(t, 8*time.Second, time.Since(startedAt).Round(time.Second))
	})
}
