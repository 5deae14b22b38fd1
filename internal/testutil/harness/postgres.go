package harness

import (
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Postgres is a PostgreSQL server.
type Postgres struct {
	// URL ends with a slash. Append a database name to it.
	URL string
	// Crash stops the server without a checkpoint.
	Crash func()
	// Start restarts the server after Crash, and waits until it has recovered.
	Start func()
}

// BuildConfig returns the configuration that makes this server wikiflow's store.
func (p *Postgres) BuildConfig() string { return "store: {url: '" + p.URL + "postgres'}\n" }

// StartPostgres starts an empty PostgreSQL server, and stops it when the test ends.
func StartPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	initdbPaths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	binDirectory := filepath.Dir(RequireProgram(tb, append(initdbPaths, "initdb")[0], "install the Debian package postgresql"))
	dir, err := os.MkdirTemp("", "postgres") //nolint:usetesting // The server's user cannot access tb.TempDir.
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })

	var credential *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL cannot run as root.
		nobody, err := user.Lookup("nobody")
		require.NoError(tb, err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		require.NoError(tb, os.Chown(dir, uid, gid))
	}
	newCommand := func(ctx context.Context, program string, args ...string) *exec.Cmd {
		c := exec.CommandContext(ctx, filepath.Join(binDirectory, program), append(args, "-D", dir)...)
		c.Dir = dir
		c.SysProcAttr = &syscall.SysProcAttr{Credential: credential}
		return c
	}
	runCommand(tb, newCommand(tb.Context(), "initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"))
	port := FindFreePort(tb)
	p := &Postgres{URL: "postgres://postgres@127.0.0.1:" + port + "/"}
	p.Start = func() {
		// The server outlives the test's context, so that clients can disconnect during cleanup.
		ctx, stop := context.WithCancel(context.WithoutCancel(tb.Context()))
		defer tb.Cleanup(stop)
		server := newCommand(ctx, "postgres", "-F", "-h", "127.0.0.1", "-p", port, "-k", "")
		exited := startServer(tb, server, "127.0.0.1:"+port, syscall.SIGQUIT)
		p.Crash = func() {
			stop()
			<-exited
		}
		WaitUntil(tb, "PostgreSQL is ready", func() bool {
			program := filepath.Join(binDirectory, "pg_isready")
			return exec.CommandContext(tb.Context(), program, "-h", "127.0.0.1", "-p", port, "-U", "postgres").Run() == nil
		})
	}
	p.Start()
	return p
}
