package service_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

func TestImportSummary_SuggestsTitleThatDiffersInCase(t *testing.T) {
	t.Parallel()
	summary := service.NewImportSummary([]string{"crispr_gene", "finch", "Dodo", "Heron"})
	summary.RecordExcludedTitle("CRISPR gene")
	summary.RecordExcludedTitle("FINCH")
	summary.RecordResult(mirror.ImportResult{PageID: 1, Title: "Finch"})
	summary.RecordResult(mirror.ImportResult{Title: "Heron", Err: errors.New("invalid revision")})

	expected := []service.MissingTitle{{Title: "crispr_gene", Suggestion: "CRISPR gene"}, {Title: "Dodo"}}
	require.Equal(t, expected, summary.ListMissingTitles())
	require.Equal(t, 1, summary.CountPages())
}

func TestImportSummary_ReportsOnlyRewritesOfPreexistingHistories(t *testing.T) {
	t.Parallel()
	summary := service.NewImportSummary(nil)
	rewrites := []payload.Rewrite{{Reason: "older revisions"}}
	summary.RecordResult(mirror.ImportResult{PageID: 2, Added: 1, Commits: 5})
	summary.RecordResult(mirror.ImportResult{PageID: 2, Added: 2, Commits: 7, Rewrites: rewrites})
	summary.RecordResult(mirror.ImportResult{PageID: 1, Added: 5, Commits: 5})
	summary.RecordResult(mirror.ImportResult{PageID: 1, Added: 2, Commits: 7, Rewrites: rewrites})

	expected := []mirror.ImportResult{{PageID: 1, Added: 7, Commits: 7}, {PageID: 2, Added: 3, Commits: 7, Rewrites: rewrites}}
	require.Equal(t, expected, summary.ListPages())
}
