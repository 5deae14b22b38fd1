package app_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func (f *fixture) listRuleStatuses() []app.RuleStatus {
	return storetest.Must(f.pipeline.GetStatus(f.t.Context())).Rules
}

func TestGetStatus_ReportsEachRuleState(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, countRuleConfig)
		require.Equal(t, []app.RuleStatus{{Name: "counter", Task: "count", State: app.RuleRunning}}, f.listRuleStatuses())

		f.enqueueEvent("counter")
		time.Sleep(3 * time.Second)
		require.NoError(t, f.Store.Journal.RecordOutage(t.Context(), "counter", "HTTP 503", time.Now(), time.Now().Add(5*time.Minute)))
		status := f.listRuleStatuses()[0]
		require.Equal(t, app.RuleWaiting, status.State)
		require.Equal(t, "HTTP 503; next attempt in 5m0s", status.Detail)
		require.EqualValues(t, 1, status.Backlog)
		require.InDelta(t, 3, status.OldestSeconds, 0.01)

		require.NoError(t, f.pipeline.SetPaused(t.Context(), "counter", true))
		require.Equal(t, app.RulePaused, f.listRuleStatuses()[0].State)
	})
}

func TestGetStatus_ListsRemovedRuleOnlyWithEvents(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	require.NoError(t, f.Store.Journal.SetPaused(t.Context(), "removed", true))
	require.Empty(t, f.listRuleStatuses())
	f.enqueueEvent("removed")
	require.Equal(t, app.RuleRemoved, f.listRuleStatuses()[0].State)
}

func TestSetPaused_RejectsUnconfiguredRule(t *testing.T) {
	t.Parallel()
	require.ErrorIs(t, newFixture(t, countRuleConfig).pipeline.SetPaused(t.Context(), "other", true), app.ErrRuleNotConfigured)
}

func TestCheckRuleExists_AcceptsConfiguredAndStoredRules(t *testing.T) {
	t.Parallel()
	f := newFixture(t, countRuleConfig)
	f.enqueueEvent("removed")
	require.NoError(t, f.CheckRuleExists(t.Context(), "counter"))
	require.NoError(t, f.CheckRuleExists(t.Context(), "removed"))
	require.ErrorContains(t, f.CheckRuleExists(t.Context(), "other"), `there is no rule named "other"`)
}
