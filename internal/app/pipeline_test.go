package app_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
)

func TestRunRules_WakesAtStartAndForUnconsumedEvents(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, countRuleConfig)
		var wakes callRecorder
		f.startLoop(func(ctx context.Context) { f.pipeline.RunRules(ctx, wakes.recordCall) })
		require.Equal(t, []string{"counter"}, wakes.takeCallsAfter(5*time.Second))

		f.enqueueEvent("counter")
		require.Equal(t, []string{"counter"}, wakes.takeCallsAfter(time.Second))

		unlock, err := f.Store.Journal.LockRule(t.Context(), "counter")
		require.NoError(t, err)
		require.Empty(t, wakes.takeCallsAfter(3*time.Second), "a consumer holds the rule's lock")
		require.NoError(t, f.pipeline.SetPaused(t.Context(), "counter", true))
		unlock()
		require.Empty(t, wakes.takeCallsAfter(3*time.Second), "the rule is paused")
	})
}

func TestRunRules_RepeatsFirstWakeUntilItSucceeds(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, countRuleConfig)
		var wakes callRecorder
		availableAt := time.Now().Add(2500 * time.Millisecond)
		wake := func(ctx context.Context, name string) error {
			if time.Now().Before(availableAt) {
				return errors.New("connection refused")
			}
			return wakes.recordCall(ctx, name)
		}
		f.startLoop(func(ctx context.Context) { f.pipeline.RunRules(ctx, wake) })
		require.Len(t, wakes.takeCallsAfter(10*time.Second), 1)
	})
}

func TestRunSources_RaisesOneAlertPerHeartbeatTimeout(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		// The intake is only monitored here, so nothing listens on the address.
		f := newFixture(t, "options: {listen: '127.0.0.1:5000', silentAfter: 1m}\n"+countRuleConfig)
		f.startLoop(f.pipeline.RunSources)
		expected := []string{string(alert.SourceSilent)}
		require.Empty(t, f.alerts.takeCallsAfter(time.Minute))
		require.Equal(t, expected, f.alerts.takeCallsAfter(3*time.Minute))

		require.NoError(t, f.Store.Journal.Append(t.Context(), journal.SourceReport{Name: source.IntakeName}, nil, false))
		require.Empty(t, f.alerts.takeCallsAfter(time.Minute))
		require.Equal(t, expected, f.alerts.takeCallsAfter(time.Minute))
	})
}
