package datadir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// fileExists reports false only if path is known not to exist.
func fileExists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// openStore opens the shared store if options.StoreURL is set, and otherwise the local store.
// It fails if the data directory has been used with the other kind.
func (d *Dir) openStore(ctx context.Context, options Options) error {
	isMember := fileExists(d.getMembershipPath())
	if options.StoreURL == "" {
		if isMember {
			return errors.New("its store is in PostgreSQL, but the configuration has no store.url")
		}
		return d.openLocalStore(ctx, options)
	}
	if !isMember && fileExists(d.getLocalStorePath()) {
		return errors.New("it has a local store; move that to PostgreSQL with wikiflow move-store, " +
			"or choose an empty directory with --data")
	}
	return d.openSharedStore(ctx, options.StoreURL, isMember)
}

// CopyStore creates and opens a data directory at path, whose local store is a copy of d's store. prepare can modify the copy.
func (d *Dir) CopyStore(ctx context.Context, path string, prepare func(*db.Tx)) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	destination := &Dir{Path: path}
	if err := os.MkdirAll(destination.GetStatePath(), privateMode); err != nil {
		return nil, err
	}
	if err := d.DB.Backup(ctx, destination.getLocalStorePath(), prepare); err != nil {
		return nil, err
	}
	return Open(ctx, path, Options{})
}
