package worker

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/workflows"
)

const (
	// maxConcurrentActivities limits a worker's memory use. It does not limit throughput, because the wikis' rate limits are lower.
	maxConcurrentActivities = 16
	// defaultStopTimeout is the time that an activity has at shutdown to commit the revisions that it has fetched.
	defaultStopTimeout = 3 * time.Second
)

// workerLimits are a worker's activity concurrency, and the time that it waits for running activities at shutdown.
type workerLimits struct {
	concurrency int
	stopTimeout time.Duration
}

var defaultLimits = workerLimits{concurrency: maxConcurrentActivities, stopTimeout: defaultStopTimeout}

// getSharedQueue returns the task queue of the Mirror workflows, which the leader polls. All queue names contain
// the store's ID, so that data directories with different stores can share a Temporal namespace.
func (r *Runtime) getSharedQueue() string { return "wikiflow-" + r.opts.Store.DB.ID }

// getServiceQueue returns the task queue for activities that require the service's configuration.
// Its tasks wait while no service is running.
func (r *Runtime) getServiceQueue() string { return r.getSharedQueue() + "-service" }

// getRulesQueue returns the task queue for rules and maintenance tasks.
// It is separate because a rule's activity can run for days, and must not occupy a slot that syncs need.
func (r *Runtime) getRulesQueue() string { return r.getSharedQueue() + "-rules" }

// getProcessQueue returns a task queue that only this process polls.
func (r *Runtime) getProcessQueue(purpose string) string {
	return r.getSharedQueue() + "-" + r.opts.Dir.ProcessID + "-" + purpose
}

// ensureWorker starts a worker for queue, unless this process already has one.
func (r *Runtime) ensureWorker(queue string, limits workerLimits, register func(sdkworker.Registry)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.workersByQueue[queue] != nil {
		return nil
	}
	// Without an explicit checksum the SDK hashes the executable, which takes a quarter of a second.
	sdkworker.SetBinaryChecksum(r.opts.Version)
	w := sdkworker.New(r.client, queue, sdkworker.Options{
		MaxConcurrentActivityExecutionSize: limits.concurrency,
		MaxHeartbeatThrottleInterval:       activities.HeartbeatInterval / 2,
		StickyScheduleToStartTimeout:       time.Second,
		WorkerStopTimeout:                  limits.stopTimeout,
		OnFatalError:                       r.opts.OnFailure,
	})
	register(w)
	if err := w.Start(); err != nil {
		return fmt.Errorf("start a Temporal worker: %w", err)
	}
	r.workersByQueue[queue] = w
	return nil
}

// getRunningWorkflowQueue returns the task queue of the workflow id, or "" if the workflow is not running.
func (r *Runtime) getRunningWorkflowQueue(ctx context.Context, id string) (string, error) {
	description, err := r.client.DescribeWorkflowExecution(ctx, id, "")
	if isNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	info := description.GetWorkflowExecutionInfo()
	if info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return "", nil
	}
	return info.GetTaskQueue(), nil
}

// registerWorkflow registers run under typeName. The SDK's default is the function's name, which can differ.
func registerWorkflow(registry sdkworker.Registry, typeName string, run any) {
	registry.RegisterWorkflowWithOptions(run, workflow.RegisterOptions{Name: typeName})
}

func registerActivity[In, Out any](
	registry sdkworker.Registry, activityType workflows.Activity[In, Out], run func(context.Context, In) (Out, error),
) {
	registry.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: string(activityType)})
}
