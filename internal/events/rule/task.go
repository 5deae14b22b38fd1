package rule

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
)

// Task is what a rule does with its events. Delivery is at least once: after a crash, Run receives again the events
// that were running or whose results were not yet committed.
type Task struct {
	// Select, if set, filters events before they are appended to the journal.
	Select func(context.Context, []event.Event) ([]event.Event, error)
	// Run returns an error for each event, or nil if all are done. An error costs an attempt, with these exceptions:
	//   - retry.PermanentError parks the event immediately.
	//   - retry.TransientError defers the event, and starts an outage if other events also have one or IsOutage is set.
	//     It does cost an attempt if the endpoint has accepted another event since this one first failed.
	//   - DeferError defers the event.
	Run func(context.Context, []event.Event) []error
	// BatchSize is the maximum number of events in one call of Run. The default is one.
	BatchSize int
	// Raw passes events to Run even if they are not JSON. Otherwise those are parked.
	Raw bool
	// Fair divides the rule's concurrency among its topics. Events then start in order only within their topic.
	Fair bool
	// OrderKey, if set, makes the task ordered, which requires a concurrency and a batch size of one. While a failed
	// event waits for its retry, all later events wait too. While an event is deferred or parked, so are the later
	// events with the same non-empty key.
	OrderKey func(event.Event) string
	// Attempts, if set, returns an event's maximum number of attempts, or zero for the rule's default.
	Attempts func(event.Event) int
	// Begin, if set, is called at the start of each consumer run. Another process may have consumed events since the
	// last one.
	Begin func(context.Context) error
	// Effects, if set, is committed together with the results.
	Effects *TaskEffects
}

// NewSingleEventTask returns a task that calls run for each event.
func NewSingleEventTask(run func(context.Context, event.Event) error) Task {
	return Task{Run: func(ctx context.Context, events []event.Event) []error { return []error{run(ctx, events[0])} }}
}

// RepeatError returns the result of a Run in which all events fail with err.
func RepeatError(events []event.Event, err error) []error {
	errs := make([]error, len(events))
	for i := range errs {
		errs[i] = err
	}
	return errs
}

// DeferError runs an event again after Delay. It does not count as an attempt, and the event uses no slot meanwhile.
type DeferError struct {
	Reason string
	Delay  time.Duration
}

func (e DeferError) Error() string { return e.Reason }

// NewDeferError returns a DeferError whose delay equals the event's age, limited to between 1 and 30 seconds.
func NewDeferError(e event.Event, reason string) error {
	return DeferError{Reason: reason, Delay: min(max(time.Since(e.ReceivedAt), time.Second), 30*time.Second)}
}
