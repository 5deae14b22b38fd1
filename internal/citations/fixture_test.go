package citations_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations"
	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// fixture is a Tracker with in-memory fake wikis.
type fixture struct {
	*citations.Tracker
	t *testing.T
	// publicWiki is at wiki.example.org. privateWiki is at closed.example.org, and requires a login.
	publicWiki, privateWiki *wikitest.Wiki
	wikisByHost             map[string]*wikitest.Wiki
	// lastDeltaNumber is the number of the last delta that applyEvents has returned.
	lastDeltaNumber int64
	alerts          []string
}

// runWithFixture runs test on synctest's fake clock. citationSettings is the YAML inside the citations section.
func runWithFixture(t *testing.T, citationSettings string, test func(*testing.T, *fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))) // Advance the clock past the revisions of the fake wikis.
		settings, err := config.Parse(`contact: ops@wikiflow.org
wikis: [{url: 'https://wiki.example.org'}, {url: 'https://closed.example.org', username: Bot, password: secret}]
rules: [{name: cites, topic: /./, taskType: citations}]
citations: {` + citationSettings + `}`)
		require.NoError(t, err)
		store := storetest.Open(t)
		citationCatalog := catalog.New(store.DB)
		f := &fixture{
			t: t, publicWiki: wikitest.New("https://wiki.example.org", wikitest.Options{}),
			privateWiki: wikitest.New("https://closed.example.org", wikitest.Options{Password: "secret", Admin: true}),
		}
		f.wikisByHost = map[string]*wikitest.Wiki{"wiki.example.org": f.publicWiki, "closed.example.org": f.privateWiki}
		pool := mediawiki.NewPool(mediawiki.Options{Wikis: settings.Wikis, Limiter: store.Coordinator, Transport: f})
		f.Tracker = citations.New(citations.Options{
			Config:       settings,
			Catalog:      citationCatalog,
			Journal:      journal.New(store.DB, store.Coordinator),
			Coordinator:  store.Coordinator,
			WikiAccess:   access.NewRegistry(store.DB, citationCatalog),
			Wikis:        pool,
			Alerts:       f,
			OnPushQueued: func() {},
		})
		test(t, f)
	})
}

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	if w := f.wikisByHost[r.URL.Host]; w != nil {
		return w.RoundTrip(r)
	}
	f.t.Error("unexpected request for", r.URL)
	return nil, http.ErrAbortHandler
}

func (f *fixture) Raise(kind alert.Kind, message string) {
	f.alerts = append(f.alerts, fmt.Sprint(kind, ": ", message))
}

// runTask runs the citations task on the events in data as one batch, and returns the error of each.
func (f *fixture) runTask(data ...string) []error {
	f.t.Helper()
	events := make([]event.Event, len(data))
	for i := range events {
		events[i] = event.Event{ReceivedAt: time.Now(), Data: []byte(data[i])}
	}
	events, err := f.NewTask().Select(f.t.Context(), events)
	require.NoError(f.t, err)
	return f.NewTask().Run(f.t.Context(), events)
}

// applyEvents calls runTask and requires every event to succeed. It returns a summary of the new deltas: "+1@2 -3@2"
// means that the revision with index 2 added PMID 1 and removed PMID 3.
func (f *fixture) applyEvents(data ...string) string {
	f.t.Helper()
	for _, err := range f.runTask(data...) {
		require.NoError(f.t, err)
	}
	var summaries []string
	for _, d := range f.listDeltas() {
		if d.Number > f.lastDeltaNumber {
			sign := map[cite.Action]string{cite.Add: "+", cite.Remove: "-"}[d.Action]
			cause := strings.TrimSuffix(":"+string(d.Cause), ":edit")
			summaries = append(summaries, fmt.Sprint(sign, d.ID, "@", d.Revision%1_000_000, cause))
			f.lastDeltaNumber = d.Number
		}
	}
	return strings.Join(summaries, " ")
}

func (f *fixture) listDeltas() []catalog.DeltaWithWork {
	f.t.Helper()
	deltas, err := f.Catalog.ListDeltasAfter(f.t.Context(), catalog.CitationFilter{IncludePrivate: true}, 0, math.MaxInt64, math.MaxInt32)
	require.NoError(f.t, err)
	return deltas
}

// putPage adds a page to the public wiki. Each of revisions is a space-separated list of PMIDs.
func (f *fixture) putPage(id int64, revisions ...string) wikitest.Page {
	for i := range revisions {
		revisions[i] = strings.ReplaceAll(" "+revisions[i], " ", " PMID ")
	}
	page := wikitest.NewPage(id, fmt.Sprint("Page ", id), revisions...)
	f.publicWiki.Put(page)
	return page
}

func (f *fixture) buildEditEvents(page wikitest.Page, indexes ...int) (events []string) {
	for _, i := range indexes {
		events = append(events, eventtest.NewEditEventAt(f.publicWiki, page, i))
	}
	return events
}

// deletePage deletes page from the public wiki, and returns the event.
func (f *fixture) deletePage(page wikitest.Page) string {
	return eventtest.NewLogEvent(f.publicWiki, page, eventtest.LogEntry{ID: f.publicWiki.Delete(page.ID), Type: "delete", Action: "delete"})
}

// restorePage restores page on the public wiki, and returns the event.
func (f *fixture) restorePage(page wikitest.Page) string {
	f.publicWiki.Put(page)
	return eventtest.NewLogEvent(f.publicWiki, page, eventtest.LogEntry{ID: 999, Type: "delete", Action: "restore"})
}
