package mirror_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func (f *fixture) getStoreFile() string { return filepath.Join(f.dir.Path, "state", "store.db") }

// reopenAfter closes the data directory, calls change, and opens the directory again.
func (f *fixture) reopenAfter(change func()) {
	f.t.Helper()
	require.NoError(f.t, f.dir.Close())
	change()
	reopened, err := datadir.Open(f.t.Context(), f.dir.Path, datadir.Options{CheckLocalStore: mirror.RecoverCatalog})
	require.NoError(f.t, err)
	f.dir = reopened
	f.restartManager()
}

func TestRecoverCatalog_AddsPrivateMirrorsAfterStoreDeletion(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	f.syncPage(page)
	before := f.getMirror()
	const markupTitle = `Talk:C# *and* [x]_\ & <b>`
	f.importPage(wikitest.NewPage(2, markupTitle, "text"))
	f.importPage(wikitest.NewPage(3, "Damaged", "text"))
	removePackFile(".pack")(t, f.getRepoPath(3))
	require.NoError(t, os.WriteFile(f.dir.GetTemporalPath(), nil, 0o600))

	f.reopenAfter(func() { require.NoError(t, os.Remove(f.getStoreFile())) })
	mirrors, err := f.catalog.ListMirrors(t.Context())
	require.NoError(t, err)
	states := map[string]catalog.State{}
	for _, m := range mirrors {
		require.False(t, m.AnonymouslyReadable || m.Verified || m.Published)
		states[m.Title] = m.State
	}
	expectedStates := map[string]catalog.State{"Finch": catalog.Imported, markupTitle: catalog.Imported, "Page 3": catalog.Failed}
	require.Equal(t, expectedStates, states)
	require.Equal(t, before.Contents, f.getMirror().Contents)
	require.Equal(t, before.Name, f.getMirror().Name)
	require.NoFileExists(t, f.dir.GetTemporalPath())

	_, fetched := f.syncPage(page)
	require.Empty(t, fetched)
	require.True(t, f.getMirror().AnonymouslyReadable && f.getMirror().Verified)
}

func TestDir_RejectsASecondStoreWhileTheDeletedOneIsOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, os.Remove(f.getStoreFile()))
	_, err := datadir.Open(t.Context(), f.dir.Path, datadir.Options{CheckLocalStore: mirror.RecoverCatalog})
	require.ErrorContains(t, err, f.getStoreFile()+" has been deleted while another process has it open")
}

func TestDir_NamesADamagedStoreAndTheRemedy(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.reopenAfter(func() {
		gittest.FlipBytes(t, f.getStoreFile(), 0, 1)
		_, err := datadir.Open(t.Context(), f.dir.Path, datadir.Options{CheckLocalStore: mirror.RecoverCatalog})
		require.ErrorContains(t, err, "the store "+f.getStoreFile()+" is damaged")
		require.ErrorContains(t, err, "of a backup")
		gittest.FlipBytes(t, f.getStoreFile(), 0, 1)
	})
}

func TestBackup_RejectsADamagedStore(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.importPage(wikitest.NewPage(1, "Finch", "text"))
	f.reopenAfter(func() {
		// Corrupt the free page count in the SQLite header, which neither a query nor VACUUM INTO reads.
		gittest.FlipBytes(t, f.getStoreFile(), 39, 1)
	})
	_, err := f.Backup(t.Context(), filepath.Join(t.TempDir(), "backup"), catalog.PrepareBackup)
	require.ErrorContains(t, err, "the store "+f.getStoreFile()+" is damaged")
}

func TestRecoverCatalog_AddsMirrorsThatAnOlderStoreLacks(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), generateShortPage()
	f.importPage(page.TruncateHistory(10))
	var olderStore []byte
	f.reopenAfter(func() {
		var err error
		olderStore, err = os.ReadFile(f.getStoreFile())
		require.NoError(t, err)
	})
	f.importPage(page)
	f.importPage(wikitest.NewPage(2, "Newt", "text"))
	f.reopenAfter(func() { require.NoError(t, os.WriteFile(f.getStoreFile(), olderStore, 0o600)) })
	recovered, err := f.catalog.GetMirror(t.Context(), f.getSyncTarget(2).PageKey)
	require.NoError(t, err)
	require.Equal(t, "Newt", recovered.Title)

	require.Equal(t, 10, f.getMirror().Commits)
	overwriteFile("refs/heads/main", "")(t, f.getRepoPath(1))
	require.ErrorIs(t, f.readAllTexts(), mirror.ErrRepaired)
	f.requireMirrored(page)
}

func TestRecoverCatalog_SkipsTheScanForAnUnchangedStore(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.importPage(wikitest.NewPage(1, "Finch", "text"))
	f.reopenAfter(func() { require.NoError(t, os.CopyFS(f.getRepoPath(2), os.DirFS(f.getRepoPath(1)))) })
	_, err := f.catalog.GetMirror(t.Context(), f.getSyncTarget(2).PageKey)
	require.ErrorIs(t, err, db.ErrNotFound)
}

func TestBackup_ReportsAMissingRepository(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.importPage(wikitest.NewPage(1, "Finch", "text"))
	f.importPage(wikitest.NewPage(2, "Newt", "text"))
	require.NoError(t, os.RemoveAll(f.getRepoPath(1)))
	result, err := f.Backup(t.Context(), filepath.Join(t.TempDir(), "backup"), catalog.PrepareBackup)
	require.NoError(t, err)
	require.Len(t, result.MissingErrors, 1)
	require.ErrorContains(t, result.MissingErrors[0], f.getMirror().Name)
	require.ErrorContains(t, f.readAllTexts(), "restore "+f.getRepoPath(1)+" from a backup")
}

func TestRebuild_KeepsPackedTagsAndBranches(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.importPage(generateShortPage())
	gittest.Run(t, f.getRepoPath(1), "tag", "reviewed", "main~2")
	gittest.Run(t, f.getRepoPath(1), "branch", "stable", "main~5")
	gittest.Run(t, f.getRepoPath(1), "pack-refs", "--all")
	expected := gittest.Run(t, f.getRepoPath(1), "show-ref")
	losslessDamage["wrong ref"](t, f.getRepoPath(1))
	require.ErrorIs(t, f.readAllTexts(), mirror.ErrRepaired)
	require.Equal(t, expected, gittest.Run(t, f.getRepoPath(1), "show-ref"))
}

func TestRecoverCatalog_SkipsTheRepositoryOfAKilledImport(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.importPage(wikitest.NewPage(1, "Finch", "text"))
	f.reopenAfter(func() {
		require.NoError(t, os.CopyFS(f.getRepoPath(2), os.DirFS(f.getRepoPath(1))))
		removePath("refs/heads/main")(t, f.getRepoPath(2))
		require.NoError(t, os.Mkdir(filepath.Join(f.dir.Path, "state", "run", "killed"), 0o700))
	})
	_, err := f.catalog.GetMirror(t.Context(), f.getSyncTarget(2).PageKey)
	require.ErrorIs(t, err, db.ErrNotFound)
}
