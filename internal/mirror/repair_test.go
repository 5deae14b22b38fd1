package mirror_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/git/clone"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// uncorrectableBytes is more corrupt bytes than the CRC-32 of a pack entry can correct.
const uncorrectableBytes = 6

type damageFunc func(t *testing.T, gitDir string)

func damageObjects(byteCount int, names ...string) damageFunc {
	return func(t *testing.T, gitDir string) { gittest.DamageObjects(t, gitDir, byteCount, names...) }
}

func flipPackByte(extension string, offset int) damageFunc {
	return func(t *testing.T, gitDir string) {
		gittest.FlipBytes(t, gittest.FindPackFile(t, gitDir, extension), offset, 1)
	}
}

func truncatePackFile(extension string, percent int64) damageFunc {
	return func(t *testing.T, gitDir string) {
		path := gittest.FindPackFile(t, gitDir, extension)
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(path, info.Size()*percent/100))
	}
}

func removePackFile(extension string) damageFunc {
	return func(t *testing.T, gitDir string) {
		require.NoError(t, os.Remove(gittest.FindPackFile(t, gitDir, extension)))
	}
}

func overwriteFile(name, content string) damageFunc {
	return func(t *testing.T, gitDir string) {
		require.NoError(t, os.WriteFile(filepath.Join(gitDir, name), []byte(content), 0o600))
	}
}

func removePath(name string) damageFunc {
	return func(t *testing.T, gitDir string) { require.NoError(t, os.RemoveAll(filepath.Join(gitDir, name))) }
}

// losslessDamage leaves every object recoverable from the repository itself.
var losslessDamage = map[string]damageFunc{
	"one byte of a text":   damageObjects(1, "main~29:page.wiki"),
	"one byte of a commit": damageObjects(1, "main"),
	"pack header":          flipPackByte(".pack", 9),
	"pack trailer":         flipPackByte(".pack", -3),
	"index byte":           flipPackByte(".idx", 1500),
	"truncated index":      truncatePackFile(".idx", 50),
	"missing index":        removePackFile(".idx"),
	"wrong ref":            overwriteFile("refs/heads/main", strings.Repeat("a", 40)+"\n"),
	"empty ref":            overwriteFile("refs/heads/main", ""),
	"missing refs":         removePath("refs"),
	"missing HEAD":         removePath("HEAD"),
	"invalid config":       overwriteFile("config", "[co\x00re]\n"),
	"wrong draft": func(t *testing.T, gitDir string) {
		require.NoError(t, os.MkdirAll(filepath.Join(gitDir, "refs", "drafts"), 0o700))
		overwriteFile("refs/drafts/main", strings.Repeat("a", 40)+"\n")(t, gitDir)
	},
}

// lossyDamage destroys objects.
var lossyDamage = map[string]damageFunc{
	"base of all texts": damageObjects(uncorrectableBytes, "main~29:page.wiki"),
	"base of all trees": damageObjects(uncorrectableBytes, "main~29^{tree}"),
	"three commits":     damageObjects(uncorrectableBytes, "main", "main~10", "main~29"),
	"notices":           damageObjects(uncorrectableBytes, "main:README.md", "main:LICENSE"),
	"truncated pack":    truncatePackFile(".pack", 60),
	"empty pack":        truncatePackFile(".pack", 0),
	"missing pack":      removePackFile(".pack"),
	"missing objects":   removePath("objects"),
	"loose object": func(t *testing.T, gitDir string) {
		hash := gittest.Run(t, gitDir, "rev-parse", "main~3:page.wiki")
		content, err := os.ReadFile(gittest.FindPackFile(t, gitDir, ".pack"))
		require.NoError(t, err)
		removePackFile(".pack")(t, gitDir)
		removePackFile(".idx")(t, gitDir)
		gittest.RunWithInput(t, gitDir, strings.NewReader(string(content)), "unpack-objects", "-q")
		gittest.FlipBytes(t, filepath.Join(gitDir, "objects", hash[:2], hash[2:]), 100, 1)
	},
}

func generateShortPage() wikitest.Page { return wikitest.Generate(1, "Finch", 30, 3000) }

// loseTexts returns a copy of page in which the texts of the revisions at indexes are lost.
func loseTexts(page wikitest.Page, indexes ...int) wikitest.Page {
	page = page.Clone()
	for _, index := range indexes {
		page.Revisions[index].TextMissing = true
	}
	return page
}

