// Package app builds wikiflow's object graph from the configuration, and runs the loops that connect its domains.
// It does not depend on Temporal: the loops that start workflows take a function as a parameter.
//
// Start with [Open], which every command that uses a data directory calls. [Daemon] adds what wikiflow serve and
// wikiflow worker need, and [Pipeline] holds the configured event sources, rules and maintenance tasks.
package app

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
)

// App is an open data directory with the objects that all commands share.
type App struct {
	Config  config.Config
	Version string
	Dir     *datadir.Dir
	Store   *Store
	// Wikis is not guarded, so it must not receive URLs from anonymous clients.
	Wikis   *mediawiki.Pool
	Manager *mirror.Manager
	Indexer *history.Indexer
}

// Open opens dataDirectory, and creates it if it does not exist. version is wikiflow's version, for User-Agent headers.
func Open(ctx context.Context, settings config.Config, dataDirectory, version string) (*App, error) {
	dir, err := OpenDataDirectory(ctx, dataDirectory, string(settings.Store.URL))
	if err != nil {
		return nil, err
	}
	configuredForge, err := forge.New(settings, dir.Coordinator)
	if err != nil {
		_ = dir.Close() // The configuration error is the one to report.
		return nil, err
	}
	a := &App{Config: settings, Version: version, Dir: dir, Store: NewStore(dir.DB, dir.Coordinator)}
	a.Wikis = mediawiki.NewPool(a.getPoolOptions())
	a.Manager = mirror.NewManager(dir, a.Store.WikiAccess, a.Wikis, configuredForge)
	a.Indexer = history.NewIndexer(dir, a.Manager)
	return a, nil
}

// Close closes the data directory.
func (a *App) Close() error { return a.Dir.Close() }

func (a *App) getPoolOptions() mediawiki.Options {
	return mediawiki.Options{Wikis: a.Config.Wikis, Limiter: a.Dir.Coordinator, Version: a.Version}
}

// WatchEviction calls onEvicted if other processes take over this process's leases. It returns then, or when ctx ends.
func (a *App) WatchEviction(ctx context.Context, onEvicted func(error)) {
	select {
	case <-a.Dir.Coordinator.Evicted():
		onEvicted(coordination.ErrEvicted)
	case <-ctx.Done():
	}
}

// HandleDamage returns err with a remedy if its cause is a damaged repository or store. It repairs the repository
// first if that is possible. Any other err, including nil, is returned unchanged.
func (a *App) HandleDamage(ctx context.Context, err error) error {
	return a.Store.DB.WrapDamage(a.Manager.RepairAfterError(ctx, err))
}

// NewCommandService returns the mirror service of a command. It accepts the URL of any wiki, and has no alerts or metrics.
func (a *App) NewCommandService(workflows service.Workflows) *service.Service {
	s := service.New(service.Options{Config: a.Config, Dir: a.Dir, Manager: a.Manager, Wikis: a.Wikis})
	s.Workflows = workflows
	return s
}

// NewCommandPipeline returns the configured pipeline for a command that inspects or pauses it.
// It has no alerts, so its sources and rules must not be run.
func (a *App) NewCommandPipeline() (*Pipeline, error) { return a.newPipeline(nil, nil) }

func (a *App) newPipeline(alerts rule.Alerts, onMirrorQueued func()) (*Pipeline, error) {
	return NewPipeline(PipelineOptions{
		Config:          a.Config,
		Store:           a.Store,
		Wikis:           a.Wikis,
		Alerts:          alerts,
		Version:         a.Version,
		ScriptDirectory: a.Dir.GetScriptsPath(),
		OnMirrorQueued:  onMirrorQueued,
	})
}

// CheckConfig returns the errors that settings would cause at the start of wikiflow serve. It reads the
// files that settings names, such as keys and scripts, but opens no data directory and no connection.
func CheckConfig(settings config.Config) error {
	if _, err := forge.New(settings, nil); err != nil {
		return err
	}
	pipeline, err := NewPipeline(PipelineOptions{Config: settings, Store: &Store{}, Wikis: mediawiki.NewPool(mediawiki.Options{})})
	if err != nil {
		return err
	}
	return pipeline.CheckRunnable()
}
