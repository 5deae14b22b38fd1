package mirror_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func newFinchPage() wikitest.Page { return wikitest.Generate(1, "Finch", 130, 2000) }

func TestSync_FetchesEachTextOnce(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), wikitest.Generate(1, "Finch", 501, 2000)
	distinct := map[string]bool{}
	for _, r := range page.Revisions {
		distinct[r.Text] = true
	}
	first, firstFetchedIDs := f.syncPage(page.TruncateHistory(200))
	second, secondFetchedIDs := f.syncPage(page)
	require.Equal(t, []int{200, 301}, []int{first.Added, second.Added})
	require.Len(t, append(firstFetchedIDs, secondFetchedIDs...), len(distinct))
	require.Empty(t, second.Rewrites)
	f.requireMirrored(page)

	third, fetched := f.syncPage(page)
	require.Empty(t, fetched)
	expected := payload.Progress{Title: "Finch", Total: 501, Done: 501, Commits: 501, Head: second.Head, ListedAt: third.ListedAt}
	require.Equal(t, expected, third)
}

// These are the histories that other converters have been reported to fail on.
func TestSync_HandlesEdgeCaseHistories(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func([]wikitest.Revision){
		"an imported editor":      func(r []wikitest.Revision) { r[1].User = "imported>Revibot" },
		"no editor":               func(r []wikitest.Revision) { r[1].User = "" },
		"a hidden editor":         func(r []wikitest.Revision) { r[1].Hidden = wiki.HiddenUser },
		"a hidden first text":     func(r []wikitest.Revision) { r[0].Hidden = wiki.HiddenText },
		"a lost text":             func(r []wikitest.Revision) { r[1].TextMissing = true },
		"IDs out of time order":   func(r []wikitest.Revision) { r[2].Time = r[0].Time - 1 },
		"edits in one second":     func(r []wikitest.Revision) { r[1].Time, r[2].Time = r[0].Time, r[0].Time },
		"a blanking":              func(r []wikitest.Revision) { r[1].Text = "" },
		"a null edit":             func(r []wikitest.Revision) { r[1].Text = r[0].Text },
		"carriage returns":        func(r []wikitest.Revision) { r[1].Text = "a\r\nb\rc" },
		"a redirect's text":       func(r []wikitest.Revision) { r[2].Text = "#REDIRECT [[d/e/f]]" },
		"a temporary slot":        func(r []wikitest.Revision) { r[1].MediaInfo = "{}" },
		"a revert to lost text":   func(r []wikitest.Revision) { r[1].TextMissing, r[2].Text = true, r[1].Text },
		"a revert to hidden text": func(r []wikitest.Revision) { r[1].Hidden, r[2].Text = wiki.HiddenText, r[1].Text },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, page := newFixture(t), wikitest.NewPage(1, "Finch", "one", "two", "three")
			change(page.Revisions)
			first, _ := f.syncPage(page)
			f.requireMirrored(page)
			resynced, _ := f.syncPage(page)
			require.Equal(t, first.Head, resynced.Head)
			require.Empty(t, resynced.Rewrites)
		})
	}
}

