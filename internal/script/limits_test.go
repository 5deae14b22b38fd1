package script_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// newRunawayScript returns a script that appends and counts each message, and executes runaway for the message "bad".
func newRunawayScript(runaway string) string {
	return `local file = io.open('log', 'a')
for _, message in ipairs(aidp.message.get()) do
  file:write(message[3], ' ') file:flush()
  aidp.storage():incr('n', 1)
  if message[3] == 'bad' then ` + runaway + ` end
end`
}

func TestTimeLimit_StopsEveryKindOfRun(t *testing.T) {
	t.Parallel()
	for name, runaway := range map[string]string{
		"pcall":     "while true do pcall(function() while true do end end) end",
		"coroutine": "coroutine.wrap(function() while true do end end)()",
		"pattern":   "('a'):rep(5000):find('.-.-.-.-b')",
		"store":     "for i = 1, math.huge do aidp.storage():get(i) end",
		// table.sort never checks for cancellation, so the process is killed.
		"sort": "local a, t = ('a'):rep(4e6), {} local b, c = a .. 'b', a .. 'c' " +
			"for i = 1, 1e5 do t[i] = i % 2 == 0 and b or c end table.sort(t)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.TimeLimit = 200 * time.Millisecond
			s := f.loadScript("a.lua", newRunawayScript(runaway))
			require.Contains(t, f.consumeMessages(s, "bad")["bad"], "time limit of 200ms")
			f.TimeLimit = time.Minute
			require.Empty(t, f.consumeMessages(s, "good"))
			require.Equal(t, "1", f.evaluateExpression("s:get('n')"))
			require.Equal(t, "good ", f.readFile(s, "log"))
		})
	}
}

func TestMemoryLimit_StopsOnlyTheRunawayMessage(t *testing.T) {
	t.Parallel()
	for name, runaway := range map[string]string{
		"doubling":    "local s = 'x' while true do pcall(function() s = s .. s end) end",
		"global":      "kept = {} for i = 1, math.huge do kept[i] = {} end",
		"rep":         "local s = ('x'):rep(1e9)",
		"gsub":        "local s = ('x'):rep(1e5) s:gsub('.', s)",
		"concat":      "local s, t = ('x'):rep(1e6), {} for i = 1, 2000 do t[i] = s end table.concat(t)",
		"json.encode": "local t = {('x'):rep(1e5)} for i = 1, 50 do t = {t, t} end json.encode(t)",
		"storage":     "for i = 1, math.huge do aidp.storage():set(i, ('x'):rep(1e6)) end",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.MemoryLimit = 64 << 20
			s := f.loadScript("a.lua", newRunawayScript(runaway))
			failures := f.consumeMessages(s, "a", "bad", "b")
			require.Len(t, failures, 1)
			require.Regexp(t, `^a\.lua.* memory limit of 64 MiB`, failures["bad"])
			require.Equal(t, "2", f.evaluateExpression("s:get('n')"))
			require.Equal(t, "a b ", f.readFile(s, "log"))
		})
	}
}

func TestMemoryLimit_DoesNotCountGarbage(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.MemoryLimit = 128 << 20
	require.Empty(t, f.consumeMessages(f.loadScript("a.lua", "local kept = {} for i = 1, 5000 do kept[i % 400] = ('x'):rep(1e5) end"), "m"))
}

func TestConsumer_SplitsABatchThatIsTooLargeForTheMemoryLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.MemoryLimit = 64 << 20
	var bodies []string
	for i := range 10 {
		bodies = append(bodies, fmt.Sprint(i, strings.Repeat("x", 1<<20)))
	}
	s := f.loadScript("a.lua", "local s = aidp.storage() s:incr('runs', 1) s:incr('n', #aidp.message.get())")
	require.Empty(t, f.consumeMessages(s, bodies...))
	require.Equal(t, "4 10", f.evaluateExpression("s:get('runs') .. ' ' .. s:get('n')"))
}

func TestEndpoint_RunawayRequestsDoNotAffectOthers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.MemoryLimit = 64 << 20
	e := f.loadScript("a.lua", `aidp.storage():incr('n', 1)
if aidp.http.request():get_query('bad') ~= '' then local s = 'x' while true do s = s .. s end end`).NewEndpoint()
	var requests sync.WaitGroup
	for range 3 {
		requests.Go(func() { assert.Equal(t, http.StatusInternalServerError, sendRequest(e, "/scripts/?bad=1", "").Code) })
		for range 5 {
			requests.Go(func() { assert.Equal(t, http.StatusOK, sendRequest(e, "/scripts/", "").Code) })
		}
	}
	requests.Wait()
	require.Equal(t, "15", f.evaluateExpression("s:get('n')"))
}

func TestTimeLimit_ExcludesTheWaitForTheLock(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.TimeLimit = 2 * time.Second
	release, err := f.Coordinator.Acquire(t.Context(), "script values", 1)
	require.NoError(t, err)
	time.AfterFunc(f.TimeLimit+time.Second, release)
	require.Equal(t, "1", f.evaluateExpression("s:incr('n', 1)"))
}

func TestConsumer_UndoKeepsTheLinesOfAnotherRule(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// The failing run stays in progress until the other rule's run has started.
	s := f.loadScript("a.lua", `local body = aidp.message.get()[1][3]
io.open(body .. '-started', 'w'):close()
if body == 'good' then while not io.open('bad-appended') do end end
local file = io.open('log', 'a') file:write(body) file:close()
if body == 'bad' then
  io.open('bad-appended', 'w'):close()
  while not io.open('good-started') do end
  for _ = 1, 20000 do io.open('absent') end
  error('failed')
end`)
	first, second := s.NewTask("first"), s.NewTask("second")
	var runs sync.WaitGroup
	runs.Go(func() { assert.Len(t, f.runTask(first, "bad"), 1) })
	runs.Go(func() { assert.Empty(t, f.runTask(second, "good")) })
	runs.Wait()
	require.Equal(t, "good", f.readFile(s, "log"))
}

func TestConsumer_StoreFailureCannotBeCaught(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	task := f.loadScript("a.lua", "while true do pcall(function() aidp.storage():get('k') end) end").NewTask("r")
	require.NoError(t, f.database.Close())
	errs := task.Run(t.Context(), []event.Event{{ID: "1"}, {ID: "2"}})
	for _, err := range errs {
		require.ErrorAs(t, err, new(retry.TransientError))
	}
	require.Len(t, errs, 2)
}
