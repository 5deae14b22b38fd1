package purge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// The purge rule forwards each event to one rule for each cache of the lowest layer, and those forward it to the next
// layer. Each cache thus has its own backlog, retries and outages. A cache merges equal requests, which removes the
// duplicates of this fan-out.

// batchSize is the batch size of the purge rule, which only forwards events.
const batchSize = 500

// noLayer is below all layers.
const noLayer = -1

// Caches has one rule for each configured cache.
type Caches struct {
	Rules []*rule.Rule

	settings config.Purge
	planner  Planner
	byName   map[string]*rule.Rule
}

// NewCaches returns the rules of the caches. They have the concurrency, timeout and retry policy of purgeRule.
func NewCaches(settings config.Purge, purgeRule config.Rule, eventJournal *journal.Journal, alerts rule.Alerts) *Caches {
	c := &Caches{settings: settings, planner: NewPlanner(settings.Entries), byName: map[string]*rule.Rule{}}
	for _, entry := range settings.Entries {
		for _, template := range entry.URIs {
			cacheRule := config.Rule{
				Name:        entry.GetRuleName(template),
				TaskType:    config.CacheTask,
				Concurrency: purgeRule.Concurrency,
				Timeout:     purgeRule.Timeout,
				Retry:       purgeRule.Retry,
			}
			if c.byName[cacheRule.Name] != nil {
				continue
			}
			destination := &cache{Caches: c, name: cacheRule.Name, sender: NewSender(settings)}
			task := rule.NewSingleEventTask(destination.run)
			if entry.Method == config.CloudflareMethod {
				task = newCloudflare(destination).newTask()
				cacheRule.Concurrency = 1
			}
			task.Effects = &destination.effects
			c.byName[cacheRule.Name] = rule.New(cacheRule, task, eventJournal, alerts)
			c.Rules = append(c.Rules, c.byName[cacheRule.Name])
		}
	}
	return c
}

// NewTask returns the task of a purge rule.
func (c *Caches) NewTask() rule.Task {
	effects := &rule.TaskEffects{}
	task := rule.Task{BatchSize: batchSize, Effects: effects, Run: func(_ context.Context, events []event.Event) []error {
		errs := make([]error, len(events))
		for i, e := range events {
			var p purge
			p, errs[i] = c.parse(e, effects)
			if len(p.requests) > 0 {
				c.forward(p, noLayer, e.ReceivedAt, effects)
			}
		}
		return errs
	}}
	if c.settings.Expiry.Duration > 0 {
		task.Select = addMissingTimes
	}
	return task
}

// addMissingTimes sets meta.dt, which EventBus omits since MediaWiki 1.45, to the timestamp of the Kafka record.
// ReceivedAt cannot hold that timestamp: it decides which requests merge, and so must be on this machine's clock.
func addMissingTimes(_ context.Context, events []event.Event) ([]event.Event, error) {
	for i, e := range events {
		if e.ProducedAt.Unix() <= 0 {
			continue
		}
		if meta := gjson.GetBytes(e.Data, "meta"); meta.Get("uri").Exists() && !meta.Get("dt").Exists() {
			member := e.ProducedAt.UTC().AppendFormat(nil, `"dt":"`+time.RFC3339Nano+`",`)
			events[i].Data = slices.Concat(e.Data[:meta.Index+1], member, e.Data[meta.Index+1:])
		}
	}
	return events, nil
}

// purge is a parsed event with its requests.
type purge struct {
	event.Event
	uri       string
	changedAt time.Time
	requests  []Request
}

// parse plans the requests of e. There are none if the purge has expired.
func (c *Caches) parse(e event.Event, effects *rule.TaskEffects) (p purge, err error) {
	meta := gjson.GetBytes(e.Data, "meta")
	p = purge{Event: e, uri: meta.Get("uri").Str, changedAt: cmp.Or(meta.Get("dt").Time(), e.ReceivedAt)}
	if p.uri == "" {
		return p, retry.PermanentError{Cause: errors.New("the event has no meta.uri")}
	}
	if expiry := c.settings.Expiry.Duration; expiry > 0 && time.Since(p.changedAt) > expiry {
		effects.CountOutcome(string(expired), 1)
		return p, nil
	}
	if p.requests, err = c.planner.Plan(p.uri, p.changedAt); err != nil {
		return p, retry.PermanentError{Cause: err}
	}
	if len(p.requests) == 0 {
		effects.CountOutcome(string(unmatched), 1)
	}
	return p, nil
}

// forward queues p for each cache in the next layer, which is the lowest layer of p.requests above completedLayer.
// The purge requests to those caches must start after notBefore.
func (c *Caches) forward(p purge, completedLayer int, notBefore time.Time, effects *rule.TaskEffects) {
	start := slices.IndexFunc(p.requests, func(r Request) bool { return r.Layer > completedLayer })
	if start < 0 {
		return
	}
	remaining := p.requests[start:]
	data := gjson.AppendJSONString([]byte(`{"meta":{"dt":"`+p.changedAt.Format(time.RFC3339Nano)+`","uri":`), p.uri)
	next := event.Event{ID: p.ID, Topic: p.Topic, ReceivedAt: notBefore, Data: append(data, "}}"...)}
	isForwarded := map[string]bool{}
	for _, r := range remaining[:countFirstLayer(remaining)] {
		if !isForwarded[r.Target] {
			isForwarded[r.Target] = true
			effects.Forward(c.byName[r.Target], next)
		}
	}
}
