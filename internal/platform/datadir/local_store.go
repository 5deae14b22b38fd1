package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

func (d *Dir) getLocalStorePath() string { return d.GetStatePath("store.db") }

// openLocalStore opens or creates state/store.db, and runs options.CheckLocalStore.
func (d *Dir) openLocalStore(ctx context.Context, options Options) error {
	info, err := os.Stat(d.getLocalStorePath())
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		if err := d.prepareNewStore(); err != nil {
			return err
		}
	}
	if d.DB, err = db.OpenSQLite(ctx, d.getLocalStorePath()); err != nil {
		return err
	}
	if d.Coordinator, err = coordination.Join(ctx, d.DB, d.ProcessID); err != nil {
		return err
	}
	if options.CheckLocalStore != nil {
		d.beforeClose, err = options.CheckLocalStore(ctx, d)
	}
	return err
}

// prepareNewStore checks that no process still uses a deleted store, and removes that store's Temporal database.
func (d *Dir) prepareNewStore() error {
	liveCount, _, err := d.CountOtherProcesses()
	if err != nil {
		return err
	}
	if liveCount > 0 {
		// With two stores, two processes could hold the lease of the same mirror.
		return fmt.Errorf("%s has been deleted while another process has it open; stop that process first", d.getLocalStorePath())
	}
	// The old workflows are on task queues named after the old store's ID, and would block new workflows with the same IDs.
	if err := os.Remove(d.GetTemporalPath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
