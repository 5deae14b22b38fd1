package script_test

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/script"
)

type fixture struct {
	database *db.DB
	script.Host
	t               *testing.T
	sourceDirectory string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, sourceDirectory: t.TempDir(), Directory: t.TempDir(), TimeLimit: time.Minute, MemoryLimit: 256 << 20}
	var err error
	f.database, err = db.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	f.Coordinator, err = coordination.Join(t.Context(), f.database, "test")
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = f.Coordinator.Close(), f.database.Close() }) // A test may have closed the database.
	f.Values = script.NewValueStore(f.database)
	f.Journal = journal.New(f.database, f.Coordinator)
	t.Cleanup(f.Close)
	return f
}

// writeScript writes a script file, and backdates it so that a running script reloads it immediately.
func (f *fixture) writeScript(name, source string) string {
	path := filepath.Join(f.sourceDirectory, name)
	modifiedAt := time.Now().Add(-time.Second)
	require.NoError(f.t, os.WriteFile(path, []byte(source), 0o600))
	require.NoError(f.t, os.Chtimes(path, modifiedAt, modifiedAt))
	return path
}

func (f *fixture) loadScript(name, source string) *script.Script {
	s, err := f.Load(f.writeScript(name, source))
	require.NoError(f.t, err)
	return s
}

// consumeMessages is runTask with a new task, as after a restart.
func (f *fixture) consumeMessages(s *script.Script, bodies ...string) map[string]string {
	return f.runTask(s.NewTask("r"), bodies...)
}

// runTask runs task on one message for each body. It returns the errors of the failed messages, keyed by body.
func (f *fixture) runTask(task rule.Task, bodies ...string) map[string]string {
	events := make([]event.Event, len(bodies))
	failures := map[string]string{}
	for i, body := range bodies {
		events[i] = event.Event{ID: fmt.Sprintf("test/0/%.20s", body), Topic: "test", Data: []byte(body)}
	}
	require.NoError(f.t, task.Begin(f.t.Context()))
	for i, err := range task.Run(f.t.Context(), events) {
		if err != nil {
			failures[bodies[i]] = err.Error()
		}
	}
	return failures
}

// sendRequest sends a POST request, or a GET request if body is empty.
func sendRequest(e *script.Endpoint, target, body string) *httptest.ResponseRecorder {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	response := httptest.NewRecorder()
	e.Serve(response, httptest.NewRequestWithContext(context.Background(), method, target, strings.NewReader(body)), "192.0.2.1")
	return response
}

// evaluateExpression returns the value of a Lua expression, in which s is aidp.storage().
func (f *fixture) evaluateExpression(expression string) string {
	s := f.loadScript("eval.lua", "local s = aidp.storage() aidp.http.response():set_content(tostring("+expression+"))")
	return sendRequest(s.NewEndpoint(), "/scripts/", "").Body.String()
}

const countingScript = `local storage, file = aidp.storage(), io.open('/var/log/all', 'a+')
file:setvbuf('full')
for _, m in pairs(aidp.message.get()) do
  file:write(m[1], ' ')
  storage:incr('n', 1)
  if m[3]:find('bad') then error({}) end
  if m[3] == 'later' then aidp.message.rollback({m[1], 'unknown'}) storage:decr('n', 1) end
end`

func TestConsumer_IsolatesFailingMessagesAndAppliesOthersOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.loadScript("count.lua", countingScript)
	failures := f.consumeMessages(s, "a", "b", "bad1", "c", "a", "d", "bad2", "later")
	require.Len(t, failures, 3)
	require.Regexp(t, `^count\.lua:6: `, failures["bad1"])
	require.Contains(t, failures["later"], "rolled back the message")
	require.Empty(t, f.consumeMessages(s, "c", "d", "e"))
	require.Equal(t, "5", f.evaluateExpression("s:get('n')"))
	written, err := os.ReadFile(filepath.Join(s.FileDirectory(), "var", "log", "all"))
	require.NoError(t, err)
	require.Equal(t, "0_a_test 0_b_test 0_c_test 0_d_test 0_later_test 0_e_test ", string(written))
}

