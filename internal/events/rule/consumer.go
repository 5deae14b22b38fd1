package rule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// flushInterval is the minimum time between two commits of results. A crash repeats the events that finished within it.
const flushInterval = 25 * time.Millisecond

// consumer is one run of Rule.Consume. A reader fetches events, workers run the task, and a recorder commits the
// results, all concurrently, so that the store's latency does not reduce the task's throughput.
type consumer struct {
	*Rule
	*resultRecorder
	scheduler *scheduler
	// stop prevents further events from starting.
	stop context.CancelFunc
	// hasNoEventInRetry caches the result of checkNoEventInRetry. Only the single worker of an ordered rule uses it.
	hasNoEventInRetry bool
}

// NeedsConsumer reports whether the rule has due events and no process is consuming them.
func (r *Rule) NeedsConsumer(ctx context.Context) (bool, error) {
	// A consumer checks for events again after it unlocks the rule, so none can be missed here.
	if isLocked, err := r.journal.IsRuleLocked(ctx, r.Name); isLocked || err != nil {
		return false, err
	}
	state, err := r.journal.GetRuleState(ctx, r.Name)
	return err == nil && state.HasDueEvents(), err
}

// Consume runs the rule's task on its events. It returns after IdleTimeout without events, when the rule is paused,
// when its endpoint is unavailable, or when ctx ends. In each case it first finishes and records the events that have
// started.
func (r *Rule) Consume(ctx context.Context) (event.ConsumerResult, error) {
	unlock, err := r.journal.LockRule(ctx, r.Name)
	if err != nil {
		return event.ConsumerResult{}, err
	}
	state, err := r.journal.GetRuleState(ctx, r.Name)
	if err == nil && state.HasDueEvents() {
		err = r.runConsumer(ctx, state)
	}
	unlock()
	if err != nil {
		return event.ConsumerResult{}, err
	}
	state, err = r.journal.GetRuleState(ctx, r.Name)
	if at, ok := state.GetNextWorkTime(); ok {
		return event.ConsumerResult{Wait: max(time.Until(at), time.Nanosecond)}, err
	}
	return event.ConsumerResult{}, err
}

func (r *Rule) runConsumer(ctx context.Context, state journal.RuleState) error {
	if r.task.Begin != nil {
		if err := r.task.Begin(ctx); err != nil {
			return err
		}
	}
	c := &consumer{Rule: r, resultRecorder: newResultRecorder(r, state), scheduler: newScheduler(r.task.BatchSize)}
	runCtx := context.WithoutCancel(ctx)
	ctx, c.stop = context.WithCancel(ctx)
	defer c.stop()
	context.AfterFunc(ctx, c.scheduler.close)

	var workers sync.WaitGroup
	for range r.Concurrency {
		workers.Go(func() { c.runTasks(ctx, runCtx) })
	}
	var readErr error
	workers.Go(func() {
		defer c.stop()
		if err := c.readEvents(ctx); ctx.Err() == nil {
			readErr = err
		}
	})
	finished := make(chan struct{})
	go func() { workers.Wait(); close(finished) }()
	err := c.flushResults(runCtx, finished)
	c.stop()
	<-finished
	return cmp.Or(err, c.close(runCtx), readErr)
}

// runTasks is the loop of one worker. startCtx ends when no more events may start, and runCtx outlives it.
func (c *consumer) runTasks(startCtx, runCtx context.Context) {
	var source *partition
	var hasFailed, mustStop bool
	for {
		var items []item
		source, items = c.scheduler.takeBatch(source, hasFailed)
		if source == nil || startCtx.Err() != nil {
			return
		}
		if c.limiter != nil && c.limiter.WaitN(startCtx, len(items)) != nil {
			return
		}
		if hasFailed, mustStop = c.runBatch(runCtx, items); mustStop {
			c.stop()
		}
	}
}

// runBatch runs the task on items and records the results. It parks invalid JSON without running the task.
// hasFailed is set if the task has returned an error other than DeferError for its first event.
func (c *consumer) runBatch(ctx context.Context, items []item) (hasFailed, mustStop bool) {
	startedAt := time.Now()
	events := make([]event.Event, 0, len(items))
	validItems := items[:0]
	for _, it := range items {
		if !c.task.Raw && !gjson.ValidBytes(it.Data) {
			c.record([]item{it}, startedAt, []error{retry.PermanentError{Cause: event.NewInvalidJSONError(it.Data)}})
			continue
		}
		validItems = append(validItems, it)
		events = append(events, it.Event)
	}
	switch {
	case len(validItems) == 0:
		return true, false
	case c.task.OrderKey != nil:
		return false, c.runInOrder(ctx, validItems[0], startedAt)
	}
	errs := c.runTask(ctx, events)
	if errs != nil && errs[0] != nil {
		_, isDeferral := errors.AsType[DeferError](errs[0])
		hasFailed = !isDeferral
	}
	return hasFailed, c.record(validItems, startedAt, errs)
}

func (c *consumer) runTask(ctx context.Context, events []event.Event) (errs []error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout.Duration)
	defer cancel()
	defer func() {
		// Without this, one event could crash the process again after each restart.
		if recovered := recover(); recovered != nil {
			errs = RepeatError(events, fmt.Errorf("the task panicked: %v", recovered))
		}
	}()
	return c.task.Run(ctx, events)
}

// flushResults commits results until finished is closed, and stops the consumer if the rule is paused.
func (c *consumer) flushResults(ctx context.Context, finished <-chan struct{}) error {
	pauseTicker := time.NewTicker(duePollInterval)
	defer pauseTicker.Stop()
	for {
		select {
		case <-finished:
			return nil
		case <-pauseTicker.C:
			if err := c.stopIfPaused(ctx); err != nil {
				return err
			}
		case <-c.recorded:
			if err := c.commit(ctx); err != nil {
				return err
			}
			time.Sleep(flushInterval)
		}
	}
}

func (c *consumer) stopIfPaused(ctx context.Context) error {
	state, err := c.journal.GetRuleState(ctx, c.Name)
	if state.Paused {
		c.stop()
	}
	return err
}
