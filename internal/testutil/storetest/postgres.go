//go:build services

package storetest

import (
	"testing"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

func createDatabase(tb testing.TB) (connect func() (*db.DB, error)) {
	url := harness.StartPostgres(tb).URL + "postgres"
	return func() (*db.DB, error) { return db.OpenPostgres(tb.Context(), url) }
}
