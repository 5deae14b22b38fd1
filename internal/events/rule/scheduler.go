package rule

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

const (
	// A partition is refilled while it has fewer than minQueuedEvents events (or one task batch) and less than
	// maxQueuedBytes.
	minQueuedEvents = 256
	maxQueuedBytes  = 4 << 20
	// A partition is failing after this many consecutive failed tasks.
	failingThreshold = 10
)

// partition is a queue of events that start in order.
type partition struct {
	queue     []item
	byteCount int
	// runningCount is the number of its running tasks, and lastServed the scheduler's sequence number at its last
	// start.
	runningCount, lastServed int
	// failureCount counts its failed tasks since the last success.
	failureCount int
	// hasPriority puts the partition before all others.
	hasPriority bool
}

// getLoad returns the value by which partitions are selected, the lowest first. A failing partition gets a second worker
// only if no other partition has events.
func (p *partition) getLoad() int {
	if p.hasPriority {
		return -1
	}
	if p.failureCount >= failingThreshold && p.runningCount > 0 {
		return math.MaxInt/2 + p.runningCount
	}
	return p.runningCount
}

// scheduler assigns events to workers. A free worker takes from the partition with the fewest running tasks, so neither
// a large backlog nor slow or failing tasks in one partition starve another. It is safe for concurrent use.
type scheduler struct {
	batchSize int
	// refill is signalled when a partition gets room for more events.
	refill chan struct{}

	mu              sync.Mutex
	nonEmptyChanged *sync.Cond
	nonEmpty        []*partition
	sequence        int
	closed          bool
}

func newScheduler(batchSize int) *scheduler {
	s := &scheduler{batchSize: batchSize, refill: make(chan struct{}, 1)}
	s.nonEmptyChanged = sync.NewCond(&s.mu)
	return s
}

func (s *scheduler) hasRoom(p *partition) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hasRoomLocked(p)
}

func (s *scheduler) hasRoomLocked(p *partition) bool {
	return len(p.queue) < max(minQueuedEvents, s.batchSize) && p.byteCount < maxQueuedBytes
}

func (s *scheduler) add(p *partition, items []item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(p.queue) == 0 && len(items) > 0 {
		s.nonEmpty = append(s.nonEmpty, p)
	}
	p.queue = append(p.queue, items...)
	p.byteCount += countBytes(items)
	s.nonEmptyChanged.Broadcast()
}

// takeBatch ends the worker's task in previous, unless that is nil, and waits for the next batch. It returns nil after
// close.
func (s *scheduler) takeBatch(previous *partition, hasFailed bool) (*partition, []item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if previous != nil {
		previous.runningCount--
		previous.failureCount++
		if !hasFailed {
			previous.failureCount = 0
		}
	}
	for len(s.nonEmpty) == 0 && !s.closed {
		s.nonEmptyChanged.Wait()
	}
	if s.closed {
		return nil, nil
	}
	selected := s.nonEmpty[0]
	for _, other := range s.nonEmpty[1:] {
		if cmp.Or(cmp.Compare(other.getLoad(), selected.getLoad()), cmp.Compare(other.lastServed, selected.lastServed)) < 0 {
			selected = other
		}
	}
	hadRoom := s.hasRoomLocked(selected)
	n := min(s.batchSize, len(selected.queue))
	items := selected.queue[:n:n]
	s.sequence++
	selected.queue = selected.queue[n:]
	selected.byteCount -= countBytes(items)
	selected.runningCount++
	selected.lastServed = s.sequence
	if len(selected.queue) == 0 {
		selected.queue = nil // This releases the events' memory.
		s.nonEmpty = slices.DeleteFunc(s.nonEmpty, func(other *partition) bool { return other == selected })
	}
	if !hadRoom && s.hasRoomLocked(selected) {
		notify(s.refill)
	}
	return selected, items
}

func (s *scheduler) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.nonEmptyChanged.Broadcast()
}

func countBytes(items []item) (byteCount int) {
	for i := range items {
		byteCount += len(items[i].Data)
	}
	return byteCount
}
