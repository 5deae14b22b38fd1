package workflows

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// The ID prefix, the signal and the query of a Mirror workflow. Operators use them with the temporal CLI.
const (
	MirrorPrefix  = "mirror/"
	SyncSignal    = "sync"
	ProgressQuery = "progress"
)

// The search attributes of a Mirror workflow.
var (
	WikiAttribute  = temporal.NewSearchAttributeKeyKeyword("Wiki")
	TitleAttribute = temporal.NewSearchAttributeKeyKeyword("Title")
)

// The activities of a Mirror workflow.
const (
	PlanSync      Activity[wiki.SyncTarget, payload.Progress] = "PlanSync"
	CommitChunk   Activity[Chunk, payload.Progress]           = "CommitChunk"
	PushMirror    Activity[Chunk, payload.PushResult]         = "PushMirror"
	RecordFailure Activity[Failure, None]                     = "RecordFailure"
	IsNodeActive  Activity[string, bool]                      = "IsServed"
)

// OutdatedError is the application error type with which an activity reports that the sync must be planned again.
const OutdatedError = "Outdated"

const (
	// maxReplans limits consecutive plans without a commit. It ends the sync of a page that changes faster than it can
	// be fetched.
	maxReplans = 5
	// maxRewrites limits the length of Progress.Rewrites in a workflow that is never idle. The store has all rewrites.
	maxRewrites = 20
	// maxShortSyncRevisions is the number of remaining revisions above which a sync's activities get bulkPriority.
	maxShortSyncRevisions = 200
	// nodeScheduleToStartTimeout limits how long an activity waits in a node's task queue. When it expires, the
	// workflow checks whether the node is active.
	nodeScheduleToStartTimeout = 10 * time.Second
)

// GetMirrorID returns the ID of a page's Mirror workflow. All requests for the page share it, so at most one run
// exists.
func GetMirrorID(key wiki.PageKey) string { return MirrorPrefix + key.String() }

// GetNodeTaskQueue returns the task queue for the service's activities that must run on the node nodeID.
func GetNodeTaskQueue(serviceQueue, nodeID string) string { return serviceQueue + "-" + nodeID }

// SyncRequest is a request to update a page's mirror, and the payload of SyncSignal.
type SyncRequest struct {
	payload.QueuedSync
	// Queue is the activities' task queue, if they must run in the process that has the credentials: a specific
	// command, or the service.
	Queue string `json:"queue,omitempty"`
}

// Chunk is the input of CommitChunk and PushMirror.
type Chunk struct {
	Target   wiki.SyncTarget  `json:"source"`
	Progress payload.Progress `json:"progress"`
}

// Failure is the input of RecordFailure.
type Failure struct {
	Target    wiki.SyncTarget `json:"source"`
	Message   string          `json:"cause"`
	Cancelled bool            `json:"cancelled,omitzero"`
}

// MirrorInput is the input of a Mirror workflow, and its state across continue-as-new.
type MirrorInput struct {
	Request  SyncRequest      `json:"request"`
	Progress payload.Progress `json:"progress,omitzero"`
	// ResyncRequested is set if a request arrived after the revision list in Progress was fetched.
	ResyncRequested bool `json:"again,omitzero"`
	// PushPending is set if the forge does not have the commits in Progress yet.
	PushPending bool `json:"unpushed,omitzero"`
}

// Mirror updates one page's repository and returns when no request is pending.
//
// Each pass fetches the revision list and then commits and pushes it in chunks. A request that arrives during a pass
// causes one more pass, because the revision list may be older than the edit that caused the request.
func Mirror(ctx workflow.Context, input MirrorInput) (payload.Progress, error) {
	m := &mirrorRun{MirrorInput: input, requests: workflow.GetSignalChannel(ctx, SyncSignal)}
	if err := workflow.SetQueryHandler(ctx, ProgressQuery, func() (payload.Progress, error) { return m.Progress, nil }); err != nil {
		return m.Progress, err
	}
	for {
		err := m.advance(ctx)
		if err != nil {
			m.recordFailure(ctx, err)
		}
		// Nothing blocks between this call and the return statements, so no signal is lost.
		m.receiveRequests()
		mustResync := m.ResyncRequested && ctx.Err() == nil
		isFinished := err != nil || !m.isPassIncomplete() && !m.isInterrupted
		if isFinished && !mustResync {
			return m.Progress, err
		}
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return m.Progress, workflow.NewContinueAsNewError(ctx, MirrorType, m.MirrorInput)
		}
	}
}

