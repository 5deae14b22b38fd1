package purge_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/purge"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

// fixture is a purge rule with two caches, whose URLs are $A and $B in its settings.
type fixture struct {
	t       *testing.T
	a, b    *jobtest.Server
	journal *journal.Journal
	// rules has the purge rule, followed by the rules of the caches.
	rules []*rule.Rule
}

func newFixture(t *testing.T, settings string) *fixture {
	t.Parallel()
	f := &fixture{t: t, a: jobtest.StartCache(t), b: jobtest.StartCache(t)}
	settings = strings.NewReplacer("$A", f.a.URL, "$B", f.b.URL).Replace(settings)
	c, err := config.Parse("rules: [{name: purge, topic: t, taskType: purge, retry: {attempts: 1}}]\npurge: {" + settings + "}")
	require.NoError(t, err)
	store := storetest.Open(t)
	f.journal = journal.New(store.DB, store.Coordinator)
	caches := purge.NewCaches(c.Purge, c.Rules[0], f.journal, f)
	f.rules = append([]*rule.Rule{rule.New(c.Rules[0], caches.NewTask(), f.journal, f)}, caches.Rules...)
	return f
}

func (*fixture) Raise(alert.Kind, string) {}

// run delivers purges, given as paths or as events, and then runs each rule's consumer once, even during an outage.
func (f *fixture) run(data ...string) {
	f.t.Helper()
	var events []event.Event
	for _, d := range data {
		if d[0] == '/' {
			d = jobtest.NewPurgeEvent("https://w.example"+d, time.Time{})
		}
		events = append(events, event.Event{Topic: "t", ReceivedAt: time.Now().Add(-time.Second), Data: []byte(d)})
	}
	require.NoError(f.t, rule.Router{Journal: f.journal, Rules: f.rules[:1]}.Deliver(f.t.Context(), journal.SourceReport{}, events))
	for _, r := range f.rules {
		r.IdleTimeout = time.Millisecond
		require.NoError(f.t, f.journal.SetPaused(f.t.Context(), r.Name, false))
		_, err := r.Consume(f.t.Context())
		require.NoError(f.t, err)
	}
}

func (f *fixture) getOutcomes(ruleIndex int) map[string]int64 {
	all, err := f.journal.GetOutcomeCounts(f.t.Context())
	require.NoError(f.t, err)
	return all[f.rules[ruleIndex].Name]
}

func (f *fixture) listParked() []event.Deferred {
	parked, err := f.journal.ListParked(f.t.Context(), journal.ParkedFilter{}, 0, 100)
	require.NoError(f.t, err)
	return parked
}

func TestPurge_RetriesEachCacheIndependently(t *testing.T) {
	f := newFixture(t, `entries: [{host: w.example, method: PURGE, uris: ["$A#url#", "$B#url#"], headers: {host: w.example}}]`)
	f.a.SetResponse(http.StatusTooManyRequests, "")
	f.b.Intercept(func(w http.ResponseWriter, r jobtest.Request) bool {
		w.WriteHeader(map[string]int{"/A_(b)": 200, "/2": 404, "/3": 412}[r.URI])
		return true
	})
	f.run("/A_(b)", "/2", "/3")
	require.Equal(t, map[string]int64{"purged": 1, "not_cached": 2}, f.getOutcomes(2))
	require.Empty(t, f.getOutcomes(1))
	f.a.SetResponse(0, "")
	f.run()
	require.Equal(t, map[string]int64{"purged": 3}, f.getOutcomes(1))
	require.Len(t, f.b.ListRequests(), 3)
	require.Equal(t, "PURGE w.example", f.b.ListRequests()[0].Method+" "+f.b.ListRequests()[0].Host)
}

func TestPurge_MergesOnlyQueuedRequests(t *testing.T) {
	f := newFixture(t, `entries: [{host: w.example, uris: ["$A#url#"]}]`)
	f.run(slices.Repeat([]string{"/1", "/2"}, 50)...)
	require.Equal(t, map[string]int64{"purged": 2, "merged": 98}, f.getOutcomes(1))
	repeated := event.Event{Topic: "t", ReceivedAt: time.Now(), Data: []byte(jobtest.NewPurgeEvent("https://w.example/1", time.Now().Add(-time.Hour)))}
	require.NoError(t, f.journal.Enqueue(t.Context(), "purge", repeated))
	f.run()
	require.Len(t, f.a.ListRequests(), 3)
}

