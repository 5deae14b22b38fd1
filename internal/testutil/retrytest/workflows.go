// Package retrytest runs RetryEvent workflows in memory, for tests that have no Temporal server. Start with [Start].
package retrytest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const (
	activityID    = "5"
	deletionDelay = 30 * time.Second
)

// Workflows is a fake rule.RetryWorkflows. It is safe for concurrent use.
type Workflows struct {
	// Stop ends Rule.RunRetries and all runs, and waits for them.
	Stop func()

	ctx     context.Context //nolint:containedctx // Runs outlive the call that starts them.
	rule    *rule.Rule
	journal *journal.Journal
	running sync.WaitGroup

	mu       sync.Mutex
	runs     []*run
	runCount int
	// skippedAttemptCount is the number of further attempts that are opened but do not reach the journal.
	skippedAttemptCount int
}

type run struct {
	rule.RetryRun
	workflowID string
	results    chan rule.AttemptResult
	stop       context.CancelFunc
}

// Start calls r.RunRetries with a new fake until the test ends.
func Start(tb testing.TB, r *rule.Rule, eventJournal *journal.Journal) *Workflows {
	ctx, cancel := context.WithCancel(tb.Context())
	w := &Workflows{ctx: ctx, rule: r, journal: eventJournal}
	w.Stop = func() {
		cancel()
		w.running.Wait()
	}
	tb.Cleanup(w.Stop)
	w.running.Go(func() { r.RunRetries(ctx, w) })
	return w
}

// StartRetry implements rule.RetryWorkflows.
func (w *Workflows) StartRetry(_ context.Context, workflowID string, _ config.Rule, _ journal.WorkflowEvents) error {
	w.startRun(journal.Attempt{WorkflowID: workflowID})
	return nil
}

// Reset terminates the workflow if it is running, and starts a new run as a reset does.
func (w *Workflows) Reset(workflowID string) {
	w.startRun(journal.Attempt{WorkflowID: workflowID, IsResetRun: true})
}

// Cancel makes the workflow park its events. Unlike a real cancellation, it does so in a new run.
func (w *Workflows) Cancel(workflowID string) {
	w.startRun(journal.Attempt{WorkflowID: workflowID, Park: true})
}

// LoseAll removes all runs, as the deletion of Temporal's database does.
func (w *Workflows) LoseAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.runs {
		r.stop()
	}
	w.runs = nil
}

// SkipNextAttempt simulates a worker that is killed after it has received the next attempt.
func (w *Workflows) SkipNextAttempt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.skippedAttemptCount++
}

// CountRuns returns the number of runs that have ever been started.
func (w *Workflows) CountRuns() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runCount
}

// ListFailed returns the workflow ID of each failed run.
func (w *Workflows) ListFailed() (workflowIDs []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.runs {
		if r.HasFailed {
			workflowIDs = append(workflowIDs, r.workflowID)
		}
	}
	return workflowIDs
}

func (w *Workflows) startRun(attempt journal.Attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if previous := w.findRun(attempt.WorkflowID, ""); previous != nil {
		previous.stop()
		previous.IsRunning, previous.ActivityID = false, ""
	}
	w.runCount++
	attempt.RunID, attempt.ActivityID = fmt.Sprint("run-", w.runCount), activityID
	ctx, cancel := context.WithCancel(w.ctx)
	r := &run{ID: attempt.RunID, IsRunning: true, workflowID: attempt.WorkflowID, results: make(chan rule.AttemptResult, 1), stop: cancel}
	w.runs = append(w.runs, r)
	w.running.Go(func() {
		defer cancel()
		hasFailed := w.runAttempts(ctx, r, attempt)
		w.mu.Lock()
		defer w.mu.Unlock()
		r.IsRunning, r.HasFailed, r.ActivityID = false, hasFailed, ""
	})
}

func (w *Workflows) runAttempts(ctx context.Context, r *run, attempt journal.Attempt) (hasFailed bool) {
	for attempt.Number = 1; ; attempt.Number++ {
		attempt.StartedAt = time.Now()
		if isSkipped := w.openAttempt(r); !isSkipped {
			if exists, err := w.journal.BeginAttempt(ctx, w.rule.Name, attempt); !exists || err != nil {
				return false
			}
			w.rule.NotifyAttemptBegun()
		}
		select {
		case <-ctx.Done():
			return false
		case result := <-r.results:
			if result.IsParked || result.Error == "" || clock.Sleep(ctx, result.Delay) != nil {
				return result.IsParked
			}
		}
	}
}

func (w *Workflows) openAttempt(r *run) (isSkipped bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r.ActivityID, r.AttemptStartedAt = activityID, time.Now()
	isSkipped = w.skippedAttemptCount > 0
	w.skippedAttemptCount = max(w.skippedAttemptCount-1, 0)
	return isSkipped
}

// findRun returns the given run, the latest one if runID is empty, or nil. The caller must hold mu.
func (w *Workflows) findRun(workflowID, runID string) *run {
	for _, r := range slices.Backward(w.runs) {
		if r.workflowID == workflowID && (runID == "" || r.ID == runID) {
			return r
		}
	}
	return nil
}

// DescribeRetry implements rule.RetryWorkflows.
func (w *Workflows) DescribeRetry(_ context.Context, workflowID, runID string) (rule.RetryRun, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.findRun(workflowID, runID); r != nil {
		return r.RetryRun, nil
	}
	return rule.RetryRun{}, nil
}

// CompleteAttempt implements rule.RetryWorkflows.
func (w *Workflows) CompleteAttempt(_ context.Context, id rule.AttemptID, result rule.AttemptResult) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.findRun(id.WorkflowID, id.RunID)
	if r == nil || r.ActivityID != id.ActivityID {
		return rule.ErrAttemptNotFound
	}
	r.ActivityID = ""
	r.results <- result
	return nil
}

// DeleteRetry implements rule.RetryWorkflows. As in Temporal, the run exists for another deletionDelay.
func (w *Workflows) DeleteRetry(_ context.Context, _, runID string) error {
	w.running.Go(func() {
		_ = clock.Sleep(w.ctx, deletionDelay)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.runs = slices.DeleteFunc(w.runs, func(r *run) bool { return r.ID == runID })
	})
	return nil
}