// mirrorRun is the state of one run of a Mirror workflow.
type mirrorRun struct {
	MirrorInput
	requests workflow.ReceiveChannel
	// isInterrupted is set if the last activity found its plan outdated or timed out in a node's task queue.
	// The run must then continue, even if it has no revision list.
	isInterrupted bool
	// replanCount is the number of outdated plans since the last successful commit.
	replanCount int
}

func (m *mirrorRun) hasRevisionsToCommit() bool { return m.Progress.RevisionListID != "" }

func (m *mirrorRun) isPassIncomplete() bool { return m.hasRevisionsToCommit() || m.PushPending }

// abandonPass discards the revision list and any pending push, so that the next activity is PlanSync.
func (m *mirrorRun) abandonPass() {
	m.Progress.RevisionListID = ""
	m.PushPending = false
}

// receiveRequests merges all buffered signals into the run's state. It does not block.
func (m *mirrorRun) receiveRequests() {
	for {
		var request SyncRequest
		if !m.requests.ReceiveAsync(&request) {
			return
		}
		m.mergeRequest(request)
	}
}

func (m *mirrorRun) mergeRequest(request SyncRequest) {
	switch {
	case !request.SubmittedAt.IsZero() && request.SubmittedAt.Equal(m.Request.SubmittedAt):
		// Ignore the duplicate. Every process of the service signals the same submission.
	case request.Submitted && !m.Request.Submitted:
		// Ignore the service's request, so that a command's run does not depend on the service.
		// The page stays in the service's queue, and the service requests it again.
	case request.PageKey != m.Request.PageKey:
		// The signal was sent manually, without a payload.
		m.ResyncRequested = true
	case m.Request.Push && !request.Push && !m.Request.Submitted:
		// Keep the current request, because its command expects a push.
		m.ResyncRequested = true
	default:
		m.Request = request
		m.ResyncRequested = true
	}
}

// advance executes the next activity of a pass and handles the errors from which the run can recover.
func (m *mirrorRun) advance(ctx workflow.Context) error {
	m.isInterrupted = false
	err := m.executeNextActivity(ctx)
	if err == nil {
		if m.isPassIncomplete() {
			// A cancelled activity keeps its partial work and returns success, so check for cancellation here.
			return ctx.Err()
		}
		return nil
	}
	if isScheduleToStartTimeout(err) && m.getNodeID() != "" {
		return m.checkNode(ctx)
	}
	m.abandonPass()
	if !isOutdated(err) || m.replanCount >= maxReplans {
		return err
	}
	// The delay grows with each plan, so that a lagging database replica of the wiki can catch up.
	delay := time.Duration(m.replanCount) * time.Second
	m.isInterrupted = true
	m.replanCount++
	return workflow.Sleep(ctx, delay)
}

func (m *mirrorRun) executeNextActivity(ctx workflow.Context) error {
	switch {
	case m.PushPending && m.Request.Push:
		return m.pushCommits(ctx)
	case m.hasRevisionsToCommit():
		return m.commitChunk(ctx)
	default:
		return m.planPass(ctx)
	}
}

func isScheduleToStartTimeout(err error) bool {
	timeoutErr, ok := errors.AsType[*temporal.TimeoutError](err)
	return ok && timeoutErr.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START
}

func isOutdated(err error) bool {
	applicationErr, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && applicationErr.Type() == OutdatedError
}

// getNodeID returns the node that must run the service's activities, or "" if any node can.
// A pass stays on the node that has its commits.
func (m *mirrorRun) getNodeID() string {
	if !m.Request.Submitted {
		return ""
	}
	return cmp.Or(m.Progress.NodeID, m.Request.NodeID)
}

