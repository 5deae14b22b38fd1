package mediawiki_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// getTextSize returns the size of a revision's text, or -1 if that is missing or hidden.
func getTextSize(revision wiki.Revision) int {
	if text, ok := revision.GetMainText(); ok {
		return len(text)
	}
	return -1
}

func TestClient_ReturnsEveryTextThatFitsTheResultSizeLimit(t *testing.T) {
	t.Parallel()
	const maxResultSize = 1000
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 1))
		var pages []wikitest.Page
		const nonexistentID = 7
		revisionIDs := []int64{nonexistentID}
		expectedSizes := map[int64]int{}
		for pageID := int64(1); pageID <= 3; pageID++ {
			texts := make([]string, 15+random.IntN(6))
			for i := range texts {
				texts[i] = strings.Repeat("x", random.IntN(maxResultSize*3/2))
			}
			page := wikitest.NewPage(pageID, fmt.Sprint("Page ", pageID), texts...)
			for _, revision := range page.Revisions {
				revisionIDs = append(revisionIDs, revision.ID)
				expectedSizes[revision.ID] = len(revision.Text)
				if len(revision.Text) > maxResultSize {
					expectedSizes[revision.ID] = -1
				}
			}
			pages = append(pages, page)
		}
		random.Shuffle(len(revisionIDs), func(i, j int) { revisionIDs[i], revisionIDs[j] = revisionIDs[j], revisionIDs[i] })

		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			fake := net.addWiki(wikiOrigin, wikitest.Options{MaxResultBytes: maxResultSize, Legacy: seed%2 == 1}, pages...)
			client := net.getClient(t, fake, contact)
			sizes := map[int64]int{}
			record := func(pageRevision mediawiki.PageRevision) {
				require.NotContains(t, sizes, pageRevision.ID)
				sizes[pageRevision.ID] = getTextSize(pageRevision.Revision)
			}
			require.NoError(t, client.FetchPageRevisions(t.Context(), revisionIDs, record))
			require.Equal(t, expectedSizes, sizes)

			for _, historyRange := range []mediawiki.HistoryRange{{From: 1, To: 2e9}, {From: 2e9}} {
				clear(sizes)
				for _, page := range pages {
					historyRange.PageID = page.ID
					for pageRevision, err := range client.IterateRevisions(t.Context(), historyRange) {
						require.NoError(t, err)
						record(pageRevision)
					}
				}
				require.Equal(t, expectedSizes, sizes)
			}
		})
	}
}

func TestFetchTexts_MarksEverySlotOfAnOversizedRevisionMissing(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Finch", "small", strings.Repeat("x", 101), "small again")
	page.Revisions[1].MediaInfo = "{}"
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		client := net.getClient(t, net.addWiki(wikiOrigin, wikitest.Options{MaxResultBytes: 100}, page), contact)
		revisionList, err := listRevisions(t, client)
		require.NoError(t, err)
		slots, err := client.FetchTexts(t.Context(), 1, revisionList.Revisions)
		require.NoError(t, err)
		oversized := slots[page.Revisions[1].ID]
		require.Len(t, oversized, 2)
		require.True(t, oversized[0].Missing && oversized[1].Missing)
		require.Equal(t, "small again", string(slots[page.Revisions[2].ID][0].Text))
	})
}

func TestFetchPageRevisions_RequestsARevisionAloneIfOtherPagesFillTheResult(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		fake := net.addWiki(wikiOrigin, wikitest.Options{}, wikitest.NewPage(1, "A", "a"), wikitest.NewPage(2, "B", "bb"))
		fake.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
			if r.FormValue("revids") != "1000000|2000000" {
				return false
			}
			fmt.Fprint(out, `{"continue":{"rvcontinue":1000000,"continue":"||"},"query":{"pages":[{"pageid":1},{"pageid":2}]}}`)
			return true
		})
		var sizes []int
		client := net.getClient(t, fake, contact)
		err := client.FetchPageRevisions(t.Context(), []int64{1000000, 2000000}, func(pageRevision mediawiki.PageRevision) {
			sizes = append(sizes, getTextSize(pageRevision.Revision))
		})
		require.NoError(t, err)
		require.Equal(t, []int{1, 2}, sizes)
	})
}
