package workflows_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/workflows"
)

func TestRule_ConsumesOnSignalsAndTimers(t *testing.T) {
	t.Parallel()
	env := newEnvironment()
	startedAt := env.Now()
	var consumeTimes []time.Duration
	registerActivity(env, workflows.ConsumeEvents, func(string) (event.ConsumerResult, error) {
		consumeTimes = append(consumeTimes, env.Now().Sub(startedAt).Round(time.Second))
		if len(consumeTimes) == 4 {
			return event.ConsumerResult{}, temporal.NewNonRetryableApplicationError("disk full", "Permanent", nil)
		}
		return []event.ConsumerResult{{}, {Wait: time.Minute}, {Wait: 24 * time.Hour}, {}, {RuleRemoved: true}}[len(consumeTimes)-1], nil
	})
	for _, delay := range []time.Duration{time.Hour, 2 * time.Hour} {
		env.RegisterDelayedCallback(func() { env.SignalWorkflow(workflows.WakeSignal, nil) }, delay)
	}
	env.ExecuteWorkflow(workflows.Rule, "jobs")
	require.NoError(t, env.GetWorkflowError())
	require.Equal(t, []time.Duration{0, time.Hour, time.Hour + time.Minute, 2 * time.Hour, 2*time.Hour + 5*time.Second}, consumeTimes)
}

func TestRule_ContinuesAsNewOnlyAfterWakeSignal(t *testing.T) {
	t.Parallel()
	env := newEnvironment()
	startedAt := env.Now()
	registerActivity(env, workflows.ConsumeEvents, func(string) (event.ConsumerResult, error) { return event.ConsumerResult{}, nil })
	env.SetContinueAsNewSuggested(true)
	env.RegisterDelayedCallback(func() { env.SignalWorkflow(workflows.WakeSignal, nil) }, time.Hour)
	env.ExecuteWorkflow(workflows.Rule, "jobs")
	_, continued := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
	require.True(t, continued)
	require.Equal(t, time.Hour, env.Now().Sub(startedAt).Round(time.Second))
}
