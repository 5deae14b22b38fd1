package datadir

import (
	"context"
	"encoding/json/v2"
	"os"

	"github.com/gofrs/flock"

	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
)

// These files are in the state directory.
const (
	leaderLockFile = "host.lock"
	leaderFile     = "host.json"
)

// Leader describes the process that runs the Temporal workers for all commands that use a data directory.
type Leader struct {
	ProcessID string `json:"process"`
	// Address and Namespace identify the Temporal server that the leader's workers poll.
	Address   string `json:"address"`
	Namespace string `json:"namespace"`
	// Embedded is set if that server runs inside the leader's process.
	Embedded bool `json:"embedded"`
}

// LeaderLock is the file lock that the leader holds. It prevents two embedded Temporal servers from opening the same database.
type LeaderLock struct {
	dir  *Dir
	lock *flock.Flock
}

// NewLeaderLock returns the data directory's leader lock, without acquiring it.
func (d *Dir) NewLeaderLock() LeaderLock {
	return LeaderLock{dir: d, lock: flock.New(d.GetStatePath(leaderLockFile))}
}

// TryAcquire acquires the lock if it is free, and reports whether it has. It then cleans up after a leader that was killed.
func (l LeaderLock) TryAcquire(ctx context.Context) (bool, error) {
	if acquired, err := l.lock.TryLock(); !acquired {
		return false, err
	}
	if err := os.RemoveAll(l.dir.GetStatePath(leaderFile)); err != nil {
		return true, err
	}
	return true, l.dir.withOpenLock(ctx, func() error { return l.dir.removeDeadProcesses(ctx) })
}

// RecordLeader records this process as the leader, so that other commands can connect to its Temporal server.
func (l LeaderLock) RecordLeader(leader Leader) error {
	leader.ProcessID = l.dir.ProcessID
	data, err := json.Marshal(leader)
	if err != nil {
		return err
	}
	return atomicfile.Replace(l.dir.GetStatePath(leaderFile), l.dir.TempDir, data)
}

// Release lets another process become the leader. It does nothing if the lock is not held.
func (l LeaderLock) Release() {
	if l.lock.Locked() {
		_ = os.Remove(l.dir.GetStatePath(leaderFile)) // If this fails, the next leader removes the file.
	}
	_ = l.lock.Close()
}

// GetLeader returns the recorded leader. ok is false if there is none, or if its temporary directory no longer exists.
func (d *Dir) GetLeader() (leader Leader, ok bool) {
	data, err := os.ReadFile(d.GetStatePath(leaderFile))
	if err != nil || json.Unmarshal(data, &leader) != nil {
		return Leader{}, false
	}
	_, err = os.Stat(d.GetStatePath("run", leader.ProcessID))
	return leader, err == nil
}
