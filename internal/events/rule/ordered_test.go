package rule_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// makeOrdered gives the fixture an ordered task whose key is an event's parity, and returns the log of its attempts.
func (f *fixture) makeOrdered(run func(n int, e event.Event) error) *[]string {
	var attempts []string
	task := rule.NewSingleEventTask(func(_ context.Context, e event.Event) error {
		n, _ := strconv.Atoi(e.ID)
		err := run(n, e)
		if _, deferred := errors.AsType[rule.DeferError](err); !deferred {
			attempts = append(attempts, fmt.Sprint(n, "@", time.Since(f.start).Round(time.Second)))
		}
		return err
	})
	task.OrderKey = func(e event.Event) string {
		n, _ := strconv.Atoi(e.ID)
		return strconv.Itoa(n % 2)
	}
	f.workflows.Stop()
	f.startRule(f.Rule.Rule, task)
	return &attempts
}

func TestOrderedRule_RetriesBeforeAnyLaterEvent(t *testing.T) {
	runWithFixture(t, "concurrency: 1", func(t *testing.T, f *fixture) {
		failures := []error{errors.New("HTTP 500"), retry.TransientError{Cause: errors.New("HTTP 502")}, errors.New("HTTP 500")}
		attempts := f.makeOrdered(func(n int, _ event.Event) (err error) {
			if n == 1 && len(failures) > 0 {
				err, failures = failures[0], failures[1:]
			}
			return err
		})
		f.addEvents(0, 4)
		counts := f.consumeAll()
		require.Equal(t, []string{"0@0s", "1@0s", "1@10s", "1@13s", "1@53s", "2@53s", "3@53s"}, *attempts)
		require.Equal(t, []int64{4, 2}, []int64{counts.Done, counts.Failures})
	})
}

func TestOrderedRule_AParkedEventBlocksOnlyItsKey(t *testing.T) {
	runWithFixture(t, "concurrency: 1, retry: {attempts: 2}", func(t *testing.T, f *fixture) {
		failing := true
		attempts := f.makeOrdered(func(n int, _ event.Event) error {
			if n == 0 && failing {
				return errors.New("HTTP 500")
			}
			return nil
		})
		f.addEvents(0, 5)
		f.consumeUntil(func(counts journal.RuleCounts) bool { return counts.Backlog == 0 })
		require.Equal(t, []string{"0@0s", "0@10s", "1@10s", "3@10s"}, *attempts)
		require.Equal(t, 2, f.listParked()[0].Attempts)

		failing, *attempts, f.start = false, nil, time.Now()
		_, err := f.journal.RetryParked(t.Context(), journal.ParkedFilter{})
		require.NoError(t, err)
		require.EqualValues(t, 5, f.consumeAll().Done)
		require.Regexp(t, `^\[0@0s 2@[01]s 4@[01]s\]$`, fmt.Sprint(*attempts))
	})
}

func TestOrderedRule_KeepsTheOrderOfDeferredEvents(t *testing.T) {
	runWithFixture(t, "concurrency: 1", func(t *testing.T, f *fixture) {
		attempts := f.makeOrdered(func(n int, e event.Event) error {
			if n == 0 && time.Since(f.start) < time.Minute {
				return rule.DeferInOrder(e, "private")
			}
			return nil
		})
		f.addEvents(0, 6)
		f.consumeAll()
		require.Regexp(t, `^\[1@0s 3@0s 5@0s 0@1m\d+s 2@1m\d+s 4@1m\d+s\]$`, fmt.Sprint(*attempts))
	})
}
