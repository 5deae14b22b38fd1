package script

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const (
	// writeLease is the name of the lease that a run holds while it writes. It excludes the writers of all processes.
	writeLease   = "script values"
	storeTimeout = 30 * time.Second
)

// transaction holds the lock and the undo information of one run. It lives in the parent process, so that it can be
// rolled back after the interpreter is killed.
type transaction struct {
	host *Host
	// lockForAppends is set if other runs can append to the same files. Truncating a file would otherwise erase their lines.
	lockForAppends bool

	releaseLock func()
	// originalSizes maps the path of each file to its size before the run appended to it.
	originalSizes map[string]int64
	// storeError is set if a store operation has failed, which aborts the run.
	storeError error
	committed  bool
}

func (h *Host) readValue(ctx context.Context, key string) (protocol.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	value, err := h.Values.GetValue(ctx, key)
	return fromStoreValue(value), err
}

func (t *transaction) readValue(ctx context.Context, key string) protocol.Value {
	value, err := t.host.readValue(ctx, key)
	if err != nil {
		t.storeError = fmt.Errorf("read the value of %q: %w", key, err)
	}
	return value
}

func (t *transaction) acquireLock(ctx context.Context) {
	if t.releaseLock != nil {
		return
	}
	// All concurrent requests may be queued before this run, and each can hold the lock until its time limit.
	ctx, cancel := context.WithTimeout(ctx, storeTimeout+maxConcurrentRequests*t.host.TimeLimit)
	defer cancel()
	var err error
	if t.releaseLock, err = t.host.Coordinator.Acquire(ctx, writeLease, 1); err != nil {
		t.storeError = fmt.Errorf("acquire the write lock for script values: %w", err)
	}
}

func (t *transaction) beginAppend(ctx context.Context, path string) {
	if t.lockForAppends {
		t.acquireLock(ctx)
		if t.storeError != nil {
			return
		}
	}
	if t.originalSizes == nil {
		t.originalSizes = map[string]int64{}
	}
	t.originalSizes[path] = getFileSize(path)
}

// end releases the lock. If the run was not committed, it first undoes the run's appends, so that a retry does not
// duplicate lines.
func (t *transaction) end() {
	for path, size := range t.originalSizes {
		if t.committed || getFileSize(path) <= size {
			continue
		}
		if err := os.Truncate(path, size); err != nil {
			slog.Warn("failed to undo the appends of a failed script", "error", err)
		}
	}
	if t.releaseLock != nil {
		t.releaseLock()
	}
}

// getFileSize returns the size of the file at path, or 0 if it does not exist.
func getFileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// FormatValue returns the string that storage:get returns for value.
func FormatValue(value Value) string { return fromStoreValue(value).String() }

func fromStoreValue(v Value) protocol.Value {
	return protocol.Value{HasText: v.Text.Valid, Text: v.Text.V, HasCounter: v.Counter.Valid, Counter: v.Counter.V, ExpiresAt: v.ExpiresAt}
}

func toStoreValue(v protocol.Value) Value {
	return Value{
		Text:      sql.Null[string]{V: v.Text, Valid: v.HasText},
		Counter:   sql.Null[int64]{V: v.Counter, Valid: v.HasCounter},
		ExpiresAt: v.ExpiresAt,
	}
}
