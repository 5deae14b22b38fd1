package datadir

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"

	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// membership is the content of state/shared.json. It binds a data directory to the shared store that it was first used with.
// A different store would have no record of the directory's mirrors, and would treat their repositories as stale.
type membership struct {
	StoreLineage string `json:"store"`
	NodeID       string `json:"disk"`
}

func (d *Dir) getMembershipPath() string { return d.GetStatePath("shared.json") }

// openSharedStore connects to the PostgreSQL store at storeURL. Unless isMember is set, it registers the directory as a new node.
func (d *Dir) openSharedStore(ctx context.Context, storeURL string, isMember bool) (err error) {
	if d.DB, err = db.OpenPostgres(ctx, storeURL); err != nil {
		return err
	}
	if d.Coordinator, err = coordination.Join(ctx, d.DB, d.ProcessID); err != nil {
		return err
	}
	if !isMember {
		d.DB.NodeID = newRandomID()
		return d.writeMembership(d.DB)
	}
	member, err := d.readMembership()
	if err != nil {
		return err
	}
	if member.StoreLineage != d.DB.Lineage {
		return errors.New("it belongs to a different store than the one at store.url, or to that store from before a restore; " +
			"correct store.url, or choose an empty directory with --data")
	}
	d.DB.NodeID = member.NodeID
	return nil
}

func (d *Dir) readMembership() (member membership, err error) {
	data, err := os.ReadFile(d.getMembershipPath())
	if err != nil {
		return membership{}, err
	}
	err = json.Unmarshal(data, &member)
	return member, err
}

func (d *Dir) writeMembership(sharedStore *db.DB) error {
	data, err := json.Marshal(membership{StoreLineage: sharedStore.Lineage, NodeID: sharedStore.NodeID})
	if err != nil {
		return err
	}
	return atomicfile.Replace(d.getMembershipPath(), d.TempDir, data)
}

// MoveStore copies the local store of the data directory at path to the empty PostgreSQL database at options.StoreURL,
// and then deletes the local store. It calls prepare in the copy's transaction, with the directory's new node ID.
// It fails if another process has the directory open.
func MoveStore(ctx context.Context, path string, options Options, prepare func(tx *db.Tx, nodeID string)) error {
	unopened := &Dir{Path: path}
	if !fileExists(unopened.getLocalStorePath()) || fileExists(unopened.getMembershipPath()) {
		return fmt.Errorf("the data directory %s has no local store to move", path)
	}
	d, err := Open(ctx, path, Options{CheckLocalStore: options.CheckLocalStore})
	if err != nil {
		return err
	}
	return d.withOpenLock(ctx, func() error {
		copyErr := d.copyToSharedStore(ctx, options.StoreURL, prepare)
		closeErr := d.Close()
		if err := cmp.Or(copyErr, closeErr); err != nil {
			return err
		}
		return os.Remove(d.getLocalStorePath())
	})
}

func (d *Dir) copyToSharedStore(ctx context.Context, storeURL string, prepare func(tx *db.Tx, nodeID string)) error {
	processes, err := os.ReadDir(d.GetStatePath("run"))
	if err != nil {
		return err
	}
	if len(processes) > 1 {
		return errors.New("another process is using the data directory; stop it first")
	}
	sharedStore, err := db.OpenPostgres(ctx, storeURL)
	if err != nil {
		return err
	}
	sharedStore.NodeID = newRandomID()
	err = d.DB.CopyTo(ctx, sharedStore, func(tx *db.Tx) { prepare(tx, sharedStore.NodeID) })
	if err == nil {
		err = d.writeMembership(sharedStore)
	}
	closeErr := sharedStore.Close()
	return cmp.Or(err, closeErr)
}
