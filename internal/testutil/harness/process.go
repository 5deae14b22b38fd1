// Package harness runs the built wikiflow binary and real third-party servers on the loopback interface, for the tests
// in e2e and the benchmarks in bench. Start with [NewWikiflow].
package harness

import (
	"bytes"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// DefaultTimeout limits each wait for an expected condition.
const DefaultTimeout = 90 * time.Second

// WaitUntil polls condition until it is true, and fails the test after DefaultTimeout. description completes the
// message "timed out waiting until". Use it for the state of another process, which cannot be awaited with a channel.
func WaitUntil(tb testing.TB, description string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(DefaultTimeout); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(tb, time.Now().Before(deadline), "timed out waiting until %s", description)
	}
}

// RequireProgram returns the path of program. If program is not installed, it calls SkipOrFail with hint.
func RequireProgram(tb testing.TB, program, hint string) string {
	tb.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		SkipOrFail(tb, program+" is not installed; "+hint)
	}
	return path
}

// SkipOrFail skips a test whose prerequisite is missing. If the environment variable CI is set, it fails the test
// instead.
func SkipOrFail(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

// Ports come from below the range that the kernel assigns to listeners on port 0 and to outgoing
// connections. Either could otherwise take a port between FindFreePort and the start of its server.
const minPort, portCount = 10_000, 20_000

// nextPort starts at a random offset, so that test processes that run concurrently do not collide.
var nextPort = func() *atomic.Int32 {
	counter := new(atomic.Int32)
	counter.Store(rand.Int32N(portCount))
	return counter
}()

// FindFreePort returns a loopback port that nothing listens on, and that this process has not returned before.
func FindFreePort(tb testing.TB) string {
	tb.Helper()
	for range portCount {
		port := minPort + int(nextPort.Add(1))%portCount
		if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}); err == nil {
			require.NoError(tb, listener.Close())
			return strconv.Itoa(port)
		}
	}
	tb.Fatal("no loopback port is free")
	return ""
}

// FindFreeAddress returns a loopback host:port with a port from FindFreePort.
func FindFreeAddress(tb testing.TB) string {
	tb.Helper()
	return "127.0.0.1:" + FindFreePort(tb)
}

// Output collects the output of a process. It is safe to read while the process runs.
type Output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// startServer starts server in a new process group and waits until it listens on address. When the server's context is
// cancelled, the group receives stopSignal. The returned channel is closed when the server exits.
func startServer(tb testing.TB, server *exec.Cmd, address string, stopSignal syscall.Signal) <-chan struct{} {
	tb.Helper()
	output := &Output{}
	server.Stdout, server.Stderr = output, output
	if server.SysProcAttr == nil {
		server.SysProcAttr = &syscall.SysProcAttr{}
	}
	server.SysProcAttr.Setpgid = true
	server.Cancel = func() error { return syscall.Kill(-server.Process.Pid, stopSignal) }
	require.NoError(tb, server.Start())
	exited := make(chan struct{})
	go func() {
		_ = server.Wait()
		close(exited)
	}()
	tb.Cleanup(func() { <-exited })
	WaitUntil(tb, server.Path+" listens", func() bool {
		select {
		case <-exited:
			tb.Fatalf("%s exited before listening: %s", server.Path, output)
		default:
		}
		return IsListening(tb, address)
	})
	return exited
}

// IsListening reports whether a TCP connection to address succeeds.
func IsListening(tb testing.TB, address string) bool {
	connection, err := new(net.Dialer).DialContext(tb.Context(), "tcp", address)
	return err == nil && connection.Close() == nil
}

// runCommand runs command, which must succeed, and returns its stdout.
func runCommand(tb testing.TB, command *exec.Cmd) string {
	tb.Helper()
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	require.NoError(tb, err, "%s: %s%s", command, out, &stderr)
	return string(out)
}
