package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	sdkworker "go.temporal.io/sdk/worker"
	"golang.org/x/time/rate"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/platform/diskspace"
	"github.com/wikiflow/wikiflow/internal/platform/temporalserver/embedded"
	"github.com/wikiflow/wikiflow/workflows"
)

const (
	// leaderPollInterval is how often a follower checks whether the leader has announced its server or has exited.
	leaderPollInterval = 50 * time.Millisecond
	// diskProbeInterval is how often a command that is a follower checks for a full disk.
	diskProbeInterval = 3 * time.Second
)

// electLeader makes this process the leader if the lock is free. Otherwise it waits until the leader has announced its
// server, and sets r.target to that server.
func (r *Runtime) electLeader(ctx context.Context) (isLeader bool, err error) {
	for {
		if isLeader, err := r.leaderLock.TryAcquire(ctx); isLeader || err != nil {
			return isLeader, err
		}
		if leader, ok := r.opts.Dir.GetLeader(); ok {
			return false, r.adoptLeaderServer(leader)
		}
		if err := clock.Sleep(ctx, leaderPollInterval); err != nil {
			return false, err
		}
	}
}

// adoptLeaderServer sets r.target to the leader's server. It fails if this process has selected a different external server.
func (r *Runtime) adoptLeaderServer(leader datadir.Leader) error {
	if !r.target.Embedded && (leader.Address != r.target.Address || leader.Namespace != r.target.Namespace) {
		return fmt.Errorf("the data directory is in use by a process on another Temporal server (%s, namespace %s); "+
			"wait until that process exits, or choose another directory with --data", leader.Address, leader.Namespace)
	}
	r.target = leader
	r.embeddedAddress.Store(&leader.Address)
	return nil
}

// watchLeader runs in a follower until it becomes the leader, an error occurs, or ctx ends.
// Workflow state is in Temporal's database, so running workflows resume under the new leader.
func (r *Runtime) watchLeader(ctx context.Context) {
	diskProbe := rate.Sometimes{Interval: diskProbeInterval}
	for clock.Sleep(ctx, leaderPollInterval) == nil {
		if r.opts.DiskMonitor == nil {
			diskProbe.Do(r.failIfDiskIsFull)
		} else if _, hasLeader := r.opts.Dir.GetLeader(); !hasLeader && r.opts.DiskMonitor.Check() {
			// A takeover requires writes. WaitForSpace fails only if ctx ends, which the loop condition detects.
			_ = r.opts.DiskMonitor.WaitForSpace(ctx)
			continue
		}
		isLeader, err := r.tryTakeover(ctx)
		if err != nil && ctx.Err() == nil {
			r.opts.OnFailure(err)
		}
		if isLeader || err != nil {
			return
		}
	}
}

// failIfDiskIsFull stops a command, which would otherwise block for as long as the leader's embedded server cannot write.
func (r *Runtime) failIfDiskIsFull() {
	if err := diskspace.Probe(r.opts.Dir.TempDir); err != nil {
		r.opts.OnFailure(err)
	}
}

// tryTakeover makes this process the leader if the lock is free. Otherwise it records the current leader's server address.
func (r *Runtime) tryTakeover(ctx context.Context) (isLeader bool, err error) {
	isLeader, err = r.leaderLock.TryAcquire(ctx)
	if err != nil {
		return isLeader, err
	}
	if !isLeader {
		return false, r.refreshLeaderAddress()
	}
	slog.Debug("taking over as the data directory's leader")
	if err := r.startEmbeddedServer(ctx); err != nil {
		return true, err
	}
	return true, r.startLeading(ctx)
}

func (r *Runtime) refreshLeaderAddress() error {
	leader, ok := r.opts.Dir.GetLeader()
	if !ok {
		return nil
	}
	r.embeddedAddress.Store(&leader.Address)
	if leader.Embedded != r.target.Embedded {
		return errors.New("a process on another Temporal server has become the data directory's leader")
	}
	return nil
}

// startEmbeddedServer starts the embedded server and its web UI. It does nothing if r.target is an external server.
func (r *Runtime) startEmbeddedServer(ctx context.Context) error {
	if !r.target.Embedded {
		return nil
	}
	onWriteFailure := r.opts.OnFailure
	if r.opts.DiskMonitor != nil {
		onWriteFailure = r.opts.DiskMonitor.ReportFull
	}
	server, err := r.opts.StartServer(ctx, embedded.Options{
		DatabasePath:      r.opts.Dir.GetTemporalPath(),
		KeywordAttributes: searchAttributeNames,
		Logger:            slog.Default(),
		OnFailure:         r.opts.OnFailure,
		OnWriteFailure:    onWriteFailure,
		LongLived:         r.isService(),
	})
	if err != nil {
		return err
	}
	r.server = server
	r.embeddedAddress.Store(new(server.Address()))
	if r.opts.UIPort == 0 {
		return nil
	}
	if uiURL, err := server.StartUI(r.opts.UIPort); err != nil {
		slog.Warn("cannot start Temporal's web UI; choose another port with --temporal-ui-port", "error", err)
	} else {
		slog.Info("Temporal's web UI is at " + uiURL)
	}
	return nil
}

// startLeading starts the worker for the shared queue and announces the server to the followers.
// It terminates unowned workflows first, so that the worker does not resume them.
func (r *Runtime) startLeading(ctx context.Context) error {
	if err := r.terminateUnownedWorkflows(ctx); err != nil {
		return err
	}
	err := r.ensureWorker(r.getSharedQueue(), defaultLimits, func(registry sdkworker.Registry) {
		registerWorkflow(registry, workflows.MirrorType, workflows.Mirror)
		r.registerMirrorActivities(registry)
	})
	if err != nil {
		return err
	}
	leader := r.target
	if r.server != nil {
		leader.Address = r.server.Address()
		leader.Namespace = embedded.Namespace
	}
	return r.leaderLock.RecordLeader(leader)
}

// startFollowing starts watchLeader, which runs until Stop, and terminates unowned workflows.
func (r *Runtime) startFollowing(ctx context.Context) error {
	ctx, r.stopWatcher = context.WithCancel(context.WithoutCancel(ctx))
	r.watcher.Go(func() { r.watchLeader(ctx) })
	return r.terminateUnownedWorkflows(ctx)
}
