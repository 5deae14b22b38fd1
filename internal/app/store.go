package app

import (
	"context"
	"errors"
	"time"

	citationcatalog "github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/script"
)

const cleanupInterval = time.Minute

// Store gives access to all tables of the store, through the packages that own them.
type Store struct {
	DB           *db.DB
	Coordinator  *coordination.Coordinator
	Journal      *journal.Journal
	Mirrors      *catalog.Catalog
	Citations    *citationcatalog.Catalog
	ScriptValues *script.ValueStore
	WikiAccess   *access.Registry
}

// NewStore returns the store in database.
func NewStore(database *db.DB, coordinator *coordination.Coordinator) *Store {
	s := &Store{
		DB:           database,
		Coordinator:  coordinator,
		Journal:      journal.New(database, coordinator),
		Mirrors:      catalog.New(database),
		Citations:    citationcatalog.New(database),
		ScriptValues: script.NewValueStore(database),
	}
	s.WikiAccess = access.NewRegistry(database, s.Mirrors, s.Citations)
	return s
}

// DeleteExpiredRows deletes the expired rows of all tables, and shrinks a SQLite file.
func (s *Store) DeleteExpiredRows(ctx context.Context) error {
	return errors.Join(
		s.Coordinator.DeleteExpiredRows(ctx),
		s.Journal.DeleteExpiredRows(ctx),
		s.Citations.DeleteExpiredRows(ctx),
		s.ScriptValues.DeleteExpiredRows(ctx),
		s.DB.Vacuum(ctx),
	)
}

// RunCleanup calls DeleteExpiredRows periodically, until ctx ends.
func (s *Store) RunCleanup(ctx context.Context) {
	for clock.Sleep(ctx, cleanupInterval) == nil {
		_ = s.DeleteExpiredRows(ctx) // The next iteration retries.
	}
}

// PrepareBackup makes a copy of the store safe to restore after its wikis have hidden more content.
func PrepareBackup(tx *db.Tx) {
	catalog.PrepareBackup(tx)
	citationcatalog.PrepareBackup(tx)
}

// OpenDataDirectory opens the data directory at path. storeURL selects a shared store, unless it is empty.
func OpenDataDirectory(ctx context.Context, path, storeURL string) (*datadir.Dir, error) {
	return datadir.Open(ctx, path, datadir.Options{StoreURL: storeURL, CheckLocalStore: mirror.RecoverCatalog})
}

// MoveStore moves the store of the data directory at path to the empty PostgreSQL database at storeURL.
func MoveStore(ctx context.Context, path, storeURL string) error {
	return datadir.MoveStore(ctx, path, datadir.Options{StoreURL: storeURL, CheckLocalStore: mirror.RecoverCatalog}, catalog.AssignToNode)
}
