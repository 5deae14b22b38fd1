//go:build services

package db_test

import (
	"io"
	"net"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

func TestIsUnavailable_RecognizesOnlyTheStoresConnections(t *testing.T) {
	t.Parallel()
	address := harness.StartPostgres(t).URL + "postgres"
	s, err := db.OpenPostgres(t.Context(), address)
	require.NoError(t, err)
	defer s.Close()
	other, err := pgx.Connect(t.Context(), address)
	require.NoError(t, err)

	// The trigger makes the store's backend terminate itself in the middle of a statement.
	_, err = other.Exec(t.Context(), `
		CREATE FUNCTION terminate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60); END';
		CREATE TRIGGER terminate BEFORE INSERT ON sources EXECUTE FUNCTION terminate()`)
	require.NoError(t, err)
	const insert = `INSERT INTO sources (name) VALUES ('source')`
	require.True(t, db.IsUnavailable(s.Exec(t.Context(), insert)))
	writeErr := s.Write(t.Context(), func(tx *db.Tx) { tx.Exec(insert) })
	require.True(t, db.IsUnavailable(writeErr))
	require.True(t, retry.IsTransient(writeErr))

	_, shutdownErr := other.Exec(t.Context(), `SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(60)`)
	require.ErrorContains(t, shutdownErr, "57P01")
	require.False(t, db.IsUnavailable(shutdownErr))

	closedAddress := "postgres://127.0.0.1:" + harness.FindFreePort(t) + "/postgres"
	_, dialErr := pgx.Connect(t.Context(), closedAddress)
	require.ErrorAs(t, dialErr, new(*net.OpError))
	require.False(t, db.IsUnavailable(dialErr))
	require.False(t, db.IsUnavailable(io.ErrUnexpectedEOF))
	_, err = db.OpenPostgres(t.Context(), closedAddress)
	require.True(t, db.IsUnavailable(err), "%v", err)
}