func TestStorage_KeepsTextsAndCounters(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	e := f.loadScript("eval.lua", `s = aidp.storage()
local expression = aidp.http.request():get_post_data()
aidp.http.response():set_content(tostring(loadstring('return ' .. expression)()))`).NewEndpoint()
	for _, step := range []struct{ expression, expected string }{
		{"s:get('k') .. tostring(s:exists('k'))", "false"},
		{"s:incr('k', 2) + s:decr('k', '5') + s:incr('k')", "-4"},
		{"s:get('k')", "-3"},
		{`s:set('k', 7, 3600) and s:set('', nil) and s:set('\0\255', '\0')`, "true"},
		{`s:get('k') .. #s:get('\0\255') .. tostring(s:exists(''))`, "71true"},
		{"s:set('k', 7, 1e-9)", "true"},
		{"s:get('k')", "-3"}, // The text has expired.
		{"s:del('k') and s:exists('k')", "false"},
		{"s:incr('big', 2^40)", "1099511627776"},
	} {
		require.Equal(t, step.expected, sendRequest(e, "/scripts/", step.expression).Body.String(), step.expression)
	}
}

func TestEndpoint_CountersAreExactUnderConcurrentRequests(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	e := f.loadScript("next.lua", `aidp.storage():get('n')
aidp.http.response():set_content(aidp.storage():incr('n', 1))
assert(aidp.http.request():get_query('fail') == '')`).NewEndpoint()
	var requests sync.WaitGroup
	var seenCounts sync.Map
	for range 40 {
		requests.Go(func() { assert.Equal(t, http.StatusInternalServerError, sendRequest(e, "/scripts/?fail=1", "").Code) })
		requests.Go(func() {
			_, isDuplicate := seenCounts.LoadOrStore(sendRequest(e, "/scripts/", "").Body.String(), nil)
			assert.False(t, isDuplicate)
		})
	}
	requests.Wait()
	require.Equal(t, "40", f.evaluateExpression("s:get('n')"))
}

func TestEndpoint_ExposesRequestResponseAndMetrics(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.writeScript("helper.lua", "return {join = function(...) return table.concat({...}, '|') end}")
	source := "\ufeff#!/usr/bin/lua\r\n" + `local q, r, m = aidp.http.request(), aidp.http.response(), aidp.metrics()
r:set_content('dropped')
r:set_content(require('helper').join(q:get_uri(), q:get_location(), q:get_query('t'), q:get_post('a'), q:get_remote_address()))
r:append_content(tostring(q:get_method() == q.METHOD_POST))
r:set_header('Content-Type', 'text/plain') r:add_header('X', 1) r:add_header('X', r:set_header('Y', 'a\nb')) r:send_reply('Made', 201)
m:counter('a', 'b'):add(3) m:counter('a', 'b'):dec(1)
m:meters('a', 'b'):mark()
m:histograms('a', 'b', 1):update(2)
m:timers('a', 'b'):set_timer(m:timer():stop())`
	response := sendRequest(f.loadScript("all.lua", source).NewEndpoint(), "/scripts/a%20b?T=x+y", "a=1%262%2B")
	require.Equal(t, "/a%20b?T=x+y|/a%20b|x y|1&2+|192.0.2.1true", response.Body.String())
	require.Equal(t, http.StatusCreated, response.Code)
	require.Equal(t, "text/plain", response.Header().Get("Content-Type"))
	require.Equal(t, []string{"1", "-1"}, response.Header()["X"])
	require.Equal(t, 4, testutil.CollectAndCount(&f.Metrics))
}

func TestMetrics_CountEveryUpdate(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const markMany = "(function(meter) for _ = 1, 2500 do meter:mark() end return meter:get_count() end)(aidp.metrics():meters('a', 'b'))"
	require.Equal(t, "2500", f.evaluateExpression(markMany))
	require.Equal(t, "5000", f.evaluateExpression(markMany))
}

