package rule_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/testutil/retrytest"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

// fixture is a rule whose event IDs are numbers. It runs on a synctest clock.
type fixture struct {
	*rule.Rule
	t         *testing.T
	journal   *journal.Journal
	start     time.Time
	workflows *retrytest.Workflows
	// task is called with each event's number.
	task func(n int) error

	mu           sync.Mutex
	attemptTimes map[int][]time.Duration
	alerts       []alert.Kind
}

func runWithFixture(t *testing.T, settings string, test func(*testing.T, *fixture)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c, err := config.Parse("rules: [{name: test, topic: /^t/, taskType: count, " + settings + "}]")
		require.NoError(t, err)
		f := &fixture{t: t, start: time.Now(), attemptTimes: map[int][]time.Duration{}, task: func(int) error { return nil }}
		store := storetest.Open(t)
		f.journal = journal.New(store.DB, store.Coordinator)
		task := rule.NewSingleEventTask(func(_ context.Context, e event.Event) error {
			n, _ := strconv.Atoi(e.ID)
			f.mu.Lock()
			f.attemptTimes[n] = append(f.attemptTimes[n], time.Since(f.start).Round(time.Second))
			f.mu.Unlock()
			return f.task(n)
		})
		task.Fair = true
		f.startRule(c.Rules[0], task)
		test(t, f)
	})
}

func (f *fixture) startRule(settings config.Rule, task rule.Task) {
	f.Rule = rule.New(settings, task, f.journal, f)
	f.IdleTimeout = time.Second / 10
	f.workflows = retrytest.Start(f.t, f.Rule, f.journal)
}

func (f *fixture) Raise(kind alert.Kind, _ string) { f.alerts = append(f.alerts, kind) }

func (f *fixture) deliver(topic string, n int, data ...string) {
	events := make([]event.Event, len(data))
	for i := range events {
		events[i] = event.Event{ID: strconv.Itoa(n + i), Topic: topic, ReceivedAt: time.Now(), Data: []byte(data[i])}
	}
	require.NoError(f.t, rule.Router{Journal: f.journal, Rules: []*rule.Rule{f.Rule}}.Deliver(f.t.Context(), journal.SourceReport{Name: "test"}, events))
}

func (f *fixture) addEvents(from, to int) {
	f.deliver("t", from, slices.Repeat([]string{"{}"}, to-from)...)
}

// consumeAll calls Consume as the rule's workflow does, until the rule is paused or has only parked events.
func (f *fixture) consumeAll() journal.RuleCounts {
	return f.consumeUntil(func(counts journal.RuleCounts) bool { return counts.Paused || counts.Backlog+counts.Deferred == 0 })
}

func (f *fixture) consumeUntil(isFinished func(journal.RuleCounts) bool) journal.RuleCounts {
	for {
		result, err := f.Consume(f.t.Context())
		require.NoError(f.t, err)
		counts, err := f.journal.ListRuleCounts(f.t.Context())
		require.NoError(f.t, err)
		if isFinished(counts[0]) {
			return counts[0]
		}
		require.Less(f.t, time.Since(f.start), 3*time.Hour, "the rule makes no progress")
		select {
		case <-f.Appended:
		case <-time.After(cmp.Or(result.Wait, time.Minute)):
		}
	}
}

func (f *fixture) listParked() []event.Deferred {
	parked, err := f.journal.ListParked(f.t.Context(), journal.ParkedFilter{}, 0, 1000)
	require.NoError(f.t, err)
	return parked
}

func TestRule_SlowEventDelaysNoOther(t *testing.T) {
	runWithFixture(t, "concurrency: 3", func(t *testing.T, f *fixture) {
		f.task = func(n int) error {
			time.Sleep([]time.Duration{20 * time.Second, time.Second}[min(n, 1)])
			return nil
		}
		f.addEvents(0, 6)
		f.addEvents(6, 11)
		counts := f.consumeAll()
		require.Equal(t, []time.Duration{4 * time.Second}, f.attemptTimes[10], "the other two slots run two events a second")
		require.Equal(t, []int64{11, 0, 0}, []int64{counts.Done, counts.Backlog, counts.BacklogBytes})
	})
}

