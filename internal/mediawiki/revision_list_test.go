package mediawiki_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestListRevisions_IsCompleteAtAnyLength(t *testing.T) {
	t.Parallel()
	for _, revisionCount := range []int{1, 500, 501, 1000, 1001, 1500, 2750} {
		page := wikitest.NewPage(1, "Finch", make([]string, revisionCount)...)
		for i := range page.Revisions {
			page.Revisions[i].Time = int64(1e9 + i/7) // Equal timestamps span the boundaries between responses.
		}
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			fake := net.addWiki(wikiOrigin, wikitest.Options{Delay: time.Second}, page)
			revisionList, err := listRevisions(t, net.getClient(t, fake, contact))
			require.NoError(t, err)
			require.Len(t, revisionList.Revisions, revisionCount)
			for i, actual := range revisionList.Revisions {
				require.Equal(t, page.Revisions[i].Edit, actual.Edit)
			}
		})
	}
}

func TestListRevisions_RejectsIncompleteResults(t *testing.T) {
	t.Parallel()
	const firstOfTwoRevisions = `"query":{"pages":[{"pageid":1,"lastrevid":2,` +
		`"revisions":[{"revid":1,"timestamp":"2001-01-01T00:00:00Z"}]}]}`
	for body, expected := range map[string]string{
		`{` + firstOfTwoRevisions + `}`:                                 "incomplete",
		`{"continue":{"rvcontinue":"1|1"},` + firstOfTwoRevisions + `}`: "same continuation token twice",
		`{"query":{"pages":[{"pageid":1}]}}`:                            "incomplete",
		`{"batchcomplete":true}`:                                        "no query result",
	} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			fake := net.addWiki(wikiOrigin, wikitest.Options{})
			fake.Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
				fmt.Fprint(out, body)
				return true
			})
			_, err := listRevisions(t, net.getClient(t, fake, contact))
			require.ErrorContains(t, err, expected)
		})
	}
}

func TestFetchTexts_SupportsLegacyWikisAndTruncatedResults(t *testing.T) {
	t.Parallel()
	texts := []string{"", "a\r\nb", `"\u0041" <&> é 🐦` + "\t\u2028", strings.Repeat("x", 900), strings.Repeat("y", 900)}
	page := wikitest.NewPage(1, "Finch", texts...)
	texts[1] = "a\nb"
	for _, opts := range []wikitest.Options{{}, {Legacy: true}, {MaxResultBytes: 1000}} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			client := net.getClient(t, net.addWiki(wikiOrigin, opts, page), contact)
			revisionList, err := listRevisions(t, client)
			require.NoError(t, err)
			fetched, err := client.FetchTexts(t.Context(), 1, revisionList.Revisions)
			require.NoError(t, err)
			for i, revision := range revisionList.Revisions {
				require.Equal(t, texts[i], string(fetched[revision.ID][0].Text))
				require.False(t, fetched[revision.ID][0].Missing)
			}
		})
	}
}

func TestListRevisions_RemovesHiddenFieldsSentToAdministrators(t *testing.T) {
	t.Parallel()
	page := finchPage.Clone()
	page.Revisions[0].Hidden = wiki.HiddenText | wiki.HiddenUser | wiki.HiddenComment
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		client := net.getClient(t, net.addWiki(wikiOrigin, wikitest.Options{Admin: true}, page), contact)
		revisionList, err := listRevisions(t, client)
		require.NoError(t, err)
		first := page.Revisions[0]
		require.Equal(t, wiki.Revision{ID: first.ID, Time: first.Time, Hidden: first.Hidden}, revisionList.Revisions[0])
		_, err = client.FetchTexts(t.Context(), 1, revisionList.Revisions)
		require.ErrorIs(t, err, mediawiki.ErrHistoryChanged)
	})
}

func TestListRevisions_ListsOnlyLongHistoriesFromBothEnds(t *testing.T) {
	t.Parallel()
	for revisionCount, expected := range map[int]int{500: 1, 5000: 2} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			page := wikitest.NewPage(1, "Finch", make([]string, revisionCount)...)
			fake := net.addWiki(wikiOrigin, wikitest.Options{Delay: time.Second}, page)
			_, err := net.resolve(t, fake.PageURL("Finch"), true)
			require.NoError(t, err)
			_, err = listRevisions(t, net.getClient(t, fake, contact))
			require.NoError(t, err)
			require.Equal(t, expected, fake.TakeStats().MaxInFlight)
		})
	}
}
