package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/api"
	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/worker"
)

const defaultTemporalUIPort = 8233

// errIdle stops the components of a worker that has reached --idle-exit.
var errIdle = errors.New("idle")

// serveOptions are the flags of the commands serve and worker.
type serveOptions struct {
	listenAddress  string
	temporalUIPort int
	idleTimeout    time.Duration
	noIntake       bool
	// isWorkerOnly omits the web pages, the API and all event sources.
	isWorkerOnly bool
}

func newServeCommand(g *globalOptions) *cobra.Command {
	opts := &serveOptions{}
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the service: the web form, the API, the event sources and a worker",
		Long: `Serve lets anyone mirror a public page through a web form or a JSON API. It pushes
the repositories to the configured forge, or serves them itself if there is none.
It also reads the configured event sources and runs the rules.`,
		Example: `  wikiflow serve
  wikiflow serve --listen :8080 --config wikiflow.yaml`,
	}
	opts.configureCommand(g, command)
	command.Flags().StringVar(&opts.listenAddress, "listen", "127.0.0.1:8080", "the `host:port` of the web form and the API")
	command.Flags().BoolVar(&opts.noIntake, "no-intake", false, "do not listen on options.listen, because a separate wikiflow intake does")
	return command
}

func newWorkerCommand(g *globalOptions) *cobra.Command {
	opts := &serveOptions{isWorkerOnly: true}
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run the service's syncs and rules, without its web form, API and event sources",
		Example: `  wikiflow worker --listen 127.0.0.1:9090
  wikiflow worker --temporal temporal:7233 --config wikiflow.yaml --idle-exit 10m`,
	}
	opts.configureCommand(g, command)
	command.Flags().DurationVar(&opts.idleTimeout, "idle-exit", 0, "exit with code 0 after this `duration` without work, such as 10m")
	command.Flags().StringVar(&opts.listenAddress, "listen", "", "serve /healthz, /readyz and /metrics on this `host:port`")
	return command
}

func (o *serveOptions) configureCommand(g *globalOptions, command *cobra.Command) {
	command.Flags().IntVar(&o.temporalUIPort, "temporal-ui-port", defaultTemporalUIPort,
		"the loopback `port` of the embedded Temporal server's web UI; 0 disables it")
	configureDaemon(g, command, o.runDaemon)
}

func (o *serveOptions) runDaemon(ctx context.Context, c *commandContext) error {
	if err := o.checkPrerequisites(c); err != nil {
		return err
	}
	componentsCtx, stopComponents := context.WithCancel(ctx)
	defer stopComponents()
	components := newComponentGroup(componentsCtx)
	// The intake stops last, because the jobs that are still running post further jobs to it.
	intakeCtx, stopIntake := context.WithCancel(context.WithoutCancel(ctx))
	defer stopIntake()
	intakeComponents := newComponentGroup(intakeCtx)
	context.AfterFunc(intakeComponents.ctx, stopComponents)

	startErr := o.startComponents(c, components, intakeComponents)
	if startErr != nil {
		stopComponents()
	}
	runErr := components.Wait()
	c.runtime.stop()
	stopIntake()
	if startErr == nil && errors.Is(runErr, errIdle) {
		slog.Info("the worker is exiting because it is idle", "idle", o.idleTimeout)
		runErr = nil
	}
	intakeErr := intakeComponents.Wait()
	return cmp.Or(startErr, runErr, intakeErr, ctx.Err())
}

// checkPrerequisites returns an error if the daemon cannot run, and logs the configuration's warnings.
func (o *serveOptions) checkPrerequisites(c *commandContext) error {
	if o.idleTimeout < 0 {
		return newUsageError("--idle-exit is negative")
	}
	if err := c.Config.CheckSecrets(); err != nil {
		return err
	}
	if servesClones := !o.isWorkerOnly && c.Manager.GetForge() == nil; servesClones {
		if _, err := exec.LookPath("git"); err != nil {
			return errors.New("git is not installed; the service needs it to serve clones, unless a forge is configured")
		}
	}
	if !mediawiki.IsReachableContact(c.Config.Contact) && c.Config.FindRuleByTask(config.JobTask) == nil {
		slog.Info("Wikimedia allows 10 requests a minute instead of 200, " +
			"until contact: in the configuration file is a real address of yours")
	}
	for _, warning := range c.Config.Warnings {
		slog.Warn(warning)
	}
	return nil
}

