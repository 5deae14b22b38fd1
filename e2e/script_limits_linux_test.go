//go:build services

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

// processStatus is the part of /proc/PID/stat that these tests need.
type processStatus struct {
	pid, parentPID int
	// state is "Z" or empty after the exit.
	state    string
	cpuTicks int
}

func readProcessStatus(pid int) processStatus {
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return processStatus{}
	}
	fields := strings.Fields(string(content[strings.LastIndexByte(string(content), ')')+1:]))
	parseField := func(index int) int {
		number, _ := strconv.Atoi(fields[index])
		return number
	}
	return processStatus{pid: pid, parentPID: parseField(1), state: fields[0], cpuTicks: parseField(11) + parseField(12)}
}

func (s processStatus) hasExited() bool { return s.state == "" || s.state == "Z" }

// listInterpreters returns the interpreter processes that parent has started.
func listInterpreters(t *testing.T, parent *harness.Process) (interpreters []processStatus) {
	paths, err := filepath.Glob("/proc/[0-9]*")
	require.NoError(t, err)
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(path))
		if status := readProcessStatus(pid); status.parentPID == parent.Process.Pid {
			if arguments, _ := os.ReadFile(path + "/cmdline"); strings.HasPrefix(string(arguments), "wikiflow-lua") {
				interpreters = append(interpreters, status)
			}
		}
	}
	return interpreters
}

func sumCPUTicks(processes []processStatus) (ticks int) {
	for _, process := range processes {
		ticks += process.cpuTicks
	}
	return ticks
}

func TestScriptLimits_TimedOutRequestsUseNoCPU(t *testing.T) {
	t.Parallel()
	script := harness.WriteTempFile(t, "find.lua",
		"aidp.http.request():get_post_data():find('.-.-.-.-b') aidp.http.response():set_content('done')")
	service := harness.NewWikiflow(t).Configure("scripts: {timeLimit: 200ms, http: '" + script + "'}").StartService()
	var requests sync.WaitGroup
	for range 16 {
		requests.Go(func() {
			status, _ := service.SendRequest("POST /scripts/", strings.Repeat("a", 5000))
			assert.Equal(t, http.StatusInternalServerError, status)
		})
	}
	requests.Wait()
	require.Contains(t, service.Err.String(), "time limit of 200ms")

	// A spinning interpreter would gain CPU time between any two samples that are 20 polls apart.
	previousTicks, idlePollCount := -1, 0
	harness.WaitUntil(t, "the interpreters are idle", func() bool {
		if ticks := sumCPUTicks(listInterpreters(t, service.Process)); ticks != previousTicks {
			previousTicks, idlePollCount = ticks, 0
		}
		idlePollCount++
		return idlePollCount == 20
	})
	require.LessOrEqual(t, len(listInterpreters(t, service.Process)), 8)
}

func TestScriptLimits_MemoryStaysNearTheLimit(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t).Configure("scripts: {timeLimit: 1m, memoryLimit: 64MiB}")
	for _, source := range []string{"local s = 'x' for _ = 1, 31 do s = s .. s end", "local s = ('x'):rep(4e4) s:gsub('.', s)"} {
		wikiflow.Stdin = strings.NewReader("message")
		command := wikiflow.NewCommand("script", "test", harness.WriteTempFile(t, "grow.lua", source))
		readPeakKiB := harness.TrackPeakMemory(t, command)
		var stderr strings.Builder
		command.Stderr = &stderr
		require.Error(t, command.Run())
		require.Equal(t, 1, command.ProcessState.ExitCode(), stderr.String())
		require.Contains(t, stderr.String(), "memory limit of 64 MiB")
		// This is the peak of the largest process. It includes about 100 MiB of the executable's shared pages.
		require.Less(t, readPeakKiB(), 300<<10, source)
	}
}

func TestScriptLimits_MemoryIsLimitedWhileTheParentIsNotScheduled(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t).Configure("scripts: {timeLimit: 1m, memoryLimit: 64MiB}")
	wikiflow.Stdin = strings.NewReader("message")
	script := harness.WriteTempFile(t, "grow.lua",
		"print('waiting') while not loadfile('start.lua') do end local s = ('x'):rep(2e4) s:gsub('.', s)")
	run := wikiflow.Start("script", "test", script)
	harness.WaitUntil(t, "the script runs", func() bool { return strings.Contains(run.Err.String(), "waiting") })
	pid := listInterpreters(t, run)[0].pid

	require.NoError(t, run.Process.Signal(syscall.SIGSTOP))
	defer func() { _ = run.Process.Signal(syscall.SIGCONT) }() // If the test fails, the stopped process must still be able to exit.
	harness.WaitUntil(t, "the parent stops", func() bool { return readProcessStatus(run.Process.Pid).state == "T" })
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(script), "start.lua"), nil, 0o600))
	harness.WaitUntil(t, "the interpreter exits", func() bool { return readProcessStatus(pid).hasExited() })

	require.NoError(t, run.Process.Signal(syscall.SIGCONT))
	harness.WaitUntil(t, "the run fails", func() bool { return strings.Contains(run.Err.String(), "memory limit of 64 MiB") })
}

func TestScriptLimits_InterpreterExitsWithAKilledParent(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t).Configure("scripts: {timeLimit: 1h}")
	wikiflow.Env = append(wikiflow.Env, "TMPDIR="+t.TempDir())
	wikiflow.Stdin = strings.NewReader("message")
	run := wikiflow.Start("script", "test", harness.WriteTempFile(t, "spin.lua", "print('spinning') while true do end"))
	harness.WaitUntil(t, "the script runs", func() bool { return strings.Contains(run.Err.String(), "spinning") })
	interpreters := listInterpreters(t, run)
	require.Len(t, interpreters, 1)
	run.Kill()
	harness.WaitUntil(t, "the interpreter exits", func() bool { return readProcessStatus(interpreters[0].pid).hasExited() })
}

func TestScriptLimits_IdleInterpreterAndSignals(t *testing.T) {
	t.Parallel()
	script := harness.WriteTempFile(t, "runs.lua", "runs = (runs or 0) + 1 aidp.http.response():set_content(runs)")
	service := harness.NewWikiflow(t).Configure("scripts: {timeLimit: 1m, http: '" + script + "'}").StartService()
	require.Equal(t, "1", service.Get("/scripts/"))
	pid := listInterpreters(t, service.Process)[0].pid

	require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
	require.Equal(t, "2", service.Get("/scripts/"), "only the parent acts on a signal to the process group")

	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	harness.WaitUntil(t, "the interpreter exits", func() bool {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		return readProcessStatus(pid).hasExited() && len(threads) <= 1
	})
	require.Equal(t, "1", service.Get("/scripts/"), "a new interpreter must replace the killed one")

	pid = listInterpreters(t, service.Process)[0].pid
	service.Kill()
	harness.WaitUntil(t, "the idle interpreter exits with its parent", func() bool { return readProcessStatus(pid).hasExited() })
}
