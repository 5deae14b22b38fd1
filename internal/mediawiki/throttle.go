package mediawiki

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// acquireSlot waits until the policy allows a request, and holds one of its concurrency slots until release is called.
func (r requester) acquireSlot(ctx context.Context) (release func(), _ error) {
	for {
		release, err := r.limiter.Acquire(ctx, r.policy.limiterKey, r.policy.concurrency)
		if err != nil {
			return nil, err
		}
		hostDelay, err := r.getHostDelay(ctx)
		if err != nil {
			release()
			return nil, err
		}
		if hostDelay == 0 {
			if err := r.waitForToken(ctx); err != nil {
				release()
				return nil, err
			}
			return release, nil
		}
		// Other hosts share the slot, so a request to a lagged host must not hold it while it waits.
		release()
		if err := clock.Sleep(ctx, hostDelay); err != nil {
			return nil, err
		}
	}
}

// getHostDelay returns how long this host alone remains blocked, if it shares its other limits with more hosts.
func (r requester) getHostDelay(ctx context.Context) (time.Duration, error) {
	if r.policy.hostKey == r.policy.limiterKey {
		return 0, nil
	}
	return r.limiter.ReserveToken(ctx, r.policy.hostKey, 0)
}

// waitForToken differs from Coordinator.WaitForToken in that it logs each long delay. Another process may have received
// the Retry-After header, and this one would otherwise appear to hang for up to maxRetryDelay.
func (r requester) waitForToken(ctx context.Context) error {
	const minLoggedDelay = 2 * intervalWithoutContact
	for {
		delay, err := r.limiter.ReserveToken(ctx, r.policy.limiterKey, r.policy.minInterval)
		if delay == 0 || err != nil {
			return err
		}
		if delay > minLoggedDelay {
			slog.Info(fmt.Sprintf("waiting %s, as the wiki has requested", delay.Round(time.Second)))
		}
		if err := clock.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// applyRetryDelay blocks further requests for delay. Replication lag blocks only the host that has reported it, whereas
// any other cause blocks all hosts that share the policy's limiterKey.
func (r requester) applyRetryDelay(ctx context.Context, received response, delay time.Duration) error {
	if delay == 0 {
		return nil
	}
	var result struct {
		Error apiError `json:"error"`
	}
	if unmarshalJSON(trimPadding(received.body), &result) != nil || result.Error.Code != "maxlag" {
		return r.limiter.BlockFor(ctx, r.policy.limiterKey, delay)
	}
	if result.Error.isQueryServiceLag() {
		return nil
	}
	return r.limiter.BlockFor(ctx, r.policy.hostKey, delay)
}

// getRetryDelay returns the delay that the response requests, or zero. A maxlag error has Retry-After with HTTP status
// 200.
func (r response) getRetryDelay() time.Duration {
	if delay, ok := retry.ParseRetryAfter(r.Header); ok {
		return min(delay, maxRetryDelay)
	}
	if r.StatusCode == http.StatusTooManyRequests {
		return defaultRetryDelay
	}
	return 0
}
