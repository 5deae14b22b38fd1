package app

import (
	"context"
	"errors"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const idlePollInterval = time.Second

// WaitUntilIdle returns nil when no process has had work for idleDuration, or an error when ctx ends.
// An error of the store counts as work, because the store may contain some.
func (p *Pipeline) WaitUntilIdle(ctx context.Context, idleDuration time.Duration) error {
	var previousWorkTime time.Time
	lastBusyAt := time.Now()
	for time.Since(lastBusyAt) < idleDuration {
		if err := clock.Sleep(ctx, min(idlePollInterval, idleDuration)); err != nil {
			return err
		}
		hasQueuedMirrors, mirrorUpdatedAt, mirrorErr := p.opts.Store.Mirrors.GetQueueStatus(ctx)
		eventCompletedAt, journalErr := p.opts.Store.Journal.GetLastCompletionTime(ctx)
		hasOtherWork, otherErr := p.HasWork(ctx)

		// A later time reveals work that started and finished between two polls.
		workTime := getLaterTime(mirrorUpdatedAt, eventCompletedAt)
		hasWorked := !previousWorkTime.IsZero() && workTime.After(previousWorkTime)
		if hasQueuedMirrors || hasOtherWork || hasWorked || errors.Join(mirrorErr, journalErr, otherErr) != nil {
			lastBusyAt = time.Now()
		}
		previousWorkTime = workTime
	}
	return nil
}

// HasWork reports whether a rule that is not paused has a backlog or a due event, or a maintenance task is due.
// It returns true together with any error.
func (p *Pipeline) HasWork(ctx context.Context) (bool, error) {
	for _, r := range p.rules {
		state, err := p.opts.Store.Journal.GetRuleState(ctx, r.Name)
		if err != nil {
			return true, err
		}
		dueAt, hasEvents := state.GetNextWorkTime()
		if hasEvents && (state.Backlog > 0 || time.Until(dueAt) <= 0) {
			return true, nil
		}
	}
	for _, task := range p.maintenanceTasks {
		if isDue, err := task.isDue(ctx); isDue || err != nil {
			return true, err
		}
	}
	return false, nil
}