func TestPurge_SkipsExpiredAndParksInvalidEvents(t *testing.T) {
	f := newFixture(t, `expiry: 60000, entries: [{host: w.example, uris: ["$A#url#"]}]`)
	f.run(
		jobtest.NewPurgeEvent("https://w.example/old", time.Now().Add(-time.Hour)),
		"/undated",
		jobtest.NewPurgeEvent("https://other.example/", time.Now()),
		"{}",
		"/100%",
	)
	require.Equal(t, map[string]int64{"expired": 1, "unmatched": 1}, f.getOutcomes(0))
	require.Len(t, f.a.ListRequests(), 1)
	require.Len(t, f.listParked(), 2)
}

func TestPurge_WaitsForTheLowerLayer(t *testing.T) {
	f := newFixture(t, `layerDelay: 50, entries: [{host: w.example, uris: ["$A#url#"]}, {host: w.example, layer: 1, uris: ["$B#url#"]}]`)
	f.a.SetResponse(http.StatusTooManyRequests, "")
	f.run("/1")
	require.Empty(t, f.b.ListRequests())
	f.a.SetResponse(0, "")
	f.run()
	require.Len(t, f.b.ListRequests(), 1)
	require.GreaterOrEqual(t, f.b.ListRequests()[0].ReceivedAt.Sub(f.a.ListRequests()[1].ReceivedAt), 49*time.Millisecond)
}

func TestPurge_BatchesCloudflareRequests(t *testing.T) {
	f := newFixture(t, `cfURL: "$A/client/v4", cfToken: key, cfZoneID: zone, cfBatchSize: 30, entries: [
  {host: w.example, method: cloudflare, uris: ["https://cdn.example#url#"]},
  {host: w.example, method: cloudflare, pathMatch: keyed, uris: ["https://m.example#url#"], cacheKeyHeaders: {CF-Device-Type: mobile}}]`)
	f.a.Intercept(func(w http.ResponseWriter, r jobtest.Request) bool {
		if strings.Contains(r.Body, "/bad") || gjson.Get(r.Body, "files.#").Int() > 30 {
			http.Error(w, `{"success":false,"errors":[{"code":1012}]}`, http.StatusBadRequest)
		}
		return true
	})
	var paths []string
	for i := range 60 {
		paths = append(paths, fmt.Sprintf("/?a=%d&b", i%40))
	}
	f.run(paths...)
	require.Equal(t, map[string]int64{"purged": 40, "merged": 20}, f.getOutcomes(1))
	require.Len(t, f.a.ListRequests(), 2)
	request := f.a.ListRequests()[0]
	require.Equal(t, "/client/v4/zones/zone/purge_cache Bearer key", request.URI+" "+request.Header.Get("Authorization"))
	require.Contains(t, request.Body, `{"files":["https://cdn.example/?a=0&b",`)

	f.run("/bad", "/keyed")
	require.Len(t, f.listParked(), 1)
	require.Contains(t, f.a.ListRequests()[4].Body, `{"url":"https://m.example/keyed","headers":{"CF-Device-Type":"mobile"}}`)
}

func TestPurge_ExpiryUsesKafkaTimestampWithoutMetaDT(t *testing.T) {
	f := newFixture(t, `expiry: 1m, entries: [{host: w.example, uris: ["$A#url#"]}]`)
	now, hourAgo := time.Now(), time.Now().Add(-time.Hour)
	newRecord := func(path string, changedAt, producedAt time.Time) event.Event {
		return event.Event{Topic: "t", ReceivedAt: now, ProducedAt: producedAt, Data: []byte(jobtest.NewPurgeEvent("https://w.example"+path, changedAt))}
	}
	require.NoError(t, rule.Router{Journal: f.journal, Rules: f.rules[:1]}.Deliver(t.Context(), journal.SourceReport{}, []event.Event{
		newRecord("/old-record", time.Time{}, hourAgo), newRecord("/old-change", hourAgo, now),
		newRecord("/new-record", time.Time{}, now), newRecord("/new-change", now, hourAgo), newRecord("/no-timestamp", time.Time{}, time.UnixMilli(-1)),
	}))
	f.run()
	var paths []string
	for _, request := range f.a.ListRequests() {
		paths = append(paths, request.URI)
	}
	require.ElementsMatch(t, []string{"/new-record", "/new-change", "/no-timestamp"}, paths)
	require.Equal(t, map[string]int64{"expired": 2}, f.getOutcomes(0))
}
