package history_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// fixture is the mirror of page 1 of a fake wiki.
type fixture struct {
	*history.Indexer
	t       *testing.T
	wiki    *wikitest.Wiki
	dir     *datadir.Dir
	mirrors *mirror.Manager
	request payload.IndexRequest
}

func newFixture(t *testing.T, page wikitest.Page) *fixture {
	t.Helper()
	dir, err := datadir.Open(t.Context(), filepath.Join(t.TempDir(), "data"), datadir.Options{CheckLocalStore: mirror.RecoverCatalog})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dir.Close()) })
	f := &fixture{t: t, dir: dir, wiki: wikitest.New("https://wiki.example.org", wikitest.Options{})}
	pool := mediawiki.NewPool(mediawiki.Options{Limiter: dir.Coordinator, Transport: f.wiki})
	f.mirrors = mirror.NewManager(dir, access.NewRegistry(dir.DB), pool, nil)
	f.Indexer = history.NewIndexer(dir, f.mirrors)
	f.request = payload.IndexRequest{PageKey: f.wiki.GetSyncTarget(1).PageKey, Citations: true}
	f.syncPage(page)
	return f
}

func (f *fixture) getIndexPath() string {
	return repo.GetHistoryIndexPath(f.dir.GetRepoPath(f.request.PageKey))
}

func (f *fixture) openHistory(request payload.IndexRequest) (*history.History, error) {
	m, err := catalog.New(f.dir.DB).GetMirror(f.t.Context(), request.PageKey)
	require.NoError(f.t, err)
	return f.Open(m, request.Citations)
}

func (f *fixture) syncPage(page wikitest.Page) {
	f.t.Helper()
	f.wiki.Put(page)
	progress, err := f.mirrors.PlanSync(f.t.Context(), f.wiki.GetSyncTarget(1), func(int) {})
	for err == nil && progress.RevisionListID != "" {
		progress, err = f.mirrors.SyncChunk(f.t.Context(), f.wiki.GetSyncTarget(1), progress, func(int) {})
	}
	require.NoError(f.t, err)
}

func (f *fixture) buildHistory() *history.History {
	f.t.Helper()
	for done := false; !done; {
		var err error
		done, err = f.Advance(f.t.Context(), f.request)
		require.NoError(f.t, err)
	}
	h, err := f.openHistory(f.request)
	require.NoError(f.t, err)
	f.t.Cleanup(h.Close)
	return h
}

// readIndexFile brings the index up to date, and returns the content of its file.
func (f *fixture) readIndexFile() []byte {
	f.t.Helper()
	f.buildHistory()
	content, err := os.ReadFile(f.getIndexPath())
	require.NoError(f.t, err)
	return content
}

func TestIndexer_IncrementalIndexEqualsFullIndex(t *testing.T) {
	t.Parallel()
	authored, _ := wikitest.GenerateAuthored(3, 40)
	for _, page := range []wikitest.Page{authored, citetest.GeneratePage(1, 40, 2)} {
		for _, i := range []int{0, 11, 12, 19} {
			page.Revisions[i].Hidden = wiki.HiddenText
		}
		incremental := newFixture(t, page.TruncateHistory(20))
		incremental.ChunkDuration = 0
		incremental.buildHistory()
		incremental.syncPage(page)
		_, err := incremental.openHistory(incremental.request)
		require.ErrorIs(t, err, history.ErrIndexOutdated)
		require.Equal(t, sha256.Sum256(newFixture(t, page).readIndexFile()), sha256.Sum256(incremental.readIndexFile()))
	}
}

func TestIndexer_AddsCitationCountsOnRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, wikitest.NewPage(1, "Finch", "doi:10.5555/a doi:10.5555/b", "doi:10.5555/b"))
	requestWithCitations := f.request
	f.request.Citations = false
	f.buildHistory()
	_, err := f.openHistory(requestWithCitations)
	require.ErrorIs(t, err, history.ErrIndexOutdated)
	f.request = requestWithCitations
	edits, _ := f.buildHistory().ListEdits(history.Filter{}, 0, 2)
	require.Equal(t, []int{0, 1}, []int{edits[0].CitationsAdded, edits[0].CitationsRemoved})
	require.Equal(t, []int{2, 0}, []int{edits[1].CitationsAdded, edits[1].CitationsRemoved})
}

func TestIndexer_ExtendsOnlyAnExistingIndex(t *testing.T) {
	t.Parallel()
	page := wikitest.Generate(1, "Finch", 20, 500)
	f := newFixture(t, page.TruncateHistory(19))
	require.NoError(t, f.Extend(t.Context(), f.request.PageKey))
	require.NoFileExists(t, f.getIndexPath())
	f.buildHistory()
	f.syncPage(page)
	require.NoError(t, f.Extend(t.Context(), f.request.PageKey))
	h, err := f.openHistory(f.request)
	require.NoError(t, err)
	defer h.Close()
	require.Equal(t, 20, h.ComputeOverview().Revisions)
}

