package rule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// maxOrderedDeferral limits the delay of a deferred event, in case its precondition changes and nothing wakes it.
const maxOrderedDeferral = time.Hour

// DeferInOrder is NewDeferError for an ordered task, whose events may wait for months.
func DeferInOrder(e event.Event, reason string) error {
	return DeferError{Reason: reason, Delay: min(max(time.Since(e.ReceivedAt), time.Second), maxOrderedDeferral)}
}

// runInOrder runs one event of a task that has an OrderKey, and reports whether the consumer must stop.
func (c *consumer) runInOrder(ctx context.Context, it item, startedAt time.Time) (stop bool) {
	it.OrderKey = c.task.OrderKey(it.Event)
	result := c.attemptInOrder(ctx, it)
	if c.record([]item{it}, startedAt, []error{result}) {
		return true
	}
	if result == nil && it.Number == 0 {
		return false
	}
	// The deferred events have changed, and HasEarlierDeferredEvent must see that for the next event.
	err := c.commit(ctx)
	if err == nil && result == nil && it.OrderKey != "" {
		err = c.journal.WakeDeferredEvents(ctx, it.OrderKey)
	}
	return err != nil
}

// attemptInOrder returns the result to record. It converts a transient error into an outage, so that the event keeps its
// position and the whole rule waits.
func (c *consumer) attemptInOrder(ctx context.Context, it item) error {
	if it.Number == 0 {
		if err := c.checkNoEventInRetry(ctx); err != nil {
			return retry.TransientError{Cause: err, IsOutage: true}
		}
	}
	blocked, err := c.journal.HasEarlierDeferredEvent(ctx, c.Name, it.Deferred)
	if err != nil {
		return retry.TransientError{Cause: err, IsOutage: true}
	}
	if blocked {
		return DeferInOrder(it.Event, "waiting for an earlier event that is deferred or parked")
	}
	errs := c.runTask(ctx, []event.Event{it.Event})
	if errs == nil || errs[0] == nil {
		return nil
	}
	c.hasNoEventInRetry = false
	if transient, ok := retry.AsTransient(errs[0]); ok {
		return retry.TransientError{Cause: errs[0], RetryAfter: transient.RetryAfter, IsOutage: true}
	}
	return errs[0]
}

// checkNoEventInRetry returns an error if an event has failed and its retry has no result yet.
func (c *consumer) checkNoEventInRetry(ctx context.Context) error {
	if c.hasNoEventInRetry {
		return nil
	}
	failed, err := c.journal.GetEventInRetry(ctx, c.Name)
	if errors.Is(err, db.ErrNotFound) {
		c.hasNoEventInRetry = true
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("%s%d, after %s", journal.RetryWaitPrefix, failed.Number, c.describeFailure(failed))
}
