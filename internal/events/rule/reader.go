package rule

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

const (
	// journalPollInterval is how soon a consumer sees the events that another process has appended.
	journalPollInterval = 50 * time.Millisecond
	// duePollInterval is how soon it sees a retry that has become due, or a pause.
	duePollInterval = 200 * time.Millisecond
	dueBatchSize    = 256
	// minReadInterval merges a steady flow of small appends into one read, and so into one batch for the task.
	minReadInterval = 8 * time.Millisecond
)

// item is an event in a consumer. If its Number is not zero, it is a deferred event. Otherwise it is the event at
// index in the journal batch batchID.
type item struct {
	event.Deferred
	batchID int64
	index   int
}

// reader moves events from the store into a consumer's partitions.
type reader struct {
	*consumer
	partitions map[string]*journalPartition
	// lastBatchID is the highest batch ID that has been listed.
	lastBatchID int64
	// deferred has the retries and delayed events. groups has the retries of floods, which would otherwise delay them.
	deferred, groups duePartition
}

// duePartition is a partition of deferred events.
type duePartition struct {
	partition
	hasGroups bool
	// emptyAt is when a read last found no events.
	emptyAt time.Time
}

// journalPartition is a partition with its read position in the journal.
type journalPartition struct {
	partition
	// The batches up to readBatchID have been read, and batches up to lastBatchID are known to exist.
	readBatchID, lastBatchID int64
}

// readEvents supplies the workers with events until there have been none for IdleTimeout.
func (c *consumer) readEvents(ctx context.Context) error {
	// lastServed gives the journal the first task. After an outage, a new event shows whether the endpoint has
	// recovered, which a deferred event that has failed before cannot.
	// An ordered rule instead gives deferred events priority, because it starts no new event before its retries.
	isOrdered := c.task.OrderKey != nil
	r := reader{
		consumer:   c,
		partitions: map[string]*journalPartition{},
		deferred:   duePartition{lastServed: 1, hasPriority: isOrdered},
		groups:     duePartition{lastServed: 1, hasPriority: isOrdered, hasGroups: true},
	}
	if isOrdered {
		if _, err := r.readDueEvents(ctx); err != nil {
			return err
		}
	}
	poll := time.NewTicker(journalPollInterval)
	defer poll.Stop()
	busyAt := time.Now()
	for {
		readAt := time.Now()
		hasMore, err := r.readJournal(ctx)
		if err != nil {
			return err
		}
		foundDue, err := r.readDueEvents(ctx)
		if err != nil {
			return err
		}
		// The idle time is checked only here, so that a run never ends with events that it has read but not started.
		if hasMore || foundDue || c.hasEventsInFlight() {
			busyAt = time.Now()
		} else if time.Since(busyAt) >= c.IdleTimeout {
			return nil
		}
		if !hasMore && !foundDue {
			select {
			case <-c.wake:
				time.Sleep(minReadInterval - time.Since(readAt))
			case <-c.scheduler.refill:
			case <-poll.C:
			case <-ctx.Done():
				return nil
			}
		}
	}
}

// readJournal reads once for each partition that has room, and reports whether one of those has more batches.
func (r *reader) readJournal(ctx context.Context) (hasMore bool, _ error) {
	states, err := r.journal.ListPartitionsAfter(ctx, r.Name, r.lastBatchID)
	if err != nil {
		return false, err
	}
	for _, state := range states {
		if r.partitions[state.Name] == nil {
			r.partitions[state.Name] = &journalPartition{}
		}
		r.partitions[state.Name].lastBatchID = state.Last
		r.lastBatchID = max(r.lastBatchID, state.Last)
	}
	for name, p := range r.partitions {
		if p.readBatchID >= p.lastBatchID || !r.scheduler.hasRoom(&p.partition) {
			continue
		}
		if err := r.readPartition(ctx, name, p); err != nil {
			return false, err
		}
		hasMore = hasMore || p.readBatchID < p.lastBatchID
	}
	return hasMore, nil
}

func (r *reader) readPartition(ctx context.Context, name string, p *journalPartition) error {
	batches, err := r.journal.ReadBatches(ctx, journal.Partition{Rule: r.Name, Name: name}, p.readBatchID)
	if err != nil {
		return err
	}
	if len(batches) == 0 {
		p.readBatchID = p.lastBatchID
	}
	var items []item
	for _, b := range batches {
		items = slices.Grow(items, len(b.Events))
		for i, e := range b.Events {
			if !b.IsDone(i) {
				items = append(items, item{Event: e, batchID: b.ID, index: i})
			}
		}
		p.readBatchID = b.ID
	}
	return r.dispatch(ctx, &p.partition, items)
}

// readDueEvents reads the deferred events that are due, and reports whether there were any.
func (r *reader) readDueEvents(ctx context.Context) (found bool, _ error) {
	foundDeferred, err := r.readDuePartition(ctx, &r.deferred)
	if err != nil {
		return false, err
	}
	foundGroups, err := r.readDuePartition(ctx, &r.groups)
	return foundDeferred || foundGroups, err
}

func (r *reader) readDuePartition(ctx context.Context, p *duePartition) (found bool, _ error) {
	if time.Since(p.emptyAt) < duePollInterval || !r.scheduler.hasRoom(&p.partition) {
		return false, nil
	}
	numbers, err := r.journal.ListDueEventIDs(ctx, r.Name, p.hasGroups, r.countInFlightDeferred()+dueBatchSize)
	if err != nil {
		return false, err
	}
	var items []item
	byteCount := 0
	for _, number := range numbers {
		if byteCount >= maxQueuedBytes {
			break
		}
		if r.isInFlight(number) {
			continue
		}
		// The event's result may have been committed since the listing.
		e, err := r.journal.GetDeferredEvent(ctx, number)
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return false, err
		}
		if err == nil && !e.Parked && time.Until(e.DueAt) <= 0 {
			items = append(items, item{Deferred: e})
			byteCount += len(e.Data)
		}
	}
	if len(items) == 0 {
		p.emptyAt = time.Now()
	}
	return len(items) > 0, r.dispatch(ctx, &p.partition, items)
}

// dispatch passes items to the workers. It checks for a pause after they were read, so no event starts that arrived
// after the pause.
func (r *reader) dispatch(ctx context.Context, destination *partition, items []item) error {
	if len(items) > 0 {
		if err := r.stopIfPaused(ctx); err != nil {
			return err
		}
	}
	r.markInFlight(items)
	r.scheduler.add(destination, items)
	return nil
}
