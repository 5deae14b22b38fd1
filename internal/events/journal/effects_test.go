package journal_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/journal"
)

func TestRecordJobStart_RejectsAFinishedJobWhoseResultWasLost(t *testing.T) {
	t.Parallel()
	a, b := openTwice(t)
	first, err := a.RecordJobStart(t.Context(), "r", "job", "event")
	require.NoError(t, err)
	require.True(t, first)
	require.NoError(t, a.CommitResults(t.Context(), "r", journal.ResultBatch{}, journal.TaskEffects{FinishedJobs: []string{"job"}}))
	require.NoError(t, a.DeleteExpiredRows(t.Context()))
	first, err = b.RecordJobStart(t.Context(), "r", "job", "event")
	require.NoError(t, err)
	require.False(t, first)
}
