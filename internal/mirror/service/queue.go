package service

import (
	"context"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// queuePollInterval limits the delay before the submissions of other processes are dispatched.
	queuePollInterval = time.Second
	// backlogPollInterval is used while background syncs are waiting, so that a free slot is filled quickly.
	backlogPollInterval = 50 * time.Millisecond
	// redispatchInterval is how often the start of a queued sync is repeated. This restarts
	// a workflow that Temporal has lost or that a command has terminated.
	redispatchInterval = 15 * time.Second
	// debounceDelay postpones a background sync, so that one sync covers a burst of edits.
	debounceDelay = 200 * time.Millisecond
	// maxBackgroundSyncsPerNode leaves most of a worker's slots to the syncs that users wait for.
	maxBackgroundSyncsPerNode = 6
	// reconcileBatchSize is the number of stale mirrors that are queued at each poll.
	reconcileBatchSize = maxBackgroundSyncsPerNode / 2
)

// WakeQueue makes [Service.RunQueue] read the queue without waiting for its next poll. It does not block.
func (s *Service) WakeQueue() {
	select {
	case s.queueChanged <- struct{}{}:
	default:
	}
}

// RunQueue keeps a sync workflow running for each queued mirror, until ctx ends.
func (s *Service) RunQueue(ctx context.Context) {
	ticker := time.NewTicker(queuePollInterval)
	defer ticker.Stop()
	d := &dispatcher{service: s, startedAt: time.Now()}
	var errorLogger retry.ErrorLogger
	for {
		hasBacklog, err := d.dispatchQueue(ctx)
		errorLogger.Log(ctx, err, "cannot start the queued syncs; retrying")
		var backlogTimer <-chan time.Time
		if hasBacklog {
			backlogTimer = time.After(backlogPollInterval)
		}
		select {
		case <-s.queueChanged:
		case <-backlogTimer:
		case <-ticker.C:
			// The errors are ignored, because each call is repeated at the next tick.
			_ = s.retryErasures(ctx)
			_ = s.Dir.DB.TruncateWALIfRequested(ctx)
			if len(d.dispatches) < maxBackgroundSyncsPerNode {
				_ = s.queueStaleMirrors(ctx)
			}
		case <-ctx.Done():
			return
		}
	}
}

// dispatcher starts the workflows of queued mirrors. It is the state of one call of [Service.RunQueue].
type dispatcher struct {
	service   *Service
	startedAt time.Time
	// dispatches has an entry for each queued mirror that is not waiting for a background slot.
	dispatches map[wiki.PageKey]dispatch
}

// dispatch records the last successful StartSync call for a mirror. It is the zero value if all calls have failed.
type dispatch struct {
	// submittedAt identifies the submission.
	submittedAt  time.Time
	dispatchedAt time.Time
}

// dispatchQueue starts the syncs that are due, and reports whether background syncs are still waiting.
// An error for one mirror does not stop the others; the last error is returned.
func (d *dispatcher) dispatchQueue(ctx context.Context) (hasBacklog bool, lastErr error) {
	s := d.service
	queue, err := s.catalog.ListQueuedMirrors(ctx)
	if err != nil {
		return false, err
	}
	var activeNodes []string
	if len(queue) > 0 && s.Dir.DB.IsShared() {
		if activeNodes, err = s.Dir.Coordinator.ListActiveNodes(ctx); err != nil {
			return false, err
		}
	}

	freeSlots := maxBackgroundSyncsPerNode*max(len(activeNodes), 1) - d.countBackgroundSyncs(queue)
	dispatches := make(map[wiki.PageKey]dispatch, len(queue))
	for _, m := range queue {
		last, isDispatched := d.dispatches[m.PageKey]
		if m.Background && !isDispatched {
			if freeSlots <= 0 || time.Since(m.SubmittedAt) < debounceDelay {
				hasBacklog = true
				continue
			}
			freeSlots--
		}
		if dispatches[m.PageKey], err = d.dispatchMirror(ctx, m, last, activeNodes); err != nil {
			lastErr = err
		}
	}
	d.dispatches = dispatches
	return hasBacklog, lastErr
}

// countBackgroundSyncs returns the number of background slots in use. A sync that waits for a wiki or a forge uses none.
func (d *dispatcher) countBackgroundSyncs(queue []catalog.Mirror) int {
	count := 0
	for _, m := range queue {
		_, isDispatched := d.dispatches[m.PageKey]
		// Detail is the reason for a wait, except in a withdrawn mirror, where it is the reason for the withdrawal.
		isWaiting := m.Detail != "" && m.State != catalog.Withdrawn
		if isDispatched && m.Background && !isWaiting {
			count++
		}
	}
	return count
}

// dispatchMirror starts the sync of m, unless last is a recent dispatch of the same submission. It returns the dispatch to record.
func (d *dispatcher) dispatchMirror(ctx context.Context, m catalog.Mirror, last dispatch, activeNodes []string) (dispatch, error) {
	isNewSubmission := !last.submittedAt.Equal(m.SubmittedAt)
	if !isNewSubmission && time.Since(last.dispatchedAt) <= redispatchInterval {
		return last, nil
	}
	request := payload.QueuedSync{SyncTarget: d.service.buildQueuedTarget(m), SubmittedAt: m.SubmittedAt}
	if slices.Contains(activeNodes, m.NodeID) {
		request.NodeID = m.NodeID
	}
	// A submission that is older than this dispatcher needs no further pass of a workflow that is already running.
	resync := isNewSubmission && m.SubmittedAt.After(d.startedAt)
	if err := d.service.Workflows.StartSync(ctx, request, resync); err != nil {
		return last, err
	}
	return dispatch{submittedAt: m.SubmittedAt, dispatchedAt: time.Now()}, nil
}

// buildQueuedTarget returns the sync target of the queued mirror m.
func (s *Service) buildQueuedTarget(m catalog.Mirror) wiki.SyncTarget {
	// A store that was restored from a backup has unverified mirrors, and lacks the remote repositories
	// that were created after the backup. A discoverable one is therefore pushed too.
	mayHaveUnknownRemote := !m.Verified && m.IsDiscoverable()
	target := m.SyncTarget
	target.Contact = s.Config.Contact
	target.Submitted = true
	target.Push = s.ShouldPush(m, PushConditions{IsRemoteRequested: !m.Background || mayHaveUnknownRemote, MayBePublic: m.IsDiscoverable()})
	return target
}

// queueStaleMirrors queues a full sync for a few mirrors whose last full sync is older than server.reconcileEvery.
func (s *Service) queueStaleMirrors(ctx context.Context) error {
	interval := s.Config.Server.ReconcileInterval.Duration
	if interval == 0 {
		return nil
	}
	staleMirrors, err := s.catalog.ListStaleMirrors(ctx, time.Now().Add(-interval), reconcileBatchSize)
	if err != nil {
		return err
	}
	for _, m := range staleMirrors {
		if err := s.catalog.QueueBackgroundSync(ctx, m.PageKey, true); err != nil {
			return err
		}
	}
	return nil
}
