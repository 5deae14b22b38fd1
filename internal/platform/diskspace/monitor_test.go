package diskspace_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/diskspace"
)

// The test simulates a full disk with a missing directory, which also makes the probe fail.
func TestMonitor_ReportsEachOutageOnceAndRecovers(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		directory := filepath.Join(t.TempDir(), "run")
		causes := make(chan error, 10)
		monitor := diskspace.NewMonitor(directory, func(cause error) { causes <- cause })
		go monitor.Run(t.Context())
		require.ErrorIs(t, <-causes, os.ErrNotExist)

		resumed := make(chan error, 1)
		go func() { resumed <- monitor.WaitForSpace(t.Context()) }()
		monitor.ReportFull(syscall.ENOSPC)
		time.Sleep(time.Minute)
		require.Empty(t, causes)
		require.Empty(t, resumed)

		require.NoError(t, os.Mkdir(directory, 0o700))
		require.NoError(t, <-resumed)
		require.False(t, monitor.Check())
		synctest.Wait()
		entries, err := os.ReadDir(directory)
		require.NoError(t, err)
		require.Empty(t, entries)

		monitor.ReportFull(syscall.ENOSPC)
		require.ErrorIs(t, <-causes, syscall.ENOSPC)
	})
}
