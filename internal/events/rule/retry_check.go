package rule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/journal"
)

// checkWorkflows compares the workflows that are due for a check with Temporal's state, and corrects that state.
func (c *reconciler) checkWorkflows(ctx context.Context) error {
	due, err := c.journal.ListWorkflowsToCheck(ctx, c.Name, maxWorkflowsPerStep)
	if err != nil {
		return err
	}
	for _, w := range due {
		delay, err := c.checkWorkflow(ctx, w)
		if err != nil {
			// The check is postponed, so that one workflow cannot block the others.
			return errors.Join(fmt.Errorf("%s: %w", w.ID, err), c.journal.PostponeCheck(ctx, w, checkGracePeriod))
		}
		if err := c.journal.PostponeCheck(ctx, w, delay); err != nil {
			return err
		}
	}
	return nil
}

// checkWorkflow ensures that w is running while one of its events is not parked, has failed while all of them are, and
// is not listed as failed once it has none.
func (c *reconciler) checkWorkflow(ctx context.Context, w journal.RetryWorkflow) (nextCheckDelay time.Duration, _ error) {
	if err := c.deletePreviousRun(ctx, w); err != nil {
		return 0, err
	}
	run, err := c.workflows.DescribeRetry(ctx, w.ID, "")
	if err != nil {
		return 0, err
	}
	events, err := c.journal.GetWorkflowEvents(ctx, c.Name, w.ID)
	if err != nil {
		return 0, err
	}
	switch {
	case run.IsRunning && run.ActivityID != "" && (run.ID != w.RunID || run.ActivityID != w.ActivityID):
		return checkGracePeriod, c.failUnrecordedAttempt(ctx, w, run)
	case run.IsRunning && (events.Count == 0 || events.Sample.Parked):
		return checkGracePeriod, nil // The run is about to close.
	case run.IsRunning:
		return runningCheckInterval, nil
	case events.Count == 0:
		return 0, c.deleteWorkflow(ctx, w, run)
	case run.HasFailed && run.ID == w.RunID && events.Sample.Parked:
		// Another failed run belongs to an earlier failure of the event, and Temporal is about to delete it.
		return failedCheckInterval, nil
	default:
		settings := c.Rule.Rule
		settings.Retry.Attempts = c.getMaxAttempts(events.Sample.Event)
		return checkGracePeriod, c.workflows.StartRetry(ctx, w.ID, settings, events)
	}
}

// deletePreviousRun deletes the failed run that a reset or a restart has replaced, so that Temporal lists as failed
// only the workflows whose events are parked.
func (c *reconciler) deletePreviousRun(ctx context.Context, w journal.RetryWorkflow) error {
	if w.PreviousRunID == "" {
		return nil
	}
	run, err := c.workflows.DescribeRetry(ctx, w.ID, w.PreviousRunID)
	if err == nil && run.HasFailed {
		err = c.workflows.DeleteRetry(ctx, w.ID, run.ID)
	}
	if err != nil {
		return err
	}
	return c.journal.ClearPreviousRun(ctx, w)
}

func (c *reconciler) deleteWorkflow(ctx context.Context, w journal.RetryWorkflow, run RetryRun) error {
	if run.HasFailed { // An operator has retried or dropped its events.
		if err := c.workflows.DeleteRetry(ctx, w.ID, run.ID); err != nil {
			return err
		}
	}
	return c.journal.DeleteRetryWorkflow(ctx, w)
}

// failUnrecordedAttempt makes Temporal repeat an attempt whose worker has stopped before calling BeginAttempt. The
// attempt would otherwise stay open until its timeout, which is long because it includes pauses and outages.
func (c *reconciler) failUnrecordedAttempt(ctx context.Context, w journal.RetryWorkflow, run RetryRun) error {
	if time.Since(run.AttemptStartedAt) < checkGracePeriod {
		return nil
	}
	result := AttemptResult{Error: "the worker stopped before it began the attempt", Delay: time.Millisecond}
	err := c.workflows.CompleteAttempt(ctx, AttemptID{WorkflowID: w.ID, RunID: run.ID, ActivityID: run.ActivityID}, result)
	if errors.Is(err, ErrAttemptNotFound) {
		return nil
	}
	return err
}
