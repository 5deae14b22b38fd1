package script

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

func TestPrefetcher_SharesAQueryOnlyWithEarlierRequests(t *testing.T) {
	t.Parallel()
	database, err := db.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	require.NoError(t, err)
	defer database.Close()
	values := NewValueStore(database)
	host := &Host{Values: values}
	p := newPrefetcher(host)
	p.recordKeys("/", []string{"n"})
	// saveCounter bypasses the host, as another process does.
	saveCounter := func(count int64) {
		value := Value{Counter: sql.Null[int64]{V: count, Valid: true}}
		require.NoError(t, values.SaveValues(t.Context(), map[string]Value{"n": value}, "", nil))
	}
	readCounter := func(receivedAt time.Time) int64 { return p.readValues(t.Context(), "/", receivedAt)[0].Value.Counter }
	queuedAt := time.Now().Add(-time.Second)

	saveCounter(1)
	require.EqualValues(t, 1, readCounter(queuedAt))
	saveCounter(2)
	require.EqualValues(t, 1, readCounter(queuedAt), "the request was received before the first query")
	require.EqualValues(t, 2, readCounter(time.Now()), "the request was received after the change")
	saveCounter(3)
	host.saveCount.Add(1)
	require.EqualValues(t, 3, readCounter(queuedAt), "this process has changed a value")
}
