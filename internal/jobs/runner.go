// Package jobs is the task that executes MediaWiki jobs, by posting the events that EventBus has queued back to their
// wiki.
//
// Start with [NewTask]. [List] reports what the jobs have done.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/dedupe"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// minFarmRetryDelay is how long an unavailable wiki of a farm gets no requests.
	minFarmRetryDelay = 2 * time.Second
	// farmAlertDelay is the duration of its outage after which an alert is raised.
	farmAlertDelay = 10 * time.Second

	probeTimeout = 10 * time.Second
)

type runner struct {
	config.JobRunner
	ruleName string
	journal  *journal.Journal
	alerts   rule.Alerts
	metrics  *Metrics
	client   httpclient.Client
	// oneAttemptClient does not reuse connections, so that a closed connection cannot make an outcome unknown.
	oneAttemptClient httpclient.Client

	effects   rule.TaskEffects
	succeeded dedupe.Cache
	outages   retry.Breaker[Route]
}

// NewTask returns the task of the job rule called name.
func NewTask(settings config.JobRunner, name string, eventJournal *journal.Journal, alerts rule.Alerts, metrics *Metrics) rule.Task {
	r := &runner{
		JobRunner:        settings,
		ruleName:         name,
		journal:          eventJournal,
		alerts:           alerts,
		metrics:          metrics,
		client:           httpclient.NewClient(),
		oneAttemptClient: httpclient.NewFreshClient(),
	}
	task := rule.NewSingleEventTask(r.run)
	task.Fair = true
	task.Effects = &r.effects
	task.Begin = func(ctx context.Context) error { return r.succeeded.LoadRecords(ctx, eventJournal, name) }
	task.Attempts = func(e event.Event) int { return r.Attempts[parseJob(e).jobType] }
	return task
}

// run may send a job twice, after a crash or a missing response, unless the job's type is limited to one attempt.
func (r *runner) run(ctx context.Context, e event.Event) error {
	j := parseJob(e)
	if delay := time.Until(j.notBefore); delay > 0 {
		return rule.DeferError{Reason: "the job is delayed", Delay: delay}
	}
	route, err := findRoute(r.JobRunner, j)
	if err != nil {
		return retry.PermanentError{Cause: err}
	}
	conditions := j.buildConditions(e.Topic)
	isRetry := e.Attempts > 0
	startedAt := time.Now()
	err = r.succeeded.Do(ctx, conditions, isRetry, func() error { return r.send(ctx, e, j, route) })
	if errors.Is(err, dedupe.ErrUndecided) {
		return rule.NewDeferError(e, "an equal job is running")
	}
	r.recordRun(e, j, time.Since(startedAt), err)
	switch {
	case err == nil:
		r.effects.AddDedupeRecords(dedupe.Encode(conditions))
	case errors.Is(err, dedupe.ErrDuplicate):
		r.effects.CountOutcome(duplicateOutcome, 1)
	case errors.Is(err, errFailedPermanently):
		r.effects.CountOutcome(failedPermanentlyOutcome, 1)
	default:
		return r.isolateFarmOutage(e, route, err)
	}
	return nil
}

// errFailedPermanently is the result of a job that has failed and that MediaWiki does not allow to be retried.
var errFailedPermanently = errors.New("the job has failed permanently")

func (r *runner) send(ctx context.Context, e event.Event, j job, route Route) error {
	outage, isUnavailable := r.outages.GetOutage(route)
	if r.IsFarm() && outage.IsOpen() {
		return outage.Cause
	}
	if r.Attempts[j.jobType] != 1 {
		_, err := r.post(ctx, r.client, e, j, route)
		return err
	}
	// The job's only attempt must not be used to find out whether the wiki has recovered.
	if isUnavailable && r.isUnavailable(ctx, route) {
		transient, _ := retry.AsTransient(outage.Cause)
		transient.IsOutage = true
		return transient
	}
	return r.sendOnce(ctx, e, j, route)
}

