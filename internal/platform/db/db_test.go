package db_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestOpenSQLite_ConnectsAReaderWithoutWriting(t *testing.T) {
	t.Parallel()
	database := storetest.Must(db.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "store.db")))
	defer database.Close()
	// A reader that wrote while connecting would wait for this transaction's lock, and fail.
	require.NoError(t, database.Write(t.Context(), func(tx *db.Tx) { tx.Fail(database.Ping(t.Context())) }))
}

func TestWrite_RollsBackAfterTheFirstError(t *testing.T) {
	t.Parallel()
	store, _ := storetest.OpenTwice(t)
	firstErr := errors.New("first")
	err := store.DB.Write(t.Context(), func(tx *db.Tx) {
		tx.Exec(`INSERT INTO limits VALUES ('before', 1)`)
		tx.Fail(firstErr)
		tx.Fail(errors.New("second"))
		assert.Zero(t, tx.ExecPrepared(`INSERT INTO limits VALUES ('after', 1)`))
	})
	require.ErrorIs(t, err, firstErr)
	require.Empty(t, storetest.Must(store.DB.Readers.SelectAll(t.Context(), db.OneColumn[string], `SELECT name FROM limits`)))
}
