package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/api"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestIntake_ImplementsEventGateProtocol(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "options: {listen: ':0', secret: a-secret-in-the-path}")
	inbox, err := f.pipeline.NewInbox()
	require.NoError(t, err)
	intake := source.NewIntake(f.Config.Options, inbox.Rule, f.store.Journal, t.TempDir())
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { intake.Run(ctx) })
	post := func(path, body string) string {
		response := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(body))
		api.NewIntake(intake, f.Config.Options.Secret).ServeHTTP(response, request)
		return strings.TrimSpace(fmt.Sprint(response.Code, " ", gjson.Get(response.Body.String(), "[invalid.#,error.#]")))
	}
	const path, signed = "/a-secret-in-the-path/v1/events", `{"z": 1.0e+17, "meta" :{"stream":"t"},"a":"\u00e9/é"}`
	large := `{"meta":{"stream":"t"},"text":"` + strings.Repeat("x", 9<<20) + `"}`
	for _, c := range []struct{ path, body, expected string }{
		{path, " " + signed + "\n", "201 []"},
		{path + "?hasty=true", "[" + signed + " ,\n" + large + "]", "202 []"},
		{path, `[{"meta":{}}, 7, ` + signed + `]`, "207 [2,0]"},
		{path, `[]`, "201 []"},
		{path, `[{}]`, "400 [1,0]"},
		{path, ``, "400 [1,0]"},
		{path, `[` + signed, "400 [1,0]"},
		{path, strings.Repeat("[", 1<<20), "400 [1,0]"},
		{path, large + large, "413 [0,1]"},
		{"/v1/events", signed, "403 [0,1]"},
	} {
		require.Equal(t, c.expected, post(c.path, c.body), "%.80s", c.body)
	}
	stop()
	running.Wait()
	require.Equal(t, "500 [0,1]", post(path, signed))

	var stored []string
	for after := int64(0); ; {
		batches, err := f.store.Journal.ReadBatches(t.Context(), journal.Partition{Rule: config.IntakeRule}, after)
		require.NoError(t, err)
		if len(batches) == 0 {
			break
		}
		after = batches[0].ID
		for _, e := range batches[0].Events {
			stored = append(stored, string(e.Data))
		}
	}
	require.Equal(t, []string{signed, signed, large, signed}, stored)
}

func TestRules_OperatorActions(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "options: {listen: ':0'}")
	parked := event.Deferred{ID: "a", Topic: "t", ReceivedAt: time.Now(), Data: []byte("<script>"), DueAt: time.Now(), Parked: true}
	require.Contains(t, f.sendRequest("POST /api/v1/rules/mirrors/pause", "", operatorHeader).Text, `"state":"paused"`)
	results := journal.ResultBatch{Deferred: []event.Deferred{parked, parked, parked}}
	require.NoError(t, f.store.Journal.CommitResults(t.Context(), "mirrors", results, journal.TaskEffects{}))
	for _, route := range []string{
		"GET /api/v1/status", "GET /api/v1/parked", "GET /api/v1/parked/1", "POST /api/v1/parked/drop", "POST /api/v1/rules/mirrors/resume",
	} {
		require.Equal(t, 401, f.sendRequest(route, `{"all":true}`).Status)
	}
	require.Equal(t, 404, f.sendRequest("POST /api/v1/rules/none/pause", "", operatorHeader).Status)
	require.True(t, f.sendRequest("GET /api/v1/parked?limit=2", "", operatorHeader).More)
	require.Equal(t, "<script>", f.sendRequest("GET /api/v1/parked/1", "", operatorHeader).Text)
	require.Equal(t, 400, f.sendRequest("POST /api/v1/parked/drop", `{"ids":[]}`, operatorHeader).Status)
	require.JSONEq(t, `{"count":1}`, f.sendRequest("POST /api/v1/parked/drop", `{"ids":[1]}`, operatorHeader).Text)
	require.JSONEq(t, `{"count":2}`, f.sendRequest("POST /api/v1/parked/retry", `{"rule":"mirrors"}`, operatorHeader).Text)
	require.Equal(t, 404, f.sendRequest("GET /api/v1/parked/2", "", operatorHeader).Status)
	require.Contains(t, f.sendRequest("GET /api/v1/status", "", operatorHeader).Text, `"backlog":2`)
	require.Contains(t, f.sendRequest("GET /metrics", "").Text, `wikiflow_rule_backlog{rule="mirrors"} 2`)
}

