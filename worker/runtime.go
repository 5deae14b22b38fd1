// Package worker connects a process to Temporal. It finds or starts a server, runs the workers, and starts workflows and
// waits for them. Start with [Start] and [Runtime].
//
// Among the processes that use a data directory, one is the leader and the others are followers. The leader runs the
// embedded server, unless an external server is configured, and executes the Mirror workflows of all commands.
// When the leader exits, a follower takes over.
package worker

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/platform/diskspace"
	"github.com/wikiflow/wikiflow/internal/platform/temporalserver/embedded"
)

// Options configure a Runtime.
type Options struct {
	Dir     *datadir.Dir
	Store   *app.Store
	Manager *mirror.Manager
	Indexer *history.Indexer
	// TemporalAddress is the host:port of an external server. Temporal's environment variables can also select one.
	TemporalAddress string
	Version         string
	// StartServer starts the embedded server. It is called only if no external server is configured.
	StartServer embedded.StartFunc
	// Alerts is set in the service and nil in a command.
	Alerts *alert.Alerter
	// DiskMonitor is set together with Alerts. On a full disk the service waits for space, whereas a command fails.
	DiskMonitor *diskspace.Monitor
	// Metrics, if set, receives the SDK's metrics.
	Metrics prometheus.Registerer
	// UIPort is the loopback port of the embedded server's web UI. Zero disables the UI.
	UIPort int
	// OnFailure is called after an error from which the runtime cannot recover.
	OnFailure func(error)
}

// Runtime is a process's connection to Temporal. It is safe for concurrent use.
type Runtime struct {
	opts   Options
	client client.Client
	// target describes the Temporal server that runs the data directory's workflows.
	target datadir.Leader
	// embeddedAddress is the address of the current leader's embedded server.
	embeddedAddress atomic.Pointer[string]
	// omitSearchAttributes is set once the server has rejected the search attributes and they could not be added.
	omitSearchAttributes atomic.Bool

	leaderLock datadir.LeaderLock
	// server is nil unless this process runs the embedded server.
	server embedded.Server
	// stopWatcher cancels the watchLeader goroutine, which watcher tracks.
	stopWatcher context.CancelFunc
	watcher     sync.WaitGroup
	// unregisterNode is nil unless StartService has registered this node as active.
	unregisterNode func()

	mu             sync.Mutex
	workersByQueue map[string]sdkworker.Worker
}

func newRuntime(opts Options) *Runtime {
	return &Runtime{opts: opts, leaderLock: opts.Dir.NewLeaderLock(), stopWatcher: func() {}, workersByQueue: map[string]sdkworker.Worker{}}
}

// Start connects to Temporal, as the data directory's leader or as a follower. The caller must call [Runtime.Stop].
func Start(ctx context.Context, opts Options) (_ *Runtime, err error) {
	r := newRuntime(opts)
	defer func() {
		if err != nil {
			r.Stop()
		}
	}()
	clientOptions, isExternal, err := loadExternalOptions(opts.TemporalAddress)
	if err != nil {
		return nil, err
	}
	r.target = datadir.Leader{Address: clientOptions.HostPort, Namespace: clientOptions.Namespace, Embedded: !isExternal}
	isLeader, err := r.electLeader(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.joinCluster(ctx); err != nil {
		return nil, err
	}
	if isLeader {
		if err := r.startEmbeddedServer(ctx); err != nil {
			return nil, err
		}
	}
	if r.client, err = r.dialServer(ctx, clientOptions); err != nil {
		return nil, err
	}
	if isLeader {
		err = r.startLeading(ctx)
	} else {
		err = r.startFollowing(ctx)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Runtime) getNamespace() string {
	if r.target.Embedded {
		return embedded.Namespace
	}
	return r.target.Namespace
}

func (r *Runtime) isService() bool { return r.opts.Alerts != nil }

// joinCluster registers this node in a shared store. It fails if several nodes use the store and one of them has a
// configuration that cannot share work.
func (r *Runtime) joinCluster(ctx context.Context) error {
	if !r.opts.Store.DB.IsShared() {
		return nil
	}
	var standaloneReason string
	switch {
	case r.target.Embedded:
		standaloneReason = "it has an embedded Temporal server; give all nodes the same server with --temporal or TEMPORAL_ADDRESS"
	case r.opts.Manager.GetForge() == nil:
		standaloneReason = "it has no git remote, through which nodes exchange repositories; " +
			"set remote: or github: in the configuration file"
	}
	return r.opts.Store.Coordinator.JoinCluster(ctx, standaloneReason)
}

// Stop stops the workers and, if this process runs it, the embedded server. It then releases the leader lock.
func (r *Runtime) Stop() {
	r.stopWatcher()
	r.watcher.Wait()
	if r.unregisterNode != nil {
		// Unregister before stopping the workers, which can wait minutes for running jobs.
		r.unregisterNode()
	}
	var stopping sync.WaitGroup
	for _, w := range r.workersByQueue {
		stopping.Go(w.Stop)
	}
	stopping.Wait()
	if r.client != nil {
		r.client.Close()
	}
	if r.server != nil {
		if err := r.server.Stop(); err != nil {
			slog.Warn("the embedded Temporal server did not stop cleanly", "error", err)
		}
	}
	r.leaderLock.Release()
}
