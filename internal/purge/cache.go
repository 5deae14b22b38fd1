package purge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/dedupe"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// recordTTL is how long a successful request replaces the equal requests that were already queued when it started.
const recordTTL = 24 * time.Hour

// cache is the task that sends the requests for one cache. Its requests for an event must start after the event's
// ReceivedAt.
type cache struct {
	*Caches
	name    string
	sender  Sender
	effects rule.TaskEffects
	sent    dedupe.Cache
}

// prepare parses e, waits until its requests may start, and returns it with the requests for this cache.
func (c *cache) prepare(ctx context.Context, e event.Event) (purge, []Request, error) {
	p, err := c.parse(e, &c.effects)
	// Sleeping is acceptable because LayerDelay is short, and no later event is due earlier.
	if delay := min(time.Until(e.ReceivedAt), c.settings.LayerDelay.Duration); err == nil && delay > 0 {
		err = clock.Sleep(ctx, delay)
	}
	return p, slices.DeleteFunc(slices.Clone(p.requests), func(r Request) bool { return r.Target != c.name }), err
}

// newCondition returns the condition under which r is a duplicate: an equal request has started after requestedAt.
func newCondition(r Request, requestedAt time.Time) dedupe.Condition {
	parts := []string{r.Method, r.URL}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		parts = append(parts, name, r.Header[name][0])
	}
	return dedupe.Condition{Key: dedupe.NewKey(parts...), After: requestedAt, RecordTime: time.Now(), TTL: recordTTL}
}

// run sends the requests of an event. On a retry, those that have already succeeded are duplicates.
func (c *cache) run(ctx context.Context, e event.Event) (firstErr error) {
	p, requests, err := c.prepare(ctx, e)
	if err != nil {
		return err
	}
	for _, r := range requests {
		err := c.send(ctx, r, e.ReceivedAt)
		if transient, ok := retry.AsTransient(err); ok && transient.IsOutage {
			return err
		}
		firstErr = cmp.Or(firstErr, err) // The remaining requests are still sent.
	}
	if firstErr == nil {
		c.forwardToNextLayer(p, requests)
	}
	return firstErr
}

// send sends r unless it is a duplicate, and counts the outcome.
func (c *cache) send(ctx context.Context, r Request, requestedAt time.Time) error {
	outcome := merged
	err := c.sent.Do(ctx, []dedupe.Condition{newCondition(r, requestedAt)}, false, func() (err error) {
		outcome, err = c.sender.Send(ctx, r)
		return err
	})
	if errors.Is(err, dedupe.ErrUndecided) {
		outcome, err = c.sender.Send(ctx, r)
	}
	if err != nil && !errors.Is(err, dedupe.ErrDuplicate) {
		return err
	}
	c.effects.CountOutcome(string(outcome), 1)
	return nil
}

func (c *cache) forwardToNextLayer(p purge, completed []Request) {
	if len(completed) > 0 {
		c.forward(p, completed[0].Layer, time.Now().UTC().Add(c.settings.LayerDelay.Duration), &c.effects)
	}
}
