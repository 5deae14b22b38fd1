package repo_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

var finchPage = wiki.Page{
	Wiki: "en.wikipedia.org/wiki", PageID: 11711,
	Title: "Finch", License: "https://creativecommons.org/licenses/by-sa/4.0/",
}

func openRepo(t *testing.T) (*repo.Repo, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "page.git")
	opened, err := repo.Open(dir, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(opened.Close)
	return opened, dir
}

// writeHistory replaces the commits of Main after the first keptCount with revisions, and returns the new log.
func writeHistory(t *testing.T, r *repo.Repo, page wiki.Page, keptCount int, revisions ...wiki.Revision) repo.Log {
	t.Helper()
	old, err := r.ReadLog(repo.Main, nil)
	require.NoError(t, err)
	update, err := r.NewUpdate(page, old)
	require.NoError(t, err)
	defer update.Discard()
	log := old[:keptCount:keptCount]
	require.NoError(t, update.StartAfter(log))
	for _, revision := range revisions {
		next := repo.Revision{Edit: revision.Edit}
		for _, slot := range revision.Slots {
			if slot.Missing {
				next.Missing = true
				continue
			}
			file, err := update.AddText(repo.GetFileName(slot), slot.Text)
			require.NoError(t, err)
			next.Files = append(next.Files, file)
		}
		commit, err := update.Commit(next)
		require.NoError(t, err)
		log = append(log, commit)
	}
	require.NoError(t, update.Finish())
	require.NoError(t, r.SetRef(repo.Main, old.Head(), log.Head()))
	return log
}

func newRevision(id int64, text string) wiki.Revision {
	return wiki.Revision{
		ID: id, Time: 1e9 + id, User: "Ada", Comment: "an edit",
		Slots: []wiki.Slot{{Role: wiki.MainSlot, Model: "wikitext", Text: []byte(text)}},
	}
}

// Every release must produce the same hashes for the same history. If this test fails, the format has changed, and
// stored repositories need a migration.
func TestUpdate_ProducesStableHashes(t *testing.T) {
	t.Parallel()
	first := newRevision(1, "A finch")
	first.User = "enwiki>Ada L."
	first.Minor = true
	hidden := newRevision(2, "")
	hidden.Hidden = wiki.HiddenText | wiki.HiddenUser | wiki.HiddenComment
	hidden.Slots = nil
	lost := newRevision(3, "")
	lost.Comment = ""
	lost.User = ""
	lost.Slots[0].Missing = true
	multiSlot := newRevision(4, "return 1")
	multiSlot.Slots[0].Model = "Scribunto"
	multiSlot.Slots = append(multiSlot.Slots, wiki.Slot{Role: "mediainfo", Model: "wikibase-mediainfo", Text: []byte("{}")})
	r, dir := openRepo(t)
	head := writeHistory(t, r, finchPage, 0, first, hidden, lost, multiSlot).Head()

	require.Equal(t, `enwiki›Ada L. <enwiki›Ada_L.@wiki.invalid> 2001-09-09T01:46:41+00:00
an edit

Revision-Id: 1
Minor: true

(hidden) <_hidden_@wiki.invalid> 2001-09-09T01:46:42+00:00
(summary hidden)

Revision-Id: 2
Hidden: text, user, comment

(unknown) <_unknown_@wiki.invalid> 2001-09-09T01:46:43+00:00
(no summary)

Revision-Id: 3
Missing: text

Ada <Ada@wiki.invalid> 2001-09-09T01:46:44+00:00
an edit

Revision-Id: 4
`, gittest.Run(t, dir, "log", "--reverse", "--date=format:%Y-%m-%dT%H:%M:%S+00:00", "--format=%an <%ae> %ad%n%B"))
	require.Equal(t, "A finch", gittest.Run(t, dir, "show", "main~:page.wiki"))
	require.Equal(t, "LICENSE\nREADME.md\nmediainfo.txt\npage.lua", gittest.Run(t, dir, "ls-tree", "--name-only", "main"))
	require.Equal(t, "91a7c36ea6f03054d761798bc2e3ee9b743255f3", head.String())
}

// specialStrings could be mistaken for the syntax of a commit or of its trailers.
var specialStrings = []string{
	"", " ", "a", "é", "鳥", "<", ">", "\n", "\n\n", "\r", "\x00", "\x1b[31m", "\u2028", "\t",
	".", ",", "#", "---", "# ---", "@", "\\", `"`,
	"Revision-Id: 99", "Hidden: text", "Minor: true", "Missing: text", "gpgsig x", "parent 0",
}

