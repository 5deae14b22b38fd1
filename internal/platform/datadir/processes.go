package datadir

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// lockPollInterval is the interval between attempts to acquire a file lock that another process holds.
const lockPollInterval = 20 * time.Millisecond

// withOpenLock runs action while it holds state/open.lock, which serializes the registration and cleanup of processes.
// Without it, a process that has created its temporary directory but not yet locked it would appear to be dead.
func (d *Dir) withOpenLock(ctx context.Context, action func() error) error {
	lock := flock.New(d.GetStatePath("open.lock"))
	if _, err := lock.TryLockContext(ctx, lockPollInterval); err != nil {
		return err
	}
	defer lock.Close()
	return action()
}

// newLivenessLock returns the lock that the process with tempDir holds while it runs.
// The operating system releases it even if the process is killed.
func newLivenessLock(tempDir string) *flock.Flock {
	return flock.New(filepath.Join(tempDir, "alive.lock"))
}

// registerProcess creates this process's temporary directory and acquires its liveness lock. The caller holds the open lock.
func (d *Dir) registerProcess() error {
	d.TempDir = d.GetStatePath("run", d.ProcessID)
	if err := os.Mkdir(d.TempDir, privateMode); err != nil {
		return err
	}
	d.livenessLock = newLivenessLock(d.TempDir)
	return d.livenessLock.Lock()
}

// removeDeadProcesses deletes the temporary directories of dead processes, and releases their leases so that
// the next command need not wait for them to expire. The caller holds the open lock.
func (d *Dir) removeDeadProcesses(ctx context.Context) error {
	processes, err := os.ReadDir(d.GetStatePath("run"))
	if err != nil {
		return err
	}
	for _, process := range processes {
		tempDir := d.GetStatePath("run", process.Name())
		lock := newLivenessLock(tempDir)
		// TryLock returns an error if the process is exiting and has just deleted its directory.
		if isDead, _ := lock.TryLock(); !isDead {
			continue
		}
		if err := errors.Join(lock.Close(), d.Coordinator.RemoveProcess(ctx, process.Name())); err != nil {
			return err
		}
		_ = os.RemoveAll(tempDir) // The next call retries.
	}
	return nil
}

// CountOtherProcesses counts the other processes that have the data directory open, and those that were killed before they closed it.
func (d *Dir) CountOtherProcesses() (liveCount, deadCount int, err error) {
	processes, err := os.ReadDir(d.GetStatePath("run"))
	for _, process := range processes {
		if process.Name() == d.ProcessID {
			continue
		}
		lock := newLivenessLock(d.GetStatePath("run", process.Name()))
		isDead, lockErr := lock.TryLock()
		_ = lock.Close() // Nothing was written to the file.
		if isDead {
			deadCount++
		} else if lockErr == nil {
			liveCount++
		}
	}
	return liveCount, deadCount, err
}
