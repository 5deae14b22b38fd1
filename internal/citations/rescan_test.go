package citations_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func TestTracker_ReportsNoDeltaForAChangeOfTheScannerRules(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		const urls = "http://onlinelibrary.wiley.com/doi/10.1002/a1/short " +
			"//www.ncbi.nlm.nih.gov/entrez/eutils/elink.fcgi?dbfrom=pubmed&id=7 "
		page := wikitest.NewPage(1, "Finch", urls, urls+"PMID 8", urls+"PMID 8 reworded", "PMID 8")
		f.publicWiki.Put(page)
		key := f.publicWiki.GetSyncTarget(1).PageKey
		stale := cite.Identifier{Type: cite.DOI, ID: "10.1002/a1/short"}
		require.NoError(t, f.Catalog.SaveCitations(t.Context(), catalog.CitationUpdate{Wiki: key.Wiki, Pages: []catalog.CitingPage{{
			PageKey: key, Title: page.Title, Public: true, Last: page.Revisions[0].Edit,
			Cited: cite.Set{{Identifier: stale}}, Unindexed: true,
		}}}))
		countCitingPages := func(identifier cite.Identifier) int {
			require.NoError(t, f.IndexCitations(t.Context()))
			citations, err := f.Catalog.ListCitations(t.Context(), catalog.CitationFilter{IncludePrivate: true, Identifier: identifier}, 0, 10)
			require.NoError(t, err)
			return len(citations)
		}
		require.Equal(t, 1, countCitingPages(stale))

		require.Equal(t, "+8@1", f.applyEvents(f.buildEditEvents(page, 1)...))
		require.Zero(t, countCitingPages(stale))
		require.Equal(t, 1, countCitingPages(cite.Identifier{Type: cite.DOI, ID: "10.1002/a1"}))
		require.Equal(t, 1, countCitingPages(cite.Identifier{Type: cite.PMID, ID: "7"}))

		f.publicWiki.TakeStats()
		require.Empty(t, f.applyEvents(f.buildEditEvents(page, 2)...))
		require.Equal(t, []int64{page.Revisions[2].ID}, f.publicWiki.TakeStats().Texts, "an unchanged set needs no rescan")
		require.Equal(t, "-10.1002/a1@3 -7@3", f.applyEvents(f.buildEditEvents(page, 3)...))
	})
}

func TestTracker_ReportsAURLThatAnEditAdds(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := wikitest.NewPage(1, "Finch", "PMID 8", "PMID 8 //www.ncbi.nlm.nih.gov/entrez/eutils/elink.fcgi?dbfrom=pubmed&id=7")
		f.publicWiki.Put(page)
		f.applyEvents(f.buildEditEvents(page, 0)...)
		require.Equal(t, "+7@1", f.applyEvents(f.buildEditEvents(page, 1)...))
	})
}

func TestTracker_LimitsRequestsByTheSizesInEvents(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		events := f.buildEditEvents(f.putPage(1, "1", "2", "3", "4", "5", "6", "7"), 0, 1, 2, 3, 4, 5, 6)
		for i, event := range events {
			events[i] = `{"length":{"new":2000000},` + event[1:]
		}
		var mutex sync.Mutex
		var revisionCounts []int
		f.publicWiki.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			mutex.Lock()
			defer mutex.Unlock()
			if wikitest.IsTextRequest(r) {
				revisionCounts = append(revisionCounts, 1+strings.Count(r.FormValue("revids"), "|"))
			}
			return false
		})
		f.applyEvents(events...)
		require.ElementsMatch(t, []int{3, 3, 1}, revisionCounts)
	})
}

func TestTracker_SkipsARevisionOverTheResultSizeLimit(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		page := wikitest.NewPage(1, "Finch", "PMID 1", "PMID 1 PMID 2 "+strings.Repeat("x", 100), "PMID 1 PMID 2 PMID 3")
		f.publicWiki = wikitest.New(f.publicWiki.URL, wikitest.Options{MaxResultBytes: 100}, page)
		f.wikisByHost["wiki.example.org"] = f.publicWiki
		require.Equal(t, "+1@0", f.applyEvents(f.buildEditEvents(page, 0)...))
		require.Equal(t, "+2@2 +3@2", f.applyEvents(f.buildEditEvents(page, 2)...))
	})
}