func TestUpdate_RoundTripsRandomRevisions(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	generateText := func() (s string) {
		for range random.IntN(5) {
			s += specialStrings[random.IntN(len(specialStrings))]
		}
		return s
	}
	var revisions []wiki.Revision
	var trailers strings.Builder
	for id := int64(1); id <= 1500; id++ {
		r := newRevision(id, generateText())
		r.User = generateText()
		r.Comment = generateText()
		r.Minor = random.IntN(2) == 0
		r.Time = random.Int64N(3e9) - 1e9
		r.Slots[0].Missing = random.IntN(10) == 0
		if random.IntN(5) == 0 {
			role := []string{"page", "../x", ".git", "README", "a.b"}[random.IntN(5)]
			r.Slots = append(r.Slots, wiki.Slot{Role: role, Text: []byte(generateText())})
		}
		r.Hidden = wiki.VisibilityFlags(random.IntN(8) * (random.IntN(4) / 3)) // Three quarters of the revisions have no flags.
		if r.Hidden.Has(wiki.HiddenText) {
			r.Slots = nil
		}
		revisions = append(revisions, r)
		fmt.Fprintf(&trailers, "%d %s\n", id, map[bool]string{true: "true"}[r.Minor])
	}
	r, dir := openRepo(t)
	written := writeHistory(t, r, finchPage, 0, revisions...)
	read, err := r.ReadLog(repo.Main, nil)
	require.NoError(t, err)
	for i := range written {
		require.Equal(t, written[i], read[i])
	}
	require.Empty(t, gittest.Run(t, dir, "fsck", "--strict", "--no-progress"))
	require.Equal(t, trailers.String(), gittest.RunWithInput(t, dir, nil, "log", "--reverse", "--topo-order",
		"--format=%(trailers:key=Revision-Id,valueonly,separator=%x2C) %(trailers:key=Minor,valueonly,separator=%x2C)"))
}

func TestUpdate_EscapesTitleInReadme(t *testing.T) {
	t.Parallel()
	page := finchPage
	page.Title = "*NSYNC <img src=x> [a](b)"
	r, dir := openRepo(t)
	writeHistory(t, r, page, 0, newRevision(1, "a"))
	require.Contains(t, gittest.Run(t, dir, "show", "main:README.md"), `# \*NSYNC \<img src=x\> \[a\](b)`+"\n")
}

func TestRepo_SetRefRejectsStaleOldHash(t *testing.T) {
	t.Parallel()
	r, dir := openRepo(t)
	log := writeHistory(t, r, finchPage, 0, newRevision(1, "a"), newRevision(2, "b"))
	require.ErrorIs(t, r.SetRef(repo.Main, log[0].Hash, plumbing.ZeroHash), repo.ErrMoved)
	require.Equal(t, log.Head().String(), gittest.GetHead(t, dir))
}

func TestRepo_PruneDeletesHiddenDeltaBase(t *testing.T) {
	t.Parallel()
	common := strings.Repeat("text that every revision has. ", 50)
	for _, gitArgs := range [][]string{{"version"}, {"gc", "--quiet", "--aggressive"}, {"pack-refs", "--all"}} {
		r, dir := openRepo(t)
		writeHistory(t, r, finchPage, 0, newRevision(1, "a secret. "+common), newRevision(2, common), newRevision(3, common+"more"))
		r.Close()
		gittest.Run(t, dir, gitArgs...)
		gittest.RunWithInput(t, dir, strings.NewReader("a secret, loose"), "hash-object", "-w", "--stdin")

		hidden := newRevision(1, "")
		hidden.Hidden = wiki.HiddenText
		hidden.Slots = nil
		require.NoError(t, r.Prune(writeHistory(t, r, finchPage, 0, hidden, newRevision(2, common), newRevision(3, common+"more"))))
		gittest.RequireValid(t, dir)
		require.NotContains(t, gittest.ReadAllObjects(t, dir), "secret", gitArgs)
		require.Equal(t, common+"more", gittest.Run(t, dir, "show", "main:page.wiki"))
	}
}

func TestUpdate_ExtendsOnePackForSingleEdits(t *testing.T) {
	t.Parallel()
	r, dir := openRepo(t)
	text := make([]byte, 10_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	for i := range 120 {
		text = fmt.Appendf(text, "line %d", i)
		writeHistory(t, r, finchPage, i, newRevision(int64(i+1), string(text)))
	}
	gittest.RequireValid(t, dir)
	packs, err := r.ListPacks()
	require.NoError(t, err)
	require.Len(t, packs, 1)
	require.Less(t, packs[0].Size, int64(100_000), "a full text for every edit would take 1.2 MB")
}

func TestRepo_RejectsPush(t *testing.T) {
	t.Parallel()
	r, dir := openRepo(t)
	writeHistory(t, r, finchPage, 0, newRevision(1, "a"))
	require.Error(t, gittest.NewCommand(t, dir, "push", dir, "main:other").Run())
	require.Equal(t, "refs/heads/main", gittest.Run(t, dir, "for-each-ref", "--format=%(refname)"))
}

func TestRepo_CloseDeletesRepositoryWithoutCommits(t *testing.T) {
	t.Parallel()
	r, dir := openRepo(t)
	update, err := r.NewUpdate(finchPage)
	require.NoError(t, err)
	require.NoError(t, update.StartAfter(nil))
	require.NoError(t, update.Finish())
	r.Close()
	_, err = os.Stat(dir)
	require.ErrorIs(t, err, os.ErrNotExist)
}