func TestRule_BacklogOfOneTopicStarvesNoOther(t *testing.T) {
	runWithFixture(t, "concurrency: 4", func(t *testing.T, f *fixture) {
		f.task = func(n int) error {
			time.Sleep(map[bool]time.Duration{true: time.Millisecond, false: 2 * time.Second}[n < 0])
			return nil
		}
		f.addEvents(0, 400)
		time.AfterFunc(time.Second, func() { f.deliver("t2", -300, slices.Repeat([]string{"{}"}, 300)...) })
		require.EqualValues(t, 700, f.consumeAll().Done)
		require.Equal(t, []time.Duration{2 * time.Second}, f.attemptTimes[-1], "the second topic starts as soon as slots are free")
	})
}

func TestRule_FailingTopicGetsOneSlot(t *testing.T) {
	runWithFixture(t, "concurrency: 10, retry: {attempts: 1}", func(t *testing.T, f *fixture) {
		f.task = func(n int) error {
			time.Sleep(100 * time.Millisecond)
			if n < 0 {
				return errFailed
			}
			return nil
		}
		f.deliver("t2", -1000, slices.Repeat([]string{"{}"}, 1000)...)
		f.addEvents(0, 900)
		require.EqualValues(t, 900, f.consumeAll().Done)
		require.Equal(t, []time.Duration{10 * time.Second}, f.attemptTimes[899], "nine slots run 90 events a second")
	})
}

func TestRule_RetriesAndThenParksFailures(t *testing.T) {
	runWithFixture(t, "retry: {attempts: 4, delay: 2s, factor: 3, maxDelay: 10s}", func(t *testing.T, f *fixture) {
		f.task = func(n int) error {
			if n == 3 {
				panic("a bug")
			}
			return []error{errors.New("no\x00\xff"), retry.PermanentError{Cause: errors.New("never")}, nil}[n]
		}
		f.deliver("t", 0, `{"a": 1.0}`, "{}", "{}", "{}", "not JSON", "")
		require.EqualValues(t, 1, f.consumeAll().Done)
		require.Equal(t, []time.Duration{0, 2 * time.Second, 8 * time.Second, 18 * time.Second}, f.attemptTimes[0])
		causes := map[string]string{}
		for _, parked := range f.listParked() {
			stored, err := f.journal.GetDeferredEvent(t.Context(), parked.Number)
			require.NoError(t, err)
			causes[parked.ID] = fmt.Sprintf("%d %.21s %s", parked.Attempts, parked.Error, stored.Data)
		}
		require.Equal(t, map[string]string{
			"0": "4 no \uFFFD {\"a\": 1.0}",
			"1": "1 never {}",
			"3": "4 the task panicked: a  {}",
			"4": "1 the event is not JSON not JSON",
			"5": "1 the event is not JSON ",
		}, causes)
		require.Len(t, f.alerts, 5)

		f.task = func(int) error { return nil }
		_, err := f.journal.RetryParked(t.Context(), journal.ParkedFilter{Rule: "test"})
		require.NoError(t, err)
		require.EqualValues(t, 4, f.consumeAll().Done)
	})
}

var errUnavailable = retry.TransientError{Cause: errors.New("HTTP 502")}

func TestRule_OutageCountsNoAttempts(t *testing.T) {
	t.Run("suspected", func(t *testing.T) { testOutage(t, errUnavailable) })
	t.Run("certain", func(t *testing.T) { testOutage(t, retry.TransientError{Cause: errUnavailable.Cause, IsOutage: true}) })
}

func testOutage(t *testing.T, transientErr error) {
	runWithFixture(t, "retry: {attempts: 1}", func(t *testing.T, f *fixture) {
		f.task = func(int) error {
			if time.Since(f.start) < 10*time.Minute {
				return transientErr
			}
			return nil
		}
		f.addEvents(0, 100)
		counts := f.consumeAll()
		require.Equal(t, []int64{100, 0, 0}, []int64{counts.Done, counts.Failures, counts.Parked})
		require.Less(t, time.Since(f.start), 11*time.Minute)
		require.Equal(t, []alert.Kind{alert.RuleWaiting}, f.alerts)
		require.Empty(t, counts.WaitingFor)
		require.Zero(t, f.workflows.CountRuns())
	})
}

func TestRule_OutageKeepsContextOfWrappedError(t *testing.T) {
	runWithFixture(t, "concurrency: 1", func(t *testing.T, f *fixture) {
		f.task = func(int) error {
			return fmt.Errorf("save the page: %w", retry.TransientError{Cause: errors.New("connection refused"), IsOutage: true})
		}
		f.addEvents(0, 1)
		_, err := f.Consume(t.Context())
		require.NoError(t, err)
		state, err := f.journal.GetRuleState(t.Context(), f.Name)
		require.NoError(t, err)
		require.Equal(t, "save the page: connection refused", state.WaitingFor)
	})
}

