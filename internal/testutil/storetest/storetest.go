// Package storetest opens temporary stores for tests. With the build tag services, OpenTwice uses PostgreSQL instead of SQLite.
package storetest

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// Store is one process's connection to a store.
type Store struct {
	DB          *db.DB
	Coordinator *coordination.Coordinator
}

// Open returns an empty SQLite store, which is closed when the test ends.
func Open(tb testing.TB) Store {
	tb.Helper()
	database, err := db.OpenSQLite(tb.Context(), filepath.Join(tb.TempDir(), "store.db"))
	require.NoError(tb, err)
	return Join(tb, database, "test")
}

// OpenTwice returns the connections of the processes "a" and "b" to one empty store.
func OpenTwice(tb testing.TB) (a, b Store) {
	tb.Helper()
	connect := createDatabase(tb)
	a, b = Join(tb, Must(connect()), "a"), Join(tb, Must(connect()), "b")
	require.Equal(tb, a.DB.ID, b.DB.ID)
	return a, b
}

// Join registers process in database, and closes both when the test ends.
func Join(tb testing.TB, database *db.DB, process string) Store {
	tb.Helper()
	coordinator, err := coordination.Join(tb.Context(), database, process)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, errors.Join(coordinator.Close(), database.Close())) })
	return Store{DB: database, Coordinator: coordinator}
}

// Must returns value, and panics if err is not nil.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
