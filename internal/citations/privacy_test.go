package citations_test

import (
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func (f *fixture) listPublicDeltas() []catalog.DeltaWithWork {
	deltas, err := f.Catalog.ListDeltasBefore(f.t.Context(), catalog.CitationFilter{}, math.MaxInt64, 100)
	require.NoError(f.t, err)
	return deltas
}

func (f *fixture) listEditors() (names []string) {
	for _, d := range f.listDeltas() {
		names = append(names, d.Editor)
	}
	return names
}

func TestTracker_DoesNotPublishDeltasOfAPrivateWiki(t *testing.T) {
	runWithFixture(t, "push: {url: 'https://receiver.example'}", func(t *testing.T, f *fixture) {
		page := wikitest.NewPage(1, "Plans", "10.1234/a", "10.1234/a 10.1234/b")
		page.Revisions[1].Hidden = wiki.HiddenUser // The API still returns the name to an administrator.
		f.privateWiki.Put(page)
		require.Equal(t, "+10.1234/b@1", f.applyEvents(eventtest.NewEditEvent(f.privateWiki, page)))
		require.Equal(t, []string{""}, f.listEditors())
		require.Empty(t, f.listPublicDeltas())
		require.NoError(t, f.IndexCitations(t.Context()))
		due, err := f.IsLookupDue(t.Context())
		require.NoError(t, err)
		require.False(t, due)
		pushes, err := f.Journal.GetRuleState(t.Context(), config.PushRule)
		require.NoError(t, err)
		require.Zero(t, pushes.Backlog)
	})
}

func TestTracker_VisibilityChangeErasesStoredDeltas(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "1 2 666", "1 2")
		f.applyEvents(append(f.buildEditEvents(page, 0, 1, 2), f.deletePage(page), f.restorePage(page))...)
		hide := func(action, params string) {
			f.applyEvents(eventtest.NewLogEvent(f.publicWiki, page, eventtest.LogEntry{Type: "delete", Action: action, Params: params}))
		}
		hide("revision", `{"type":"revision","ids":[1000001],"nfield":4}`)
		require.Equal(t, []string{"Editor 0", "", "", "Editor 4", "Admin", "Admin", "Admin", "Admin"}, f.listEditors())
		hide("revision", `{"type":"revision","ids":[1000001],"nfield":5}`)
		hide("event", `{"ids":[999],"nfield":4}`)
		f.lastDeltaNumber = 0
		require.NotContains(t, f.applyEvents(), "666")
		require.Contains(t, f.listEditors(), "Admin")
		require.Empty(t, f.listEditors()[len(f.listEditors())-1])
	})
}

func TestRecheck_FindsAHiddenUserAndAPrivateWiki(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "1 2")
		f.applyEvents(f.buildEditEvents(page, 0, 1)...)
		recheck := func(delay time.Duration) {
			due, err := f.IsRecheckDue(t.Context())
			require.NoError(t, err)
			require.False(t, due)
			require.NoError(t, f.Catalog.RescheduleChecks(t.Context(), f.listDeltas()[0].Wiki, []int64{1_000_000, 1_000_001}, false))
			time.Sleep(delay)
			require.NoError(t, f.Recheck(t.Context()))
		}
		page.Revisions[1].Hidden = wiki.HiddenUser
		f.publicWiki.Put(page)
		recheck(time.Hour)
		require.Equal(t, []string{"Editor 0", ""}, f.listEditors())
		require.Len(t, f.listPublicDeltas(), 2)

		f.publicWiki.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { wikitest.Reject(w, "readapidenied"); return true })
		recheck(time.Hour)
		require.Empty(t, f.listPublicDeltas())
		f.publicWiki.Intercept(nil)
		recheck(time.Hour)
		require.Len(t, f.listPublicDeltas(), 2)
	})
}

func TestTracker_VisibilityChangeMakesADeletedPagePrivate(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1")
		f.applyEvents(f.buildEditEvents(page, 0)...)
		params := `{"type":"archive","ids":["20100101000000"],"nfield":4}`
		entry := eventtest.LogEntry{Type: "delete", Action: "revision", Params: params}
		f.applyEvents(f.deletePage(page), eventtest.NewLogEvent(f.publicWiki, page, entry))
		require.Empty(t, f.listPublicDeltas())
		require.Equal(t, []string{"", ""}, f.listEditors())
	})
}
