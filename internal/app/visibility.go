package app

import (
	"context"
	"slices"

	"github.com/wikiflow/wikiflow/internal/citations"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

// NewRouter returns the router that delivers the sources' events to the configured rules.
func (p *Pipeline) NewRouter() rule.Router {
	return rule.Router{Journal: p.opts.Store.Journal, Rules: p.routedRules, BeforeRouting: p.recordVisibilityChanges}
}

// recordVisibilityChanges applies the visibility changes in events to mirrors and citations, even if no rule selects them.
// It sends no request, so a backlog, a paused rule or an unavailable wiki cannot delay it.
func (p *Pipeline) recordVisibilityChanges(ctx context.Context, events []event.Event) error {
	var changes []change.Change
	for _, e := range events {
		if c, found := change.ParseVisibilityChange(e.Data); found {
			changes = append(changes, c)
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if err := service.RecordVisibilityChanges(ctx, p.opts.Store.Mirrors, changes); err != nil {
		return err
	}
	if err := citations.ApplyVisibilityChanges(ctx, p.opts.Store.Citations, changes); err != nil {
		return err
	}
	if !slices.ContainsFunc(changes, change.Change.HidesContent) {
		return nil
	}
	// The write-ahead log may still contain the event of the hidden edit, stored by the intake or for another rule.
	return p.opts.Store.DB.RequestWALTruncation(ctx)
}
