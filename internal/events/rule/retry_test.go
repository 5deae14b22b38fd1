package rule_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

var errFailed = errors.New("HTTP 500")

// failAlways makes each attempt fail.
func (f *fixture) failAlways() { f.task = func(int) error { return errFailed } }

func (f *fixture) succeedAlways() { f.task = func(int) error { return nil } }

// consumeOnce runs the events that are due, and then lets the workflows react.
func (f *fixture) consumeOnce() {
	_, err := f.Consume(f.t.Context())
	require.NoError(f.t, err)
	time.Sleep(time.Second)
}

// waitForFailedWorkflows lets the fake clock pass all checks that are due soon, and returns the failed workflows.
func (f *fixture) waitForFailedWorkflows() []string {
	time.Sleep(time.Minute)
	return f.workflows.ListFailed()
}

// The first event gets this ID, because its batch has the number 1.
const firstWorkflowID = "retry/test/2"

func TestRetries_ResetRunsAParkedEventAgain(t *testing.T) {
	runWithFixture(t, "retry: {attempts: 2}", func(t *testing.T, f *fixture) {
		f.failAlways()
		f.addEvents(0, 1)
		f.consumeAll()
		require.Equal(t, []string{firstWorkflowID}, f.waitForFailedWorkflows())

		f.workflows.Reset(firstWorkflowID)
		time.Sleep(time.Second)
		f.consumeAll()
		require.Len(t, f.attemptTimes[0], 4, "a reset gives a new set of attempts")
		require.Equal(t, []string{firstWorkflowID}, f.waitForFailedWorkflows(), "the first run is no longer listed")

		f.succeedAlways()
		for range 2 {
			f.workflows.Reset(firstWorkflowID)
			time.Sleep(time.Second)
			require.EqualValues(t, 1, f.consumeAll().Done)
			require.Len(t, f.attemptTimes[0], 5, "a reset of an event that is done runs nothing")
			require.Empty(t, f.waitForFailedWorkflows())
		}
	})
}

func TestRetries_ParkedActionsRemoveTheFailedWorkflow(t *testing.T) {
	for name, action := range map[string]journal.ParkedAction{"retry": (*journal.Journal).RetryParked, "drop": (*journal.Journal).DropParked} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, "retry: {attempts: 1}", func(t *testing.T, f *fixture) {
				f.failAlways()
				f.addEvents(0, 2)
				f.consumeAll()
				require.Len(t, f.waitForFailedWorkflows(), 2)

				f.succeedAlways()
				_, err := action(f.journal, t.Context(), journal.ParkedFilter{Numbers: []int64{3}})
				require.NoError(t, err)
				require.EqualValues(t, 1, f.consumeAll().Parked)
				require.Equal(t, []string{firstWorkflowID}, f.waitForFailedWorkflows())
			})
		})
	}
}

func TestRetries_EventThatIsParkedAgainIsListedOnce(t *testing.T) {
	for name, delay := range map[string]time.Duration{"before the check": 0, "before the deletion": 5 * time.Second} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, "retry: {attempts: 1}", func(t *testing.T, f *fixture) {
				f.failAlways()
				f.addEvents(0, 1)
				f.consumeAll()
				f.waitForFailedWorkflows()
				_, err := f.journal.RetryParked(t.Context(), journal.ParkedFilter{})
				require.NoError(t, err)
				time.Sleep(delay)
				require.EqualValues(t, 2, f.consumeAll().Failures)
				require.Equal(t, []string{firstWorkflowID}, f.waitForFailedWorkflows())
				require.Equal(t, 2, f.workflows.CountRuns())
			})
		})
	}
}

func TestRetries_CancellationParksEvenARunningEvent(t *testing.T) {
	runWithFixture(t, "concurrency: 1", func(t *testing.T, f *fixture) {
		f.task = func(int) error {
			if len(f.attemptTimes[0]) == 2 {
				f.workflows.Cancel(firstWorkflowID)
				time.Sleep(time.Second)
			}
			return errFailed
		}
		f.addEvents(0, 1)
		require.EqualValues(t, 1, f.consumeAll().Parked)
		require.Len(t, f.attemptTimes[0], 2)
		require.Equal(t, []string{firstWorkflowID}, f.waitForFailedWorkflows())
	})
}

func TestRetries_CancelledEventThatSucceedsIsNotListedAsFailed(t *testing.T) {
	runWithFixture(t, "concurrency: 1", func(t *testing.T, f *fixture) {
		f.task = func(int) error {
			if len(f.attemptTimes[0]) == 1 {
				return errFailed
			}
			f.workflows.Cancel(firstWorkflowID)
			time.Sleep(20 * time.Second)
			return nil
		}
		f.addEvents(0, 1)
		require.EqualValues(t, 1, f.consumeAll().Done)
		require.Empty(t, f.waitForFailedWorkflows())
	})
}