// handleEvents runs the mirror task on the events in data, and returns the result for the last event.
func (f *fixture) handleEvents(data ...string) error {
	f.t.Helper()
	task := service.EventHandler{Catalog: f.store.Mirrors, Wikis: f.Wikis, OnQueued: f.WakeQueue}.NewTask()
	var events []event.Event
	for _, text := range data {
		events = append(events, event.Event{ReceivedAt: time.Now(), Data: []byte(text)})
	}
	selected, err := task.Select(f.t.Context(), events)
	require.NoError(f.t, err)
	require.Len(f.t, selected, len(events))
	return task.Run(f.t.Context(), selected)[len(events)-1]
}

func TestMirrors_UpdateFromEvents(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	page := newFinchPage()
	deferErr := &rule.DeferError{}
	repoPath := f.Dir.GetRepoPath(f.publicWiki.GetSyncTarget(1).PageKey)
	f.publicWiki.Put(page.TruncateHistory(50))
	id := f.createMirror(finchURL).ID
	burst := []string{
		eventtest.NewEditEvent(f.publicWiki, page.TruncateHistory(58)),
		eventtest.NewEditEvent(f.publicWiki, page.TruncateHistory(59)),
		eventtest.NewEditEvent(f.publicWiki, page),
	}

	require.ErrorAs(t, f.handleEvents(burst...), deferErr)
	f.runNextSync()
	f.publicWiki.Put(page)
	f.publicWiki.TakeStats()
	require.ErrorAs(t, f.handleEvents(burst...), deferErr, "the events were ahead of the API")
	f.runNextSync()
	require.NoError(t, f.handleEvents(burst...))
	require.Equal(t, 2, f.publicWiki.TakeStats().Requests)
	gittest.RequireMirrorOf(t, repoPath, page)

	entry := eventtest.LogEntry{Type: "delete", Action: "revision", Params: `{"type":"revision","ids":[1000010],"nfield":1}`}
	visibilityEvent := eventtest.NewLogEvent(f.publicWiki, newFinchPage(), entry)
	require.ErrorAs(t, f.handleEvents(visibilityEvent), deferErr)
	page.Revisions[10].Hidden = wiki.HiddenText
	f.publicWiki.Put(page)
	require.NoError(t, f.handleEvents(visibilityEvent))
	f.runNextSync()
	gittest.RequireMirrorOf(t, repoPath, page)

	for _, step := range []struct{ action, expectedState string }{{"delete", "withdrawn"}, {"restore", "current"}} {
		logged := eventtest.NewLogEvent(f.publicWiki, newFinchPage(), eventtest.LogEntry{Type: "delete", Action: step.action})
		require.ErrorAs(t, f.handleEvents(logged), deferErr)
		f.publicWiki.Delete(1)
		if step.action == "restore" {
			f.publicWiki.Put(page)
		}
		require.NoError(t, f.handleEvents(logged))
		f.runNextSync()
		require.Equal(t, step.expectedState, f.sendRequest("GET /api/v1/mirrors/"+id, "").State)
	}
}

func TestSubmit_WithdrawsMirrorOfDeletedOrPrivatePage(t *testing.T) {
	t.Parallel()
	for expectedStatus, makeUnavailable := range map[int]func(*fixture){
		404: func(f *fixture) { f.publicWiki.Delete(1) },
		403: func(f *fixture) {
			f.publicWiki.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { wikitest.Reject(w, "readapidenied"); return true })
		},
	} {
		f := newFixture(t, "", "")
		id := f.createMirror(finchURL).ID
		makeUnavailable(f)
		require.Equal(t, expectedStatus, f.submitPage(finchURL).Status)
		f.runNextSync()
		require.Equal(t, "withdrawn", f.sendRequest("GET /api/v1/mirrors/"+id, "").State)
	}
}
