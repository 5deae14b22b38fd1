// Package rule selects events, appends them to the journal, and runs a task on them with concurrency, rate limits,
// retries and parking. Every kind of task uses this one implementation.
//
// Start with [Task], then [Router.Deliver] for how events arrive and [Rule.Consume] for how they run.
// [Rule.RunRetries] hands the events that fail to Temporal.
package rule

import (
	"cmp"
	"context"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/time/rate"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
)

// Alerts raises operator alerts. alert.Alerter implements it.
type Alerts interface {
	Raise(kind alert.Kind, message string)
}

// Rule is a configured rule with its task. It is safe for concurrent use.
type Rule struct {
	config.Rule
	// IdleTimeout is how long Consume waits for more events before it returns.
	IdleTimeout time.Duration
	// RetriesWithoutWorkflows stores the time of each retry in the journal, for a rule that must work without Temporal.
	RetriesWithoutWorkflows bool
	// Appended is signalled when this process has appended events for the rule.
	Appended chan struct{}

	task            Task
	journal         *journal.Journal
	alerts          Alerts
	match, matchNot matcher
	limiter         *rate.Limiter
	// wake is the same signal as Appended, for a consumer in this process.
	wake chan struct{}
	// retriesChanged is signalled when this process may have given RunRetries work.
	retriesChanged chan struct{}
	// failureLogLimiter keeps a flood of failures out of the log.
	failureLogLimiter *rate.Limiter
}

// New returns a rule that runs task on the events that settings select.
func New(settings config.Rule, task Task, eventJournal *journal.Journal, alerts Alerts) *Rule {
	r := &Rule{
		Rule:        settings,
		IdleTimeout: 5 * time.Second,
		Appended:    make(chan struct{}, 1),
		task:        task,
		journal:     eventJournal,
		alerts:      alerts,
		match:       newMatcher(settings.Match),
		matchNot:    newMatcher(settings.MatchNot),
		wake:        make(chan struct{}, 1),

		retriesChanged:    make(chan struct{}, 1),
		failureLogLimiter: rate.NewLimiter(1, 100),
	}
	if task.Effects == nil {
		r.task.Effects = &TaskEffects{}
	}
	r.task.BatchSize = max(task.BatchSize, 1)
	if r.RateLimit > 0 {
		// The burst is small, because a burst of RateLimit would let twice the limit start within one interval.
		r.task.BatchSize = min(r.task.BatchSize, max(r.RateLimit/20, 1))
		r.limiter = rate.NewLimiter(rate.Limit(float64(r.RateLimit)/r.RateInterval.Seconds()), r.task.BatchSize)
	}
	return r
}

// NotifyAppended signals that this process has appended events for the rule.
func (r *Rule) NotifyAppended() {
	notify(r.wake)
	notify(r.Appended)
}

func (r *Rule) getMaxAttempts(e event.Event) int {
	if r.task.Attempts == nil {
		return r.Retry.Attempts
	}
	return cmp.Or(r.task.Attempts(e), r.Retry.Attempts)
}

// IsFair reports whether each topic has its own partition.
func (r *Rule) IsFair() bool { return r.task.Fair }

func (r *Rule) getPartition(e event.Event) journal.Partition {
	if r.task.Fair {
		return journal.Partition{Rule: r.Name, Name: e.Topic}
	}
	return journal.Partition{Rule: r.Name}
}

// filterEvents returns the events that the rule selects. An event that is not JSON is selected by its topic alone, so
// that it is parked instead of dropped.
func (r *Rule) filterEvents(ctx context.Context, events []event.Event) (selected []event.Event, err error) {
	var invalid []event.Event
	lastTopic, matchesTopic := "", r.MatchesTopic("")
	for _, e := range events {
		if e.Topic != lastTopic {
			lastTopic, matchesTopic = e.Topic, r.MatchesTopic(e.Topic)
		}
		switch {
		case !matchesTopic:
		case (r.match != nil || r.matchNot != nil || r.task.Select != nil) && !gjson.ValidBytes(e.Data):
			invalid = append(invalid, e)
		case r.match.matches(e.Data) && (r.matchNot == nil || !r.matchNot.matches(e.Data)):
			selected = append(selected, e)
		}
	}
	if r.task.Select != nil && len(selected) > 0 {
		selected, err = r.task.Select(ctx, selected)
	}
	return append(selected, invalid...), err
}

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
