package rule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// minOutageDelay and maxOutageDelay bound the delay before an unavailable endpoint is tried again.
	minOutageDelay = time.Second
	maxOutageDelay = 30 * time.Second
	// maxSuspectedOutageDelay is shorter, because the failed events themselves may be the cause, and would then delay all others.
	maxSuspectedOutageDelay = 5 * time.Second
	// minRejectionCount is the minimum number of consecutive transient errors that count as an outage.
	minRejectionCount = 3
	// outageAlertDelay lets an endpoint restart without an alert.
	outageAlertDelay = 10 * time.Second
)

// resultRecorder collects the results of a consumer's tasks and commits them in batches. It is safe for concurrent use.
type resultRecorder struct {
	rule *Rule
	// recorded is signalled when there are results to commit.
	recorded chan struct{}

	// commitMu is held for the whole of commit.
	commitMu sync.Mutex

	mu      sync.Mutex
	pending journal.ResultBatch
	// inFlightCount counts the dispatched events whose results are not committed, and pendingCount those that are in pending.
	inFlightCount, pendingCount int
	// inFlightDeferred has the numbers of the deferred events in flight, which must not be read again.
	inFlightDeferred map[int64]bool
	// previousState has the outage that an earlier consumer recorded. The first success clears it.
	previousState journal.RuleState
	lastSuccessAt time.Time
	// rejectionCount counts the transient errors since the last success.
	rejectionCount int
	// stopCause has a Cause once transient errors have stopped the consumer.
	stopCause retry.TransientError
}

func newResultRecorder(rule *Rule, state journal.RuleState) *resultRecorder {
	return &resultRecorder{
		rule:             rule,
		previousState:    state,
		lastSuccessAt:    state.LastSuccessAt,
		recorded:         make(chan struct{}, 1),
		inFlightDeferred: map[int64]bool{},
	}
}

func (r *resultRecorder) markInFlight(items []item) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlightCount += len(items)
	for _, it := range items {
		if it.Number != 0 {
			r.inFlightDeferred[it.Number] = true
		}
	}
}

func (r *resultRecorder) isInFlight(number int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.inFlightDeferred[number]
}

func (r *resultRecorder) countInFlightDeferred() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.inFlightDeferred)
}

func (r *resultRecorder) hasEventsInFlight() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.inFlightCount > 0
}

// record records the results of a task run, and reports whether the endpoint is unavailable.
func (r *resultRecorder) record(items []item, startedAt time.Time, errs []error) (isUnavailable bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer notify(r.recorded)
	for i, it := range items {
		if errs == nil || errs[i] == nil {
			r.recordSuccess(it, startedAt)
		} else {
			r.recordError(it, errs[i])
		}
	}
	return r.stopCause.Cause != nil
}

func (r *resultRecorder) recordError(it item, err error) {
	if deferral, ok := errors.AsType[DeferError](err); ok {
		it.DueAt = time.Now().Add(deferral.Delay)
		it.Error = deferral.Reason
		it.RejectedAt = time.Time{}
		r.deferEvent(it)
		return
	}
	transient, ok := retry.AsTransient(err)
	if !ok {
		it.RejectedAt = time.Time{}
		r.recordFailedAttempt(it, err)
		return
	}
	transient.Cause = err // The recorded message keeps the context that the task has added around the transient error.
	r.recordTransientError(it, transient)
}

func (r *resultRecorder) recordTransientError(it item, err retry.TransientError) {
	if err.IsOutage {
		r.stopFor(err) // The event keeps its position, because no result is recorded for it.
		return
	}
	if !it.RejectedAt.IsZero() && r.lastSuccessAt.After(it.RejectedAt) {
		r.recordFailedAttempt(it, err.Cause) // The endpoint has accepted another event since it first rejected this one.
		return
	}
	// Defer the event without counting an attempt. If a later event succeeds, this event caused the error.
	it.RejectedAt = cmp.Or(it.RejectedAt, time.Now())
	it.Error = err.Error()
	it.DueAt = time.Now().Add(retry.GetOutageDelay(it.RejectedAt, minOutageDelay, maxOutageDelay))
	r.deferEvent(it)
	r.rejectionCount++
	if r.previousState.WaitingFor != "" || r.rejectionCount >= max(minRejectionCount, r.rule.Concurrency) {
		r.stopFor(err)
	}
}

func (r *resultRecorder) stopFor(err retry.TransientError) {
	r.stopCause = retry.TransientError{
		Cause:      err.Cause,
		RetryAfter: max(err.RetryAfter, r.stopCause.RetryAfter),
		IsOutage:   err.IsOutage || r.stopCause.IsOutage,
	}
}

