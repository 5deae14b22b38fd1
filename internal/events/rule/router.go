package rule

import (
	"context"
	"slices"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
)

// Router appends events to the journals of the rules that select them.
type Router struct {
	Journal *journal.Journal
	Rules   []*Rule
	// Durable makes Deliver wait for the disk. It is for a source that cannot resend an event.
	Durable bool
	// BeforeRouting, if set, receives all events before any is stored. If it fails, none is stored. It must be
	// idempotent.
	BeforeRouting func(context.Context, []event.Event) error
	// Supplement, if set, returns the events that a rule needs even if its topics and match conditions do not select them.
	Supplement func(*Rule, []event.Event) []event.Event
	// SupplementOnlyTopics reach a rule through Supplement alone.
	SupplementOnlyTopics []string
}

// Deliver stores events and their source's report in one transaction.
func (r Router) Deliver(ctx context.Context, report journal.SourceReport, events []event.Event) error {
	_, err := r.Route(ctx, report, events)
	return err
}

// Route is Deliver, and also returns the indexes of the events that no rule selects.
func (r Router) Route(ctx context.Context, report journal.SourceReport, events []event.Event) (unmatched []int, err error) {
	if r.BeforeRouting != nil {
		if err := r.BeforeRouting(ctx, events); err != nil {
			return nil, err
		}
	}
	eventsByRule, unmatched, err := r.assign(ctx, events)
	if err != nil {
		return nil, err
	}
	eventsByPartition := map[journal.Partition][]event.Event{}
	for rule, assigned := range eventsByRule {
		for _, e := range assigned {
			partition := rule.getPartition(e)
			eventsByPartition[partition] = append(eventsByPartition[partition], e)
		}
	}
	report.Unmatched += int64(len(unmatched))
	if err := r.Journal.Append(ctx, report, eventsByPartition, r.Durable); err != nil {
		return nil, err
	}
	for rule := range eventsByRule {
		rule.NotifyAppended()
	}
	return unmatched, nil
}

// FindUnmatched returns the indexes of the events that no rule selects. It stores nothing.
func (r Router) FindUnmatched(ctx context.Context, events []event.Event) ([]int, error) {
	_, unmatched, err := r.assign(ctx, events)
	return unmatched, err
}

func (r Router) assign(ctx context.Context, events []event.Event) (eventsByRule map[*Rule][]event.Event, unmatched []int, _ error) {
	selectable := events
	if len(r.SupplementOnlyTopics) > 0 {
		selectable = slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool {
			return slices.Contains(r.SupplementOnlyTopics, e.Topic)
		})
	}
	eventsByRule = map[*Rule][]event.Event{}
	matched := make(map[string]bool, len(events))
	for _, rule := range r.Rules {
		selected, err := rule.filterEvents(ctx, selectable)
		if err == nil && r.Supplement != nil {
			selected, err = rule.appendSupplement(ctx, selected, r.Supplement(rule, events))
		}
		if err != nil {
			return nil, nil, err
		}
		if len(selected) > 0 {
			eventsByRule[rule] = selected
		}
		for _, e := range selected {
			matched[e.ID] = true
		}
	}
	for i, e := range events {
		if !matched[e.ID] {
			unmatched = append(unmatched, i)
		}
	}
	return eventsByRule, unmatched, nil
}

// appendSupplement appends the events of supplement that are not in selected and that the task's Select keeps.
func (r *Rule) appendSupplement(ctx context.Context, selected, supplement []event.Event) (_ []event.Event, err error) {
	if len(supplement) == 0 {
		return selected, nil
	}
	selectedIDs := make(map[string]bool, len(selected))
	for _, e := range selected {
		selectedIDs[e.ID] = true
	}
	supplement = slices.DeleteFunc(supplement, func(e event.Event) bool { return selectedIDs[e.ID] })
	if r.task.Select != nil && len(supplement) > 0 {
		supplement, err = r.task.Select(ctx, supplement)
	}
	return append(selected, supplement...), err
}
