package catalog_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	catalog "github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestTruncateWAL_IsFinishedByAnyProcessAfterAReaderEnds(t *testing.T) {
	t.Parallel()
	const name = "A hidden editor"
	ctx := t.Context()
	file := filepath.Join(t.TempDir(), "store.db")
	key := wiki.PageKey{Wiki: "w.example", PageID: 7}
	readFiles := func() string {
		return string(storetest.Must(os.ReadFile(file))) + string(storetest.Must(os.ReadFile(file+"-wal")))
	}
	writerDB, otherDB := storetest.Must(db.OpenSQLite(ctx, file)), storetest.Must(db.OpenSQLite(ctx, file))
	defer otherDB.Close()
	writer := catalog.New(writerDB)
	edit := cite.PageChange{PageKey: key, Cause: cite.Edit, Revision: 2, Time: time.Now(), Editor: name}
	require.NoError(t, writer.SaveCitations(ctx, catalog.CitationUpdate{Deltas: edit.ComputeDeltas(nil, cite.Scan([]byte("PMID 1")))}))
	require.NoError(t, writerDB.TruncateWALIfRequested(ctx))
	require.NoError(t, writer.SaveCitations(ctx, catalog.CitationUpdate{Deltas: edit.ComputeDeltas(nil, cite.Scan([]byte("PMID 2")))}))

	externalDB := storetest.Must(sql.Open("sqlite", file))
	defer externalDB.Close()
	reader := storetest.Must(externalDB.BeginTx(ctx, nil))
	require.NoError(t, reader.QueryRowContext(ctx, `SELECT COUNT(*) FROM deltas`).Scan(new(int)))
	require.NoError(t, writer.ApplyHiddenContent(ctx, catalog.HiddenContent{Wiki: key.Wiki, Editors: []int64{2}}))
	require.NoError(t, writerDB.Close())
	require.Contains(t, readFiles(), name, "the reader's snapshot still contains the name")

	require.NoError(t, reader.Rollback())
	require.NoError(t, otherDB.TruncateWALIfRequested(ctx))
	require.NotContains(t, readFiles(), name)
}
