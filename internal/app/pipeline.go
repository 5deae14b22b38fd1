package app

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/citations"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/jobs"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/purge"
	"github.com/wikiflow/wikiflow/internal/script"
)

const (
	// rulePollInterval limits the delay for work that no event in this process announces,
	// such as a manual retry, a resumed rule or a lost workflow.
	rulePollInterval = time.Second
	// minWakeInterval gives a rule's consumer time to start before its workflow is signaled again.
	minWakeInterval = 100 * time.Millisecond
)

// PipelineOptions are the dependencies of a Pipeline.
type PipelineOptions struct {
	Config  config.Config
	Store   *Store
	Wikis   *mediawiki.Pool
	Alerts  rule.Alerts
	Version string
	// ScriptDirectory is the directory for the files that Lua scripts write.
	ScriptDirectory string
	// OnMirrorQueued is called after an event has added a mirror to the sync queue.
	OnMirrorQueued func()
}

// Pipeline holds the configured event sources, rules and maintenance tasks. It is safe for concurrent use.
type Pipeline struct {
	// Scripts loads and runs all Lua scripts.
	Scripts script.Host
	// ScriptEndpoint serves the script of scripts.http. It is nil if that key is not set.
	ScriptEndpoint *script.Endpoint
	// ScriptError joins the errors of the scripts that cannot be loaded. If it is set, the rules
	// must not be run, but they can still receive events and be inspected or paused.
	ScriptError error

	opts PipelineOptions
	// routedRules are the rules of the configuration, which receive events from the sources.
	routedRules []*rule.Rule
	// rules are routedRules and the internal rules, which receive events from other rules' tasks.
	rules []*rule.Rule
	// inboxRule is nil until NewInbox is called.
	inboxRule        *rule.Rule
	citationTracker  *citations.Tracker
	caches           *purge.Caches
	jobMetrics       *jobs.Metrics
	maintenanceTasks map[string]maintenanceTask
	sources          []source.Source
	cluster          source.Cluster
}

// NewPipeline builds the pipeline of opts.Config. It opens no connection and starts nothing.
func NewPipeline(opts PipelineOptions) (*Pipeline, error) {
	settings := opts.Config
	if err := settings.CheckUnusedSections(); err != nil {
		return nil, err
	}
	p := &Pipeline{opts: opts, jobMetrics: jobs.NewMetrics(), maintenanceTasks: map[string]maintenanceTask{}}
	if settings.TracksCitations() {
		p.addCitationTracker()
	}
	if purgeRule := settings.FindRuleByTask(config.PurgeTask); purgeRule != nil {
		p.caches = purge.NewCaches(settings.Purge, *purgeRule, opts.Store.Journal, opts.Alerts)
		p.rules = append(p.rules, p.caches.Rules...)
	}
	p.addScripts()
	if err := p.addRelays(); err != nil {
		return nil, err
	}
	for _, ruleSettings := range settings.Rules {
		p.routedRules = append(p.routedRules, rule.New(ruleSettings, p.newTask(ruleSettings), opts.Store.Journal, opts.Alerts))
	}
	p.rules = append(p.rules, p.routedRules...)
	if err := p.addSources(); err != nil {
		return nil, err
	}
	return p, nil
}

// CheckRunnable returns an error if a script cannot be loaded or a secret of the configuration is missing.
func (p *Pipeline) CheckRunnable() error {
	return errors.Join(p.ScriptError, p.opts.Config.CheckSecrets())
}

// GetStore returns the pipeline's store.
func (p *Pipeline) GetStore() *Store { return p.opts.Store }

// ListRules returns the configured rules and the internal ones.
func (p *Pipeline) ListRules() []*rule.Rule { return p.rules }

// FindRule returns the rule with the given name, or nil.
func (p *Pipeline) FindRule(name string) *rule.Rule {
	if i := slices.IndexFunc(p.rules, func(r *rule.Rule) bool { return r.Name == name }); i >= 0 {
		return p.rules[i]
	}
	return nil
}

// WakeFunc signals the workflow of the rule ruleName, and starts the workflow if it is not running.
type WakeFunc func(ctx context.Context, ruleName string) error

// RunRules calls wake for each rule once at the start, and then whenever the rule has due events and no consumer, until ctx ends.
func (p *Pipeline) RunRules(ctx context.Context, wake WakeFunc) {
	var loops sync.WaitGroup
	for _, r := range p.rules {
		loops.Go(func() { watchRule(ctx, r, wake) })
	}
	loops.Wait()
}

func watchRule(ctx context.Context, r *rule.Rule, wake WakeFunc) {
	ticker := time.NewTicker(rulePollInterval)
	defer ticker.Stop()
	var errorLogger retry.ErrorLogger
	isStarted := false
	for ctx.Err() == nil {
		needsConsumer, err := r.NeedsConsumer(ctx)
		if err == nil && (needsConsumer || !isStarted) {
			err = wake(ctx, r.Name)
			isStarted = err == nil
		}
		errorLogger.Log(ctx, err, "cannot wake a rule's workflow; retrying", "rule", r.Name)
		_ = clock.Sleep(ctx, minWakeInterval) // The loop condition checks ctx.
		select {
		case <-r.Appended:
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
