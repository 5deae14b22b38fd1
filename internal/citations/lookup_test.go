package citations_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/citations/crossref"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

type handlerTransport struct{ http.Handler }

func (m handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder, incoming := httptest.NewRecorder(), r.Clone(r.Context())
	incoming.RequestURI = r.URL.RequestURI()
	m.ServeHTTP(recorder, incoming)
	return recorder.Result(), nil
}

// runDueLookups runs all due lookups against fakeCrossref, and returns the stored works by DOI.
func (f *fixture) runDueLookups(fakeCrossref *citetest.Crossref) (works map[string]cite.Work, err error) {
	client := &crossref.Client{
		URL: "https://crossref.example", Mailto: "ops@wikiflow.org", RateLimiter: f.Coordinator, Transport: handlerTransport{fakeCrossref},
	}
	for err == nil {
		due, dueErr := f.IsLookupDue(f.t.Context())
		require.NoError(f.t, dueErr)
		if !due {
			break
		}
		err = f.LookUpWorks(f.t.Context(), client)
	}
	works = map[string]cite.Work{}
	for _, d := range f.listDeltas() {
		if d.Work != nil {
			works[d.ID] = *d.Work
		}
	}
	return works, err
}

func (f *fixture) trackPageWithText(text string) {
	page := wikitest.NewPage(1, "Finch", text)
	f.publicWiki.Put(page)
	f.applyEvents(eventtest.NewEditEvent(f.publicWiki, page))
}

func TestLookUpWorks_BatchesRequestsWithinRateLimits(t *testing.T) {
	runWithFixture(t, "", func(t *testing.T, f *fixture) {
		fakeCrossref, dois := citetest.NewCrossref(), []string{"10.1001/a,b"}
		for i := range 140 {
			dois = append(dois, fmt.Sprintf("10.1234/%03d%s", i, strings.Repeat("(x)", i/100*30)))
		}
		for _, doi := range dois {
			fakeCrossref.PutWork(doi, "On <i>Fringilla</i>\n &amp; kin")
		}
		f.trackPageWithText(strings.Join(dois, " ") + " 10.48550/arxiv.1 10.9999/none")
		startTime := time.Now()
		works, err := f.runDueLookups(fakeCrossref)
		require.NoError(t, err)
		for _, doi := range dois {
			expected := cite.Work{Lookup: cite.Found, Title: "On Fringilla & kin", Journal: "Journal of Examples", Year: 2019}
			require.Equal(t, expected, works[doi], doi)
		}
		require.Equal(t, cite.Work{Lookup: cite.OtherAgency, Agency: "datacite"}, works["10.48550/arxiv.1"])
		require.Equal(t, cite.Work{Lookup: cite.NotFound}, works["10.9999/none"])
		require.Len(t, fakeCrossref.ListRequests(), 8)
		require.Contains(t, fakeCrossref.ListRequests()[0], "mailto=ops%40wikiflow.org")
		require.Less(t, time.Since(startTime), 3*time.Second, "the rate limit headers apply after the first request of each kind")
	})
}

func TestLookUpWorks_AlertsOnceForALaterRetraction(t *testing.T) {
	runWithFixture(t, "crossref: {refreshEvery: 1m}", func(t *testing.T, f *fixture) {
		const doi = "10.1234/a"
		fakeCrossref := citetest.NewCrossref()
		refreshWork := func(status int, notices ...string) cite.Work {
			fakeCrossref.PutWork(doi, "Otters", notices...)
			fakeCrossref.SetFailureStatus(status)
			time.Sleep(time.Minute)
			works, err := f.runDueLookups(fakeCrossref)
			require.Equal(t, status != 0, err != nil, err)
			return works[doi]
		}
		f.trackPageWithText(doi)
		require.Equal(t, cite.Failed, refreshWork(http.StatusTooManyRequests).Lookup)
		require.False(t, refreshWork(0, "correction").Retracted)
		require.Empty(t, f.alerts)
		require.True(t, refreshWork(0, "correction", "retraction").Retracted)
		require.True(t, refreshWork(http.StatusBadGateway).Retracted)
		require.Len(t, refreshWork(0, "correction", "retraction").Notices, 2)
		require.Equal(t, []string{"retraction: 10.1234/a (Otters) is retracted, and is cited in Finch on wiki.example.org"}, f.alerts)
		require.False(t, refreshWork(0, "retraction", "reinstatement").Retracted)
	})
}