func (o *serveOptions) startComponents(c *commandContext, components, intakeComponents componentGroup) error {
	// The port is opened first, so that a second instance fails before it has started anything.
	listener, err := o.openListener(components.ctx)
	if err != nil {
		return err
	}
	daemon, err := c.NewDaemon()
	if err != nil {
		return err
	}
	components.startLoop(daemon.RunMonitoring)
	// The sources start before Temporal, so that events are stored while it is unavailable.
	if !o.isWorkerOnly {
		if err := o.startSources(c, daemon.Pipeline, components, intakeComponents); err != nil {
			return err
		}
	}

	runtime, err := o.startWorkers(components.ctx, c, daemon)
	if err != nil {
		return err
	}
	daemon.Service.Workflows = runtime
	components.startLoop(func(ctx context.Context) { daemon.RunSchedulers(ctx, runtime) })
	if o.idleTimeout > 0 {
		components.Go(func() error {
			if err := daemon.Pipeline.WaitUntilIdle(components.ctx, o.idleTimeout); err != nil {
				return err
			}
			return errIdle
		})
	}
	if o.isWorkerOnly {
		startProbeServer(c, daemon, components, listener)
		return nil
	}
	return startAPIServer(daemon, history.NewLoader(c.Indexer, runtime), components, listener)
}

// openListener listens on the address of --listen. It returns nil if that is empty.
func (o *serveOptions) openListener(ctx context.Context) (net.Listener, error) {
	if o.listenAddress == "" {
		return nil, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listenAddress)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	return listener, nil
}

func (o *serveOptions) startSources(c *commandContext, pipeline *app.Pipeline, components, intakeComponents componentGroup) error {
	components.startLoop(pipeline.RunSources)
	if c.Config.Options.Listen == "" {
		return nil
	}
	inbox, err := pipeline.NewInbox()
	if err != nil {
		return err
	}
	components.startLoop(inbox.Run)
	if o.noIntake {
		return nil
	}
	return startIntakeServer(intakeComponents, c, inbox)
}

// startWorkers connects to Temporal, and starts the workers for syncs, rules and maintenance tasks.
func (o *serveOptions) startWorkers(ctx context.Context, c *commandContext, daemon *app.Daemon) (*worker.Runtime, error) {
	c.runtime.options.Alerts = daemon.Alerts
	c.runtime.options.DiskMonitor = daemon.DiskMonitor
	c.runtime.options.Metrics = daemon.Service.Metrics
	c.runtime.options.UIPort = o.temporalUIPort
	runtime, err := c.runtime.connect()
	if err != nil {
		return nil, err
	}
	if err := runtime.StartService(ctx); err != nil {
		return nil, err
	}
	if len(daemon.Pipeline.ListRules()) == 0 && len(daemon.Pipeline.ListMaintenanceTasks()) == 0 {
		return runtime, nil
	}
	return runtime, runtime.StartRules(daemon.Pipeline)
}

// startProbeServer serves a worker's health checks and metrics, unless listener is nil.
func startProbeServer(c *commandContext, daemon *app.Daemon, components componentGroup, listener net.Listener) {
	if !c.Store.DB.IsShared() {
		slog.Info("this worker shares work only with the processes on its data directory; for several machines, set store.url",
			"data", c.Dir.Path)
	}
	if listener == nil {
		slog.Info("the worker is running")
		return
	}
	components.Go(func() error { return serveHTTP(components.ctx, listener, api.NewProbes(daemon.Service)) })
	slog.Info("the worker's metrics are at http://" + listener.Addr().String() + "/metrics")
}

// startAPIServer serves the web pages and the API, unless listener is nil.
func startAPIServer(daemon *app.Daemon, histories *history.Loader, components componentGroup, listener net.Listener) error {
	if listener == nil {
		slog.Info("the worker is running")
		return nil
	}
	router, err := api.New(daemon.Service, histories, daemon.Pipeline, version)
	if err != nil {
		return err
	}
	components.Go(func() error { return serveHTTP(components.ctx, listener, router) })
	slog.Info("wikiflow is at http://" + listener.Addr().String())
	return nil
}
