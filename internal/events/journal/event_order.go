package journal

import (
	"context"
	"math"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// HasEarlierDeferredEvent reports whether a deferred or parked event of rule has the same OrderKey as e and precedes
// it. Every deferred event precedes the events that are still in batches.
func (j *Journal) HasEarlierDeferredEvent(ctx context.Context, rule string, e event.Deferred) (bool, error) {
	number := e.Number
	if number == 0 {
		number = math.MaxInt64
	}
	return j.db.Readers.SelectOne(ctx, db.OneColumn[bool], `SELECT EXISTS (SELECT 1 FROM held_events
		WHERE order_key <> '' AND order_key = $2 AND id < $3 AND rule || '' = $1)`, rule, e.OrderKey, number)
}

// wakeOrderedEvents makes the deferred events of ordered rules due, except those that await a retry. $1 is the time.
const wakeOrderedEvents = `UPDATE held_events SET due_at = $1
	WHERE order_key <> '' AND NOT parked AND due_at > $1 AND due_at < ` + awaitingRetry

// WakeDeferredEvents makes the deferred events whose key is orderKey due.
func (j *Journal) WakeDeferredEvents(ctx context.Context, orderKey string) error {
	return j.db.Exec(ctx, wakeOrderedEvents+` AND order_key = $2`, db.NowMillis(), orderKey)
}

// GetEventInRetry returns an event of rule whose attempt has failed and whose retry has no result yet, or db.ErrNotFound.
func (j *Journal) GetEventInRetry(ctx context.Context, rule string) (event.Deferred, error) {
	return j.db.Readers.SelectOne(ctx, deferredColumns, `SELECT `+deferredFields+` FROM held_events
		WHERE rule = $1 AND parked = FALSE AND (is_released OR due_at = `+awaitingRetry+`) LIMIT 1`, rule)
}

// WakeOrderedEvents makes the deferred events of all ordered rules due.
func WakeOrderedEvents(tx *db.Tx) { tx.Exec(wakeOrderedEvents, db.NowMillis()) }