func TestSync_RewritesFromTheFirstChangedRevision(t *testing.T) {
	t.Parallel()
	const changedIndex = 20
	older := wikitest.Revision{Text: "from another wiki", ID: 5_000_000, Time: newFinchPage().Revisions[changedIndex].Time - 1, User: "A"}
	for name, testCase := range map[string]struct {
		change             func(*wikitest.Page)
		expectedReason     string
		erasedText         string
		expectedFetchedIDs []int64
	}{
		"hidden text": {
			change:         func(p *wikitest.Page) { p.Revisions[changedIndex].Hidden = wiki.HiddenText },
			expectedReason: "revision 1000020 hidden",
			erasedText:     "secret text",
		},
		"hidden user": {
			change:         func(p *wikitest.Page) { p.Revisions[changedIndex].Hidden = wiki.HiddenUser },
			expectedReason: "revision 1000020 hidden",
			erasedText:     "Secret",
		},
		"hidden comment": {
			change:         func(p *wikitest.Page) { p.Revisions[changedIndex].Hidden = wiki.HiddenComment },
			expectedReason: "revision 1000020 hidden",
			erasedText:     "secret summary",
		},
		"removed revision": {
			change:         func(p *wikitest.Page) { p.Revisions = slices.Delete(p.Revisions, changedIndex, changedIndex+1) },
			expectedReason: "revision 1000020 removed from the page",
			erasedText:     "secret",
		},
		"inserted revision": {
			change:             func(p *wikitest.Page) { p.Revisions = append(p.Revisions, older) },
			expectedReason:     "revision 5000000 added behind the tip",
			expectedFetchedIDs: []int64{older.ID},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, page := newFixture(t), newFinchPage()
			secret := &page.Revisions[changedIndex]
			secret.Text += "secret text"
			secret.User = "Secret"
			secret.Comment = "secret summary"
			before, _ := f.syncPage(page)
			unchangedCommit := gittest.Run(t, f.getRepoPath(1), "rev-parse", "main~110")

			testCase.change(&page)
			after, fetched := f.syncPage(page)
			require.Equal(t, testCase.expectedFetchedIDs, fetched)
			rewrite := payload.Rewrite{Reason: testCase.expectedReason, OldHead: before.Head, NewHead: after.Head}
			require.Equal(t, []payload.Rewrite{rewrite}, after.Rewrites)
			recorded, err := f.catalog.ListRewrites(t.Context(), f.wiki.GetSyncTarget(1).PageKey)
			require.NoError(t, err)
			require.Equal(t, rewrite, recorded[0].Rewrite)
			require.False(t, recorded[0].Pending)
			gittest.Run(t, f.getRepoPath(1), "merge-base", "--is-ancestor", unchangedCommit, "main")
			f.requireMirrored(page)
			if testCase.erasedText != "" {
				require.NotContains(t, gittest.ReadAllObjects(t, f.getRepoPath(1)), testCase.erasedText)
			}
		})
	}
}

func TestSync_DoesNotRewriteAfterAUserOrPageRename(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newFinchPage()
	before, _ := f.syncPage(page)
	page.Title = "True finch"
	page.Revisions[3].User = "Renamed user 123"
	after, _ := f.syncPage(page)
	require.Equal(t, before.Head, after.Head)
	require.Equal(t, "True finch", after.Title)
}

func TestSync_RefetchesMissingText(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newFinchPage()
	page.Revisions[3].TextMissing = true
	incomplete, _ := f.syncPage(page)
	require.Equal(t, 1, incomplete.Missing)
	page.Revisions[3].TextMissing, page.Revisions[4].TextMissing = false, true
	complete, _ := f.syncPage(page)
	require.Equal(t, "revision 1000003 with recovered text", complete.Rewrites[0].Reason)
	f.requireMirrored(newFinchPage()) // The mirror keeps the text that the wiki has lost since the first sync.
}

func TestSync_RejectsAnIncompleteRevisionList(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newFinchPage()
	before, _ := f.syncPage(page)
	replica := wikitest.New(wikiURL, wikitest.Options{}, page.TruncateHistory(100))
	f.wiki.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("pageids") != "" {
			replica.ServeHTTP(w, r)
		}
		return r.FormValue("pageids") != ""
	})
	_, err := f.trySync(1)
	require.ErrorIs(t, err, mirror.ErrOutdated)
	require.Equal(t, before.Head, gittest.GetHead(t, f.getRepoPath(1)))
}

func TestSync_DoesNotWriteTextHiddenAfterPlanning(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Finch", "one", "secret", "three")
	f := newFixture(t, page)
	progress, err := f.planSync(1)
	require.NoError(t, err)
	page.Revisions[1].Hidden = wiki.HiddenText
	f.wiki.Put(page)
	_, err = f.syncChunk(1, progress)
	require.ErrorIs(t, err, mirror.ErrOutdated)
	require.NoDirExists(t, f.getRepoPath(1))
}

