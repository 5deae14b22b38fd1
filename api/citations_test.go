package api_test

import (
	"bufio"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

const citationsRuleConfig = "rules: [{name: cites, topic: /./, taskType: citations}]"

// editCitations edits a page of fakeWiki from the text before to the text after, and runs the citations rule on the
// event.
func (f *fixture) editCitations(fakeWiki *wikitest.Wiki, id int64, title, before, after string) {
	f.t.Helper()
	page := wikitest.NewPage(id, title, before, after)
	page.Revisions[1].Time = time.Now().Unix()
	fakeWiki.Put(page)
	r := f.pipeline.FindRule("cites")
	r.IdleTimeout = time.Millisecond
	edit := event.Event{ReceivedAt: time.Now(), Data: []byte(eventtest.NewEditEvent(fakeWiki, page))}
	require.NoError(f.t, f.store.Journal.Enqueue(f.t.Context(), r.Name, edit))
	_, err := r.Consume(f.t.Context())
	require.NoError(f.t, err)
	require.NoError(f.t, f.store.Citations.IndexCitations(f.t.Context(), 99, false))
}

func TestCitations_FilterByIdentifierAndPage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", citationsRuleConfig)
	f.editCitations(f.publicWiki, 5, "Sea otter", "10.1234/a PMID 1", "10.1234/a 10.1234/B")
	f.editCitations(f.publicWiki, 6, "Kelp", "", "10.1234/b")
	f.editCitations(f.privateWiki, 7, "Secret", "", "10.1234/b")
	queryJSON := func(route, path string, headers ...string) string {
		return gjson.Get(f.sendRequest("GET /api/v1/citations"+route, "", headers...).Text, path).Raw
	}
	byDOI := "?identifier=" + url.QueryEscape("https://doi.org/10.1234/B")
	require.Equal(t, `[["Sea otter","Editor 1"],["Kelp","Editor 1"]]`, queryJSON(byDOI, "citations.#.[title,editor]"))
	require.Equal(t, `["Secret","Sea otter","Kelp"]`, queryJSON(byDOI, "citations.#.title", operatorHeader))
	require.Equal(t, `[["Kelp"],true]`, queryJSON("/deltas"+byDOI+"&limit=1", "[deltas.#.title,more]"))
	require.Equal(t, `["remove"]`, queryJSON("/deltas?before=2", "deltas.#.action"))
	for _, pageURL := range []string{
		"wiki.example.org/wiki/sea_otter",
		"https://wiki.example.org/w/index.php?title=Sea+otter",
		"https://wiki.example.org/wiki/?curid=5",
	} {
		require.Equal(t, `[["10.1234/a"],["10.1234/b","edit"]]`,
			queryJSON("?page="+url.QueryEscape(pageURL), "citations.#.[id,cause]"), pageURL)
	}
	for _, pageURL := range []string{"closed.example.org/wiki/Secret", "wiki.example.org/wiki/None"} {
		require.Equal(t, "[]", queryJSON("/deltas?page="+pageURL, "deltas"))
	}
	require.Equal(t, `[2,1,2]`, queryJSON("/summary?period=month", "[series.29.added,series.29.removed,most_added.0.pages]"))
	require.Equal(t, `3`, queryJSON("/summary?period=month", "most_added.0.pages", operatorHeader))
	for _, route := range []string{"", "?identifier=12345", "?page=Finch", "/deltas?limit=0", "/summary?period=ever", "/feed?after=99"} {
		require.Equal(t, `"bad_request"`, queryJSON(route, "code"), route)
	}
}

func TestFeed_ResumesFromLastEventID(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", citationsRuleConfig)
	server := httptest.NewServer(f.router)
	t.Cleanup(server.Close)
	// openFeed returns a function that reads the next event's ID and identifier.
	openFeed := func(query, lastID string) func() string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/api/v1/citations/feed"+query, nil)
		require.NoError(t, err)
		request.Header.Set("Last-Event-ID", lastID)
		response, err := http.DefaultClient.Do(request) //nolint:bodyclose // Cancelling the context closes the body.
		require.NoError(t, err)
		lines := bufio.NewScanner(response.Body)
		return func() (id string) {
			for lines.Scan() {
				if name, value, _ := strings.Cut(lines.Text(), ":"); name == "id" {
					id = value
				} else if name == "data" {
					return id + " " + gjson.Get(value, "id").Str
				}
			}
			return "end of stream"
		}
	}
	f.editCitations(f.publicWiki, 5, "A", "", "PMID 11 PMID 12")
	newOnly, resumed, pageFeed := openFeed("", ""), openFeed("?after=0", "1"), openFeed("?page=wiki.example.org/wiki/C", "")
	f.editCitations(f.privateWiki, 6, "B", "", "PMID 13")
	f.editCitations(f.publicWiki, 7, "C", "", "PMID 14")
	require.Equal(t, []string{"4 14", "2 12", "4 14", "4 14"}, []string{newOnly(), resumed(), resumed(), pageFeed()})
}
