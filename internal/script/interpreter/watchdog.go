package interpreter

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const watchdogInterval = 25 * time.Millisecond

// watchdog cancels a run at its time limit, and exits the process if the parent exits during a run.
// It polls, because a timer for each run would wake a thread for each HTTP request.
type watchdog struct {
	settings protocol.Settings
	wake     chan struct{}

	mu sync.Mutex
	// cancel is nil between runs.
	cancel    context.CancelCauseFunc
	startedAt time.Time
	paused    bool
}

func startWatchdog(settings protocol.Settings) *watchdog {
	w := &watchdog{settings: settings, wake: make(chan struct{}, 1)}
	go w.poll()
	return w
}

// beginRun returns a context that is cancelled at the time limit.
func (w *watchdog) beginRun() (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(context.Background())
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel, w.startedAt = cancel, time.Now()
	select {
	case w.wake <- struct{}{}:
	default:
	}
	return ctx, cancel
}

func (w *watchdog) endRun() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancel = nil
}

// pause excludes the time until resume is called from the run's duration.
func (w *watchdog) pause() (resume func()) {
	pausedAt := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paused = true
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.paused, w.startedAt = false, w.startedAt.Add(time.Since(pausedAt))
	}
}

func (w *watchdog) poll() {
	for range w.wake {
		for {
			time.Sleep(watchdogInterval)
			if !w.checkRun() {
				break
			}
		}
	}
}

// checkRun applies the time limit, and reports whether a run is in progress.
func (w *watchdog) checkRun() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cancel == nil {
		return false
	}
	duration := time.Since(w.startedAt)
	if w.paused || duration < watchdogInterval {
		return true
	}
	// A busy script does not read standard input, so it cannot detect that the parent has exited. This write fails in
	// that case.
	_, err := os.Stderr.WriteString("\n")
	exitIfDisconnected(err)
	if duration >= w.settings.TimeLimit {
		w.cancel(w.settings.NewTimeLimitError())
	}
	return true
}
