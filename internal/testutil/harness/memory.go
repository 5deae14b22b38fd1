package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// TrackPeakMemory makes command run under GNU time. After command has exited, readPeakKiB returns the peak
// resident set size of its largest process.
//
// The rusage of a direct child is not usable for this: Linux carries ru_maxrss over vfork and exec, so the
// child can report the peak of the test process.
func TrackPeakMemory(tb testing.TB, command *exec.Cmd) (readPeakKiB func() int) {
	tb.Helper()
	reportPath := filepath.Join(tb.TempDir(), "peak")
	command.Path = RequireProgram(tb, "/usr/bin/time", "install the Debian package time")
	command.Args = append([]string{"time", "--quiet", "-f", "%M", "-o", reportPath}, command.Args...)
	return func() int {
		tb.Helper()
		report, err := os.ReadFile(reportPath)
		require.NoError(tb, err)
		peakKiB, err := strconv.Atoi(strings.TrimSpace(string(report)))
		require.NoError(tb, err)
		return peakKiB
	}
}