func TestSync_KeepsCommitsOfAPageRestoredUnderANewID(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newFinchPage()
	before, _ := f.syncPage(page.TruncateHistory(100))
	f.wiki.Delete(1)
	withdrawn, err := f.trySync(1)
	require.NoError(t, err)
	require.Contains(t, withdrawn.Withdrawn, "deleted")
	require.False(t, f.getMirror().IsPublic())
	require.Equal(t, before.Head, gittest.GetHead(t, f.getRepoPath(1)))

	page.ID = 2
	f.wiki.Put(page)
	moved, err := f.trySync(1)
	require.NoError(t, err)
	require.EqualValues(t, 2, moved.MovedTo)
	after, _ := f.syncPage(page)
	require.Equal(t, 30, after.Added)
	gittest.Run(t, f.getRepoPath(2), "merge-base", "--is-ancestor", before.Head, "main")
	require.NoDirExists(t, f.getRepoPath(1))
}

func TestSync_KeepsSeparateMirrorsAfterAMoveOverARedirect(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	a, b := wikitest.NewPage(1, "A", "text"), wikitest.NewPage(2, "B", "#REDIRECT [[A]]")
	f.syncPage(a)
	f.syncPage(b)
	f.wiki.Delete(2)
	moved, redirect := wikitest.NewPage(1, "B", "text", "text"), wikitest.NewPage(3, "A", "#REDIRECT [[B]]")
	f.syncPage(moved)
	f.syncPage(redirect)
	for _, page := range []wikitest.Page{moved, b, redirect} {
		gittest.RequireMirrorOf(t, f.getRepoPath(page.ID), page)
	}
}

func TestSync_LeavesMainUnchangedUntilARewriteIsComplete(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), wikitest.Generate(1, "Finch", 200, 2000)
	recent := page.Clone()
	recent.Revisions = recent.Revisions[150:]
	before, _ := f.syncPage(recent)

	f.wiki.Put(page) // A history merge adds the older revisions.
	progress, err := f.planSync(1)
	chunkCount := 0
	for err == nil && progress.RevisionListID != "" {
		require.Equal(t, before.Head, gittest.GetHead(t, f.getRepoPath(1)))
		f.restartManager()
		progress, err = f.syncChunk(1, progress)
		chunkCount++
	}
	require.NoError(t, err)
	require.Greater(t, chunkCount, 2)
	require.Equal(t, 150, progress.Added)
	f.requireMirrored(page)
}

// The wiki changes at random, and syncs are interrupted or repeat a chunk. The final, uninterrupted sync must produce
// the same repository as an import of the final history.
func TestSync_ConvergesAfterRandomChangesAndInterruptions(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 1))
		fullHistory := wikitest.Generate(1, "Finch", 260, 1000)
		f, page := newFixture(t), fullHistory.Clone()
		var requestsUntilFailure atomic.Int32
		f.wiki.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			shouldFail := wikitest.IsTextRequest(r) && requestsUntilFailure.Add(-1) == 0
			if shouldFail {
				wikitest.Reject(w, "injected_failure")
			}
			return shouldFail
		})
		for range 8 {
			for range random.IntN(4) {
				fullHistory.Revisions[random.IntN(len(fullHistory.Revisions))].Hidden ^= wiki.VisibilityFlags(1 << random.IntN(3))
			}
			from := random.IntN(3) / 2 * random.IntN(100)
			page.Revisions = slices.Clone(fullHistory.Revisions[from : from+1+random.IntN(160)])
			f.wiki.Put(page)
			requestsUntilFailure.Store(random.Int32N(5))
			progress, err := f.planSync(1)
			for err == nil && progress.RevisionListID != "" && random.IntN(5) > 0 {
				if random.IntN(4) == 0 {
					_, _ = f.syncChunk(1, progress) // Simulate an activity whose result is lost, and which is then retried.
				}
				progress, err = f.syncChunk(1, progress)
				f.restartManager()
			}
		}
		requestsUntilFailure.Store(0)
		f.syncPage(page)
		f.requireMirrored(page)
	}
}
