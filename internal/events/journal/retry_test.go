package journal_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestJournal_TracksAttemptsOfRetryWorkflows(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), storetest.Open(t)
	j := journal.New(store.DB, store.Coordinator)
	failed := []event.Deferred{{Topic: "a", AwaitsRetry: true}, {Topic: "b", AwaitsRetry: true}, {Topic: "b", AwaitsRetry: true}}
	require.NoError(t, j.SetPaused(ctx, "rule", false))
	effects := journal.TaskEffects{JobRuns: []journal.JobRun{{Type: "refreshLinks"}}}
	require.NoError(t, j.CommitResults(ctx, "rule", journal.ResultBatch{Deferred: failed}, effects))
	require.Equal(t, []string{"rule"}, storetest.Must(j.ListRulesWithFailures(ctx)))
	require.Len(t, storetest.Must(j.ListUnassignedFailures(ctx, "rule")), 2)
	require.NoError(t, j.AssignWorkflows(ctx, "rule", journal.FailureSet{Topic: "a", EventCount: 1}))
	require.NoError(t, j.AssignGroupWorkflow(ctx, "rule", journal.FailureSet{Topic: "b"}))
	require.Equal(t, "rule", storetest.Must(j.GetEventInRetry(ctx, "rule")).Rule)

	for _, w := range storetest.Must(j.ListWorkflowsToCheck(ctx, "rule", 10)) {
		require.NoError(t, j.PostponeCheck(ctx, w, time.Hour))
		attempt := journal.Attempt{WorkflowID: w.ID, RunID: "first", ActivityID: "5", Number: 2, StartedAt: time.Now()}
		require.True(t, storetest.Must(j.BeginAttempt(ctx, "rule", attempt)))
	}
	require.False(t, storetest.Must(j.HasRetryWork(ctx, "rule")), "the released events have no results yet")
	require.Equal(t, []int64{failed[0].Number}, storetest.Must(j.ListDueEventIDs(ctx, "rule", false, 10)))
	require.Len(t, storetest.Must(j.ListDueEventIDs(ctx, "rule", true, 10)), 2)

	results := journal.ResultBatch{Released: []int64{failed[1].Number, failed[2].Number}, Deferred: failed[:1]}
	require.NoError(t, j.CommitResults(ctx, "rule", results, journal.TaskEffects{}))
	finished := storetest.Must(j.ListFinishedAttempts(ctx, "rule", 10))
	require.Len(t, finished, 2)
	for _, w := range finished {
		require.NoError(t, j.CloseAttempt(ctx, w, time.Hour))
	}
	require.False(t, storetest.Must(j.HasRetryWork(ctx, "rule")))

	workflowID := storetest.Must(j.GetDeferredEvent(ctx, failed[0].Number)).WorkflowID
	for _, attempt := range []journal.Attempt{{RunID: "first", Park: true}, {RunID: "second", IsResetRun: true}} {
		attempt.WorkflowID, attempt.StartedAt = workflowID, time.Now()
		require.True(t, storetest.Must(j.BeginAttempt(ctx, "rule", attempt)))
		require.Equal(t, attempt.Park, storetest.Must(j.GetWorkflowEvents(ctx, "rule", workflowID)).Sample.Parked)
	}
	_, err := j.BeginAttempt(ctx, "rule", journal.Attempt{WorkflowID: workflowID, RunID: "first"})
	require.ErrorIs(t, err, journal.ErrOutdatedAttempt)

	var descriptions []string
	for e, err := range j.ListWaitingEvents(ctx) {
		require.NoError(t, err)
		descriptions = append(descriptions, e.Topic)
	}
	for run, err := range j.ListJobRuns(ctx, time.Time{}) {
		require.NoError(t, err)
		descriptions = append(descriptions, run.Type)
	}
	require.Equal(t, []string{"a", "refreshLinks"}, descriptions)
}
