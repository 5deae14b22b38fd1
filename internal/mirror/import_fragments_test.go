package mirror_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// collectReports imports export and returns every result, one for each write to a repository.
func (f *fixture) collectReports(export string) (reports []mirror.ImportResult, err error) {
	var mu sync.Mutex
	opts := mirror.ImportOptions{License: wikitest.License}
	err = f.Import(f.t.Context(), strings.NewReader(export), opts, func(report mirror.ImportResult) {
		mu.Lock()
		defer mu.Unlock()
		reports = append(reports, report)
	})
	return reports, err
}

func TestImport_WritesInterleavedPagesAtMostTwice(t *testing.T) {
	t.Parallel()
	var pages []wikitest.Page
	for id := range int64(3) {
		page := wikitest.Generate(id+1, fmt.Sprint("Page ", id+1), 40, 500)
		page.Revisions[5].Hidden = wiki.HiddenText
		page.Revisions[6].Hidden = wiki.HiddenUser
		page.Revisions[7].TextMissing = true
		pages = append(pages, page)
	}
	for attribute, writesPerPage := range map[string]int{` arvcontinue=""`: 1, "": 2} {
		f := newFixture(t)
		reports, err := f.collectReports(strings.ReplaceAll(wikitest.WikiTeamExport(f.wiki.MainPageURL(), pages...), ` arvcontinue=""`, attribute))
		require.NoError(t, err)
		require.Len(t, reports, writesPerPage*len(pages))
		for _, page := range pages {
			f.requireMirrored(page)
		}
		tempFiles, err := filepath.Glob(filepath.Join(f.dir.TempDir, "fragments*"))
		require.NoError(t, err)
		require.Empty(t, tempFiles)
	}
}

func TestImport_KeepsTheValidFragmentsOfADamagedDump(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), wikitest.NewPage(1, "Finch", "one", "invalid", "three", "truncated")
	export := strings.Replace(wikitest.WikiTeamExport(f.wiki.MainPageURL(), page), "invalid", "<br />", 1)
	reports, err := f.collectReports(export[:strings.Index(export, "truncated")])
	require.ErrorIs(t, err, dump.ErrTruncated)
	skipped := slices.DeleteFunc(reports, func(report mirror.ImportResult) bool { return report.Err == nil })
	require.Len(t, skipped, 1)
	require.ErrorContains(t, skipped[0].Err, "unescaped tag <br>")
	page.Revisions = []wikitest.Revision{page.Revisions[0], page.Revisions[2]}
	f.requireMirrored(page)
}

func TestImport_WritesALargeFragmentAfterTheSpooledOnes(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), wikitest.NewPage(1, "Finch", "one", "two", "three", "four", "five")
	small, large := page.TruncateHistory(1), page.Clone()
	large.Title = "Moved"
	large.Revisions = large.Revisions[1:]
	for i := range 3 {
		large.Revisions[i].Text = strings.Repeat(fmt.Sprintf("line %d\n", i), 2_000_000)
	}
	reports, err := f.collectReports(wikitest.WikiTeamExport(f.wiki.MainPageURL(), small) + wikitest.Export(f.wiki.MainPageURL(), large))
	require.NoError(t, err)
	require.Len(t, reports, 2)
	require.Equal(t, []int{1, 5}, []int{reports[0].Commits, reports[1].Commits})
	require.Equal(t, "Moved", f.getMirror().Title)
	require.Equal(t, "five", gittest.Run(t, f.getRepoPath(1), "show", "main:page.wiki"))
}
