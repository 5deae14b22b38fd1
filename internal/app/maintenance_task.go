package app

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const (
	maintenancePollInterval = time.Second
	// maintenanceIdleTimeout is how long a task waits for more work before it returns,
	// so that a low rate of work does not start a workflow for each item.
	maintenanceIdleTimeout = time.Minute
	// maintenanceLeasePrefix starts the name of a task's lease. Processes share it through the store, so it must not change.
	maintenanceLeasePrefix = "chore "
)

// maintenanceTask is work that becomes due over time, unlike a rule's work, which arrives as events.
type maintenanceTask struct {
	isDue func(context.Context) (bool, error)
	// runBatch does part of the work that is due. It must be idempotent.
	runBatch func(context.Context) error
}

// AddMaintenanceTask adds the task name. It must be called before the pipeline runs.
// runBatch does part of the work while isDue returns true, and must be idempotent.
func (p *Pipeline) AddMaintenanceTask(name string, isDue func(context.Context) (bool, error), runBatch func(context.Context) error) {
	p.maintenanceTasks[name] = maintenanceTask{isDue: isDue, runBatch: runBatch}
}

// ListMaintenanceTasks returns the sorted names of all maintenance tasks.
func (p *Pipeline) ListMaintenanceTasks() []string {
	return slices.Sorted(maps.Keys(p.maintenanceTasks))
}

// RunMaintenanceTask runs the task name under its lease, until it fails or has had no due work for maintenanceIdleTimeout.
// It does nothing if the task is no longer configured.
func (p *Pipeline) RunMaintenanceTask(ctx context.Context, name string) error {
	task, isConfigured := p.maintenanceTasks[name]
	if !isConfigured {
		return nil
	}
	release, err := p.opts.Store.Coordinator.Acquire(ctx, maintenanceLeasePrefix+name, 1)
	if err != nil {
		return err
	}
	defer release()

	lastBusyAt := time.Now()
	for time.Since(lastBusyAt) < maintenanceIdleTimeout {
		isDue, err := task.isDue(ctx)
		if isDue {
			err = task.runBatch(ctx)
			lastBusyAt = time.Now()
		} else if err == nil {
			err = clock.Sleep(ctx, maintenancePollInterval)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ScheduleMaintenanceTasks calls startWorkflow for each task that is due and that no process is running, until ctx ends.
func (p *Pipeline) ScheduleMaintenanceTasks(ctx context.Context, startWorkflow func(ctx context.Context, taskName string) error) {
	if len(p.maintenanceTasks) == 0 {
		return
	}
	// Errors are ignored: each call is repeated at the next poll, and RunRules logs an outage of the store or of Temporal.
	for clock.Sleep(ctx, maintenancePollInterval) == nil {
		if p.citationTracker != nil {
			_ = p.citationTracker.EnqueueHeartbeat(ctx)
		}
		for _, name := range p.ListMaintenanceTasks() {
			if isRunning, _ := p.opts.Store.Coordinator.IsLeased(ctx, maintenanceLeasePrefix+name); isRunning {
				continue
			}
			if isDue, _ := p.maintenanceTasks[name].isDue(ctx); isDue {
				_ = startWorkflow(ctx, name)
			}
		}
	}
}
