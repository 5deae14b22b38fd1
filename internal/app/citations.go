package app

import (
	"context"
	"net/mail"

	"github.com/wikiflow/wikiflow/internal/citations"
	"github.com/wikiflow/wikiflow/internal/citations/crossref"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
)

// addCitationTracker adds the tracker, its maintenance tasks and, if citations.push is set, the internal rule that pushes deltas.
func (p *Pipeline) addCitationTracker() {
	settings, store := p.opts.Config, p.opts.Store
	tracker := citations.New(citations.Options{
		Config:      settings,
		Catalog:     store.Citations,
		Coordinator: store.Coordinator,
		Journal:     store.Journal,
		WikiAccess:  store.WikiAccess,
		Wikis:       p.opts.Wikis,
		Alerts:      p.opts.Alerts,
	})
	p.citationTracker = tracker
	if push := settings.Citations.Push; push != nil {
		pushRule := rule.New(push.BuildRule(), tracker.NewPushTask(), store.Journal, p.opts.Alerts)
		p.rules = append(p.rules, pushRule)
		tracker.OnPushQueued = pushRule.NotifyAppended
	}

	// The names of the tasks are part of workflow IDs and lease names, so they must not change.
	p.AddMaintenanceTask("hidings", tracker.IsRecheckDue, tracker.Recheck)
	p.AddMaintenanceTask("index", store.Citations.HasUnindexedPages, tracker.IndexCitations)
	if !settings.Citations.Crossref.Disabled {
		client := p.newCrossrefClient()
		p.AddMaintenanceTask("crossref", tracker.IsLookupDue, func(ctx context.Context) error { return tracker.LookUpWorks(ctx, client) })
	}
}

func (p *Pipeline) newCrossrefClient() *crossref.Client {
	settings := p.opts.Config
	client := &crossref.Client{
		URL:         settings.Citations.Crossref.URL,
		UserAgent:   mediawiki.FormatUserAgent(p.opts.Version, settings.Contact),
		RateLimiter: p.opts.Store.Coordinator,
	}
	if contact, err := mail.ParseAddress(settings.Contact); err == nil {
		client.Mailto = contact.Address
	}
	return client
}
