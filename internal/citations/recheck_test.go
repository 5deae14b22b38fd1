package citations_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations"
	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// recheckAll advances the clock until the checks of the first three pages are due, and runs them.
func (f *fixture) recheckAll() {
	var revisions []int64
	for n := range int64(9) {
		revisions = append(revisions, (1+n/3)*1_000_000+n%3)
	}
	// Reschedule the checks as failed: simulating one hour is much faster than the day that the age of the revisions
	// requires.
	require.NoError(f.t, f.Catalog.RescheduleChecks(f.t.Context(), f.publicWiki.GetSyncTarget(1).Wiki, revisions, false))
	time.Sleep(time.Hour)
	for {
		due, err := f.IsRecheckDue(f.t.Context())
		require.NoError(f.t, err)
		if !due {
			return
		}
		require.NoError(f.t, f.Recheck(f.t.Context()))
	}
}

func TestRecheck_FindsASuppressionWithoutAnEvent(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		existing, deleted, withoutDeltas := f.putPage(1, "1"), f.putPage(2, "2"), f.putPage(3, "3", "3")
		f.applyEvents(append(f.buildEditEvents(existing, 0), f.buildEditEvents(deleted, 0)[0], f.buildEditEvents(withoutDeltas, 1)[0])...)
		f.applyEvents(f.deletePage(deleted))
		require.NoError(t, f.IndexCitations(t.Context()))
		countPublicCitations := func() int {
			filter := catalog.CitationFilter{Identifier: cite.Identifier{Type: cite.PMID, ID: "3"}}
			citations, err := f.Catalog.ListCitations(t.Context(), filter, 0, 9)
			require.NoError(t, err)
			return len(citations)
		}
		f.recheckAll()
		require.Len(t, f.listPublicDeltas(), 3, "an ordinary deletion hides nothing")
		require.Equal(t, 1, countPublicCitations())

		for pageID := range int64(3) {
			f.publicWiki.Suppress(pageID + 1)
		}
		f.recheckAll()
		require.Empty(t, f.listPublicDeltas())
		require.Zero(t, countPublicCitations())
		require.Equal(t, []string{""}, f.listEditors(), "the citations of the deleted page are erased")

		f.publicWiki.Put(existing)
		f.recheckAll()
		require.Len(t, f.listPublicDeltas(), 1)
	})
}

func TestRecheck_WithholdsADeletedPageThatItCannotVerify(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		f.publicWiki = wikitest.New(f.publicWiki.URL, wikitest.Options{Legacy: true})
		f.wikisByHost["wiki.example.org"] = f.publicWiki
		page := f.putPage(1, "1")
		f.applyEvents(f.buildEditEvents(page, 0)...)
		f.applyEvents(f.deletePage(page))
		f.recheckAll()
		require.Empty(t, f.listPublicDeltas())
		require.Equal(t, []string{"Editor 0", "Admin"}, f.listEditors(), "unexplained content is withheld, not erased")
	})
}

func TestRecheck_WithholdsARevisionThatWasNotRestored(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "1 666", "1")
		f.applyEvents(f.buildEditEvents(page, 0, 1, 2)...)
		partial := page.Clone()
		partial.Revisions = append(partial.Revisions[:1], partial.Revisions[2])
		f.applyEvents(f.deletePage(page), f.restorePage(partial))
		require.NoError(t, f.Recheck(t.Context()), "a restoration makes the page's checks due")
		require.Len(t, f.listPublicDeltas(), 3)
		for _, delta := range f.listPublicDeltas() {
			require.Equal(t, "1", delta.ID)
		}
	})
}

func TestRecheck_KeepsPublicAPageThatWasMovedOutAndDeleted(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1")
		f.applyEvents(f.buildEditEvents(page, 0)...)
		draft := page
		draft.Title, draft.Namespace = "Draft:Page 1", 118
		f.publicWiki.Put(draft)
		entry := eventtest.LogEntry{ID: 9, Type: "move", Action: "move", Params: `{"target":"Draft:Page 1"}`}
		f.applyEvents(eventtest.NewLogEvent(f.publicWiki, page, entry))
		f.publicWiki.Delete(1)
		f.recheckAll()
		require.Len(t, f.listPublicDeltas(), 2)
	})
}

