package harness

import (
	"context"
	"net"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Temporal is a Temporal server that is accessed through the temporal CLI.
type Temporal struct {
	Address string
	// Kill stops the server with SIGKILL. Start sets it.
	Kill func()
	tb   testing.TB
}

const temporalHint = "install the conda-forge package temporalio-cli"

// NewTemporal returns a Temporal for the server at address, without starting one.
func NewTemporal(tb testing.TB, address string) Temporal { return Temporal{Address: address, tb: tb} }

// StartTemporal runs "temporal server start-dev" with flags until the test ends.
func StartTemporal(tb testing.TB, flags ...string) Temporal {
	tb.Helper()
	t := NewTemporal(tb, FindFreeAddress(tb))
	t.Start(flags...)
	return t
}

// NewPersistenceFlags returns the flags that make a Temporal server store its workflows in a new file, so that they
// survive a restart.
func NewPersistenceFlags(tb testing.TB) []string {
	return []string{"--db-filename", filepath.Join(tb.TempDir(), "temporal.db"), "--sqlite-pragma", "journal_mode=WAL"}
}

// Start starts the server on t.Address, and waits until its default namespace exists.
func (t *Temporal) Start(flags ...string) {
	t.tb.Helper()
	ctx, cancel := context.WithCancel(t.tb.Context())
	host, port, _ := net.SplitHostPort(t.Address)
	server := exec.CommandContext(ctx, RequireProgram(t.tb, "temporal", temporalHint), append([]string{
		"server", "start-dev", "--headless", "--ip", host, "--port", port,
		"--http-port", FindFreePort(t.tb), "--metrics-port", FindFreePort(t.tb),
	}, flags...)...)
	exited := startServer(t.tb, server, t.Address, syscall.SIGKILL)
	t.Kill = func() {
		cancel()
		<-exited
	}
	WaitUntil(t.tb, "the namespace exists", func() bool { return t.Succeeds("workflow", "count") })
}

func (t Temporal) newCommand(args ...string) *exec.Cmd {
	return exec.CommandContext(t.tb.Context(), RequireProgram(t.tb, "temporal", temporalHint), append(args, "--address", t.Address)...)
}

// Run runs the temporal CLI with args, and returns its stdout.
func (t Temporal) Run(args ...string) string {
	t.tb.Helper()
	return runCommand(t.tb, t.newCommand(args...))
}

// Succeeds reports whether the temporal CLI exits with status 0 for args.
func (t Temporal) Succeeds(args ...string) bool { return t.newCommand(args...).Run() == nil }
