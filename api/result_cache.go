package api

import (
	"context"
	"sync"
	"time"
)

// ttlPerComputeTime makes a cached value last at least this many times as long as it took to compute,
// which limits the share of time spent on recomputing it.
const ttlPerComputeTime = 20

// resultCache caches one value, so that any number of concurrent callers cause one query. The zero value is empty.
type resultCache[T any] struct {
	mu        sync.Mutex
	value     T
	expiresAt time.Time
	// version is the version of the data from which value was computed.
	version int64
}

// getOrCompute returns the cached value. It calls compute if the value has expired or version is newer than the value's.
// A computed value is cached for at least minTTL.
func (c *resultCache[T]) getOrCompute(
	ctx context.Context, version int64, minTTL time.Duration, compute func(context.Context) (T, error),
) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	startedAt := time.Now()
	if !startedAt.After(c.expiresAt) && version <= c.version {
		return c.value, nil
	}
	// Other callers wait for the result, so a caller that disconnects must not cancel the computation.
	value, err := compute(context.WithoutCancel(ctx))
	if err != nil {
		return value, err
	}
	c.value = value
	c.version = version
	c.expiresAt = time.Now().Add(max(minTTL, ttlPerComputeTime*time.Since(startedAt)))
	return value, nil
}
