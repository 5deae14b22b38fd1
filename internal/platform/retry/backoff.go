package retry

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

// NewBackoff returns delays that start at initial and double up to maximum. They have no jitter, because
// a lease or a rate limit already serializes the processes that retry the same work.
func NewBackoff(initial, maximum time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: initial, Multiplier: 2, MaxInterval: maximum}
}

// GetOutageDelay returns the delay before the next attempt in an outage that began at since: a quarter of its duration,
// within minimum and maximum. Unlike NewBackoff it needs no attempt counter, so any process can compute it from a stored time.
func GetOutageDelay(since time.Time, minimum, maximum time.Duration) time.Duration {
	return max(min(time.Since(since)/4, maximum), minimum)
}
