package workflows_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
	"github.com/wikiflow/wikiflow/workflows"
)

func newEnvironment() *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(slog.New(slog.DiscardHandler))
	return suite.NewTestWorkflowEnvironment()
}

func registerActivity[In, Out any](
	env *testsuite.TestWorkflowEnvironment, activityType workflows.Activity[In, Out], run func(In) (Out, error),
) {
	withContext := func(_ context.Context, input In) (Out, error) { return run(input) }
	env.RegisterActivityWithOptions(withContext, activity.RegisterOptions{Name: string(activityType)})
}

var request = workflows.SyncRequest{Wiki: "example.org", PageID: 1}

// mirrorFixture fakes the activities for a page with three revisions. Each chunk commits one revision.
type mirrorFixture struct {
	*testsuite.TestWorkflowEnvironment
	committedCount, planCount int
	// commitErrors are returned by the first calls of CommitChunk.
	commitErrors   []error
	failureMessage string
	// pushDelays are the rate limit delays that the first calls of PushMirror return. pushedCounts records the number
	// of committed revisions at each later call.
	pushDelays   []time.Duration
	pushedCounts []int
}

func newMirrorFixture(commitErrors ...error) *mirrorFixture {
	f := &mirrorFixture{TestWorkflowEnvironment: newEnvironment(), commitErrors: commitErrors}
	getProgress := func(added int) payload.Progress {
		result := payload.Progress{Total: 3, Done: f.committedCount, Head: strconv.Itoa(f.committedCount), Added: added}
		if result.Done < result.Total {
			result.RevisionListID = "list"
		}
		return result
	}
	registerActivity(f.TestWorkflowEnvironment, workflows.PlanSync, func(wiki.SyncTarget) (payload.Progress, error) {
		f.planCount++
		return getProgress(0), nil
	})
	registerActivity(f.TestWorkflowEnvironment, workflows.CommitChunk, func(chunk workflows.Chunk) (_ payload.Progress, err error) {
		if len(f.commitErrors) > 0 {
			err, f.commitErrors = f.commitErrors[0], f.commitErrors[1:]
			return payload.Progress{}, err
		}
		f.committedCount++
		return getProgress(chunk.Progress.Added + 1), nil
	})
	registerActivity(f.TestWorkflowEnvironment, workflows.PushMirror, func(chunk workflows.Chunk) (result payload.PushResult, _ error) {
		if len(f.pushDelays) > 0 {
			result.Wait, f.pushDelays = f.pushDelays[0], f.pushDelays[1:]
		} else {
			result.Done = true
			f.pushedCounts = append(f.pushedCounts, chunk.Progress.Done)
		}
		return result, nil
	})
	registerActivity(f.TestWorkflowEnvironment, workflows.RecordFailure, func(failure workflows.Failure) (workflows.None, error) {
		f.failureMessage = failure.Message
		return workflows.None{}, nil
	})
	return f
}

func (f *mirrorFixture) executeMirror(input workflows.MirrorInput) (result payload.Progress, err error) {
	f.ExecuteWorkflow(workflows.Mirror, input)
	return result, f.GetWorkflowResult(&result)
}

var (
	errOutage    = errors.New("the wiki is unavailable")
	errOutdated  = temporal.NewNonRetryableApplicationError("keeps changing", workflows.OutdatedError, nil)
	errPermanent = temporal.NewNonRetryableApplicationError("disk full", "Permanent", nil)
)

func TestMirror_RequestsDuringSyncCauseOneMorePass(t *testing.T) {
	t.Parallel()
	f := newMirrorFixture(errOutage) // The signals arrive during the retry delay.
	f.RegisterDelayedCallback(func() {
		response, err := f.QueryWorkflow(workflows.ProgressQuery)
		require.NoError(t, err)
		var progress payload.Progress
		require.NoError(t, response.Get(&progress))
		require.Equal(t, 3, progress.Total)
		f.SignalWorkflow(workflows.SyncSignal, request)
		f.SignalWorkflow(workflows.SyncSignal, nil)
	}, time.Second/2)
	result, err := f.executeMirror(workflows.MirrorInput{Request: request})
	require.NoError(t, err)
	require.Equal(t, payload.Progress{Total: 3, Done: 3, Head: "3", Added: 3}, result)
	require.Equal(t, 2, f.planCount)
}

