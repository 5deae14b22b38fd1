package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/journal"
)

// The states of a rule.
const (
	RuleRunning = "running"
	RulePaused  = "paused"
	RuleWaiting = "waiting"
	// RuleRemoved is the state of a rule that still has events but is no longer in the configuration.
	RuleRemoved = "removed"
)

// Status is the state of all rules and sources. It covers all processes that share the store.
type Status struct {
	Rules   []RuleStatus          `json:"rules"`
	Sources []journal.SourceState `json:"sources"`
}

// RuleStatus is the state and the counters of one rule.
type RuleStatus struct {
	Name  string `json:"name"`
	Task  string `json:"task"`
	State string `json:"state"`
	// Detail is the error of the unavailable endpoint, in the state RuleWaiting.
	Detail string `json:"detail,omitempty"`
	// Backlog counts the events that are neither completed nor dead-lettered. Deferred counts those of them that have a due time.
	Backlog  int64 `json:"backlog"`
	Deferred int64 `json:"deferred"`
	// OldestSeconds is the age of the backlog's oldest event.
	OldestSeconds float64 `json:"oldest_seconds"`
	// OverdueSeconds is the time since the oldest due event became due. Unlike OldestSeconds, it excludes deferrals.
	OverdueSeconds float64 `json:"-"`
	// Rate is the number of events that were recently completed per second.
	Rate     float64 `json:"rate"`
	Done     int64   `json:"done"`
	Failures int64   `json:"failures"`
	Parked   int64   `json:"parked"`
	// Outcomes are the counters of the rule's task, such as the number of duplicate jobs.
	Outcomes map[string]int64 `json:"outcomes,omitempty"`
}

// GetStatus reads the state of all rules and sources from the store. The rules are sorted by name.
func (p *Pipeline) GetStatus(ctx context.Context) (Status, error) {
	rules, err := p.listRuleStatuses(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Rules: rules, Sources: []journal.SourceState{}}
	for _, s := range p.sources {
		state, err := p.opts.Store.Journal.GetSourceState(ctx, s.Name)
		if err != nil {
			return Status{}, err
		}
		status.Sources = append(status.Sources, state)
	}
	return status, nil
}

func (p *Pipeline) listRuleStatuses(ctx context.Context) ([]RuleStatus, error) {
	allCounts, err := p.opts.Store.Journal.ListRuleCounts(ctx)
	if err != nil {
		return nil, err
	}
	outcomesByRule, err := p.opts.Store.Journal.GetOutcomeCounts(ctx)
	if err != nil {
		return nil, err
	}
	// A rule that has never received an event has no row in the store.
	taskTypes := p.getTaskTypesByRule()
	for name := range taskTypes {
		if !slices.ContainsFunc(allCounts, func(c journal.RuleCounts) bool { return c.Name == name }) {
			allCounts = append(allCounts, journal.RuleCounts{Name: name})
		}
	}

	statuses := []RuleStatus{}
	for _, counts := range allCounts {
		status := newRuleStatus(counts, taskTypes[counts.Name])
		if status.State == RuleRemoved && status.Backlog+status.Parked == 0 {
			continue
		}
		status.Outcomes = outcomesByRule[counts.Name]
		statuses = append(statuses, status)
	}
	slices.SortFunc(statuses, func(a, b RuleStatus) int { return cmp.Compare(a.Name, b.Name) })
	return statuses, nil
}

// getTaskTypesByRule maps the name of each rule, including the inbox, to its task type.
func (p *Pipeline) getTaskTypesByRule() map[string]string {
	taskTypes := map[string]string{}
	for _, r := range p.rules {
		taskTypes[r.Name] = r.TaskType
	}
	if settings := p.opts.Config; settings.Options.Listen != "" {
		taskTypes[config.IntakeRule] = "route"
		if settings.Kafka.IsEnabled() {
			taskTypes[config.IntakeRule] = "forward"
		}
	}
	return taskTypes
}

// newRuleStatus converts a rule's stored counts. taskType is empty if the rule is not configured.
func newRuleStatus(counts journal.RuleCounts, taskType string) RuleStatus {
	status := RuleStatus{
		Name:     counts.Name,
		Task:     taskType,
		State:    RuleRunning,
		Backlog:  counts.Backlog + counts.Deferred,
		Deferred: counts.Deferred,
		Rate:     math.Round(counts.Rate*10) / 10,
		Done:     counts.Done,
		Failures: counts.Failures,
		Parked:   counts.Parked,
	}
	if !counts.DueSince.IsZero() {
		status.OverdueSeconds = max(time.Since(counts.DueSince), 0).Seconds()
	}
	if !counts.Oldest.IsZero() {
		status.OldestSeconds = time.Since(counts.Oldest).Round(time.Millisecond).Seconds()
	}
	switch {
	case taskType == "":
		status.State = RuleRemoved
	case counts.Paused:
		status.State = RulePaused
	case counts.WaitingFor != "" && status.Backlog > 0:
		status.State = RuleWaiting
		status.Detail = counts.WaitingFor
		if delay := time.Until(counts.WaitingUntil); delay > time.Minute {
			status.Detail += fmt.Sprintf("; next attempt in %s", delay.Round(time.Second))
		}
	}
	return status
}

// ErrRuleNotConfigured is returned for the name of a rule that is not in the configuration.
var ErrRuleNotConfigured = errors.New("the configuration has no such rule")

// SetPaused pauses or resumes the rule name. A paused rule finishes the events that it has already started.
func (p *Pipeline) SetPaused(ctx context.Context, name string, paused bool) error {
	if p.getTaskTypesByRule()[name] == "" {
		return ErrRuleNotConfigured
	}
	return p.opts.Store.Journal.SetPaused(ctx, name, paused)
}

// CheckRuleExists returns an error unless name is a rule of the configuration or has a row in the store.
func (a *App) CheckRuleExists(ctx context.Context, name string) error {
	if slices.ContainsFunc(a.Config.Rules, func(r config.Rule) bool { return r.Name == name }) {
		return nil
	}
	stored, err := a.Store.Journal.ListRuleCounts(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(stored, func(r journal.RuleCounts) bool { return r.Name == name }) {
		return nil
	}
	return fmt.Errorf("there is no rule named %q; wikiflow status lists all rules", name)
}
