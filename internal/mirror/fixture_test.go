package mirror_test

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const wikiURL = "https://wiki.example.org"

// fixture is a Manager with an empty data directory and an in-memory fake wiki.
type fixture struct {
	*mirror.Manager
	t       *testing.T
	catalog *catalog.Catalog
	wiki    *wikitest.Wiki
	dir     *datadir.Dir
	config  config.Config
}

func newFixture(t *testing.T, pages ...wikitest.Page) *fixture {
	t.Helper()
	f := &fixture{t: t, wiki: wikitest.New(wikiURL, wikitest.Options{Admin: true}, pages...)}
	var err error
	f.dir, err = datadir.Open(t.Context(), filepath.Join(t.TempDir(), "data"), datadir.Options{CheckLocalStore: mirror.RecoverCatalog})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.dir.Close()) })
	f.restartManager()
	return f
}

// restartManager replaces the Manager, which discards its caches as a process restart would.
func (f *fixture) restartManager() {
	remoteForge, err := forge.New(f.config, f.dir.Coordinator)
	require.NoError(f.t, err)
	f.catalog = catalog.New(f.dir.DB)
	wikis := mediawiki.NewPool(mediawiki.Options{Limiter: f.dir.Coordinator, Transport: f.wiki})
	f.Manager = mirror.NewManager(f.dir, access.NewRegistry(f.dir.DB, f.catalog), wikis, remoteForge)
	f.ChunkDuration = 0 // Each chunk fetches one batch.
}

func (f *fixture) getRepoPath(pageID int64) string {
	return f.dir.GetRepoPath(f.wiki.GetSyncTarget(pageID).PageKey)
}

// getMirror returns the row of the page with ID 1.
func (f *fixture) getMirror() catalog.Mirror {
	f.t.Helper()
	row, err := f.catalog.GetMirror(f.t.Context(), f.getSyncTarget(1).PageKey)
	require.NoError(f.t, err)
	return row
}

func (f *fixture) getSyncTarget(pageID int64) wiki.SyncTarget {
	target := f.wiki.GetSyncTarget(pageID)
	target.Title = "Finch"
	target.Push = f.GetForge() != nil
	return target
}

func (f *fixture) planSync(pageID int64) (payload.Progress, error) {
	return f.PlanSync(f.t.Context(), f.getSyncTarget(pageID), func(int) {})
}

func (f *fixture) syncChunk(pageID int64, progress payload.Progress) (payload.Progress, error) {
	return f.SyncChunk(f.t.Context(), f.getSyncTarget(pageID), progress, func(int) {})
}

// trySync plans a sync and runs its chunks until it finishes or fails.
func (f *fixture) trySync(pageID int64) (payload.Progress, error) {
	progress, err := f.planSync(pageID)
	for err == nil && progress.RevisionListID != "" {
		progress, err = f.syncChunk(pageID, progress)
	}
	return progress, err
}

// syncPage stores page on the fake wiki and syncs it. fetchedIDs are the revisions whose text the sync requested.
func (f *fixture) syncPage(page wikitest.Page) (_ payload.Progress, fetchedIDs []int64) {
	f.t.Helper()
	f.wiki.Put(page)
	f.wiki.TakeStats()
	progress, err := f.trySync(page.ID)
	require.NoError(f.t, err)
	require.Equal(f.t, gittest.GetHead(f.t, f.getRepoPath(page.ID)), progress.Head)
	return progress, f.wiki.TakeStats().Texts
}

// tryImport imports export and returns the last result for each title.
func (f *fixture) tryImport(export string, opts mirror.ImportOptions) (map[string]mirror.ImportResult, error) {
	var mu sync.Mutex
	results := map[string]mirror.ImportResult{}
	opts.License = wikitest.License
	err := f.Import(f.t.Context(), strings.NewReader(export), opts, func(result mirror.ImportResult) {
		mu.Lock()
		defer mu.Unlock()
		results[result.Title] = result
	})
	return results, err
}

func (f *fixture) importPage(page wikitest.Page) payload.Progress {
	f.t.Helper()
	results, err := f.tryImport(wikitest.Export(f.wiki.MainPageURL(), page), mirror.ImportOptions{})
	require.NoError(f.t, errors.Join(err, results[page.Title].Err))
	return results[page.Title].Progress
}

// requireMirrored asserts that the repository contains the history of page, with the same hashes as an import into an empty directory.
func (f *fixture) requireMirrored(page wikitest.Page) {
	f.t.Helper()
	gittest.RequireMirrorOf(f.t, f.getRepoPath(page.ID), page)
	require.Equal(f.t, newFixture(f.t).importPage(page).Head, gittest.GetHead(f.t, f.getRepoPath(page.ID)))
}
