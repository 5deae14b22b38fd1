package mediawiki

import (
	"sync"
	"sync/atomic"
	"time"
)

// loadStats tracks the number and the latency of one client's requests. It is safe for concurrent use.
type loadStats struct {
	activeCount atomic.Int64

	mu         sync.Mutex
	minLatency time.Duration
}

// startRequest counts a request as active until end is called, including the time that it waits for a concurrency slot.
func (s *loadStats) startRequest() (end func()) {
	s.activeCount.Add(1)
	return func() { s.activeCount.Add(-1) }
}

func (s *loadStats) countActiveRequests() int { return int(s.activeCount.Load()) }

func (s *loadStats) recordLatency(latency time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.minLatency == 0 || latency < s.minLatency {
		s.minLatency = latency
	}
}

// getMinLatency returns the shortest time from a request to its response headers, or zero before the first response.
func (s *loadStats) getMinLatency() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.minLatency
}
