package mirror_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestSync_FetchesOnlyTextsThatAnImportLacked(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newFinchPage()
	f.importPage(page.TruncateHistory(128))
	progress, fetched := f.syncPage(page)
	require.Equal(t, []int64{page.Revisions[129].ID}, fetched, "revision 128 is a revert, so its text is already stored")
	require.Empty(t, progress.Rewrites)
	f.requireMirrored(page)
}

func TestImport_AcceptsPartialHistoriesInAnyOrder(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	for _, parts := range [][][2]int{{{0, 50}, {50, 130}}, {{90, 130}, {0, 40}, {30, 100}}, {{0, 130}, {0, 130}}} {
		f := newFixture(t)
		for _, span := range parts {
			part := page
			part.Revisions = page.Revisions[span[0]:span[1]]
			f.importPage(part)
		}
		f.requireMirrored(page)
	}
}

func TestImport_HidesTextButNeverRestoresErasedText(t *testing.T) {
	t.Parallel()
	old := wikitest.NewPage(1, "Finch", "one", "hidden by a sync", "removed by a sync", "hidden by the export", "five", "six")
	f, current := newFixture(t), old.Clone()
	f.syncPage(old)
	current.Revisions[1].Hidden = wiki.HiddenText
	current.Revisions = slices.Delete(current.Revisions, 2, 3)
	f.syncPage(current)

	export := old.TruncateHistory(5)
	export.Revisions[3].Hidden, current.Revisions[2].Hidden = wiki.HiddenText, wiki.HiddenText
	progress := f.importPage(export)
	require.Equal(t, "revision 1000003 hidden", progress.Rewrites[0].Reason)
	f.requireMirrored(current)
	require.NotContains(t, gittest.ReadAllObjects(t, f.getRepoPath(1)), " by ")
}

func TestSync_IsOutdatedByAnImportBetweenChunks(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	f := newFixture(t, page)
	progress, err := f.planSync(1)
	require.NoError(t, err)
	f.importPage(page.TruncateHistory(10))
	_, err = f.syncChunk(1, progress)
	require.ErrorIs(t, err, mirror.ErrOutdated)
}

func TestImport_IsSerializedWithConcurrentSyncs(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	f := newFixture(t, page)
	imported := make(chan error)
	for _, revisionCount := range []int{30, 60, 130} {
		go func() {
			_, err := f.tryImport(wikitest.Export(f.wiki.MainPageURL(), page.TruncateHistory(revisionCount)), mirror.ImportOptions{})
			imported <- err
		}()
	}
	for {
		_, err := f.trySync(1)
		if err == nil {
			break
		}
		require.ErrorIs(t, err, mirror.ErrOutdated)
	}
	for range 3 {
		require.NoError(t, <-imported)
	}
	f.requireMirrored(page)
}

func TestImport_AddsMissingTextsToAStubImport(t *testing.T) {
	t.Parallel()
	f, stub := newFixture(t), newFinchPage()
	for i := range stub.Revisions {
		stub.Revisions[i].TextMissing = true
	}
	require.Equal(t, 130, f.importPage(stub).Missing)
	require.Zero(t, f.importPage(newFinchPage()).Missing)
	f.importPage(stub)
	f.requireMirrored(newFinchPage())
}

func TestImport_HidesADuplicateRevisionIfEitherCopyIsHidden(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), wikitest.NewPage(1, "Finch", "one", "secret", "three")
	duplicated := page.Clone()
	page.Revisions[1].Hidden = wiki.HiddenText
	duplicated.Revisions = append(duplicated.Revisions, page.Revisions[1])
	f.importPage(duplicated)
	f.requireMirrored(page)
	require.NotContains(t, gittest.ReadAllObjects(t, f.getRepoPath(1)), "secret")
}

func TestImport_SortsAHistoryLargerThanTheSpoolBuffer(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), wikitest.NewPage(1, "Finch", make([]string, 3000)...)
	for i := range page.Revisions {
		r := &page.Revisions[i]
		r.Time = int64(1e9 + i*7919%3000)
		r.Text = fmt.Sprint(i)
		r.Comment = strings.Repeat("long ", 200) + fmt.Sprint(i)
	}
	imported := f.importPage(page)
	gittest.RequireMirrorOf(t, f.getRepoPath(1), page)
	synced, fetched := f.syncPage(page)
	require.Equal(t, imported.Head, synced.Head, "the spool preserved every edit summary")
	require.Empty(t, fetched)
}