func (f *fixture) readAllTexts() error {
	return f.WithRepository(f.t.Context(), f.getSyncTarget(1).PageKey, func(opened *repo.Repo) error {
		log, err := opened.ReadHistory()
		if err != nil {
			return err
		}
		for _, commit := range log {
			if _, err := opened.Load(commit.GetMainBlob()); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestSync_RebuildsDamageWithTheSameHashes(t *testing.T) {
	t.Parallel()
	page := generateShortPage()
	page.Revisions[4].Hidden = wiki.HiddenText
	page.Revisions[5].MediaInfo = "{}"
	page.Revisions[14].TextMissing = true
	for _, cases := range []map[string]damageFunc{losslessDamage, lossyDamage} {
		for name, damage := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := newFixture(t)
				before, _ := f.syncPage(page)
				damage(t, f.getRepoPath(1))

				after, _ := f.syncPage(page)
				require.Equal(t, before.Head, after.Head)
				require.Empty(t, after.Rewrites)
				require.True(t, f.getMirror().Verified)
				gittest.RequireMirrorOf(t, f.getRepoPath(1), page)
			})
		}
	}
}

func TestRebuild_KeepsTextsThatTheWikiHasLost(t *testing.T) {
	t.Parallel()
	page := generateShortPage()
	for _, name := range []string{"base of all texts", "base of all trees", "three commits", "notices"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			before, _ := f.syncPage(page)
			lossyDamage[name](t, f.getRepoPath(1))
			after, _ := f.syncPage(loseTexts(page, 1, 2, 19, 29))
			require.Equal(t, before.Head, after.Head)
			gittest.RequireMirrorOf(t, f.getRepoPath(1), page)
		})
	}
}

func TestRebuild_KeepsHashesAfterAMoveAndARename(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"notices", "missing pack"} {
		page, f := generateShortPage(), newFixture(t)
		f.syncPage(page.TruncateHistory(29))
		page.Title = "True finch"
		page.Revisions[29].Comment = "Editor moved page [[Finch]] to [[True finch]]"
		before, _ := f.syncPage(page)
		if name == "notices" { // The commits, which have the old user name, are still readable.
			page.Revisions[3].User = "Renamed user"
		}
		lossyDamage[name](t, f.getRepoPath(1))
		after, _ := f.syncPage(page)
		require.Equal(t, before.Head, after.Head, name)
	}
}

func TestRebuild_SurvivesRandomDamage(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	page.Revisions[4].Hidden = wiki.HiddenText | wiki.HiddenUser
	before, _ := f.syncPage(page)
	random := rand.New(rand.NewPCG(5, 6))
	for iteration := range 60 {
		for range 1 + random.IntN(3) {
			path := gittest.FindPackFile(t, f.getRepoPath(1), []string{".pack", ".pack", ".pack", ".idx"}[random.IntN(4)])
			info, err := os.Stat(path)
			require.NoError(t, err)
			gittest.FlipBytes(t, path, random.IntN(int(info.Size())), 1<<random.IntN(11))
		}
		f.restartManager()
		after, err := f.trySync(1)
		require.NoError(t, err, "iteration %d", iteration)
		require.Equal(t, before.Head, after.Head, "iteration %d", iteration)
	}
	gittest.RequireMirrorOf(t, f.getRepoPath(1), page)
}

func TestRebuild_ErasesTextThatTheWikiHasHidden(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	page.Revisions[7].Text = "a secret"
	before, _ := f.syncPage(page)
	lossyDamage["base of all texts"](t, f.getRepoPath(1))
	page.Revisions[7].Hidden = wiki.HiddenText

	after, _ := f.syncPage(page)
	f.requireMirrored(page)
	require.Equal(t, []payload.Rewrite{{Reason: "rebuilt after damage", OldHead: before.Head, NewHead: after.Head}}, after.Rewrites)
	require.NoError(t, filepath.WalkDir(f.dir.Path, func(path string, _ os.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // A text this short is stored uncompressed.
		require.NotContains(t, string(content), "a secret", path)
		return err
	}))
}

func TestRebuild_MarksADestroyedTextAsMissing(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	f.syncPage(page)
	gittest.DamageObjects(t, f.getRepoPath(1), uncorrectableBytes, "main:page.wiki")
	after, _ := f.syncPage(loseTexts(page, 29))
	require.Equal(t, 1, after.Missing)
	require.Len(t, after.Rewrites, 1)
	f.requireMirrored(loseTexts(page, 29))
}

