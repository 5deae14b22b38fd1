// Package activities implements the Temporal activities that package workflows declares. Each activity calls a domain
// package, sends heartbeats while that call runs, and classifies its error as retryable or not. Start with [Mirrors].
package activities

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
)

// HeartbeatInterval is short because Temporal delivers a cancellation only in the response to a heartbeat.
const HeartbeatInterval = 400 * time.Millisecond

var errWorkerStopping = errors.New("the worker is stopping")

// runWithHeartbeat calls run and classifies its error. Until run returns, it sends heartbeats with the last count that
// run has reported. The context of run is also cancelled when the worker stops, so that another worker can take over immediately.
func runWithHeartbeat[T any](ctx context.Context, run func(ctx context.Context, reportCount func(int)) (T, error)) (T, error) {
	runCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var count atomic.Int64
	go func() {
		ticker := time.NewTicker(HeartbeatInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(ctx, count.Load())
			case <-activity.GetWorkerStopChannel(ctx):
				cancel(errWorkerStopping)
				return
			case <-runCtx.Done():
				return
			}
		}
	}()
	result, err := retryWhileDiskIsFull(runCtx, func() (T, error) {
		return run(runCtx, func(n int) { count.Store(int64(n)) })
	})
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, ctx.Err()
	case runCtx.Err() != nil:
		options := temporal.ApplicationErrorOptions{NextRetryDelay: time.Millisecond}
		return result, temporal.NewApplicationErrorWithOptions(errWorkerStopping.Error(), stoppingErrorType, options)
	default:
		return result, classifyError(err)
	}
}
