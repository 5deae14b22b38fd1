package script

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/reexec"

	"github.com/wikiflow/wikiflow/internal/script/interpreter"
	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const (
	startTimeout = time.Minute
	// maxCrashOutputBytes is enough for the first lines of a panic.
	maxCrashOutputBytes = 1024
)

// process is a running interpreter.
type process struct {
	command     *exec.Cmd
	conn        protocol.Conn
	monitor     *monitor
	crashOutput crashOutput
	// kill ends the process and waits for it.
	kill func()
	// source is the script source that was last sent to the process.
	source string
}

func startProcess(settings protocol.Settings) (*process, error) {
	p := &process{}
	p.command = &exec.Cmd{
		Path:   reexec.Self(), // On Linux, this is the running executable even after an upgrade has replaced the file.
		Args:   []string{interpreter.ProcessName, filepath.Base(settings.ScriptPath)},
		Stderr: &p.crashOutput,
		// In a build with cgo, glibc would reserve 64 MiB of the limited address space for each thread.
		Env: append(os.Environ(), "MALLOC_ARENA_MAX=1"),
	}
	stdin, err := p.command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	p.conn = protocol.NewConn(stdout, stdin)
	p.kill = sync.OnceFunc(func() {
		_ = p.command.Process.Kill() // The process may have exited already.
		_ = p.command.Wait()         // describeExit reads the exit status.
	})
	startTimer := time.AfterFunc(startTimeout, p.kill)
	defer startTimer.Stop()
	var readyCall protocol.Call
	if p.conn.Encode(settings) != nil || p.conn.Decode(&readyCall) != nil {
		p.kill()
		return nil, errors.New(p.describeExit())
	}
	if p.monitor, err = newMonitor(settings, p.command.Process.Pid, p.kill); err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

// errCrashed means that a process has exited for a reason other than its limits.
var errCrashed = errors.New("the interpreter process exited unexpectedly")

// allocationFailure matches the Go runtime's messages for an allocation that the operating system has rejected.
var allocationFailure = regexp.MustCompile(`out of memory|cannot allocate memory`)

// findExitCause kills the process after its connection has failed, and returns the reason for the failure.
func (p *process) findExitCause() error {
	limitError := p.monitor.stop()
	p.kill()
	if limitError != nil {
		return limitError
	}
	if allocationFailure.Match(p.crashOutput) {
		return p.monitor.settings.NewMemoryLimitError()
	}
	return fmt.Errorf("%w: %s", errCrashed, p.describeExit())
}

func (p *process) describeExit() string {
	firstLine, _, _ := strings.Cut(string(p.crashOutput), "\n")
	return cmp.Or(firstLine, p.command.ProcessState.String())
}

// crashOutput keeps the start of a process's standard error, without the empty lines that its watchdog writes.
type crashOutput []byte

func (c *crashOutput) Write(content []byte) (int, error) {
	output := bytes.TrimLeft(append(*c, content...), "\n")
	*c = output[:min(len(output), maxCrashOutputBytes)]
	return len(content), nil
}