func TestImport_SkipsInvalidPagesAmongMany(t *testing.T) {
	t.Parallel()
	var pages []wikitest.Page
	for id := range int64(501) {
		pages = append(pages, wikitest.NewPage(id+1, fmt.Sprint("Page ", id+1), "text"))
	}
	pages[6].Revisions[0].ID = 0
	pages[7].Revisions = nil
	f := newFixture(t)
	imported, err := f.tryImport(wikitest.Export(f.wiki.MainPageURL(), pages...), mirror.ImportOptions{})
	require.NoError(t, err)
	require.ErrorContains(t, imported["Page 7"].Err, "a revision without an id")
	require.ErrorContains(t, imported["Page 8"].Err, "no revisions")
	require.NoDirExists(t, f.getRepoPath(7))
	stored, err := f.catalog.ListMirrors(t.Context())
	require.NoError(t, err)
	require.Len(t, stored, 499)
	f.requireMirrored(pages[500])
}

func TestImport_SelectsTitlesFromATruncatedExport(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	export := wikitest.Export(f.wiki.MainPageURL(),
		wikitest.NewPage(1, "True finch", "a"), wikitest.NewPage(2, "Other", "b"), wikitest.NewPage(3, "Last", "c", "the cut"))
	imported, err := f.tryImport(export[:strings.Index(export, "the cut")], mirror.ImportOptions{Titles: []string{"true_finch", "Last"}})
	require.ErrorIs(t, err, dump.ErrTruncated)
	require.Equal(t, []string{"True finch"}, slices.Collect(maps.Keys(imported)))
	require.NoDirExists(t, f.getRepoPath(2))
	require.NoDirExists(t, f.getRepoPath(3))
}

func TestImport_CallsOnPageSkippedForExcludedTitles(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	export := wikitest.Export(f.wiki.MainPageURL(),
		wikitest.NewPage(1, "CRISPR", "a"), wikitest.NewPage(2, "Toad", "b"), wikitest.NewPage(3, "Newt", "c"))
	var skipped []string
	_, err := f.tryImport(export, mirror.ImportOptions{
		Titles:        []string{"crispr", "Toad"},
		OnPageSkipped: func(title string) { skipped = append(skipped, title) },
	})
	require.NoError(t, err)
	require.Equal(t, []string{"CRISPR", "Newt"}, skipped)
}

func TestImport_ReportsAnInvalidPageOnlyIfItIsSelected(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	toad := wikitest.NewPage(2, "Toad", "a")
	export := wikitest.Export(f.wiki.MainPageURL(), wikitest.NewPage(1, "Newt", "valid", "marker"), toad)
	export = strings.Replace(export, "marker", "<br />", 1)

	imported, err := f.tryImport(export, mirror.ImportOptions{Titles: []string{"Toad"}})
	require.NoError(t, err)
	require.Equal(t, []string{"Toad"}, slices.Collect(maps.Keys(imported)))

	imported, err = f.tryImport(export, mirror.ImportOptions{})
	require.NoError(t, err)
	require.ErrorContains(t, imported["Newt"].Err, "unescaped tag <br>")
	require.NoDirExists(t, f.getRepoPath(1))
	f.requireMirrored(toad)
}

func TestImport_LimitsTheSlotsOfAPageOverItsHistory(t *testing.T) {
	t.Parallel()
	for expectedError, testCase := range map[string]struct{ revisionCount, textSize int }{
		"exceeds the limit of 32 combinations of slot and content model": {100, 1},
		"exceeds the limit of 64 MiB for the largest texts of its slots": {2, 33 << 20},
	} {
		f := newFixture(t)
		var revisions strings.Builder
		for id := 1; id <= testCase.revisionCount; id++ {
			fmt.Fprintf(&revisions, `<revision><id>%d</id><timestamp>2020-01-01T00:00:00Z</timestamp>`+
				`<content><role>r%[1]d</role><text>%s</text></content></revision>`, id, strings.Repeat("a", testCase.textSize))
		}
		export := wikitest.Export(f.wiki.MainPageURL(), wikitest.NewPage(1, "Slots"), wikitest.NewPage(2, "Next", "a"))
		imported, err := f.tryImport(strings.Replace(export, "</page>", revisions.String()+"</page>", 1), mirror.ImportOptions{})
		require.NoError(t, err)
		require.ErrorContains(t, imported["Slots"].Err, expectedError)
		require.Equal(t, 1, imported["Next"].Commits)
	}
}

func TestImport_ErasesWhatAnInvalidPageHidesAndAddsNothing(t *testing.T) {
	t.Parallel()
	for _, pageTag := range []string{"<page>", `<page arvcontinue="">`} {
		f, page := newFixture(t), wikitest.NewPage(1, "Finch", "one", "secret", "not added", "marker")
		f.importPage(page.TruncateHistory(2))
		page.Revisions[1].Hidden = wiki.HiddenText
		export := strings.NewReplacer("marker", "<br />", "<page>", pageTag).Replace(wikitest.Export(f.wiki.MainPageURL(), page))

		reports, err := f.collectReports(export)
		require.NoError(t, err)
		require.Len(t, reports, 2, "one result for the skipped element and one for the rewrite")
		f.requireMirrored(page.TruncateHistory(2))
		require.NotRegexp(t, "secret|not added", gittest.ReadAllObjects(t, f.getRepoPath(1)))
	}
}
