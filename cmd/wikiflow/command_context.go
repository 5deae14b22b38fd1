package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/platform/temporalserver"
	"github.com/wikiflow/wikiflow/worker"
)

// commandContext has the dependencies of a command that uses the data directory.
type commandContext struct {
	*app.App
	console *console.Console
	runtime *lazyRuntime
	mirrors *service.Foreground
}

// commandFunc is the body of a command that uses the data directory.
type commandFunc func(context.Context, *commandContext) error

// withApp opens the data directory, calls run, and closes the directory. The context of run is also canceled
// if Temporal fails permanently or the process is evicted from the store, and withApp then returns that cause.
func (g *globalOptions) withApp(ctx context.Context, run commandFunc) (err error) {
	settings, err := g.loadConfig()
	if err != nil {
		return err
	}
	if g.dataDirectory == "" {
		return newUsageError("--data is empty")
	}
	application, err := app.Open(ctx, settings, g.dataDirectory, version)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, application.Close()) }()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go application.WatchEviction(ctx, cancel)
	c := g.newCommandContext(ctx, application, cancel)
	defer c.runtime.stop()

	err = run(ctx, c)
	if err != nil && ctx.Err() != nil {
		// The cause may be an error of Temporal's own SQLite file, which HandleDamage would attribute to the store.
		return context.Cause(ctx)
	}
	return application.HandleDamage(ctx, err)
}

// withExistingApp is like withApp, but fails instead of creating the directory of --data.
// Otherwise, a mistyped path would look like a store with no contents.
func (g *globalOptions) withExistingApp(ctx context.Context, run commandFunc) error {
	_, err := os.Stat(g.dataDirectory)
	if g.dataDirectory == "" || g.dataDirectory == defaultDataDirectory || !errors.Is(err, fs.ErrNotExist) {
		return g.withApp(ctx, run)
	}
	settings, err := g.loadConfig()
	if err != nil {
		return err
	}
	// A shared store has its contents regardless of the directory.
	if settings.Store.URL == "" {
		return fmt.Errorf("the data directory %s does not exist", g.dataDirectory)
	}
	return g.withApp(ctx, run)
}

func (g *globalOptions) newCommandContext(ctx context.Context, application *app.App, onFailure func(error)) *commandContext {
	runtime := newLazyRuntime(ctx, worker.Options{
		Dir:             application.Dir,
		Store:           application.Store,
		Manager:         application.Manager,
		Indexer:         application.Indexer,
		TemporalAddress: g.temporalAddress,
		Version:         version,
		StartServer:     temporalserver.Start,
		OnFailure:       onFailure,
	})
	c := &commandContext{App: application, console: g.console, runtime: runtime}
	c.mirrors = &service.Foreground{Service: application.NewCommandService(runtime), RunSync: c.runSync, Notify: g.console.PrintNotice}
	return c
}
