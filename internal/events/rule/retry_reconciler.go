package rule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// retryPollInterval is how soon the reconciler sees a change that another process has made.
	retryPollInterval = 2 * time.Second
	// minReconcileInterval merges a steady flow of failures into one pass.
	minReconcileInterval = 50 * time.Millisecond
	// maxWorkflowsPerStep keeps a pass short, so that a new failure does not wait for a long series of checks.
	maxWorkflowsPerStep = 20

	// A workflow costs as much CPU time as a thousand first attempts. Failures beyond workflowsPerSecond and
	// workflowBurst therefore share workflows, and are collected for at least minGroupInterval.
	workflowsPerSecond = 2
	workflowBurst      = 30
	minGroupInterval   = time.Second

	// checkGracePeriod is how long Temporal and a worker may take for one step of a workflow before it is checked.
	checkGracePeriod = 10 * time.Second
	// runningCheckInterval and failedCheckInterval are the times between later checks.
	runningCheckInterval = time.Minute
	failedCheckInterval  = time.Hour
)

// reconciler keeps the RetryEvent workflows of one rule consistent with its failed events in the journal.
type reconciler struct {
	*Rule
	workflows RetryWorkflows
	// workflowLimiter limits the events that get a workflow of their own.
	workflowLimiter *rate.Limiter
	// nextAssignmentAt is in the future while failures are being collected into groups.
	nextAssignmentAt time.Time
	hasCheckedAll    bool
}

// RunRetries starts a workflow for each failed event, reports the results of its attempts, and restarts the workflows
// that Temporal has lost, until ctx ends. Any number of processes can call it for the same rule.
func (r *Rule) RunRetries(ctx context.Context, workflows RetryWorkflows) {
	c := reconciler{Rule: r, workflows: workflows, workflowLimiter: rate.NewLimiter(workflowsPerSecond, workflowBurst)}
	var errorLogger retry.ErrorLogger
	for ctx.Err() == nil {
		hadWork, err := c.reconcile(ctx)
		errorLogger.Log(ctx, err, "cannot update the workflows of failed events; retrying", "rule", r.Name)
		switch {
		case err != nil:
			_ = clock.Sleep(ctx, retryPollInterval) // The loop condition checks ctx.
		case hadWork:
			_ = clock.Sleep(ctx, minReconcileInterval)
		default:
			select {
			case <-r.retriesChanged:
			case <-time.After(retryPollInterval):
			case <-ctx.Done():
			}
		}
	}
}

func (c *reconciler) reconcile(ctx context.Context) (hadWork bool, _ error) {
	if !c.hasCheckedAll {
		// Temporal's database may have been deleted while no service was running.
		if err := c.journal.CheckAllWorkflows(ctx, c.Name); err != nil {
			return false, err
		}
		c.hasCheckedAll = true
	}
	if hasWork, err := c.journal.HasRetryWork(ctx, c.Name); !hasWork || err != nil {
		return false, err
	}
	unlock, err := c.journal.LockRetries(ctx, c.Name)
	if err != nil {
		return true, err
	}
	defer unlock()
	if err := c.completeAttempts(ctx); err != nil {
		return true, err
	}
	if err := c.assignWorkflows(ctx); err != nil {
		return true, err
	}
	return true, c.checkWorkflows(ctx)
}

// assignWorkflows records a workflow for the failed events that have none. checkWorkflows then starts it.
func (c *reconciler) assignWorkflows(ctx context.Context) error {
	if time.Now().Before(c.nextAssignmentAt) {
		return nil
	}
	failureSets, err := c.journal.ListUnassignedFailures(ctx, c.Name)
	if err != nil {
		return err
	}
	excessCount := 0
	for _, failures := range failureSets {
		isWithinLimit := c.workflowLimiter.AllowN(time.Now(), failures.EventCount)
		if isWithinLimit || failures.EventCount == 1 {
			err = c.journal.AssignWorkflows(ctx, c.Name, failures)
		} else {
			err = c.journal.AssignGroupWorkflow(ctx, c.Name, failures)
		}
		if err != nil {
			return err
		}
		if !isWithinLimit {
			excessCount++
			c.nextAssignmentAt = time.Now().Add(max(minGroupInterval, time.Duration(excessCount)*time.Second/workflowsPerSecond))
		}
	}
	return nil
}

// completeAttempts reports the results of the attempts whose events have run.
func (c *reconciler) completeAttempts(ctx context.Context) error {
	finished, err := c.journal.ListFinishedAttempts(ctx, c.Name, maxWorkflowsPerStep)
	if err != nil {
		return err
	}
	for _, w := range finished {
		events, err := c.journal.GetWorkflowEvents(ctx, c.Name, w.ID)
		if err != nil {
			return err
		}
		result := c.getAttemptResult(events)
		// The next attempt postpones this check, so it happens only after the last attempt, or if the workflow is lost.
		checkDelay := result.Delay + checkGracePeriod
		err = c.workflows.CompleteAttempt(ctx, AttemptID{WorkflowID: w.ID, RunID: w.RunID, ActivityID: w.ActivityID}, result)
		if errors.Is(err, ErrAttemptNotFound) {
			checkDelay = 0
		} else if err != nil {
			return err
		}
		if err := c.journal.CloseAttempt(ctx, w, checkDelay); err != nil {
			return err
		}
	}
	return nil
}

func (c *reconciler) getAttemptResult(events journal.WorkflowEvents) AttemptResult {
	if events.Count == 0 {
		return AttemptResult{}
	}
	sample := events.Sample
	result := AttemptResult{Error: c.describeFailure(sample), IsParked: sample.Parked}
	if events.Count > 1 {
		result.Error = fmt.Sprintf("%d events are not done, such as event %d: %s", events.Count, sample.Number, result.Error)
	}
	if !sample.Parked {
		result.Delay = c.Retry.GetDelay(sample.Attempts)
	}
	return result
}

// describeFailure returns the error of e, prefixed with the number of its attempt.
func (r *Rule) describeFailure(e event.Deferred) string {
	return fmt.Sprintf("attempt %d of %d: %s", e.Attempts, r.getMaxAttempts(e.Event), e.Error)
}