// sendOnce records the job's start before it sends the job, so that it cannot run again after a crash.
func (r *runner) sendOnce(ctx context.Context, e event.Event, j job, route Route) error {
	jobID := cmp.Or(j.id, e.ID)
	isFirst, err := r.journal.RecordJobStart(ctx, r.ruleName, jobID, e.ID)
	if err != nil {
		return retry.TransientError{Cause: err, IsOutage: true}
	}
	if !isFirst {
		return retry.PermanentError{Cause: errors.New("its outcome is unknown: it has been sent before, and its type must not run twice")}
	}
	hasNotRun, err := r.post(ctx, r.oneAttemptClient, e, j, route)
	switch {
	case hasNotRun:
		_ = r.journal.DeleteJobStart(context.WithoutCancel(ctx), r.ruleName, jobID) // On an error, the next attempt parks the job.
	case retry.IsTransient(err):
		return retry.PermanentError{Cause: fmt.Errorf("its outcome is unknown, and its type must not run twice: %w", err)}
	case err == nil || errors.Is(err, errFailedPermanently):
		r.effects.FinishJob(jobID)
	}
	return err
}

// post sends a job, and reports whether it has certainly not run.
func (r *runner) post(ctx context.Context, client httpclient.Client, e event.Event, j job, route Route) (hasNotRun bool, _ error) {
	response, err := client.Do(ctx, buildRequest(r.JobRunner, route, j.requestID, removeMembers(e.Data, r.ExcludeFields)))
	if err == nil {
		err = classifyResponse(response, route)
	}
	if transient, ok := retry.AsTransient(err); ok {
		hasNotRun = transient.IsOutage
		err = r.confirmOutage(ctx, route, transient, response.Status)
	}
	if transient, ok := retry.AsTransient(err); ok {
		r.outages.RecordFailure(route, transient, max(minFarmRetryDelay, transient.RetryAfter))
	} else {
		r.outages.RecordSuccess(route)
	}
	if err != nil {
		return hasNotRun, err
	}
	failure := gjson.GetBytes(response.Body, "error")
	if failure.Type != gjson.Null && failure.Type != gjson.False && failure.String() != "" {
		slog.Warn("a job has failed, and forbids retries",
			"rule", r.ruleName, "wiki", j.database, "type", j.jobType, "id", j.id, "error", fmt.Sprintf("%.300s", failure))
		return false, fmt.Errorf("%w: %.300s", errFailedPermanently, failure)
	}
	return false, nil
}

// confirmOutage probes the endpoint after an error that the job itself may have caused, by timing out or by triggering a firewall.
// If the probe succeeds, it returns the cause alone, which counts as a failed attempt.
func (r *runner) confirmOutage(ctx context.Context, route Route, err retry.TransientError, status int) error {
	mayBeCausedByJob := !err.IsOutage || status == http.StatusForbidden || status == http.StatusNotFound
	if !mayBeCausedByJob || errors.Is(err, errDatabase) {
		return err
	}
	if !r.isUnavailable(ctx, route) {
		return err.Cause
	}
	err.IsOutage = true
	return err
}

// isUnavailable sends a probe. It has its own timeout, because the job may have used up the rule's.
func (r *runner) isUnavailable(ctx context.Context, route Route) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	_, err := sendProbe(ctx, r.JobRunner, route)
	return retry.IsTransient(err)
}

// isolateFarmOutage converts the outage of one wiki of a farm into a deferral, so that the rule continues with the other wikis.
func (r *runner) isolateFarmOutage(e event.Event, route Route, err error) error {
	outage, hasOutage := r.outages.GetOutage(route)
	if !r.IsFarm() || !retry.IsTransient(err) || !hasOutage {
		return err
	}
	if time.Since(outage.Since) > farmAlertDelay {
		r.alerts.Raise(alert.RuleWaiting,
			fmt.Sprintf("the rule %s is waiting for the wiki %.100s: %.300s", r.ruleName, parseJob(e).database, err))
	}
	return rule.NewDeferError(e, err.Error())
}
