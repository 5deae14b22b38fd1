package app

import (
	"context"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/platform/diskspace"
)

// Daemon has the long-running components of wikiflow serve and wikiflow worker.
type Daemon struct {
	// Service has no Workflows until the caller has connected to Temporal and set them.
	Service     *service.Service
	Pipeline    *Pipeline
	Alerts      *alert.Alerter
	DiskMonitor *diskspace.Monitor
}

// RuleWorkflows starts the workflows of rules, failed events and maintenance tasks. worker.Runtime implements it.
type RuleWorkflows interface {
	rule.RetryWorkflows
	WakeRule(ctx context.Context, name string) error
	StartMaintenanceTask(ctx context.Context, name string) error
}

// NewDaemon builds the components of a daemon and registers their metrics. It starts none of them.
func (a *App) NewDaemon() (*Daemon, error) {
	metrics := prometheus.NewRegistry()
	alerts := alert.New(a.Config.Alerts, a.Dir.Coordinator, metrics)
	guardedOptions := a.getPoolOptions()
	guardedOptions.RestrictHosts = true
	mirrors := service.New(service.Options{
		Config:  a.Config,
		Dir:     a.Dir,
		Manager: a.Manager,
		Wikis:   mediawiki.NewPool(guardedOptions),
		Alerts:  alerts,
		Metrics: metrics,
	})
	pipeline, err := a.newPipeline(alerts, mirrors.WakeQueue)
	if err != nil {
		return nil, err
	}
	if pipeline.ScriptError != nil {
		return nil, pipeline.ScriptError
	}
	if a.Manager.GetForge() != nil {
		pipeline.AddMaintenanceTask("restrict-remotes", a.Manager.HasOverdueRemotes, mirrors.RestrictOverdueRemotes)
	}
	metrics.MustRegister(pipeline, pipeline.jobMetrics, &pipeline.Scripts.Metrics)
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	a.Manager.QueueRebuilds = true
	return &Daemon{Service: mirrors, Pipeline: pipeline, Alerts: alerts, DiskMonitor: newDiskMonitor(a.Dir, alerts, metrics)}, nil
}

// RunMonitoring delivers alerts and monitors the disk, until ctx ends. It does not need Temporal.
func (d *Daemon) RunMonitoring(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { d.Alerts.Run(ctx) })
	loops.Go(func() { d.DiskMonitor.Run(ctx) })
	loops.Wait()
}

// RunSchedulers starts the workflows of queued syncs, rules and maintenance tasks, and deletes expired data, until ctx ends.
func (d *Daemon) RunSchedulers(ctx context.Context, workflows RuleWorkflows) {
	var loops sync.WaitGroup
	loops.Go(func() { d.Service.RunQueue(ctx) })
	loops.Go(func() { d.Service.RunRepositoryCleanup(ctx) })
	loops.Go(func() { d.Pipeline.GetStore().RunCleanup(ctx) })
	loops.Go(func() { d.Pipeline.RunRules(ctx, workflows.WakeRule) })
	loops.Go(func() { d.Pipeline.RunRetries(ctx, workflows) })
	loops.Go(func() { d.Pipeline.ScheduleMaintenanceTasks(ctx, workflows.StartMaintenanceTask) })
	loops.Wait()
}

// newDiskMonitor returns a monitor of the data directory that raises an alert and sets a gauge when the disk is full.
func newDiskMonitor(dir *datadir.Dir, alerts *alert.Alerter, metrics prometheus.Registerer) *diskspace.Monitor {
	monitor := diskspace.NewMonitor(dir.TempDir, func(err error) {
		alerts.Raise(alert.DiskFull, fmt.Sprintf("cannot write to the data directory %s (%v); "+
			"submissions and events are rejected, and work resumes when space is freed", dir.Path, err))
	})
	options := prometheus.GaugeOpts{
		Name:        "wikiflow_disk_full",
		Help:        "1 while the data directory's disk rejects writes.",
		ConstLabels: prometheus.Labels{"volume": "data"},
	}
	metrics.MustRegister(prometheus.NewGaugeFunc(options, func() float64 {
		if monitor.IsFull() {
			return 1
		}
		return 0
	}))
	return monitor
}
