package app

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/events/webhook"
	"github.com/wikiflow/wikiflow/internal/jobs"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

// newTask returns the task that a rule runs on its events.
func (p *Pipeline) newTask(settings config.Rule) rule.Task {
	switch settings.TaskType {
	case config.JobTask:
		return jobs.NewTask(p.opts.Config.JobRunner, settings.Name, p.opts.Store.Journal, p.opts.Alerts, p.jobMetrics)
	case config.PurgeTask:
		return p.caches.NewTask()
	case config.MirrorTask:
		handler := service.EventHandler{
			Catalog:  p.opts.Store.Mirrors,
			Wikis:    p.opts.Wikis,
			Contact:  p.opts.Config.Contact,
			OnQueued: p.opts.OnMirrorQueued,
		}
		return handler.NewTask()
	case config.CitationsTask:
		return p.citationTracker.NewTask()
	case config.LuaTask:
		return p.loadScript("the script of the rule "+settings.Name, settings.Script).NewTask(settings.Name)
	case config.WebhookTask:
		return webhook.NewTask(settings)
	default:
		// A rule with taskType: count only counts its events, which the journal does for every rule.
		return rule.NewSingleEventTask(func(context.Context, event.Event) error { return nil })
	}
}
