package worker

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/workflows"
)

// startRequestTimeout limits the requests that start or signal the workflow of a rule or a maintenance task.
const startRequestTimeout = 10 * time.Second

// StartRules starts a worker for the rules and maintenance tasks of pipeline.
// At shutdown the worker waits for the events in progress, up to the longest timeout of any rule.
func (r *Runtime) StartRules(pipeline *app.Pipeline) error {
	limits := defaultLimits
	limits.concurrency += len(pipeline.ListRules()) + len(pipeline.ListMaintenanceTasks())
	for _, rule := range pipeline.ListRules() {
		limits.stopTimeout = max(limits.stopTimeout, rule.Timeout.Duration+defaultStopTimeout)
	}
	rules := activities.Rules{Pipeline: pipeline, Store: r.opts.Store}
	return r.ensureWorker(r.getRulesQueue(), limits, func(registry sdkworker.Registry) {
		registerWorkflow(registry, workflows.RuleType, workflows.Rule)
		registerActivity(registry, workflows.ConsumeEvents, rules.ConsumeEvents)
		registerActivity(registry, workflows.OperateRule, rules.OperateRule)
		registerWorkflow(registry, workflows.RetryEventType, workflows.RetryEvent)
		for _, activityType := range workflows.RetryActivities {
			registerActivity(registry, activityType, rules.BeginAttempt)
		}
		registerWorkflow(registry, workflows.MaintenanceType, workflows.Maintenance)
		registerActivity(registry, workflows.RunMaintenanceTask, rules.RunMaintenanceTask)
	})
}

// WakeRule signals a rule's workflow that events are waiting, and starts the workflow if it is not running.
func (r *Runtime) WakeRule(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, startRequestTimeout)
	defer cancel()
	options := r.newRuleStartOptions(workflows.RulePrefix + name)
	queue, err := r.getRunningWorkflowQueue(ctx, options.ID)
	if err != nil {
		return err
	}
	if queue != "" && queue != options.TaskQueue {
		return fmt.Errorf("another data directory has a rule named %q in the Temporal namespace %s; "+
			"rename one of the rules, or run: temporal workflow terminate -w %s", name, r.target.Namespace, options.ID)
	}
	_, err = r.client.SignalWithStartWorkflow(ctx, options.ID, workflows.WakeSignal, nil, options, workflows.RuleType, name)
	return err
}

// StartMaintenanceTask starts the workflow of the maintenance task with the given name, unless it is already running.
func (r *Runtime) StartMaintenanceTask(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, startRequestTimeout)
	defer cancel()
	options := r.newRuleStartOptions("chore/" + name + "/" + r.opts.Store.DB.ID)
	_, err := r.client.ExecuteWorkflow(ctx, options, workflows.MaintenanceType, name)
	return err
}

func (r *Runtime) newRuleStartOptions(workflowID string) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{ID: workflowID, TaskQueue: r.getRulesQueue(), WorkflowTaskTimeout: workflows.HeartbeatTimeout}
}
