package worker

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math"
	"strings"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/workflows"
)

// retryActivityByTaskType names the activity of a RetryEvent workflow. Other task types use workflows.ProcessEvent.
var retryActivityByTaskType = map[string]workflows.RetryActivity{
	config.JobTask:       workflows.ExecuteJob,
	config.PurgeTask:     workflows.PurgeURL,
	config.CacheTask:     workflows.PurgeURL,
	config.WebhookTask:   workflows.PostWebhook,
	config.LuaTask:       workflows.RunScript,
	config.MirrorTask:    workflows.QueueSync,
	config.CitationsTask: workflows.ExtractCitations,
	config.PushTask:      workflows.PushCitation,
}

// StartRetry implements rule.RetryWorkflows.
func (r *Runtime) StartRetry(ctx context.Context, workflowID string, settings config.Rule, events journal.WorkflowEvents) error {
	input := workflows.RetryInput{
		Rule:     settings.Name,
		Activity: cmp.Or(retryActivityByTaskType[settings.TaskType], workflows.ProcessEvent),
		Attempts: int32(min(settings.Retry.Attempts, math.MaxInt32)),
		Delay:    settings.Retry.Delay.Duration,
		Factor:   min(settings.Retry.Factor, math.MaxFloat32), // JSON cannot encode infinity.
		MaxDelay: settings.Retry.MaxDelay.Duration,
	}
	topic := event.TruncateText(events.Sample.Topic)
	attributes := []temporal.SearchAttributeUpdate{
		workflows.RuleAttribute.ValueSet(event.TruncateText(settings.Name)),
		workflows.TopicAttribute.ValueSet(topic),
	}
	options := r.newRuleStartOptions(workflowID)
	options.StaticSummary = fmt.Sprintf("%d events of the topic %s", events.Count, topic)
	if events.Count == 1 {
		subject := events.Sample.GetSubject()
		options.StaticSummary = subject.String()
		if subject.Wiki != "" {
			attributes = append(attributes, workflows.WikiAttribute.ValueSet(subject.Wiki))
		}
		if subject.Title != "" {
			attributes = append(attributes, workflows.TitleAttribute.ValueSet(subject.Title))
		}
	}
	options.StaticSummary = formatSummary(options.StaticSummary)

	return r.startWithAttributes(ctx, attributes, func(searchAttributes temporal.SearchAttributes) error {
		ctx, cancel := context.WithTimeout(ctx, startRequestTimeout)
		defer cancel()
		options.TypedSearchAttributes = searchAttributes
		_, err := r.client.ExecuteWorkflow(ctx, options, workflows.RetryEventType, input)
		return err
	})
}

// formatSummary returns text as a Markdown code span, because Temporal's UI renders a summary as Markdown. The length
// keeps it below Temporal's limit of 400 bytes even if JSON escapes some of its characters.
func formatSummary(text string) string {
	const maxJSONLength = 300
	var span strings.Builder
	jsonLength := 0
	for _, character := range strings.ReplaceAll(text, "`", "'") {
		encoded, _ := json.Marshal(string(character), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))
		if jsonLength += len(encoded) - len(`""`); jsonLength > maxJSONLength {
			break
		}
		span.WriteRune(character)
	}
	return "`" + span.String() + "`"
}

// DescribeRetry implements rule.RetryWorkflows.
func (r *Runtime) DescribeRetry(ctx context.Context, workflowID, runID string) (rule.RetryRun, error) {
	ctx, cancel := context.WithTimeout(ctx, startRequestTimeout)
	defer cancel()
	description, err := r.client.DescribeWorkflowExecution(ctx, workflowID, runID)
	if err != nil {
		return rule.RetryRun{}, ignoreNotFound(err)
	}
	info := description.GetWorkflowExecutionInfo()
	run := rule.RetryRun{
		ID:        info.GetExecution().GetRunId(),
		IsRunning: info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING,
		HasFailed: info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_FAILED,
	}
	if info.GetTaskQueue() != r.getRulesQueue() {
		if run.IsRunning {
			return rule.RetryRun{}, fmt.Errorf("a workflow of another data directory has this ID in the Temporal namespace %s; "+
				"if that directory is no longer used, run: temporal workflow terminate -w %s", r.target.Namespace, workflowID)
		}
		return rule.RetryRun{}, nil
	}
	for _, pending := range description.GetPendingActivities() {
		if pending.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED {
			run.ActivityID = pending.GetActivityId()
			run.AttemptStartedAt = pending.GetLastStartedTime().AsTime()
		}
	}
	return run, nil
}

// CompleteAttempt implements rule.RetryWorkflows.
func (r *Runtime) CompleteAttempt(ctx context.Context, id rule.AttemptID, result rule.AttemptResult) error {
	var failure error
	if result.IsParked {
		failure = temporal.NewNonRetryableApplicationError(result.Error, workflows.ParkedError, nil, id.RunID)
	} else if result.Error != "" {
		// Delay is what the activity's retry policy computes, except in a workflow that was started again after some
		// attempts, or whose rule has been reconfigured.
		options := temporal.ApplicationErrorOptions{NextRetryDelay: result.Delay}
		failure = temporal.NewApplicationErrorWithOptions(result.Error, workflows.AttemptFailedError, options)
	}
	ctx, cancel := context.WithTimeout(ctx, startRequestTimeout)
	defer cancel()
	err := r.client.CompleteActivityByID(ctx, r.getNamespace(), id.WorkflowID, id.RunID, id.ActivityID, workflows.None{}, failure)
	if isNotFound(err) {
		return rule.ErrAttemptNotFound
	}
	return err
}

// DeleteRetry implements rule.RetryWorkflows.
func (r *Runtime) DeleteRetry(ctx context.Context, workflowID, runID string) error {
	ctx, cancel := context.WithTimeout(ctx, startRequestTimeout)
	defer cancel()
	_, err := r.client.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace:         r.getNamespace(),
		WorkflowExecution: &common.WorkflowExecution{WorkflowId: workflowID, RunId: runID},
	})
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if isNotFound(err) {
		return nil
	}
	return err
}
