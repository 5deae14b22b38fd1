package script

import (
	"fmt"
	"sync"
	"time"

	psutil "github.com/shirou/gopsutil/v4/process"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const (
	monitorInterval = 10 * time.Millisecond
	// killDelay is the grace period after the time limit. If the interpreter stops the script within it, the process is
	// not killed and the script's globals are preserved.
	killDelay = 100 * time.Millisecond
)

// monitor kills an interpreter whose run exceeds a limit. The interpreter checks the limits too, but only between Lua operations.
type monitor struct {
	settings protocol.Settings
	process  *psutil.Process
	kill     func()
	// initialMemory is the resident size before the first run, most of which is the executable's shared pages.
	initialMemory int64
	timer         *time.Timer

	mu       sync.Mutex
	running  bool
	deadline time.Time
	// killCause is the limit error for which the process has been killed, or nil.
	killCause error
}

func newMonitor(settings protocol.Settings, pid int, kill func()) (m *monitor, err error) {
	m = &monitor{settings: settings, process: &psutil.Process{Pid: int32(pid)}, kill: kill}
	if m.initialMemory, err = m.measureMemory(); err != nil {
		return nil, err
	}
	m.timer = time.AfterFunc(monitorInterval, m.checkLimits)
	return m, nil
}

func (m *monitor) measureMemory() (int64, error) {
	memory, err := m.process.MemoryInfo()
	if err != nil {
		return 0, fmt.Errorf("measure the interpreter's memory: %w", err)
	}
	return int64(memory.RSS), nil
}

func (m *monitor) beginRun() { m.start(m.settings.TimeLimit + killDelay) }

func (m *monitor) start(timeout time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running, m.deadline = true, time.Now().Add(timeout)
	m.timer.Reset(monitorInterval)
}

// stop ends the monitoring and returns killCause.
func (m *monitor) stop() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running = false
	m.timer.Stop()
	return m.killCause
}

// pause suspends the monitoring, and postpones the deadline by the time until resume is called. The interpreter must be
// waiting for a reply.
func (m *monitor) pause() (resume func()) {
	_ = m.stop() // If the process has been killed, sending the reply reports the error.
	remaining := time.Until(m.deadline)
	return func() { m.start(remaining) }
}

func (m *monitor) checkLimits() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.running || m.killCause != nil {
		return
	}
	memory, _ := m.measureMemory() // This fails only if the process has exited.
	switch {
	case memory-m.initialMemory > m.settings.MemoryLimit:
		m.killCause = m.settings.NewMemoryLimitError()
	case time.Now().After(m.deadline):
		m.killCause = m.settings.NewTimeLimitError()
	default:
		m.timer.Reset(monitorInterval)
		return
	}
	m.kill()
}
