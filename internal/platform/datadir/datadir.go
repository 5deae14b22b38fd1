// Package datadir defines the layout of the data directory, and coordinates the processes that use it. Start with [Open].
//
//	repos/WIKI/PAGE.git   the bare repository of each mirror
//	scripts/              the files of Lua scripts
//	state/store.db        the local SQLite store, or else
//	state/shared.json     the identity of the shared PostgreSQL store and of this node
//	state/newest-mirror   the checkpoint that detects an outdated store.db
//	state/temporal.db     the database of the embedded Temporal server
//	state/host.json       the current leader; see [Leader]
//	state/run/PROCESS/    the temporary directory of each running process
package datadir

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// privateMode denies other users access, because the data directory may contain the pages of a private wiki.
const privateMode = 0o700

// Dir is a data directory that this process has opened.
type Dir struct {
	Path string
	// ProcessID is the random ID of this process among those that use the data directory.
	ProcessID string
	// TempDir is this process's temporary directory, on the same file system as the repositories.
	// Close deletes it. If the process is killed, the next process that opens the data directory deletes it.
	TempDir     string
	DB          *db.DB
	Coordinator *coordination.Coordinator

	livenessLock *flock.Flock
	beforeClose  func()
}

// Options configure Open.
type Options struct {
	// StoreURL is the PostgreSQL URL of a shared store. If it is empty, the store is state/store.db.
	StoreURL string
	// CheckLocalStore, if set, runs after state/store.db has been opened, while no other process can open the directory.
	// Dir.Close calls the function that it returns.
	CheckLocalStore func(context.Context, *Dir) (beforeClose func(), err error)
}

// newRandomID returns an ID for a process or a node.
func newRandomID() string { return strings.ToLower(rand.Text()[:10]) }

// Open opens or creates the data directory at path, and cleans up after processes that were killed.
func Open(ctx context.Context, path string, options Options) (_ *Dir, err error) {
	d := &Dir{ProcessID: newRandomID()}
	defer func() {
		if err != nil {
			err = fmt.Errorf("open data directory %s: %w", path, err)
			_ = d.Close() // The first error is more useful.
		}
	}()
	if d.Path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	for _, directory := range []string{d.GetStatePath("run"), filepath.Join(d.Path, "repos")} {
		if err := os.MkdirAll(directory, privateMode); err != nil {
			return nil, err
		}
	}
	return d, d.withOpenLock(ctx, func() error {
		if err := d.registerProcess(); err != nil {
			return err
		}
		if err := d.openStore(ctx, options); err != nil {
			return err
		}
		return d.removeDeadProcesses(ctx)
	})
}

// Close releases this process's leases, closes the store, and deletes TempDir.
func (d *Dir) Close() (err error) {
	if d.beforeClose != nil {
		d.beforeClose()
		d.beforeClose = nil
	}
	if d.Coordinator != nil {
		err = d.Coordinator.Close()
	}
	if d.DB != nil {
		err = errors.Join(err, d.DB.Close())
	}
	if d.livenessLock != nil {
		_ = d.livenessLock.Close()
	}
	// After an error TempDir remains, so that the next process treats this one as dead and releases its leases.
	if err == nil && d.TempDir != "" {
		_ = os.RemoveAll(d.TempDir)
	}
	return err
}

// GetStatePath returns the path of a file in the state directory.
func (d *Dir) GetStatePath(names ...string) string {
	return filepath.Join(d.Path, "state", filepath.Join(names...))
}

// GetTemporalPath returns the path of the embedded Temporal server's database.
func (d *Dir) GetTemporalPath() string { return d.GetStatePath("temporal.db") }

// GetScriptsPath returns the directory in which Lua scripts store their files.
func (d *Dir) GetScriptsPath() string { return filepath.Join(d.Path, "scripts") }
