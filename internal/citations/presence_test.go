package citations_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func TestTracker_RepeatedDeletionsHaveDistinctUUIDs(t *testing.T) {
	for _, interval := range []time.Duration{0, time.Minute} {
		t.Run(interval.String(), func(t *testing.T) {
			runWithFixture(t, "", func(t *testing.T, f *fixture) {
				page := f.putPage(1, "1", "1 2")
				events := f.buildEditEvents(page, 1)
				f.applyEvents(events...)
				for range 2 {
					for i, changePresence := range []func(wikitest.Page) string{f.deletePage, f.restorePage} {
						time.Sleep(interval)
						events = append(events, changePresence(page))
						expected := []string{"-1@1:delete -2@1:delete", "+1@1:restore +2@1:restore"}[i]
						require.Equal(t, expected, f.applyEvents(events[len(events)-1]))
						f.runTask(events...)
						require.Empty(t, f.applyEvents(), "duplicate events produce no deltas")
					}
				}
				ids := map[string]bool{}
				for _, d := range f.listDeltas() {
					ids[d.UUID] = true
				}
				require.Len(t, ids, 9)
				require.Equal(t, "Admin", f.listDeltas()[1].Editor)
			})
		})
	}
}

func TestTracker_ReportsADeletionThatIsAlreadyUndone(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "1 2", "2")
		events := append(f.buildEditEvents(page, 1), f.deletePage(page))
		time.Sleep(time.Minute)
		page.Revisions[2].Time = time.Now().Unix() + 5
		events = append(events, f.restorePage(page), eventtest.NewEditEvent(f.publicWiki, page))
		require.Equal(t, "+2@1 -1@1:delete -2@1:delete +1@1:restore +2@1:restore -1@2", f.applyEvents(events...))
	})
}

func TestTracker_DeletionByTitleIgnoresTheTitlesNewPage(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		redirect, article := f.putPage(1, ""), f.putPage(2, "5")
		deletion := f.deletePage(redirect)
		article.Title = redirect.Title
		f.publicWiki.Put(article)
		require.Equal(t, "+5@0", f.applyEvents(eventtest.NewEditEvent(f.publicWiki, article), deletion))
	})
}

func TestTracker_ReportsOnlyMovesAcrossTrackedNamespaces(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1")
		move := func(namespace int, title string) string {
			time.Sleep(time.Minute)
			entry := eventtest.LogEntry{ID: 5, Type: "move", Action: "move", Params: fmt.Sprintf(`{"target":%q}`, title)}
			moved := eventtest.NewLogEvent(f.publicWiki, page, entry)
			page.Namespace, page.Title = namespace, title
			f.publicWiki.Put(page)
			return f.applyEvents(moved, moved)
		}
		require.Empty(t, move(118, "Draft:A"))
		require.Equal(t, "+1@0:move", move(0, "A"))
		require.Empty(t, move(0, "B"))
		require.Equal(t, "B", f.listDeltas()[0].Title)
		require.Equal(t, "-1@0:move", move(2, "User:B"))
	})
}

func TestTracker_ReportsImportedRevisionsAsEdits(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "2")
		f.applyEvents(f.buildEditEvents(page, 0)...)
		importEvent := eventtest.NewLogEvent(f.publicWiki, page, eventtest.LogEntry{ID: 3, Type: "import", Action: "upload"})
		require.Equal(t, "-1@1 +2@1", f.applyEvents(importEvent))
	})
}

func TestTracker_SuppressionRemovesAPageFromThePublicFeed(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1")
		f.applyEvents(f.buildEditEvents(page, 0)...)
		suppression := strings.Replace(f.deletePage(page), `"log_type":"delete"`, `"page_id":1,"log_type":"suppress"`, 1)
		require.Equal(t, "-1@0:delete", f.applyEvents(suppression))
		require.Empty(t, f.listPublicDeltas())
		require.Empty(t, f.listDeltas()[0].Editor+f.listDeltas()[1].Editor)
	})
}
