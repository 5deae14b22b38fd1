package mirror_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func newHeronPage() wikitest.Page {
	return wikitest.NewPage(1, "Heron", "one", "a heron wades", "three", "", "five")
}

// importAmbiguousText imports page from a WikiTeam dump that lacks the text of its second revision.
func (f *fixture) importAmbiguousText(page wikitest.Page) mirror.ImportResult {
	f.t.Helper()
	page = page.Clone()
	page.Revisions[1].TextMissing = true
	pages, err := f.tryImport(wikitest.WikiTeamExport(f.wiki.MainPageURL(), page), mirror.ImportOptions{})
	require.NoError(f.t, err)
	require.NoError(f.t, pages[page.Title].Err)
	return pages[page.Title]
}

func (f *fixture) markPublished() {
	f.t.Helper()
	require.NoError(f.t, f.catalog.SetPublished(f.t.Context(), f.getSyncTarget(1).PageKey, true))
}

func TestImport_KeepsAmbiguousTextPrivateUntilAFullSync(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*wikitest.Revision){
		"visible": func(*wikitest.Revision) {},
		"hidden":  func(r *wikitest.Revision) { r.Hidden = wiki.HiddenText },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, page := newFixture(t), newHeronPage()
			synced, _ := f.syncPage(page)
			f.markPublished()

			imported := f.importAmbiguousText(page)
			require.Equal(t, synced.Head, imported.Head)
			require.Equal(t, 1, imported.PossiblyHiddenCount)
			require.False(t, f.getMirror().IsPublic())

			change(&page.Revisions[1])
			f.syncPage(page)
			require.True(t, f.getMirror().IsPublic())
			f.requireMirrored(page)
		})
	}
}

func TestImport_MarksTheRemoteOutdatedForHiddenAndAmbiguousText(t *testing.T) {
	t.Parallel()
	for _, hidden := range []wiki.VisibilityFlags{0, wiki.HiddenText} {
		f, page := newFixture(t), newHeronPage()
		synced, _ := f.syncPage(page)
		require.NoError(t, f.catalog.SaveRemote(t.Context(), f.getSyncTarget(1).PageKey, catalog.Remote{Forge: "test", Head: synced.Head}))
		f.importPage(page)
		require.False(t, f.getMirror().Remote.IsExposed())

		page.Revisions[1].Hidden = hidden
		f.importAmbiguousText(page)
		require.True(t, f.getMirror().Remote.IsExposed())
	}
}

func TestImport_LeavesAMirrorPublicIfItLacksTheAmbiguousText(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newHeronPage()
	page.Revisions[1].Hidden = wiki.HiddenText
	f.syncPage(page)
	require.Zero(t, f.importAmbiguousText(newHeronPage()).PossiblyHiddenCount)
	require.True(t, f.getMirror().IsPublic())
	f.requireMirrored(page)
}

func TestImport_FillsInAmbiguousTextWithoutPublishingIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.Equal(t, 1, f.importAmbiguousText(newHeronPage()).Missing)
	f.markPublished()

	f.importPage(newHeronPage())
	f.requireMirrored(newHeronPage())
	require.False(t, f.getMirror().IsPublic())
}

func TestImport_ErasesTextThatWikiTeamFoundHidden(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newHeronPage()
	f.importPage(page)
	page.Revisions[1].Hidden = wiki.HiddenText
	require.Zero(t, f.importAmbiguousText(page).PossiblyHiddenCount)
	require.NotContains(t, gittest.ReadAllObjects(t, f.getRepoPath(1)), "wades")
}

func TestImport_MarksAnEmptyTextWithAnotherHashAsMissing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	export := wikitest.Export(f.wiki.MainPageURL(), newHeronPage())
	export = regexp.MustCompile(`<text [^>]*>a heron wades</text>`).ReplaceAllString(export, `<text bytes="0" />`)
	pages, err := f.tryImport(export, mirror.ImportOptions{})
	require.NoError(t, err)
	require.Equal(t, 1, pages["Heron"].Missing)
	f.syncPage(newHeronPage())
	f.requireMirrored(newHeronPage())
}

// newFixtureWithFalseBlank returns a fixture with a mirror of newHeronPage whose second revision is a false blank.
func newFixtureWithFalseBlank(t *testing.T) *fixture {
	f, blanked := newFixture(t), newHeronPage()
	blanked.Revisions[1].Text = ""
	f.importPage(blanked)
	return f
}

func TestSync_RepairsAFalseBlankOnce(t *testing.T) {
	t.Parallel()
	for name, testCase := range map[string]struct {
		change         func(*wikitest.Page)
		expectedReason string
	}{
		"the wiki has the text": {func(*wikitest.Page) {}, "revision 1000001 with recovered text"},
		"the wiki has lost it":  {func(p *wikitest.Page) { p.Revisions[1].TextMissing = true }, "revision 1000001 changed"},
		"an edit restored it": {
			func(p *wikitest.Page) {
				p.Revisions = append(p.Revisions, wikitest.Revision{ID: 2e6, Time: 2e9, Text: p.Revisions[1].Text})
			},
			"revision 1000001 with recovered text",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, page := newFixtureWithFalseBlank(t), newHeronPage()
			testCase.change(&page)
			repaired, fetched := f.syncPage(page)
			require.Len(t, repaired.Rewrites, 1)
			require.Equal(t, testCase.expectedReason, repaired.Rewrites[0].Reason)
			require.NotContains(t, fetched, page.Revisions[3].ID, "that revision is blank on the wiki too")
			f.requireMirrored(page)

			resynced, _ := f.syncPage(page)
			require.Equal(t, repaired.Head, resynced.Head)
			require.Empty(t, resynced.Rewrites)
		})
	}
}

func TestSync_DoesNotRewriteABlankThatTheWikiAlsoReturns(t *testing.T) {
	t.Parallel()
	f := newFixtureWithFalseBlank(t)
	head, textRequestCount := f.getMirror().Head, 0
	f.wiki.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !wikitest.IsTextRequest(r) {
			return false
		}
		textRequestCount++
		fmt.Fprint(w, `{"query":{"pages":[{"pageid":1,"revisions":[`+
			`{"revid":1000001,"slots":{"main":{"contentmodel":"wikitext","content":""}}}]}]}}`)
		return true
	})
	synced, _ := f.syncPage(newHeronPage())
	require.Equal(t, 1, textRequestCount)
	require.Equal(t, head, synced.Head)
	require.Empty(t, synced.Rewrites)
}

func TestSync_RepairsFalseBlanksOverSeveralChunks(t *testing.T) {
	t.Parallel()
	f, blanked := newFixture(t), newFinchPage()
	for i := range blanked.Revisions {
		blanked.Revisions[i].Text = ""
	}
	f.importPage(blanked)
	repaired, _ := f.syncPage(newFinchPage())
	require.Len(t, repaired.Rewrites, 1)
	f.requireMirrored(newFinchPage())
	_, fetched := f.syncPage(newFinchPage())
	require.Empty(t, fetched)
}

func TestImport_RepairsAFalseBlankAndNeverRestoresIt(t *testing.T) {
	t.Parallel()
	f := newFixtureWithFalseBlank(t)
	require.Equal(t, "revision 1000001 with recovered text", f.importPage(newHeronPage()).Rewrites[0].Reason)
	f.requireMirrored(newHeronPage())

	blanked := newHeronPage()
	blanked.Revisions[1].Text = ""
	require.Empty(t, f.importPage(blanked).Rewrites)
	f.requireMirrored(newHeronPage())
}
