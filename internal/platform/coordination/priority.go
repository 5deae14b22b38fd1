package coordination

import (
	"context"
	"slices"
	"sync"
)

// Priority orders the waiters for a lease. It is passed in a context, from the activity that knows it to the clients
// that acquire leases.
type Priority int

// The priorities, from highest to lowest. A context without a priority is Interactive.
const (
	// Interactive is short work that a user is waiting for.
	Interactive Priority = iota
	// Bulk is long work, which a short delay does not noticeably slow down.
	Bulk
	// Background is work that no user is waiting for.
	Background
)

type priorityKey struct{}

// WithPriority returns a context with the given priority, or with that of ctx if it is lower.
func WithPriority(ctx context.Context, priority Priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, max(priority, getPriority(ctx)))
}

func getPriority(ctx context.Context) Priority {
	priority, _ := ctx.Value(priorityKey{}).(Priority)
	return priority
}

// capacity is divisible by every slot count from 1 to 16.
const capacity = 720720

// PrioritySemaphore admits its waiters by priority, and then in order of arrival. The zero value is ready to use.
type PrioritySemaphore struct {
	mu           sync.Mutex
	usedCapacity int
	waiters      []*waiter
}

type waiter struct {
	priority Priority
	weight   int
	admitted chan struct{}
}

// Acquire waits for one of slotCount slots. Callers may pass different counts, so each takes the fraction 1/slotCount
// of the capacity.
func (s *PrioritySemaphore) Acquire(ctx context.Context, slotCount int) (release func(), err error) {
	w := &waiter{priority: getPriority(ctx), weight: capacity / slotCount, admitted: make(chan struct{})}
	s.update(func() {
		index := len(s.waiters)
		for index > 0 && s.waiters[index-1].priority > w.priority {
			index--
		}
		s.waiters = slices.Insert(s.waiters, index, w)
	})
	release = func() {
		s.update(func() {
			if index := slices.Index(s.waiters, w); index >= 0 {
				s.waiters = slices.Delete(s.waiters, index, index+1)
			} else {
				s.usedCapacity -= w.weight
			}
		})
	}
	select {
	case <-w.admitted:
		return release, nil
	case <-ctx.Done():
		release()
		return nil, context.Cause(ctx)
	}
}

// update calls edit with the mutex held, and then admits the waiters for which there is capacity.
func (s *PrioritySemaphore) update(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	for len(s.waiters) > 0 && s.usedCapacity+s.waiters[0].weight <= capacity {
		s.usedCapacity += s.waiters[0].weight
		close(s.waiters[0].admitted)
		s.waiters = s.waiters[1:]
	}
}
