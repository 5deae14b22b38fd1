package app

import (
	"context"
	"slices"
	"sync"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// RunRetries manages the RetryEvent workflows of all rules until ctx ends. The inbox has workflows only for parked events.
func (p *Pipeline) RunRetries(ctx context.Context, workflows rule.RetryWorkflows) {
	rules := slices.Clone(p.rules)
	if p.inboxRule != nil {
		rules = append(rules, p.inboxRule)
	}
	// A rule that is no longer configured runs no events, but its workflows must still follow a cancellation or a drop.
	for _, name := range p.listRulesWithFailures(ctx) {
		if !slices.ContainsFunc(rules, func(r *rule.Rule) bool { return r.Name == name }) {
			rules = append(rules, rule.New(config.Rule{Name: name}.WithDefaults(), rule.Task{}, p.opts.Store.Journal, p.opts.Alerts))
		}
	}
	var loops sync.WaitGroup
	for _, r := range rules {
		loops.Go(func() { r.RunRetries(ctx, workflows) })
	}
	loops.Wait()
}

// listRulesWithFailures repeats its query until that succeeds or ctx ends.
func (p *Pipeline) listRulesWithFailures(ctx context.Context) []string {
	var errorLogger retry.ErrorLogger
	for {
		names, err := p.opts.Store.Journal.ListRulesWithFailures(ctx)
		errorLogger.Log(ctx, err, "cannot list the rules that have failed events; retrying")
		if err == nil || clock.Sleep(ctx, rulePollInterval) != nil {
			return names
		}
	}
}
