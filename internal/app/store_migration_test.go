package app_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/app"
	citationcatalog "github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

const testForge = "https://forge.example/owner"

// openStoreOfVersion creates a store at schema version, runs the SQL insertRows, and opens the store with the current code.
func openStoreOfVersion(t *testing.T, version int, insertRows string) *app.Store {
	file := filepath.Join(t.TempDir(), "store.db")
	database := storetest.Must(sql.Open("sqlite", file))
	storetest.Must(database.ExecContext(t.Context(), `CREATE TABLE migrations (version BIGINT PRIMARY KEY)`))
	for i, name := range storetest.Must(filepath.Glob("../platform/db/migrations/*.sql"))[:version] {
		storetest.Must(database.ExecContext(t.Context(), string(storetest.Must(os.ReadFile(name)))))
		storetest.Must(database.ExecContext(t.Context(), `INSERT INTO migrations VALUES ($1)`, i+1))
	}
	storetest.Must(database.ExecContext(t.Context(), `INSERT INTO identity (id, last_ticket) VALUES ('old', 0);`+insertRows))
	require.NoError(t, database.Close())
	s := storetest.Join(t, storetest.Must(db.OpenSQLite(t.Context(), file)), "test")
	return app.NewStore(s.DB, s.Coordinator)
}

func TestMigrate_FindsUnfinishedErasuresOfVersion7(t *testing.T) {
	t.Parallel()
	s := openStoreOfVersion(t, 7, `
		INSERT INTO mirrors (page_id, name, state, detail, head, reconcile_asked_at,
				wiki, title, search, api, readable, checked, reconciled_at, updated_at)
			SELECT *, 'w.example', '', '', 'api', TRUE, TRUE, 10, 30 FROM (VALUES
				(1, 'current', 'current', '', 'pushed', 5), (2, 'failed full sync', 'failed', 'HTTP 503', 'pushed', 20),
				(3, 'failed force push', 'failed', 'HTTP 503', 'rewritten', 5), (4, 'withdrawn', 'withdrawn', '', 'pushed', 5),
				(5, 'cancelled', 'failed', 'cancelled', 'pushed', 20));
		INSERT INTO remotes SELECT wiki, page_id, '`+testForge+`', name, '', '', FALSE, 'pushed', 1 FROM mirrors;
		INSERT INTO rewrites VALUES ('w.example', 3, 20, 'revision 1 hidden', 'pushed', 'rewritten', FALSE);
		INSERT INTO citing_pages VALUES ('w.example', 1, 'Finch', TRUE, 0, 2, 0, FALSE, 0, 0, 1, CAST('[]' AS BLOB), FALSE);
		INSERT INTO deltas VALUES (1, 'uuid', 'add', 'pmid', '1', '', 'w.example', 1, 'edit', 2, 1000, 'Ann', 0, 0)`)
	var publicIDs, exposedIDs []int64
	for _, m := range storetest.Must(s.Mirrors.ListMirrors(t.Context())) {
		if m.IsPublic() {
			publicIDs = append(publicIDs, m.PageID)
		}
		if m.Remote.IsExposed() {
			exposedIDs = append(exposedIDs, m.PageID)
		}
	}
	require.Equal(t, []int64{1, 3, 5}, publicIDs)
	require.Equal(t, []int64{2, 3, 4}, exposedIDs)
	require.Len(t, storetest.Must(s.Mirrors.ListUnfinishedErasures(t.Context(), testForge)), 3)
	deltas := storetest.Must(s.Citations.ListDeltasAfter(t.Context(), citationcatalog.CitationFilter{}, 0, 1, 1))
	require.Equal(t, "Ann", deltas[0].Editor)
	checks := storetest.Must(s.Citations.ListDueChecks(t.Context(), 9))
	require.Equal(t, []citationcatalog.RevisionCheck{{Wiki: "w.example", PageID: 1, Revision: 2}}, checks)
}