func TestScript_RaisesOnMisuse(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	task := f.loadScript("a.lua", "aidp.storage():incr('n', 1) loadstring(aidp.message.get()[1][3], '=case')()").NewTask("r")
	for source, expected := range map[string]string{
		"os.exit(1)":                                  "os.exit is not available",
		"os.execute('true')":                          "os.execute is not available",
		"io.popen('true')":                            "io.popen is not available",
		"io.open('../x', 'w')":                        "outside",
		`io.open('..\0/x')`:                           "outside",
		"io.output('../x')":                           "outside",
		"io.input('../x')":                            "outside",
		"io.lines('/a/../../x')":                      "outside",
		"os.rename('a', '../b')":                      "outside",
		"dofile('../x')":                              "outside",
		"local s = ('x'):rep(2^40)":                   "too large",
		"local function f() return 1 + f() end f()":   "overflow",
		"local t = {} t.t = t json.encode(t)":         "contains itself",
		"json.encode({print})":                        "cannot represent function",
		"json.decode('{')":                            "json.decode",
		"aidp.storage().get('k')":                     "with a colon",
		"aidp.storage():get(('k'):rep(1025))":         "1024 bytes",
		"aidp.metrics():counter('m', ('k'):rep(2e3))": "1024 bytes",
		"aidp.http.request()":                         "field 'http'",
	} {
		failure := f.runTask(task, source)[source]
		require.Contains(t, failure, expected, source)
		require.Regexp(t, `^a\.lua:1: `, failure)
	}
	require.Empty(t, f.evaluateExpression("s:get('n')"))
}

func TestScript_NeedNotCloseFiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s := f.loadScript("a.lua", "for i = 1, 3000 do assert(io.open('f', 'a')):write('x') end")
	require.Empty(t, f.consumeMessages(s, "m"))
	require.Len(t, f.readFile(s, "f"), 3000)
}

func (f *fixture) readFile(s *script.Script, name string) string {
	content, err := os.ReadFile(filepath.Join(s.FileDirectory(), name))
	require.NoError(f.t, err)
	return string(content)
}

func TestScript_ReloadsOnlyAnEditThatCompiles(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const sourcePrefix = "runs = (runs or 0) + 1 aidp.http.response():set_content"
	e := f.loadScript("a.lua", sourcePrefix+"('first')").NewEndpoint()
	getBody := func() string { return sendRequest(e, "/scripts/", "").Body.String() }
	require.Equal(t, "first", getBody())
	for _, invalidSource := range []string{"if then", ""} {
		f.writeScript("a.lua", invalidSource)
		require.Never(t, func() bool { return getBody() != "first" }, 250*time.Millisecond, 50*time.Millisecond)
	}
	f.writeScript("a.lua", sourcePrefix+"(tostring(runs > 1))")
	require.Eventually(t, func() bool { return getBody() == "true" }, time.Minute, 10*time.Millisecond)

	_, err := f.Load(f.writeScript("b.lua", "\n\nif then"))
	require.ErrorContains(t, err, "b.lua:3:")
}

func TestScript_IsLua51(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	s, err := f.Load("testdata/language.lua")
	require.NoError(t, err)
	require.Equal(t, "0 failed", sendRequest(s.NewEndpoint(), "/scripts/", "").Body.String())

	f.writeScript("join.lua", "\ufeff#!/usr/bin/lua\nreturn function(a, b) return a .. b end")
	require.Equal(t, "123456", f.evaluateExpression("require('join')(1, 2) .. dofile('join.lua')(3, 4) .. loadfile('join.lua')()(5, 6)"))
	require.Equal(t, "1", f.evaluateExpression("#'\xe9'"), "a literal that is not UTF-8 keeps its bytes")
}

func TestEndpoint_RepeatedRequestSeesCurrentValues(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	e := f.loadScript("a.lua", "local s = aidp.storage() aidp.http.response():set_content(s:get(s:get('pointer')))").NewEndpoint()
	for _, step := range []struct{ change, expected string }{
		{"s:set('pointer', 'a') and s:set('a', 1)", "1"},
		{"s:set('a', 2)", "2"},
		{"s:set('pointer', 'b') and s:set('b', 3)", "3"},
		{"s:del('b')", ""},
	} {
		require.Equal(t, "true", f.evaluateExpression(step.change))
		require.Equal(t, step.expected, sendRequest(e, "/scripts/", "").Body.String(), step.change)
	}
}