func TestRebuild_IsRejectedIfItWouldDiscardText(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	f.syncPage(page)
	require.NoError(t, f.catalog.SetPublished(t.Context(), f.getSyncTarget(1).PageKey, true))
	lossyDamage["base of all texts"](t, f.getRepoPath(1))
	damaged, err := os.ReadFile(gittest.FindPackFile(t, f.getRepoPath(1), ".pack"))
	require.NoError(t, err)

	f.wiki.Put(loseTexts(page, 0, 1))
	_, err = f.trySync(1)
	require.ErrorContains(t, err, repo.ErrWouldLoseText.Error())
	require.ErrorContains(t, err, "wikiflow mirrors remove "+f.getMirrorName())
	require.False(t, f.getMirror().Verified || f.getMirror().Published)
	kept, err := os.ReadFile(gittest.FindPackFile(t, f.getRepoPath(1), ".pack"))
	require.NoError(t, err)
	require.Equal(t, damaged, kept)
}

func TestRebuild_ResumesAfterAFetchError(t *testing.T) {
	t.Parallel()
	page, f := wikitest.Generate(1, "Finch", 120, 1000), newFixture(t)
	before, _ := f.syncPage(page)
	removePackFile(".pack")(t, f.getRepoPath(1))
	requestCount := 0
	f.wiki.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if wikitest.IsTextRequest(r) {
			requestCount++
			if requestCount == 2 {
				wikitest.Reject(w, "unknown_failure")
				return true
			}
		}
		return false
	})
	_, err := f.trySync(1)
	require.ErrorContains(t, err, "unknown_failure")

	after, fetched := f.syncPage(page)
	require.Equal(t, before.Head, after.Head)
	require.NotContains(t, fetched, page.Revisions[0].ID)
	gittest.RequireMirrorOf(t, f.getRepoPath(1), page)
}

func TestRebuild_FetchesLostTextsFromTheForge(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newPushingFixture(t, forgetest.StartHost(t).GetConfig())
	f.syncAndPush(page)
	removePackFile(".pack")(t, f.getRepoPath(1))
	f.syncAndPush(loseTexts(page, 0, 1, 29))
	f.requireMirrored(page)
}

func TestBackup_RebuildsAnImportWithoutAWiki(t *testing.T) {
	t.Parallel()
	for name, damage := range losslessDamage {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page, f := generateShortPage(), newFixture(t)
			before := f.importPage(page)
			damage(t, f.getRepoPath(1))

			directory := filepath.Join(t.TempDir(), "backup")
			result, err := f.Backup(t.Context(), directory, catalog.PrepareBackup)
			require.NoError(t, err)
			require.Equal(t, mirror.BackupResult{RepositoryCount: 1}, result)
			for _, gitDir := range []string{f.getRepoPath(1), strings.Replace(f.getRepoPath(1), f.dir.Path, directory, 1)} {
				require.Equal(t, before.Head, gittest.GetHead(t, gitDir))
				gittest.RequireValid(t, gitDir)
			}
		})
	}
}

func TestManager_KeepsADamagedMirrorThatHasNoOtherSource(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	f.syncPage(page)
	lossyDamage["three commits"](t, f.getRepoPath(1))
	packPath := gittest.FindPackFile(t, f.getRepoPath(1), ".pack")
	f.wiki.Delete(1)
	f.restartManager()

	progress, err := f.trySync(1)
	require.NoError(t, err)
	require.NotEmpty(t, progress.Withdrawn)
	require.ErrorContains(t, f.readAllTexts(), "restore that directory from a backup")
	directory := filepath.Join(t.TempDir(), "backup")
	result, err := f.Backup(t.Context(), directory, catalog.PrepareBackup)
	require.NoError(t, err)
	require.ErrorContains(t, errors.Join(result.DamageErrors...), "cannot read the mirror "+f.getMirrorName())
	require.FileExists(t, packPath)
	require.FileExists(t, strings.Replace(packPath, f.dir.Path, directory, 1))
}

