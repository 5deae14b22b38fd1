package main

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/wikiflow/wikiflow/api"
)

// shutdownTimeout is how long the HTTP requests in progress may take once a daemon begins to stop.
const shutdownTimeout = 5 * time.Second

// configureDaemon makes command call run until the process receives a signal, which is then not an error.
// Unlike other commands, a daemon logs with timestamps and levels.
func configureDaemon(g *globalOptions, command *cobra.Command, run commandFunc) {
	logAsJSON := command.Flags().Bool("log-json", false, "write the log as JSON lines instead of key=value pairs")
	command.Args = cobra.NoArgs
	command.RunE = func(command *cobra.Command, _ []string) error {
		slog.SetDefault(newDaemonLogger(g.getLogLevel(), *logAsJSON))
		err := g.withApp(command.Context(), run)
		if err == nil || command.Context().Err() != nil {
			return nil
		}
		if *logAsJSON {
			slog.Error("exiting after a fatal error", "error", err)
			return errReported
		}
		return err
	}
}

func newDaemonLogger(level slog.Level, asJSON bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// componentGroup runs the components of a daemon. Its context ends when one of them fails.
type componentGroup struct {
	*errgroup.Group
	ctx context.Context
}

func newComponentGroup(ctx context.Context) componentGroup {
	group, ctx := errgroup.WithContext(ctx)
	return componentGroup{Group: group, ctx: ctx}
}

// startLoop runs a component that cannot fail, and that returns at the latest when its context ends.
func (g componentGroup) startLoop(loop func(context.Context)) {
	g.Go(func() error {
		loop(g.ctx)
		return nil
	})
}

// serveHTTP serves handler on listener until ctx ends, and then waits up to shutdownTimeout for the requests in progress.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := api.NewServer(handler)
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}
	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	_ = server.Shutdown(shutdownCtx) // After a timeout, Close ends the remaining connections.
	return server.Close()
}