func TestMirror_ResumesAfterContinueAsNew(t *testing.T) {
	t.Parallel()
	input := workflows.MirrorInput{Request: request}
	var committedCount, planCount int
	for runCount := 1; ; runCount++ {
		f := newMirrorFixture()
		f.committedCount = committedCount
		if runCount == 1 {
			f.commitErrors = []error{errOutdated}
		}
		f.SetContinueAsNewSuggested(true)
		result, err := f.executeMirror(input)
		committedCount = f.committedCount
		planCount += f.planCount
		next, ok := errors.AsType[*workflow.ContinueAsNewError](err)
		if !ok {
			require.NoError(t, err)
			require.Equal(t, []int{4, 1, 3}, []int{runCount, planCount, result.Added})
			return
		}
		require.NoError(t, converter.GetDefaultDataConverter().FromPayloads(next.Input, &input))
	}
}

func TestMirror_ActivityErrors(t *testing.T) {
	t.Parallel()
	repeatError := func(count int, err error) []error { return slices.Repeat([]error{err}, count) }
	for name, c := range map[string]struct {
		commitErrors []error
		planCount    int
		failure      string
	}{
		"transient outage":            {repeatError(8, errOutage), 1, ""},
		"outage exceeds the attempts": {repeatError(9, errOutage), 1, "the wiki is unavailable"},
		"page changes twice":          {repeatError(2, errOutdated), 3, ""},
		"page changes continuously":   {repeatError(9, errOutdated), 6, "keeps changing"},
		"non-retryable error":         {repeatError(1, errPermanent), 1, "disk full"},
	} {
		f := newMirrorFixture(c.commitErrors...)
		_, err := f.executeMirror(workflows.MirrorInput{Request: request})
		require.Equal(t, c.failure, f.failureMessage, name)
		require.Equal(t, c.failure != "", err != nil, name)
		require.Equal(t, c.planCount, f.planCount, name)
	}
}

func TestMirror_RecordsCancellation(t *testing.T) {
	t.Parallel()
	f := newMirrorFixture(errOutage)
	f.RegisterDelayedCallback(f.CancelWorkflow, time.Second/2)
	_, err := f.executeMirror(workflows.MirrorInput{Request: request})
	require.True(t, temporal.IsCanceledError(err), err)
	require.Equal(t, "cancelled", f.failureMessage)
}

func TestMirror_RateLimitDelaysOnlyLastPush(t *testing.T) {
	t.Parallel()
	pushRequest := request
	pushRequest.Push = true
	for _, c := range []struct {
		pushDelays []time.Duration
		pushed     []int
		hours      int
	}{{nil, []int{1, 2, 3}, 0}, {[]time.Duration{time.Hour, time.Hour, 2 * time.Hour, 3 * time.Hour}, []int{3}, 5}} {
		f := newMirrorFixture()
		f.pushDelays = c.pushDelays
		startedAt := f.Now()
		_, err := f.executeMirror(workflows.MirrorInput{Request: pushRequest})
		require.NoError(t, err)
		require.Equal(t, c.pushed, f.pushedCounts)
		require.Equal(t, c.hours, int(f.Now().Sub(startedAt).Hours()))
	}
}

func TestMirror_CommandRunIgnoresServiceRequest(t *testing.T) {
	t.Parallel()
	submission := request
	submission.Submitted, submission.Push = true, true
	f := newMirrorFixture(errOutage)
	f.RegisterDelayedCallback(func() { f.SignalWorkflow(workflows.SyncSignal, submission) }, time.Second/2)
	_, err := f.executeMirror(workflows.MirrorInput{Request: request})
	require.NoError(t, err)
	require.Equal(t, 1, f.planCount)
	require.Empty(t, f.pushedCounts)
}

func submitted() workflows.SyncRequest {
	r := request
	r.Submitted = true
	r.SubmittedAt = time.Unix(1e9, 0)
	r.NodeID = "node"
	r.Queue = "service"
	return r
}

func TestMirror_IgnoresDuplicateSubmission(t *testing.T) {
	t.Parallel()
	f := newMirrorFixture(errOutage)
	f.RegisterDelayedCallback(func() { f.SignalWorkflow(workflows.SyncSignal, submitted()) }, time.Second/2)
	_, err := f.executeMirror(workflows.MirrorInput{Request: submitted()})
	require.NoError(t, err)
	require.Equal(t, 1, f.planCount)
}

func TestMirror_WaitsForActiveNodeAndReplansWithoutInactiveNode(t *testing.T) {
	t.Parallel()
	for isNodeActive, planCount := range map[bool]int{true: 1, false: 2} {
		f := newMirrorFixture(temporal.NewTimeoutError(enums.TIMEOUT_TYPE_SCHEDULE_TO_START, nil))
		isActive := func(nodeID string) (bool, error) { return isNodeActive && nodeID == "node", nil }
		registerActivity(f.TestWorkflowEnvironment, workflows.IsNodeActive, isActive)
		result, err := f.executeMirror(workflows.MirrorInput{Request: submitted()})
		require.NoError(t, err)
		require.Equal(t, []int{3, planCount}, []int{result.Done, f.planCount})
	}
}
