package citations_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestTracker_ReportsOnlyChangesOfTheCitedSet(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := wikitest.NewPage(1, "A",
			"10.1038/abc ISBN 0130540919", "ISBN 978-0-13-054091-1 10.1038/ABC {{doi|10.1038/ABC}}", "10.1038/ABC", "")
		f.publicWiki.Put(page)
		require.Equal(t, "+10.1038/abc@0 +9780130540911@0", f.applyEvents(f.buildEditEvents(page, 0)...))
		require.Empty(t, f.applyEvents(f.buildEditEvents(page, 1)...))
		require.Equal(t, "-9780130540911@2 -10.1038/abc@3", f.applyEvents(f.buildEditEvents(page, 2, 3)...))
		last := f.listDeltas()[3]
		require.Equal(t, "10.1038/ABC", last.Written)
		require.Equal(t, "Editor 9", last.Editor)
		require.Equal(t, "A", last.Title)
		require.Equal(t, page.Revisions[3].Time, last.Time.Unix())
	})
}

func TestTracker_OrdersDeltasDespiteDuplicateLateAndMissedEvents(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		random := rand.New(rand.NewPCG(1, 2))
		for id := int64(1); id <= 12; id++ {
			page := citetest.GeneratePage(id, 120, 2)
			page.Revisions[10+random.IntN(100)].Hidden = wiki.HiddenText
			page.Revisions[10+random.IntN(100)].TextMissing = true
			f.publicWiki.Put(page)
			var expected, actual []string
			before := cite.Scan([]byte(page.Revisions[4].Text))
			for _, r := range page.Revisions[5:] {
				if after := cite.Scan([]byte(r.Text)); r.Hidden == 0 && !r.TextMissing {
					edit := cite.PageChange{PageKey: f.publicWiki.GetSyncTarget(id).PageKey, Cause: cite.Edit, Revision: r.ID}
					for _, d := range edit.ComputeDeltas(before, after) {
						expected = append(expected, d.UUID)
					}
					before = after
				}
			}
			indexes := []int{5}
			for i := range random.IntN(150) {
				indexes = append(indexes, min(max(i+random.IntN(9)-4, 5), 119))
			}
			for chunk := range slices.Chunk(append(indexes, 119), 1+random.IntN(40)) {
				f.applyEvents(f.buildEditEvents(page, chunk...)...)
			}
			for _, d := range f.listDeltas() {
				if d.PageID == id {
					actual = append(actual, d.UUID)
				}
			}
			require.NotEmpty(t, expected)
			require.Equal(t, expected, actual)
		}
	})
}

func TestTracker_SkipsHiddenParentsForTheBaseline(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1 2", "9", "9", "9", "9", "1 2 3")
		for i := 1; i <= 4; i++ {
			page.Revisions[i].Hidden = wiki.HiddenText
		}
		f.publicWiki.Put(page)
		require.Equal(t, "+3@5", f.applyEvents(f.buildEditEvents(page, 5)...))
	})
}

func TestTracker_AppliesADeferredEditBeforeLaterOnes(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "1 2", "1 2 3", "1 2 3 4")
		f.publicWiki.Put(page.TruncateHistory(1))
		require.ErrorAs(t, f.runTask(f.buildEditEvents(page, 1)...)[0], new(rule.DeferError))
		f.publicWiki.Put(page)
		require.Equal(t, "+2@1 +3@2 +4@3", f.applyEvents(f.buildEditEvents(page, 3)...))
		require.Empty(t, f.applyEvents(f.buildEditEvents(page, 1)...))
	})
}

func TestTracker_CatchesUpOverSeveralBatches(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		var revisions []string
		for i := range 300 {
			revisions = append(revisions, fmt.Sprint(i+1))
		}
		page := f.putPage(1, revisions...)
		f.applyEvents(f.buildEditEvents(page, 0)...)
		require.ErrorAs(t, f.runTask(f.buildEditEvents(page, 299)...)[0], new(rule.DeferError))
		require.True(t, strings.HasSuffix(f.applyEvents(f.buildEditEvents(page, 299)...), "-299@299 +300@299"))
		require.Len(t, f.listDeltas(), 599)
	})
}

func TestTracker_UnavailableWikiDoesNotBlockOthers(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := f.putPage(1, "1", "2")
		f.privateWiki.Put(page)
		f.publicWiki.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusBadGateway); return true })
		errs := f.runTask(eventtest.NewEditEvent(f.publicWiki, page), eventtest.NewEditEvent(f.privateWiki, page))
		require.ErrorAs(t, errs[0], new(rule.DeferError))
		require.NoError(t, errs[1])
		f.publicWiki.Intercept(nil)
		time.Sleep(time.Minute)
		require.Equal(t, "-1@1 +2@1 -1@1 +2@1", f.applyEvents(eventtest.NewEditEvent(f.publicWiki, page)))
	})
}

func TestTracker_QueriesOnlySelectedWikisAndNamespaces(t *testing.T) {
	runWithFixture(t, "namespaces: [0, 118]", func(t *testing.T, f *fixture) {
		talk, draft := f.putPage(1, "1"), f.putPage(2, "2")
		talk.Namespace, draft.Namespace = 1, 118
		events := []string{eventtest.NewEditEvent(f.publicWiki, talk), eventtest.NewEditEvent(f.publicWiki, draft)}
		for _, host := range []string{"other.example.org", "www.wikidata.org", "other.example.org/x.wikipedia.org"} {
			events = append(events, strings.ReplaceAll(events[1], "wiki.example.org", host))
		}
		require.Equal(t, "+2@0", f.applyEvents(events...))
	})
}

// Wikipedia's articles receive about five edits per second, on 300 wikis. The largest wiki receives 40% of them.
func TestTracker_TracksAllWikipediasWithinTheRateLimit(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		const editsPerSecond, seconds = 20, 240
		random := rand.NewZipf(rand.New(rand.NewPCG(3, 4)), 1.5, 1, 300)
		var events []string
		for id := range int64(editsPerSecond * seconds) {
			host := fmt.Sprintf("l%d.wikipedia.org", random.Uint64())
			if f.wikisByHost[host] == nil {
				f.wikisByHost[host] = wikitest.New("https://"+host, wikitest.Options{Delay: 200 * time.Millisecond})
			}
			page := wikitest.NewPage(id+1, fmt.Sprint("Page ", id), "", "PMID 1")
			f.wikisByHost[host].Put(page)
			events = append(events, eventtest.NewEditEvent(f.wikisByHost[host], page))
		}
		const maxEventsPerRead = 700 // A rule's consumer reads one megabyte of events at a time.
		startTime := time.Now()
		for processedCount := 0; processedCount < len(events); {
			receivedCount := min(int(time.Since(startTime).Seconds()*editsPerSecond), len(events), processedCount+maxEventsPerRead)
			f.runTask(events[processedCount:receivedCount]...)
			processedCount = receivedCount
			time.Sleep(10 * time.Millisecond)
		}
		requestCount := 0
		for _, w := range f.wikisByHost {
			requestCount += w.TakeStats().Requests
		}
		require.Len(t, f.listDeltas(), len(events))
		require.Less(t, time.Since(startTime), (seconds+40)*time.Second, "the latency must not grow")
		require.LessOrEqual(t, float64(requestCount), 200*time.Since(startTime).Minutes()+1)
	})
}
