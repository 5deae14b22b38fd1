package app_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

// countRuleConfig configures one rule, named counter, whose task does nothing.
const countRuleConfig = "rules: [{name: counter, topic: test, taskType: count}]"

// fixture is an app on a temporary data directory, with a pipeline whose alerts are recorded.
type fixture struct {
	*app.App
	t        *testing.T
	pipeline *app.Pipeline
	alerts   callRecorder
}

func newFixture(t *testing.T, configText string) *fixture {
	t.Helper()
	settings := storetest.Must(config.Parse(configText))
	f := &fixture{t: t, App: storetest.Must(app.Open(t.Context(), settings, filepath.Join(t.TempDir(), "data"), "test"))}
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	f.pipeline = storetest.Must(app.NewPipeline(app.PipelineOptions{Config: settings, Store: f.Store, Wikis: f.Wikis, Alerts: f}))
	return f
}

// Raise implements rule.Alerts.
func (f *fixture) Raise(kind alert.Kind, _ string) {
	_ = f.alerts.recordCall(f.t.Context(), string(kind))
}

// runInBubble runs test in parallel with other tests, on synctest's fake clock.
func runInBubble(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// startLoop runs loop until the test ends.
func (f *fixture) startLoop(loop func(context.Context)) {
	var group sync.WaitGroup
	group.Go(func() { loop(f.t.Context()) })
	f.t.Cleanup(group.Wait)
}

func (f *fixture) enqueueEvent(ruleName string) {
	e := event.Event{ID: "test/0/1", Topic: "test", ReceivedAt: time.Now(), Data: []byte("{}")}
	require.NoError(f.t, f.Store.Journal.Enqueue(f.t.Context(), ruleName, e))
}

// callRecorder records the names with which a callback is called.
type callRecorder struct {
	mu    sync.Mutex
	names []string
}

func (r *callRecorder) recordCall(_ context.Context, name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = append(r.names, name)
	return nil
}

// takeCallsAfter advances the clock by delay, and returns the names since the previous takeCallsAfter.
func (r *callRecorder) takeCallsAfter(delay time.Duration) []string {
	time.Sleep(delay)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	names := r.names
	r.names = nil
	return names
}
