package mirror_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/git/clone"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// syncAndCheckOut syncs page, updates its clone in directory, and asserts that git reports the clone as clean and up to
// date.
func (f *fixture) syncAndCheckOut(page wikitest.Page, directory string) clone.Outcome {
	f.t.Helper()
	progress, _ := f.syncPage(page)
	outcome, err := f.Checkout(f.t.Context(), f.wiki.GetSyncTarget(page.ID).PageKey, directory)
	require.NoError(f.t, err)
	require.Equal(f.t, progress.Head, gittest.GetHead(f.t, directory))
	require.Equal(f.t, "## main...origin/main", gittest.Run(f.t, directory, "status", "--short", "--branch"))
	return outcome
}

func TestCheckout_TracksTheMirror(t *testing.T) {
	t.Parallel()
	f, directory := newFixture(t), filepath.Join(t.TempDir(), "new", "finch")
	page := wikitest.NewPage(1, "Finch", "one", "secret", "three", "four", "five")
	page.Revisions[1].MediaInfo = "{}"
	require.Equal(t, clone.Created, f.syncAndCheckOut(page.TruncateHistory(2), directory))
	require.Equal(t, clone.Unchanged, f.syncAndCheckOut(page.TruncateHistory(2), directory))
	require.Equal(t, clone.FastForwarded, f.syncAndCheckOut(page.TruncateHistory(3), directory))
	require.NoFileExists(t, filepath.Join(directory, "mediainfo.json"))

	f.syncPage(page.TruncateHistory(4))
	gittest.Run(t, directory, "pull", "--quiet", "--ff-only")
	gittest.Run(t, directory, "gc", "--quiet")
	page.Revisions[1].Hidden = wiki.HiddenText
	require.Equal(t, clone.Replaced, f.syncAndCheckOut(page, directory))
	gittest.RequireMirrorOf(t, directory, page)
	require.NotContains(t, gittest.ReadAllObjects(t, directory), "secret")

	require.NoError(t, f.Remove(t.Context(), f.wiki.GetSyncTarget(1).PageKey, mirror.RemoveOptions{}))
	require.NoDirExists(t, f.getRepoPath(1))
	gittest.RequireMirrorOf(t, directory, page)
}

func TestCheckout_KeepsUserBranchesAfterARewrite(t *testing.T) {
	t.Parallel()
	f, directory, page := newFixture(t), t.TempDir(), wikitest.NewPage(1, "Finch", "one", "two")
	f.syncAndCheckOut(page, directory)
	gittest.Run(t, directory, "switch", "--quiet", "-c", "mine")
	gittest.Run(t, directory, "commit", "--quiet", "--allow-empty", "-m", "my notes")
	gittest.Run(t, directory, "switch", "--quiet", "main")
	page.Revisions[0].Hidden = wiki.HiddenText
	require.Equal(t, clone.ReplacedWithOldHistory, f.syncAndCheckOut(page, directory))
	gittest.Run(t, directory, "fsck", "--strict")
	require.Equal(t, "one", gittest.Run(t, directory, "show", "mine~2:page.wiki"))
	require.Equal(t, clone.ReplacedWithOldHistory, f.syncAndCheckOut(page, directory))

	gittest.Run(t, directory, "branch", "--quiet", "-D", "mine")
	require.Equal(t, clone.Replaced, f.syncAndCheckOut(page, directory))
	gittest.RequireMirrorOf(t, directory, page)
	require.Equal(t, clone.Unchanged, f.syncAndCheckOut(page, directory))
}

func TestCheckout_RejectsADirectoryWithUserChanges(t *testing.T) {
	t.Parallel()
	writeFile := func(directory, name string) {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte("mine"), 0o600))
	}
	for expectedError, change := range map[string]func(directory string){
		"has local changes (page.wiki)": func(directory string) { writeFile(directory, "page.wiki") },
		"has local changes (notes.txt)": func(directory string) { writeFile(directory, "notes.txt") },
		"has local changes (LICENSE)":   func(directory string) { gittest.Run(t, directory, "rm", "--quiet", "LICENSE") },
		"has commits of its own":        func(directory string) { gittest.Run(t, directory, "commit", "--quiet", "--amend", "--no-edit") },
		"is not on the branch main":     func(directory string) { gittest.Run(t, directory, "switch", "--quiet", "--detach") },
		"is not empty, and not a clone": func(directory string) { require.NoError(t, os.RemoveAll(filepath.Join(directory, ".git"))) },
	} {
		f, directory, page := newFixture(t), t.TempDir(), wikitest.NewPage(1, "Finch", "one", "two")
		f.syncAndCheckOut(page.TruncateHistory(1), directory)
		change(directory)
		before, err := os.ReadFile(filepath.Join(directory, "page.wiki"))
		require.NoError(t, err)
		f.syncPage(page)
		_, err = f.Checkout(t.Context(), f.wiki.GetSyncTarget(1).PageKey, directory)
		require.ErrorContains(t, err, expectedError)
		after, err := os.ReadFile(filepath.Join(directory, "page.wiki"))
		require.NoError(t, err)
		require.Equal(t, before, after)
	}
}

func TestCheckout_RejectsACloneOfAnotherPage(t *testing.T) {
	t.Parallel()
	f, directory := newFixture(t), t.TempDir()
	f.syncAndCheckOut(wikitest.NewPage(1, "Finch", "one"), directory)
	f.syncPage(wikitest.NewPage(2, "Dodo", "one"))
	_, err := f.Checkout(t.Context(), f.wiki.GetSyncTarget(2).PageKey, directory)
	require.ErrorContains(t, err, "is a clone of another page")
}
