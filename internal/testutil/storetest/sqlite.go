//go:build !services

package storetest

import (
	"path/filepath"
	"testing"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

func createDatabase(tb testing.TB) (connect func() (*db.DB, error)) {
	file := filepath.Join(tb.TempDir(), "a store?#.db") // The name tests the escaping of the data source.
	return func() (*db.DB, error) { return db.OpenSQLite(tb.Context(), file) }
}