func TestRetries_AFloodDoesNotDelayOtherDeferredEvents(t *testing.T) {
	runWithFixture(t, "concurrency: 100, retry: {attempts: 2}", func(t *testing.T, f *fixture) {
		f.task = func(n int) error {
			switch elapsed := time.Since(f.start); {
			case n < 0 && elapsed < time.Minute:
				return rule.DeferError{Delay: time.Minute - elapsed}
			case n < 0:
				return nil
			case elapsed > 5*time.Second:
				time.Sleep(20 * time.Second) // The retries take over three minutes in total.
			}
			return errFailed
		}
		f.addEvents(-1, 1000)
		require.EqualValues(t, 1000, f.consumeAll().Parked)
		require.Less(t, f.attemptTimes[-1][1], 90*time.Second, "the delayed event gets the next free slot")
	})
}

func TestRetries_LostWorkflowsAreStartedAgain(t *testing.T) {
	runWithFixture(t, "concurrency: 1, retry: {attempts: 3}", func(t *testing.T, f *fixture) {
		f.task = func(n int) error { return []error{errFailed, retry.PermanentError{Cause: errFailed}}[n] }
		f.addEvents(0, 2)
		f.consumeOnce()
		f.workflows.LoseAll()
		require.EqualValues(t, 2, f.consumeAll().Parked)
		require.Len(t, f.attemptTimes[0], 3)
		require.Len(t, f.waitForFailedWorkflows(), 2)

		f.workflows.LoseAll()
		time.Sleep(time.Hour)
		require.Len(t, f.waitForFailedWorkflows(), 2)
		require.EqualValues(t, 4, f.consumeAll().Failures, "a restarted workflow does not run a parked event")
	})
}

func TestRetries_AttemptOfAKilledWorkerIsRepeated(t *testing.T) {
	runWithFixture(t, "retry: {attempts: 2}", func(t *testing.T, f *fixture) {
		f.failAlways()
		f.addEvents(0, 1)
		f.consumeOnce()
		f.workflows.SkipNextAttempt()
		require.EqualValues(t, 1, f.consumeAll().Parked)
		require.Len(t, f.attemptTimes[0], 2)
		require.Less(t, f.attemptTimes[0][1], time.Minute)
	})
}

func TestRetries_ObeyAPause(t *testing.T) {
	runWithFixture(t, "retry: {attempts: 2}", func(t *testing.T, f *fixture) {
		f.failAlways()
		f.addEvents(0, 1)
		f.consumeOnce()
		require.NoError(t, f.journal.SetPaused(t.Context(), f.Name, true))
		time.Sleep(10 * time.Minute)
		f.consumeOnce()
		require.Len(t, f.attemptTimes[0], 1)

		f.succeedAlways()
		require.NoError(t, f.journal.SetPaused(t.Context(), f.Name, false))
		require.EqualValues(t, 1, f.consumeAll().Done)
		require.Equal(t, 1, f.workflows.CountRuns())
	})
}

func TestRetries_AFloodSharesAWorkflow(t *testing.T) {
	runWithFixture(t, "retry: {attempts: 3}", func(t *testing.T, f *fixture) {
		f.task = func(n int) error {
			f.mu.Lock()
			defer f.mu.Unlock()
			if n%100 == 0 || len(f.attemptTimes[n]) == 1 {
				return errFailed
			}
			return nil
		}
		f.addEvents(0, 500)
		counts := f.consumeAll()
		require.Equal(t, []int64{495, 5, 510}, []int64{counts.Done, counts.Parked, counts.Failures})
		require.Less(t, f.workflows.CountRuns(), 40)

		f.succeedAlways()
		for _, workflowID := range f.waitForFailedWorkflows() {
			f.workflows.Reset(workflowID)
		}
		time.Sleep(time.Second)
		require.EqualValues(t, 500, f.consumeAll().Done)
		require.Empty(t, f.waitForFailedWorkflows())
	})
}

func TestRetries_RuleWithoutWorkflowsUsesDueTimes(t *testing.T) {
	runWithFixture(t, "retry: {attempts: 3}", func(t *testing.T, f *fixture) {
		f.workflows.Stop()
		f.RetriesWithoutWorkflows = true
		f.failAlways()
		f.addEvents(0, 1)
		require.EqualValues(t, 1, f.consumeAll().Parked)
		require.Equal(t, []time.Duration{0, 10 * time.Second, 50 * time.Second}, f.attemptTimes[0])
	})
}
