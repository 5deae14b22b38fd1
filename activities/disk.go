package activities

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/platform/diskspace"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// An activity can require more space than the monitor's recovery threshold, so its retries back off between these
// limits.
const (
	minDiskRetryDelay = time.Second
	maxDiskRetryDelay = time.Minute
)

type diskMonitorKey struct{}

// WithDiskMonitor returns a context in which an activity waits for disk space instead of failing.
func WithDiskMonitor(ctx context.Context, monitor *diskspace.Monitor) context.Context {
	return context.WithValue(ctx, diskMonitorKey{}, monitor)
}

// retryWhileDiskIsFull calls run again after each failure that a full disk causes. If ctx has no disk monitor, it calls
// run once. Temporal's retries are unsuitable here: their number is limited, and the embedded server must write to
// schedule one.
func retryWhileDiskIsFull[T any](ctx context.Context, run func() (T, error)) (result T, err error) {
	monitor, isMonitored := ctx.Value(diskMonitorKey{}).(*diskspace.Monitor)
	if !isMonitored {
		return run()
	}
	delays := retry.NewBackoff(minDiskRetryDelay, maxDiskRetryDelay)
	for {
		if err := monitor.WaitForSpace(ctx); err != nil {
			return result, err
		}
		result, err = run()
		switch {
		case db.IsDiskFull(err):
			monitor.ReportFull(err)
		case err == nil || ctx.Err() != nil:
			return result, err
		case !monitor.Check(): // Not every error from a full disk is recognizable, so probe the disk.
			return result, err
		}
		if err := clock.Sleep(ctx, delays.NextBackOff()); err != nil {
			return result, err
		}
	}
}
