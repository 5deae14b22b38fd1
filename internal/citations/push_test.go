package citations_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations"
	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestPushTask_SendsCocytusAndEventDataFormats(t *testing.T) {
	t.Parallel()
	site := mediawiki.Site{
		ID: "en.wikipedia.org/wiki", ArticleURLPrefix: "https://en.wikipedia.org/wiki/", ScriptURL: "https://en.wikipedia.org/w/index.php",
	}
	edit := cite.PageChange{
		Wiki: site.ID, PageID: 1, Title: "Sea otter: A+B/é~ (x)",
		Cause: cite.Edit, Revision: 700000001, Time: time.Unix(1767323045, 0).UTC(), Editor: "Ann",
	}
	deltas := edit.ComputeDeltas(cite.Scan([]byte("10.1234/Example.1")), nil)
	citationCatalog := catalog.New(storetest.Open(t).DB)
	update := catalog.CitationUpdate{Pages: []catalog.CitingPage{{PageKey: edit.PageKey, Public: true}}, Deltas: deltas}
	require.NoError(t, citationCatalog.SaveCitations(t.Context(), update))
	removal := citations.NewPushEvent(site, deltas[0])
	require.NotContains(t, string(removal.Data), "Ann")
	receiver := citetest.StartReceiver(t)
	send := func(format, path string, e event.Event) error {
		tracker := &citations.Tracker{Catalog: citationCatalog}
		tracker.Config.Citations.Push = &config.Push{URL: config.Secret(receiver.URL + path), Format: format, Token: citetest.Token}
		return tracker.NewPushTask().Run(t.Context(), []event.Event{e})[0]
	}

	require.NoError(t, send(config.CocytusFormat, "/api/push", removal))
	require.NoError(t, send(config.CocytusFormat, "/api/push", citations.NewHeartbeatEvent()))
	require.NoError(t, send(config.EventDataFormat, "/events", removal))
	require.NoError(t, send(config.EventDataFormat, "/events", removal), "a duplicate is not an error")
	const page = "https://en.wikipedia.org/wiki/Sea_otter:_A%2BB/%C3%A9~_(x)"
	require.Len(t, receiver.ListBodies(), 3)
	for i, expected := range []string{
		`{"doi":"10.1234/Example.1","source":"Cocytus","type":"WikipediaCitation","arg1":"remove",
			"arg2":"https://en.wikipedia.org/wiki/Sea%20otter%3A%20A%2BB/%C3%A9%7E%20%28x%29","arg3":700000001}`,
		`{"heartbeat-type":"input","source":"Cocytus","type":"WikipediaCitation"}`,
		`{"id":"d7cbf4f0-cb42-5731-b7e9-88165c6eb63b","source_id":"wikipedia","source_token":"3f0b6c52-8d1e-4f7a-9a44-6c1d2b7e5a90",
			"subj_id":"` + page + `","relation_type_id":"references","obj_id":"https://doi.org/10.1234/example.1",
			"occurred_at":"2026-01-02T03:04:05Z","action":"delete","message_action":"delete",
			"subj":{"pid":"` + page + `","title":"Sea otter: A+B/é~ (x)",
			"url":"https://en.wikipedia.org/w/index.php?title=Sea_otter:_A%2BB/%C3%A9~_(x)&oldid=700000001"}}`,
	} {
		require.JSONEq(t, expected, receiver.ListBodies()[i])
	}
	receiver.Unavailable.Store(true)
	require.ErrorAs(t, send(config.CocytusFormat, "/api/push", removal), new(retry.TransientError))
}

func TestQueuedPush_KeepsItsStoredEncoding(t *testing.T) {
	t.Parallel()
	const storedDelta = `{"delta":{"uuid":"u","action":"add","type":"doi","id":"10.1234/a","written":"10.1234/A","wiki":"w.example",` +
		`"page_id":1,"title":"A \u0026 B","cause":"edit","revision":2,"time":"2026-01-02T03:04:05Z","editor":""},` +
		`"site":{"id":"w.example","articles":"https://w.example/wiki/","script":"https://w.example/index.php"}}`
	const storedHeartbeat = `{}`
	for _, stored := range []string{storedDelta, storedHeartbeat} {
		encoded, err := citations.ReencodeQueuedPush([]byte(stored))
		require.NoError(t, err)
		require.Equal(t, stored, string(encoded))
	}
}
