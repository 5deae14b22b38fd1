package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	eventBatchSize = 50
	// probeTimeout keeps an unavailable wiki from delaying the events of other wikis.
	probeTimeout = 10 * time.Second
	// assumedReplicationLag is how long to wait for a change that cannot be verified, such as a move in RecentChanges,
	// whose event has no revision ID. A wiki with a greater lag rejects requests because of their maxlag parameter.
	assumedReplicationLag = 5 * time.Second
)

// EventHandler queues syncs of the tracked mirrors whose pages change. It is safe for concurrent use.
type EventHandler struct {
	Catalog *catalog.Catalog
	Wikis   *mediawiki.Pool
	Contact string
	// OnQueued is called after a mirror has been added to the sync queue.
	OnQueued func()
}

// NewTask returns the task of a rule with taskType: mirror.
func (h EventHandler) NewTask() rule.Task {
	return rule.Task{Select: h.filterEvents, Run: h.handleEvents, BatchSize: eventBatchSize}
}

// filterEvents returns the events that affect a tracked mirror. It replaces their data
// with the parsed change, without the performer's name.
func (h EventHandler) filterEvents(ctx context.Context, events []event.Event) ([]event.Event, error) {
	changes := parseChanges(events)
	mirrors, err := h.findAffectedMirrors(ctx, changes)
	if err != nil {
		return nil, err
	}
	var selected []event.Event
	for i, e := range events {
		if len(mirrors[i]) > 0 {
			changes[i].Performer = ""
			e.Data = changes[i].Encode()
			selected = append(selected, e)
		}
	}
	return selected, nil
}

// handleEvents returns one error for each event. It is idempotent. An edit is deferred until the mirror contains it,
// and any other change is complete once a full sync is queued.
func (h EventHandler) handleEvents(ctx context.Context, events []event.Event) []error {
	changes := parseChanges(events)
	mirrors, err := h.findAffectedMirrors(ctx, changes)
	if err != nil {
		return rule.RepeatError(events, retry.TransientError{Cause: err, IsOutage: true})
	}
	errs := make([]error, len(events))
	// Edits are handled first, because they need no request to a wiki.
	for i, c := range changes {
		if c.AddsRevision() {
			for _, m := range mirrors[i] {
				errs[i] = errors.Join(errs[i], h.handleEditEvent(ctx, events[i], c, m))
			}
		}
	}
	for i, c := range changes {
		if !c.AddsRevision() {
			for _, m := range mirrors[i] {
				errs[i] = errors.Join(errs[i], h.handleRewriteEvent(ctx, events[i], c, m))
			}
		}
	}
	return errs
}

func parseChanges(events []event.Event) []change.Change {
	changes := make([]change.Change, len(events))
	for i, e := range events {
		changes[i] = change.Parse(e.Data)
	}
	return changes
}

// findAffectedMirrors returns, for each of changes, the tracked mirrors that it may affect.
func (h EventHandler) findAffectedMirrors(ctx context.Context, changes []change.Change) ([][]catalog.Mirror, error) {
	pageIDs := map[int64]bool{}
	titles := map[string]bool{}
	for _, c := range changes {
		if c.Kind == change.Irrelevant {
			continue
		}
		pageIDs[c.PageID] = true
		for _, title := range c.Titles {
			titles[title] = true
		}
	}
	candidates, err := h.Catalog.ListTrackedMirrors(ctx, slices.Collect(maps.Keys(pageIDs)), slices.Collect(maps.Keys(titles)))
	if err != nil {
		return nil, err
	}
	mirrors := make([][]catalog.Mirror, len(changes))
	for i, c := range changes {
		for _, m := range candidates {
			if affectsMirror(c, m) {
				mirrors[i] = append(mirrors[i], m)
			}
		}
	}
	return mirrors, nil
}

// affectsMirror reports whether c may be a change to the page of m.
func affectsMirror(c change.Change, m catalog.Mirror) bool {
	if c.Kind == change.Irrelevant || c.Kind == change.LogVisibilityChanged {
		return false
	}
	return (c.PageID == m.PageID || matchesByTitle(c, m)) && c.IsOnWiki(m.Wiki)
}