func TestRule_ParksAnEventThatAloneCausesTransientErrors(t *testing.T) {
	runWithFixture(t, "concurrency: 1, retry: {attempts: 3}", func(t *testing.T, f *fixture) {
		f.task = func(n int) error {
			time.Sleep(time.Millisecond)
			if n%10 == 1 {
				return errUnavailable
			}
			return nil
		}
		f.addEvents(0, 100)
		require.EqualValues(t, 90, f.consumeAll().Done)
		require.Equal(t, []time.Duration{0}, f.attemptTimes[99], "the rule has not waited")
		require.Len(t, f.listParked(), 10)
		require.Len(t, f.attemptTimes[91], 4)
	})
}

func TestRule_DeferredEventUsesNoSlotOrAttempt(t *testing.T) {
	runWithFixture(t, "concurrency: 1, retry: {attempts: 1}", func(t *testing.T, f *fixture) {
		f.task = func(n int) error {
			if n == 0 && time.Since(f.start) < 2*time.Hour {
				return rule.DeferError{Delay: time.Hour}
			}
			return nil
		}
		f.addEvents(0, 2)
		require.EqualValues(t, 2, f.consumeAll().Done)
		require.Equal(t, map[int][]time.Duration{0: {0, time.Hour, 2 * time.Hour}, 1: {0}}, f.attemptTimes)
	})
}

func TestRule_RateLimitAndPause(t *testing.T) {
	runWithFixture(t, "rateLimit: 2, rateInterval: 2000", func(t *testing.T, f *fixture) {
		f.addEvents(0, 10)
		time.AfterFunc(3500*time.Millisecond, func() { _ = f.journal.SetPaused(t.Context(), "test", true) })
		require.EqualValues(t, 6, f.consumeAll().Backlog)
		needed, err := f.NeedsConsumer(t.Context())
		require.NoError(t, err)
		require.False(t, needed)
		require.NoError(t, f.journal.SetPaused(t.Context(), "test", false))
		require.EqualValues(t, 10, f.consumeAll().Done)
	})
}

func TestRule_CancellationNeitherLosesNorRepeatsEvents(t *testing.T) {
	runWithFixture(t, "retry: {delay: 50ms}", func(t *testing.T, f *fixture) {
		random, done := rand.New(rand.NewPCG(1, 2)), map[int]int{}
		f.task = func(n int) error {
			time.Sleep(time.Duration(n%17) * time.Millisecond)
			f.mu.Lock()
			defer f.mu.Unlock()
			if n%7 == 0 && len(f.attemptTimes[n]) < 3 {
				return errors.New("not yet")
			}
			done[n]++
			return nil
		}
		total := 0
		for range 40 {
			size := 1 + random.IntN(40)
			f.addEvents(total, total+size)
			total += size
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(40))*time.Millisecond)
			_, _ = f.Consume(ctx) // It returns the context's error.
			cancel()
		}
		require.EqualValues(t, total, f.consumeAll().Done)
		for n := range total {
			require.Equal(t, 1, done[n], n)
		}
	})
}

func TestRule_SelectsByTopicAndMatch(t *testing.T) {
	const settings = `excludeTopics: [tx, /y$/], match: {meta: {domain: '/\.org$/'}, $schema: [a, b], n: 0, page.tags: x}, matchNot: {bot: True}`
	runWithFixture(t, settings, func(t *testing.T, f *fixture) {
		const matching = `"meta":{"domain":"a.org"},"$schema":"b","n":0,"page":{"tags":["w","x"]}`
		f.deliver("t", 0, `{`+matching+`}`, `{`+matching+`,"bot":false}`, `{`+matching+`,"bot":true}`, `{`+strings.Replace(matching, ":0", ":10", 1)+`}`, `{`+strings.Replace(matching, "a.org", "a.org.uk", 1)+`}`, `{}`, `{`+matching)
		for i, topic := range []string{"other", "tx", "ty"} {
			f.deliver(topic, 10+i, `{`+matching+`}`)
		}
		counts := f.consumeAll()
		require.Equal(t, map[int][]time.Duration{0: {0}, 1: {0}}, f.attemptTimes)
		require.EqualValues(t, 1, counts.Parked, "invalid JSON must be parked, not dropped")
		source, err := f.journal.GetSourceState(t.Context(), "test")
		require.NoError(t, err)
		require.EqualValues(t, 7, source.Unmatched)
	})
}