func TestManager_ReadNamesTheMirrorAndTheRemedy(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	f.syncPage(page)
	for _, name := range []string{"one byte of a text", "missing refs"} {
		losslessDamage[name](t, f.getRepoPath(1))
		require.ErrorIs(t, f.readAllTexts(), mirror.ErrRepaired)
		require.NoError(t, f.readAllTexts())
	}

	lossyDamage["base of all texts"](t, f.getRepoPath(1))
	err := f.readAllTexts()
	require.ErrorContains(t, err, "cannot read the mirror "+f.getMirrorName())
	require.ErrorContains(t, err, fmt.Sprintf("wikiflow mirror '%s'", f.getSyncTarget(1).URL()))
	require.Equal(t, catalog.Current, f.getMirror().State)
	f.QueueRebuilds = true
	require.Error(t, f.readAllTexts())
	require.Equal(t, catalog.Queued, f.getMirror().State)
}

func TestManager_IncrementalSyncVerifiesOnlyAfterItHasReadDamage(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	f.syncPage(page.TruncateHistory(29))
	target := f.getSyncTarget(1)
	target.Submitted = true
	planIncremental := func() payload.Progress {
		progress, err := f.PlanSync(t.Context(), target, func(int) {})
		require.NoError(t, err)
		return progress
	}
	gittest.DamageObjects(t, f.getRepoPath(1), uncorrectableBytes, "main~28:page.wiki")
	f.wiki.Put(page)

	progress := planIncremental()
	require.Equal(t, time.Time{}, progress.ListedAt)
	_, err := f.SyncChunk(t.Context(), target, progress, func(int) {})
	require.ErrorAs(t, err, new(*repo.DamageError))

	progress = planIncremental()
	require.NotZero(t, progress.ListedAt)
	_, err = f.SyncChunk(t.Context(), target, progress, func(int) {})
	require.NoError(t, err)
	f.requireMirrored(page)
}

func TestCheckout_RepairsAClone(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]damageFunc{
		"text": lossyDamage["base of all texts"], "commits": lossyDamage["three commits"],
		"index": losslessDamage["index byte"], "truncated pack": lossyDamage["truncated pack"],
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page, f, directory := generateShortPage(), newFixture(t), t.TempDir()
			checkOut := func() {
				f.syncPage(page)
				_, err := f.Checkout(t.Context(), f.getSyncTarget(1).PageKey, directory)
				require.NoError(t, err)
			}
			checkOut()
			damage(t, f.getRepoPath(1))
			require.Error(t, gittest.NewCommand(t, directory, "fsck").Run(), "the clone shares the damaged file")
			require.NoError(t, clone.Check(directory))
			checkOut()
			gittest.RequireMirrorOf(t, directory, page)
		})
	}
}

func TestCheckout_KeepsTheUsersCommitsOfADamagedPack(t *testing.T) {
	t.Parallel()
	f, directory := newFixture(t), t.TempDir()
	f.syncPage(generateShortPage())
	_, err := f.Checkout(t.Context(), f.getSyncTarget(1).PageKey, directory)
	require.NoError(t, err)
	userCommit := gittest.Run(t, directory, "commit-tree", "-p", "main", "-m", "my notes", "main^{tree}")
	gittest.Run(t, directory, "tag", "-a", "-m", "mine", "notes", userCommit)
	gittest.Run(t, directory, "gc", "--quiet")
	gittest.DamageObjects(t, filepath.Join(directory, ".git"), uncorrectableBytes, "main:page.wiki")

	_, err = f.Checkout(t.Context(), f.getSyncTarget(1).PageKey, directory)
	require.NoError(t, err)
	gittest.RequireValid(t, directory)
	require.Equal(t, userCommit, gittest.Run(t, directory, "rev-parse", "notes^{commit}"))
}

func TestImport_VerifiesAnExistingRepository(t *testing.T) {
	t.Parallel()
	page, f := generateShortPage(), newFixture(t)
	f.importPage(page)
	losslessDamage["one byte of a text"](t, f.getRepoPath(1))
	f.importPage(page)
	f.requireMirrored(page)

	lossyDamage["base of all texts"](t, f.getRepoPath(1))
	pages, err := f.tryImport(wikitest.Export(f.wiki.MainPageURL(), page, wikitest.NewPage(2, "Dodo", "text")), mirror.ImportOptions{})
	require.NoError(t, err)
	require.ErrorContains(t, pages["Finch"].Err, "wikiflow mirrors remove "+f.getMirrorName())
	require.Equal(t, 1, pages["Dodo"].Commits)
}