// matchesByTitle reports whether c refers to m by title. Titles are compared only if c has no page ID,
// or if the change can give the page a new ID.
func matchesByTitle(c change.Change, m catalog.Mirror) bool {
	if c.PageID != 0 && c.Kind != change.Restored && c.Kind != change.HistoryChanged {
		return false
	}
	if m.State == catalog.Withdrawn && c.AddsRevision() {
		return false // The edit is to a new page with the same title.
	}
	return slices.Contains(c.Titles, m.Title) || m.MovedTo != "" && slices.Contains(c.Titles, m.MovedTo)
}

// handleEditEvent queues an incremental sync of m and defers e, unless the edit c has already been synced.
func (h EventHandler) handleEditEvent(ctx context.Context, e event.Event, c change.Change, m catalog.Mirror) error {
	if isEditSynced(e, c, m) {
		return nil
	}
	if err := h.queueSync(ctx, m, false); err != nil {
		return err
	}
	if m.State == catalog.Failed {
		return fmt.Errorf("the sync of %s has failed: %s", m.Title, m.Detail)
	}
	return rule.NewDeferError(e, "the edit is not in the mirror yet")
}

// isEditSynced reports whether m contains the edit c, or was synced so long after e that another sync would not find the edit.
func isEditSynced(e event.Event, c change.Change, m catalog.Mirror) bool {
	if c.Revision != 0 && m.LastRevision >= c.Revision {
		return true
	}
	timeFromEventToSync := m.UpdatedAt.Sub(e.ReceivedAt)
	switch {
	case m.State == catalog.Withdrawn:
		return timeFromEventToSync > 0
	case m.State != catalog.Current:
		return false
	case c.Revision == 0:
		return timeFromEventToSync > assumedReplicationLag
	default:
		return timeFromEventToSync > mirror.MaxReplicationLag
	}
}

// handleRewriteEvent checks that the API reflects c before it queues a full sync, because a full sync lists every revision.
// It skips the check for an event that is older than mirror.MaxReplicationLag.
func (h EventHandler) handleRewriteEvent(ctx context.Context, e event.Event, c change.Change, m catalog.Mirror) error {
	if time.Since(e.ReceivedAt) < mirror.MaxReplicationLag {
		isReplicated, err := h.isChangeReplicated(ctx, e, c, m)
		if mediawiki.IsUnavailable(err) || errors.Is(err, context.DeadlineExceeded) {
			return rule.NewDeferError(e, err.Error())
		}
		if err == nil && !isReplicated {
			return rule.NewDeferError(e, "the wiki's API does not reflect the change yet")
		}
		// Any other error is left for the sync to handle.
	}
	return h.queueSync(ctx, m, true)
}

// isChangeReplicated reports whether the API of the wiki of m already returns the state after c.
func (h EventHandler) isChangeReplicated(ctx context.Context, e event.Event, c change.Change, m catalog.Mirror) (bool, error) {
	client, err := h.Wikis.GetClient(m.API, h.Contact)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(coordination.WithPriority(ctx, coordination.Background), probeTimeout)
	defer cancel()
	switch c.Kind {
	case change.VisibilityChanged:
		flagsByRevision, err := client.FetchVisibilityFlags(ctx, c.IDs)
		if err != nil {
			return false, err
		}
		for _, actual := range flagsByRevision {
			if !reflectsVisibilityChange(actual, c.HiddenFlags) {
				return false, nil
			}
		}
		return true, nil
	case change.Deleted:
		exists, err := client.HasPage(ctx, m.PageID)
		return !exists, err
	case change.Restored:
		return client.HasTitle(ctx, c.Titles[0])
	default:
		return time.Since(e.ReceivedAt) > assumedReplicationLag, nil
	}
}

// reflectsVisibilityChange reports whether a revision with the flags actual reflects a change that set the flags expected.
// Additional flags are accepted, because a later change may have set them, unless the change cleared all flags.
func reflectsVisibilityChange(actual, expected wiki.VisibilityFlags) bool {
	if expected == 0 {
		return actual == 0
	}
	return actual&expected == expected
}

func (h EventHandler) queueSync(ctx context.Context, m catalog.Mirror, isFull bool) error {
	defer h.OnQueued()
	return h.Catalog.QueueBackgroundSync(ctx, m.PageKey, isFull)
}
