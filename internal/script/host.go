package script

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
)

// Host holds the resources and limits that all scripts share. Its exported fields must be set before a script is
// loaded.
type Host struct {
	Values *ValueStore
	// Coordinator serializes the scripts that write values.
	Coordinator *coordination.Coordinator
	// Journal stores the deduplication records of the events that scripts have applied.
	Journal *journal.Journal
	// Directory contains a subdirectory for each script's files.
	Directory string
	// TimeLimit applies to one run, and MemoryLimit, in bytes, to one interpreter process.
	TimeLimit   time.Duration
	MemoryLimit int64
	Metrics     Metrics
	// OnSave, if set, is called after each successful run with the values that the run has changed.
	OnSave func(map[string]Value)

	// saveCount is the number of runs that have changed values.
	saveCount atomic.Int64

	mu sync.Mutex
	// directoryUserCounts maps each file directory to the number of rules and endpoints that use it.
	directoryUserCounts map[string]int
	processes           map[*process]struct{}
	closed              bool
}

// Close kills the interpreter processes and waits for them. If it is not called, they exit when this process does.
func (h *Host) Close() {
	h.mu.Lock()
	processes := h.processes
	h.processes, h.closed = nil, true
	h.mu.Unlock()
	for p := range processes {
		p.kill()
	}
}

// addProcess registers p so that Close kills it. It returns false if Close has already been called.
func (h *Host) addProcess(p *process) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.processes == nil {
		h.processes = map[*process]struct{}{}
	}
	h.processes[p] = struct{}{}
	return !h.closed
}

func (h *Host) removeProcess(p *process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.processes, p)
}

func (h *Host) addDirectoryUser(directory string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.directoryUserCounts == nil {
		h.directoryUserCounts = map[string]int{}
	}
	h.directoryUserCounts[directory]++
}

func (h *Host) isDirectoryShared(directory string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.directoryUserCounts[directory] > 1
}