// addResult counts a result, and removes the event from its journal batch if it is in one.
func (r *resultRecorder) addResult(it item) {
	r.pendingCount++
	if it.Number != 0 {
		return
	}
	if r.pending.Taken == nil {
		r.pending.Taken = map[int64][]int{}
	}
	r.pending.Taken[it.batchID] = append(r.pending.Taken[it.batchID], it.index)
}

func (r *resultRecorder) recordSuccess(it item, startedAt time.Time) {
	r.addResult(it)
	r.previousState = journal.RuleState{}
	r.rejectionCount = 0
	if startedAt.After(r.lastSuccessAt) {
		r.lastSuccessAt = startedAt
	}
	r.pending.Done++
	if it.Number != 0 {
		r.pending.Released = append(r.pending.Released, it.Number)
	}
}

func (r *resultRecorder) deferEvent(it item) {
	r.addResult(it)
	r.pending.Deferred = append(r.pending.Deferred, it.Deferred)
}

func (r *resultRecorder) recordFailedAttempt(it item, err error) {
	r.pending.Failures++
	it.Attempts++
	it.Error = err.Error()
	it.Parked = retry.IsPermanent(err) || it.Attempts >= r.rule.getMaxAttempts(it.Event)
	it.DueAt = time.Now()
	if !it.Parked && r.rule.RetriesWithoutWorkflows {
		it.DueAt = it.DueAt.Add(r.rule.Retry.GetDelay(it.Attempts))
	} else {
		it.AwaitsRetry = !it.Parked
	}
	r.deferEvent(it)
}

// commit writes the recorded results to the journal.
func (r *resultRecorder) commit(ctx context.Context) error {
	r.commitMu.Lock()
	defer r.commitMu.Unlock()
	r.mu.Lock()
	results, count := r.pending, r.pendingCount
	results.LastSuccessAt = r.lastSuccessAt
	r.pending, r.pendingCount = journal.ResultBatch{}, 0
	r.mu.Unlock()
	if count == 0 {
		return nil
	}
	// The effects are taken after the results, so that they include all effects of those results.
	effects, destinations := r.rule.task.Effects.takePending()
	if err := r.rule.journal.CommitResults(ctx, r.rule.Name, results, effects); err != nil {
		return err
	}
	for destination := range destinations {
		destination.NotifyAppended()
	}
	if len(results.Deferred) > 0 || len(results.Released) > 0 {
		notify(r.rule.retriesChanged)
	}
	for _, deferred := range results.Deferred {
		r.reportFailure(deferred)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlightCount -= count
	for _, number := range results.Released {
		delete(r.inFlightDeferred, number)
	}
	for _, deferred := range results.Deferred {
		delete(r.inFlightDeferred, deferred.Number)
	}
	return nil
}

// reportFailure raises an alert if e has been parked, and logs the failure of its first attempt.
func (r *resultRecorder) reportFailure(e event.Deferred) {
	switch {
	case e.Parked:
		message := fmt.Sprintf("the rule %s has parked event %d, %s: %.300s", r.rule.Name, e.Number, e.GetSubject(), e.Error)
		r.rule.alerts.Raise(alert.Parked, message)
	case e.AwaitsRetry && e.Attempts == 1 && r.rule.failureLogLimiter.Allow():
		subject := e.GetSubject()
		slog.Warn("an event has failed; retrying",
			"rule", r.rule.Name, "id", e.Number, "type", subject.Type, "title", subject.Title, "error", fmt.Sprintf("%.300s", e.Error))
	}
}

// close commits the last results, and records an outage if the endpoint is unavailable. No task may be running.
func (r *resultRecorder) close(ctx context.Context) error {
	if err := r.commit(ctx); err != nil || r.stopCause.Cause == nil {
		return err
	}
	now := time.Now()
	since := cmp.Or(r.previousState.WaitingSince, now)
	maxDelay := maxSuspectedOutageDelay
	if r.stopCause.IsOutage {
		maxDelay = maxOutageDelay
	}
	until := now.Add(max(retry.GetOutageDelay(since, minOutageDelay, maxDelay), r.stopCause.RetryAfter))
	if until.Sub(since) > outageAlertDelay && r.previousState.WaitingUntil.Sub(since) <= outageAlertDelay {
		r.rule.alerts.Raise(alert.RuleWaiting, fmt.Sprintf("the rule %s is waiting for its endpoint: %.300s", r.rule.Name, r.stopCause))
	}
	return r.rule.journal.RecordOutage(ctx, r.rule.Name, r.stopCause.Error(), since, until)
}
