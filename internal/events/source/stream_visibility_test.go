package source_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
)

const (
	streamBase       = "https://stream.example/v2/stream/"
	recentChanges    = "mediawiki.recentchange"
	pageChanges      = "mediawiki.page_change.v1"
	visibilityChange = "mediawiki.revision-visibility-change"

	mirrorRule = "\nrules: [{name: mirrors, topic: mediawiki.recentchange, taskType: mirror}]"
)

// addEvent appends an event with id and the additional JSON members to the stream name, and waits for its delivery.
func addEvent(stream *eventtest.Stream, name, id, members string) {
	schema := map[string]string{
		recentChanges: "recentchange", pageChanges: "page/change", visibilityChange: "revision/visibility-change",
	}[name]
	stream.AddTo(eventtest.Partition{Topic: "eqiad." + name},
		fmt.Sprintf(`{"$schema":"/mediawiki/%s/1.0.0","meta":{"id":%q,"stream":%q},%s}`, schema, id, name, members))
	time.Sleep(time.Second)
}

func addEdit(stream *eventtest.Stream, id string) {
	addEvent(stream, recentChanges, id, `"type":"edit","bot":false`)
}

func addSuppression(stream *eventtest.Stream, id string) {
	addEvent(stream, visibilityChange, id, `"rev_id":1,"visibility":{"text":false,"user":false,"comment":false}`)
}

func (f *fixture) startStreams(handler http.Handler) {
	for _, s := range source.NewStreamSources(f.config.EventStreams, "test", pipeTransport{handler}, f.Router) {
		f.startSource(s)
	}
	time.Sleep(time.Second) // Advance the fake clock, on which SQLite sleeps while another source holds the lock.
}

func TestStreams_SuppressionsReachMirrorAndCitationsRulesOnly(t *testing.T) {
	t.Parallel()
	const rules = `
rules:
  - {name: mirrors, topic: mediawiki.recentchange, taskType: mirror}
  - {name: filtered, topic: mediawiki.recentchange, taskType: mirror, match: {type: edit}, matchNot: {bot: true}}
  - {name: citations, topic: mediawiki.recentchange, taskType: citations}
  - {name: unrelated, topic: other, taskType: mirror}
  - {name: all, topic: /./, taskType: count}`
	for _, test := range []struct {
		streams string
		// expectedIDs are the events that the rule "all" receives.
		expectedIDs []string
	}{
		{"recentchange", []string{"edit"}},
		{"recentchange," + pageChanges, []string{"edit", "page edit", "page suppression"}},
		{
			recentChanges + "," + pageChanges + "," + visibilityChange,
			[]string{"edit", "page edit", "page suppression", "revision suppression"},
		},
		{"recentchange'}, {url: '" + streamBase + visibilityChange + "?key=abc", []string{"edit", "revision suppression"}}, // Two URLs.
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, "eventStreams: [{url: '"+streamBase+test.streams+"'}]"+rules)
			stream := eventtest.NewStream()
			var connectionCount atomic.Int32
			f.startStreams(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				connectionCount.Add(1)
				stream.ServeHTTP(w, r)
			}))
			addEdit(stream, "edit")
			addEvent(stream, pageChanges, "page edit", `"page_change_kind":"edit"`)
			addEvent(stream, pageChanges, "page suppression",
				`"page_change_kind":"delete","revision":{"is_content_visible":false,"is_editor_visible":false,"is_comment_visible":false}`)
			addSuppression(stream, "revision suppression")

			require.EqualValues(t, len(f.config.EventStreams), connectionCount.Load())
			require.Equal(t, []string{"edit", "page edit", "page suppression", "revision suppression"},
				f.listEventIDs("mirrors"), test.streams)
			require.Equal(t, []string{"edit", "page suppression", "revision suppression"}, f.listEventIDs("filtered"))
			require.Equal(t, []string{"edit", "page suppression", "revision suppression"}, f.listEventIDs("citations"))
			require.Empty(t, f.listEventIDs("unrelated"))
			require.Equal(t, test.expectedIDs, f.listEventIDs("all"), test.streams)
		})
	}
}

func TestStreams_NothingIsAddedWithoutMirrorOrCitationsRule(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "eventStreams: [{url: '"+streamBase+"recentchange'}]\nrules: [{name: all, topic: /./, taskType: count}]")
		paths := make(chan string, 1)
		f.startStreams(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			paths <- r.URL.Path
			eventtest.NewStream().ServeHTTP(w, r)
		}))
		require.Equal(t, "/v2/stream/recentchange", <-paths)
	})
}

func TestStreams_PositionStoredForRecentChangesAloneIsKept(t *testing.T) {
	t.Parallel()
	for _, streams := range []string{"recentchange", "recentchange," + pageChanges + "," + visibilityChange} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, "eventStreams: [{url: '"+streamBase+streams+"'}]"+mirrorRule)
			stream := eventtest.NewStream()
			addSuppression(stream, "before the position")
			now := time.Now().UTC()
			addEdit(stream, "at the position")
			id := fmt.Sprintf(`[{"topic":"eqiad.%s","partition":0,"timestamp":%d},{"topic":"codfw.%[1]s","partition":0,"offset":-1}]`,
				recentChanges, now.UnixMilli()+1)
			position := fmt.Sprintf(`{"id":%q,"since":%q,"marks":{"eqiad.%s/0":{"offset":1,"time":%[2]q}}}`,
				id, now.Format(time.RFC3339), recentChanges)
			require.NoError(t, f.Deliver(t.Context(), journal.SourceReport{Name: streamBase + "recentchange", Position: position}, nil))
			addEdit(stream, "edit during the upgrade")
			addSuppression(stream, "suppression during the upgrade")

			f.startStreams(stream)
			require.Equal(t, []string{"edit during the upgrade", "suppression during the upgrade"}, f.listEventIDs("mirrors"))
		})
	}
}

func TestStreams_ServerWithoutAddedStream(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "eventStreams: [{url: '"+streamBase+"recentchange'}]"+mirrorRule)
		stream := eventtest.NewStream()
		stream.RemoveTopic("eqiad." + visibilityChange)
		stream.RemoveTopic("codfw." + visibilityChange)
		f.startStreams(stream)
		addEdit(stream, "edit")
		require.Equal(t, []string{"edit"}, f.listEventIDs("mirrors"))

		time.Sleep(time.Hour)
		addSuppression(stream, "suppression")
		time.Sleep(30 * time.Minute)
		require.Equal(t, []string{"edit", "suppression"}, f.listEventIDs("mirrors"), "the stream is read once it exists")
	})
}
