package activities

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/diskspace"
)

func TestRetryWhileDiskIsFull_RunsOnceWithoutMonitor(t *testing.T) {
	t.Parallel()
	attemptCount := 0
	_, err := retryWhileDiskIsFull(t.Context(), func() (int, error) {
		attemptCount++
		return 0, syscall.ENOSPC
	})
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.Equal(t, 1, attemptCount)
}

func TestRetryWhileDiskIsFull_ReturnsUnrelatedError(t *testing.T) {
	t.Parallel()
	monitor := diskspace.NewMonitor(t.TempDir(), func(err error) { t.Error("the disk is reported as full:", err) })
	expected := errors.New("page not found")
	_, err := retryWhileDiskIsFull(WithDiskMonitor(t.Context(), monitor), func() (int, error) { return 0, expected })
	require.ErrorIs(t, err, expected)
}

func TestRetryWhileDiskIsFull_BacksOffUntilSuccess(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		monitor := diskspace.NewMonitor(t.TempDir(), func(error) {})
		go monitor.Run(t.Context())
		var attemptTimes []time.Time
		result, err := retryWhileDiskIsFull(WithDiskMonitor(t.Context(), monitor), func() (string, error) {
			attemptTimes = append(attemptTimes, time.Now())
			if len(attemptTimes) < 10 {
				return "", syscall.ENOSPC
			}
			return "done", nil
		})
		require.NoError(t, err)
		require.Equal(t, "done", result)

		// The first delays are omitted, because they also depend on the monitor's probe interval.
		var delays []time.Duration
		for i := 4; i < len(attemptTimes); i++ {
			delays = append(delays, attemptTimes[i].Sub(attemptTimes[i-1]))
		}
		expected := []time.Duration{8 * time.Second, 16 * time.Second, 32 * time.Second, time.Minute, time.Minute, time.Minute}
		require.Equal(t, expected, delays)
	})
}

func TestRetryWhileDiskIsFull_WaitsWhileProbeFails(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		// Every probe of a missing directory fails, as on a full disk.
		monitor := diskspace.NewMonitor(filepath.Join(t.TempDir(), "missing"), func(error) {})
		ctx, cancel := context.WithTimeout(WithDiskMonitor(t.Context(), monitor), time.Hour)
		defer cancel()
		attemptCount := 0
		_, err := retryWhileDiskIsFull(ctx, func() (int, error) {
			attemptCount++
			return 0, errors.New("git exited with status 128")
		})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, 1, attemptCount)
	})
}
