package retry

import (
	"cmp"
	"sync"
	"time"
)

// Outage is a sequence of consecutive failures of one endpoint.
type Outage struct {
	// Cause is the error of the last failure.
	Cause error
	// Since is the time of the first failure, and RetryAt the earliest time of the next request.
	Since, RetryAt time.Time
}

// IsOpen reports whether requests to the endpoint must still wait.
func (o Outage) IsOpen() bool { return time.Now().Before(o.RetryAt) }

// Breaker is a circuit breaker for each of many endpoints. The zero value is ready, and it is safe for concurrent use.
//
// Each failure sets its own delay, so that Retry-After can be obeyed. gobreaker has one fixed delay.
type Breaker[Key comparable] struct {
	mu      sync.RWMutex
	outages map[Key]Outage
}

// GetOutage returns the outage of the endpoint key, if its last request has failed.
func (b *Breaker[Key]) GetOutage(key Key) (Outage, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	outage, ok := b.outages[key]
	return outage, ok
}

// RecordFailure starts or extends the outage of key, and opens its circuit for delay.
func (b *Breaker[Key]) RecordFailure(key Key, cause error, delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outages == nil {
		b.outages = map[Key]Outage{}
	}
	now := time.Now()
	b.outages[key] = Outage{Cause: cause, Since: cmp.Or(b.outages[key].Since, now), RetryAt: now.Add(delay)}
}

// RecordSuccess ends the outage of key.
func (b *Breaker[Key]) RecordSuccess(key Key) {
	if _, ok := b.GetOutage(key); !ok {
		return // Most requests succeed, and need not take the write lock.
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.outages, key)
}