// checkNode handles a timeout in a node's task queue. If the node is active, it is only busy, and the activity is
// scheduled there again. Otherwise any node plans a new pass, starting from the commits that have been pushed.
func (m *mirrorRun) checkNode(ctx workflow.Context) error {
	options := newLongActivityOptions()
	options.TaskQueue = m.Request.Queue
	isActive, err := IsNodeActive.execute(workflow.WithActivityOptions(ctx, options), m.getNodeID())
	m.isInterrupted = true
	if !isActive {
		m.Progress.NodeID = ""
		m.Request.NodeID = ""
		m.abandonPass()
	}
	return err
}

func (m *mirrorRun) planPass(ctx workflow.Context) error {
	// The new revision list satisfies all requests that have arrived so far.
	m.receiveRequests()
	m.ResyncRequested = false
	next, err := PlanSync.execute(m.withActivityOptions(ctx), m.Request.SyncTarget)
	if err != nil {
		return err
	}
	next.Added += m.Progress.Added
	next.Rewrites = slices.Concat(m.Progress.Rewrites, next.Rewrites)
	next.Rewrites = next.Rewrites[max(0, len(next.Rewrites)-maxRewrites):]
	m.Progress = next
	m.PushPending = m.Request.Push && !m.hasRevisionsToCommit()
	return nil
}

func (m *mirrorRun) commitChunk(ctx workflow.Context) error {
	next, err := CommitChunk.execute(m.withActivityOptions(ctx), Chunk{m.Request.SyncTarget, m.Progress})
	if err != nil {
		return err
	}
	m.PushPending = m.Request.Push && (next.Head != m.Progress.Head || next.RevisionListID == "")
	m.Progress = next
	m.replanCount = 0
	return nil
}

// pushCommits pushes to the forge. If a rate limit delays the push, it waits on a timer only if the run has no other
// work, because other work is followed by another push.
func (m *mirrorRun) pushCommits(ctx workflow.Context) error {
	result, err := PushMirror.execute(m.withActivityOptions(ctx), Chunk{m.Request.SyncTarget, m.Progress})
	if err != nil {
		return err
	}
	if result.Wait > 0 && !m.hasRevisionsToCommit() && !m.ResyncRequested {
		_, err = workflow.AwaitWithTimeout(ctx, result.Wait, func() bool { return m.requests.Len() > 0 })
	}
	m.receiveRequests()
	m.PushPending = !result.Done && !m.hasRevisionsToCommit() && !m.ResyncRequested
	return err
}

// withActivityOptions returns a context with the task queue, timeouts and priority of the next activity.
func (m *mirrorRun) withActivityOptions(ctx workflow.Context) workflow.Context {
	options := newLongActivityOptions()
	options.TaskQueue = m.Request.Queue
	switch {
	case m.Request.Queue != "" && !m.Request.Submitted:
		options.ScheduleToStartTimeout = time.Minute // Only one command polls this queue, and it may have exited.
	case m.getNodeID() != "":
		options.TaskQueue = GetNodeTaskQueue(m.Request.Queue, m.getNodeID())
		options.ScheduleToStartTimeout = nodeScheduleToStartTimeout
	}
	switch {
	case m.Request.Background:
		options.Priority.PriorityKey = backgroundPriority
	case m.Progress.Total-m.Progress.Done > maxShortSyncRevisions:
		options.Priority.PriorityKey = bulkPriority
	}
	return workflow.WithActivityOptions(ctx, options)
}

// recordFailure abandons the pass and stores syncErr in the mirror's row, even if ctx is cancelled.
func (m *mirrorRun) recordFailure(ctx workflow.Context, syncErr error) {
	m.abandonPass()
	m.isInterrupted = false
	failure := Failure{Target: m.Request.SyncTarget, Message: GetErrorMessage(syncErr), Cancelled: ctx.Err() != nil}
	options := workflow.ActivityOptions{StartToCloseTimeout: time.Minute, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 2}}
	if m.Request.Submitted && !failure.Cancelled {
		options.TaskQueue = m.Request.Queue // Only the service's workers can raise the alert.
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if _, err := RecordFailure.execute(workflow.WithActivityOptions(ctx, options), failure); err != nil {
		workflow.GetLogger(ctx).Warn("cannot record a failed sync", "error", err)
	}
}
