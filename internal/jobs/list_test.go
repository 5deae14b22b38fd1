package jobs_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/jobs"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
)

func (f *fixture) listEntries(filter jobs.Filter) (entries []string) {
	for entry, err := range jobs.List(f.t.Context(), f.journal, filter) {
		require.NoError(f.t, err)
		entries = append(entries, fmt.Sprintf("%s %s %s %d", entry.Type, entry.Title, entry.Outcome, entry.Attempt))
	}
	return entries
}

func TestList_ReturnsWaitingJobsAndRecentAttempts(t *testing.T) {
	f := newFixture(t, "")
	f.wiki.Intercept(func(w http.ResponseWriter, r jobtest.Request) bool {
		isBroken := strings.Contains(r.Body, "Wren")
		if isBroken {
			w.WriteHeader(http.StatusInternalServerError)
		}
		return isBroken
	})
	succeeding := jobtest.Job{Number: 1, Title: "Sea_otter"}.String()
	f.run(succeeding)
	f.run(succeeding)
	f.run(jobtest.Job{Number: 2, Title: "Wren", Type: "htmlCacheUpdate"}.String())
	f.run(jobtest.Job{Number: 3, Title: "Finch", NotBefore: time.Now().Add(time.Hour)}.String())

	all := []string{
		"refreshLinks Finch delayed 0",
		"htmlCacheUpdate Wren failed 2",
		"htmlCacheUpdate Wren failed 1",
		"refreshLinks Sea otter duplicate 1",
		"refreshLinks Sea otter succeeded 1",
	}
	require.Equal(t, all, f.listEntries(jobs.Filter{}))
	require.Equal(t, all[1:3], f.listEntries(jobs.Filter{Type: "htmlCacheUpdate"}))
	require.Equal(t, all[3:], f.listEntries(jobs.Filter{Title: "Sea_otter"}))
	require.Equal(t, all[4:], f.listEntries(jobs.Filter{Outcome: "succeeded"}))
	require.Equal(t, all[:1], f.listEntries(jobs.Filter{Since: time.Now().Add(time.Minute)}))
}