func TestEndpoint_LimitsLargeBodies(t *testing.T) {
	t.Parallel()
	e := newFixture(t).loadScript("a.lua", "aidp.http.response():set_content('ok')").NewEndpoint()
	var requests sync.WaitGroup
	defer requests.Wait()
	for range 32 {
		body, writer := io.Pipe()
		requests.Go(func() {
			e.Serve(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), "POST", "/scripts/", body), "192.0.2.1")
		})
		_, err := writer.Write([]byte("x")) // Write returns once the endpoint is reading the body.
		require.NoError(t, err)
		defer writer.CloseWithError(io.ErrUnexpectedEOF)
	}
	require.Equal(t, http.StatusServiceUnavailable, sendRequest(e, "/scripts/", strings.Repeat("x", 1<<20)).Code)
	require.Equal(t, "ok", sendRequest(e, "/scripts/", "small").Body.String())
}

// generateJSON returns a random JSON value. depth is its nesting level, which limits the recursion.
func generateJSON(random *rand.Rand, depth int) string {
	const maxDepth = 4
	var items []string
	switch kind := random.IntN(6); {
	case kind == 0 && depth < maxDepth:
		for range 1 + random.IntN(4) {
			items = append(items, generateJSON(random, depth+1))
		}
		return "[" + strings.Join(items, ",") + "]"
	case kind == 1 && depth < maxDepth:
		for i := range 1 + random.IntN(4) {
			items = append(items, fmt.Sprintf(`"k\u00e9%d":%s`, i, generateJSON(random, depth+1)))
		}
		return "{" + strings.Join(items, ",") + "}"
	case kind == 2:
		text := string([]rune{rune(random.IntN(128)), rune(random.IntN(0xd000)), '😀'})
		quoted, _ := json.Marshal(text, jsontext.EscapeForHTML(true))
		return string(quoted)
	}
	return []string{"true", "false", fmt.Sprint(random.Int64N(1 << 53)), fmt.Sprint(random.NormFloat64())}[random.IntN(4)]
}

// echoJSONScript decodes the request body and responds with its encoding.
const echoJSONScript = "aidp.http.response():set_content(json.encode(json.decode(aidp.http.request():get_post_data())))"

func TestJSON_AcceptsDuplicateNamesAndInvalidUTF8(t *testing.T) {
	t.Parallel()
	e := newFixture(t).loadScript("a.lua", echoJSONScript).NewEndpoint()
	require.JSONEq(t, `{"a":2}`, sendRequest(e, "/scripts/", `{"a":1,"a":2}`).Body.String())
	require.Equal(t, http.StatusOK, sendRequest(e, "/scripts/", "\"\xff\"").Code)
	require.Equal(t, http.StatusInternalServerError, sendRequest(e, "/scripts/", `{} 1`).Code)
}

func TestJSON_RoundTrip(t *testing.T) {
	t.Parallel()
	e := newFixture(t).loadScript("a.lua", echoJSONScript).NewEndpoint()
	random := rand.New(rand.NewPCG(7, 7))
	for range 500 {
		text := generateJSON(random, 0)
		require.JSONEq(t, text, sendRequest(e, "/scripts/", text).Body.String())
	}
	require.Equal(t, `["9007199254740993"]`, sendRequest(e, "/scripts/", `[9007199254740993]`).Body.String())
	require.Equal(t, `[[],{},[1,null,3],[null]]`, sendRequest(e, "/scripts/", `[[],{},[1,null,3],[null]]`).Body.String())
	require.Equal(t, `{"a":1,"a b":2,"b":3}`, sendRequest(e, "/scripts/", `{"b":3,"a b":2,"a":1}`).Body.String())
}

func TestStorage_KeepsAllDigitsOfAnInteger(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.Equal(t, "true", f.evaluateExpression("s:set(1700000000000123, 2^53) and s:set(1700000000000124, 0.1 + 0.2)"))
	require.Equal(t, "9007199254740992 0.3", f.evaluateExpression("s:get('1700000000000123') .. ' ' .. s:get('1700000000000124')"))
}