func TestRecheck_ReadsTheRevisionAfterAHiddenOneThatHadNoEvent(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "1 666", "1")
		f.applyEvents(f.buildEditEvents(page, 0, 1)...)
		page.Revisions[1].Hidden = wiki.HiddenText
		f.publicWiki.Put(page)
		f.recheckAll()
		require.Len(t, f.listPublicDeltas(), 1)
		require.Len(t, f.listDeltas(), 1)
	})
}

func TestRecheck_ReleasesAPageThatWasEditedWhileItsWikiWasPrivate(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := wikitest.NewPage(1, "Plans", "PMID 1")
		f.privateWiki.Put(page)
		f.applyEvents(eventtest.NewEditEvent(f.privateWiki, page))
		require.Empty(t, f.listPublicDeltas())

		anonymousView := wikitest.New(f.privateWiki.URL, wikitest.Options{}, page)
		f.privateWiki.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if len(r.Cookies()) == 0 {
				anonymousView.ServeHTTP(w, r)
			}
			return len(r.Cookies()) == 0
		})
		require.NoError(t, f.WikiAccess.SetWikiPrivate(t.Context(), f.privateWiki.GetSyncTarget(1).Wiki, false))
		require.NoError(t, f.Recheck(t.Context()))
		require.Len(t, f.listPublicDeltas(), 1)
	})
}

func TestRecheck_ErasesAHiddenPerformer(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1")
		f.applyEvents(f.buildEditEvents(page, 0)...)
		f.applyEvents(f.deletePage(page))
		f.publicWiki.HideLogUser(1)
		f.recheckAll()
		require.Equal(t, []string{"Editor 0", ""}, f.listEditors())
	})
}

func TestApplyVisibilityChanges_WithholdsAPageUntilItsRevertIsRead(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "1 666", "1")
		f.applyEvents(f.buildEditEvents(page, 0, 1)...)
		page.Revisions[1].Hidden = wiki.HiddenText | wiki.HiddenUser
		f.publicWiki.Put(page)
		params := `{"type":"revision","ids":[1000001],"nfield":5}`
		visibilityEvent := eventtest.NewLogEvent(f.publicWiki, page, eventtest.LogEntry{Type: "delete", Action: "revision", Params: params})
		require.NoError(t, citations.ApplyVisibilityChanges(t.Context(), f.Catalog, []change.Change{change.Parse([]byte(visibilityEvent))}))
		require.Empty(t, f.listPublicDeltas())

		require.Empty(t, f.applyEvents(f.buildEditEvents(page, 2)...), "the revert's delta is erased with the addition")
		require.Len(t, f.listPublicDeltas(), 1)
	})
}

func TestTracker_PublishesNoNameOfARedactedPage(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page, other := f.putPage(1, "1", "2", "3", "4"), f.putPage(2, "5")
		f.applyEvents(f.buildEditEvents(page, 0)...)
		redacted := strings.Replace(f.buildEditEvents(page, 1)[0], `"user":"Editor 1",`, "", 1)
		f.applyEvents(redacted, f.buildEditEvents(other, 0)[0])
		f.applyEvents(f.buildEditEvents(page, 3)...) // The API returns the editors of this revision and of the missed one.
		require.Equal(t, []string{"", "", "", "Editor 0", "", "", "", ""}, f.listEditors())
	})
}

func TestTracker_RecordsThatAWikiHasBecomePrivate(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "1 2")
		f.applyEvents(f.buildEditEvents(page, 0)...)
		f.publicWiki.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { wikitest.Reject(w, "readapidenied"); return true })
		require.Error(t, f.runTask(f.buildEditEvents(page, 1)...)[0])
		require.Empty(t, f.listPublicDeltas())
		f.publicWiki.Intercept(nil)
		f.applyEvents(f.buildEditEvents(page, 1)...)
		require.Len(t, f.listPublicDeltas(), 2)
	})
}
