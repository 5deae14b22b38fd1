package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/api"
	"github.com/wikiflow/wikiflow/internal/app"
)

func newIntakeCommand(g *globalOptions) *cobra.Command {
	command := &cobra.Command{
		Use:   "intake",
		Short: "Run only the HTTP endpoint that receives MediaWiki's events",
		Long: `Intake stores the events that MediaWiki's EventBus extension posts to
options.listen, or to a socket that systemd passes. MediaWiki never resends an
event, so run this command to keep receiving events while the service restarts.
It does not need Temporal. Run wikiflow serve --no-intake alongside it.`,
		Example: `  wikiflow intake --config wikiflow.yaml`,
	}
	configureDaemon(g, command, runIntake)
	return command
}

func runIntake(ctx context.Context, c *commandContext) error {
	intake, err := c.NewStandaloneIntake()
	if err != nil {
		return err
	}
	components := newComponentGroup(ctx)
	if err := startIntakeServer(components, c, intake.Inbox); err != nil {
		return err
	}
	components.startLoop(intake.RunForwarder)
	return components.Wait()
}

// startIntakeServer serves the intake in components. When their context ends, it finishes the requests in progress.
func startIntakeServer(components componentGroup, c *commandContext, inbox app.Inbox) error {
	listener, err := openIntakeListener(components.ctx, c.Config.Options.Listen)
	if err != nil {
		return fmt.Errorf("options.listen: %w; if wikiflow intake is running, give serve --no-intake", err)
	}
	intake := c.NewIntake(inbox)
	// The writer stops after the server, because the last requests wait for their events to be stored.
	writerCtx, stopWriter := context.WithCancel(context.WithoutCancel(components.ctx))
	components.startLoop(func(context.Context) { intake.Run(writerCtx) })
	components.Go(func() error {
		defer stopWriter()
		return serveHTTP(components.ctx, listener, api.NewIntake(intake, c.Config.Options.Secret))
	})
	slog.Info("the intake is at http://" + listener.Addr().String())
	return nil
}

// openIntakeListener returns the socket that systemd has passed to the process, or else listens on address.
func openIntakeListener(ctx context.Context, address string) (net.Listener, error) {
	inherited, err := activation.Listeners()
	if err != nil {
		return nil, err
	}
	if len(inherited) > 0 && inherited[0] != nil {
		return inherited[0], nil
	}
	return new(net.ListenConfig).Listen(ctx, "tcp", address)
}