func TestIndexer_RewriteInvalidatesTheIndex(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Finch", "A bird.", "A libel, and a bird.", "A red bird.")
	f := newFixture(t, page)
	stale := f.readIndexFile()
	page.Revisions[1].Hidden = wiki.HiddenText | wiki.HiddenUser
	f.syncPage(page)
	require.NoFileExists(t, f.getIndexPath())

	// Neither the index in memory nor a stale file, such as one restored from a backup, may be used.
	require.NoError(t, os.WriteFile(f.getIndexPath(), stale, 0o600))
	_, err := f.openHistory(f.request)
	require.ErrorIs(t, err, history.ErrIndexOutdated)
	require.NotContains(t, string(f.readIndexFile()), "Editor 1")
	blame, err := f.buildHistory().Blame("")
	require.NoError(t, err)
	require.True(t, blame.ListWords()[1].Uncertain)
	require.False(t, blame.ListWords()[2].Uncertain)
}

func TestIndexer_RebuildsACorruptIndex(t *testing.T) {
	t.Parallel()
	f := newFixture(t, wikitest.Generate(1, "Finch", 20, 500))
	intact := f.readIndexFile()
	for _, offset := range []int{70, len(intact) - 300} { // One offset is in each member of the archive.
		flipped := []byte(string(intact))
		flipped[offset] ^= 1
		for _, corrupt := range [][]byte{intact[:offset], flipped} {
			require.NoError(t, os.WriteFile(f.getIndexPath(), corrupt, 0o600))
			require.Equal(t, sha256.Sum256(intact), sha256.Sum256(f.readIndexFile()))
		}
	}
}

func TestBlame_PassagesAndPhrasesCoverTheWholeText(t *testing.T) {
	t.Parallel()
	page := wikitest.Generate(1, "Finch", 40, 500)
	page.Revisions[5].Text = " ... "
	h := newFixture(t, page).buildHistory()
	for _, revision := range page.Revisions {
		blame, err := h.Blame(fmt.Sprint(revision.ID))
		require.NoError(t, err)
		for _, passages := range [][]history.Passage{blame.ListPassages(), blame.ListPhrases()} {
			var text strings.Builder
			for _, passage := range passages {
				text.WriteString(passage.Text)
			}
			require.Equal(t, revision.Text, text.String())
		}
	}
}

func TestOverview_SelectsTheShortestUnitThatFits(t *testing.T) {
	t.Parallel()
	for days, expected := range map[int]string{
		1: "day 2010-01-01 2", 400: "week 2009-12-28 58", 4000: "month 2010-01-01 132", 12000: "year 2010-01-01 33",
	} {
		page := wikitest.NewPage(1, "Finch", "a", "ab")
		page.Revisions[1].Time += int64(days) * 24 * 3600
		overview := newFixture(t, page).buildHistory().ComputeOverview()
		actual := fmt.Sprint(overview.Unit, " ", overview.Periods[0].Start.Format(time.DateOnly), " ", len(overview.Periods))
		assert.Equal(t, expected, actual)
		assert.Equal(t, 1, overview.Periods[len(overview.Periods)-2].Size)
	}
}

func TestSearch_FindsAppearancesAndDisappearances(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Finch",
		"Smaller birds.", "A small bird’s café", "A [[Small]],\nbird's 是小型鸟类", "gone", "hidden small bird's", "{{x}}")
	page.Revisions[4].Hidden = wiki.HiddenText
	f := newFixture(t, page)
	mirror, found := repo.Find(f.dir.GetRepoPath(f.request.PageKey))
	require.True(t, found)
	defer mirror.Close()
	log, err := mirror.ReadHistory()
	require.NoError(t, err)
	for query, expected := range map[history.Query]string{
		{Text: "small bird's"}:       "appeared 1 disappeared 3",
		{Text: "small"}:              "appeared 1 disappeared 3",
		{Text: "Small", Exact: true}: "appeared 0 disappeared 1 appeared 2 disappeared 3",
		{Text: "cafe\u0301"}:         "appeared 1 disappeared 2",
		{Text: "小型"}:                 "appeared 2 disappeared 3",
		{Text: "{{"}:                 "appeared 5",
		{Text: "hidden"}:             "",
	} {
		matches, err := history.Search(t.Context(), mirror, log, query)
		require.NoError(t, err)
		var actual []string
		for _, match := range matches {
			actual = append(actual, fmt.Sprint(match.Transition, " ", match.Revision%10))
			assert.Equal(t, match.Revision%10 == 5, match.Uncertain)
		}
		assert.Equal(t, expected, strings.Join(actual, " "), query.Text)
	}
}
