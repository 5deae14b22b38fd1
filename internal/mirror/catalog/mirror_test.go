package catalog_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func newSyncTarget(id int64, title string) wiki.SyncTarget {
	return wiki.SyncTarget{API: "https://wiki.example.org/api.php", Wiki: "wiki.example.org", PageID: id, Title: title}
}

var finchTarget = newSyncTarget(1<<40, "Finch's; --")

func getMirror(t *testing.T, c *catalog.Catalog, key wiki.PageKey) catalog.Mirror {
	t.Helper()
	m, err := c.GetMirror(t.Context(), key)
	require.NoError(t, err)
	return m
}

// addSyncedMirror stores target as a verified mirror with one commit.
func addSyncedMirror(t *testing.T, c *catalog.Catalog, target wiki.SyncTarget, readable bool) {
	t.Helper()
	require.NoError(t, c.AddMirror(t.Context(), target))
	require.NoError(t, c.BeginSync(t.Context(), target, readable))
	require.NoError(t, c.UpdateProgress(t.Context(), target.PageKey, 1, 1))
	require.NoError(t, c.RecordContents(t.Context(), target.PageKey, catalog.Contents{Head: "1", Commits: 1, FirstRevision: 5}, true))
	require.NoError(t, c.EndSync(t.Context(), target.PageKey, catalog.Current, "", time.Time{}))
}

func TestCatalog_StoresAMirrorThroughItsLifecycle(t *testing.T) {
	t.Parallel()
	ctx, key := t.Context(), finchTarget.PageKey
	c, _ := openCatalogs(t)
	_, err := c.GetMirror(ctx, key)
	require.ErrorIs(t, err, db.ErrNotFound)
	addSyncedMirror(t, c, finchTarget, true)
	require.True(t, getMirror(t, c, key).IsPublic())

	require.NoError(t, c.MarkUnverified(ctx, key))
	imported := catalog.Contents{Head: "2", Commits: 2, FirstRevision: 4}
	require.NoError(t, c.RecordImport(ctx, wiki.Page{PageKey: key, Title: "Old"}, imported))
	m := getMirror(t, c, key)
	require.Equal(t, finchTarget.Title, m.Title)
	require.Equal(t, catalog.Current, m.State)
	require.Equal(t, 2, m.Commits)
	require.True(t, m.IsDiscoverable())
	require.False(t, m.IsPublic())
	for first, expectedCount := range map[int64]int{4: 1, 5: 0} {
		found, err := c.ListPredecessors(ctx, newSyncTarget(2, "Other").Page, first)
		require.NoError(t, err)
		require.Len(t, found, expectedCount)
	}
	m, err = c.FindMirrorOfPage(ctx, newSyncTarget(0, finchTarget.Title).Page)
	require.NoError(t, err)
	require.Equal(t, key, m.PageKey)

	require.NoError(t, c.SaveRevisionList(ctx, key, "first", []byte{0, 0xff}))
	require.NoError(t, c.SaveRevisionList(ctx, key, "second", []byte{0xff, 0}))
	require.ErrorIs(t, c.CheckRevisionList(ctx, key, "first"), db.ErrNotFound)
	data, err := c.GetRevisionList(ctx, key, "second")
	require.NoError(t, err)
	require.Equal(t, []byte{0xff, 0}, data)

	require.NoError(t, c.RecordWaitReason(ctx, key, "an outage"))
	require.NoError(t, c.FailSync(ctx, key, "no wiki", false))
	require.Equal(t, "no wiki", getMirror(t, c, key).Detail)
	require.NoError(t, c.DeleteMirror(ctx, key, true))
	_, err = c.Submit(ctx, catalog.Submission{SyncTarget: finchTarget})
	require.ErrorIs(t, err, catalog.ErrBlocked)
	require.NoError(t, c.DeleteMirror(ctx, key, false))
	mirrors, err := c.ListMirrors(ctx)
	require.NoError(t, err)
	require.Empty(t, mirrors)
}

func TestTransferToPage_MovesNameRewritesAndRemote(t *testing.T) {
	t.Parallel()
	ctx, key, moved := t.Context(), finchTarget.PageKey, newSyncTarget(2, finchTarget.Title)
	c, _ := openCatalogs(t)
	addSyncedMirror(t, c, finchTarget, true)
	addSyncedMirror(t, c, moved, true)
	abandoned := payload.Rewrite{Reason: "a", OldHead: "1", NewHead: "2"}
	applied := payload.Rewrite{Reason: "b", OldHead: "1", NewHead: "3"}
	require.NoError(t, c.SaveRemote(ctx, key, catalog.Remote{Forge: "forge", Name: "name", CommonCommitCount: 9}))
	require.NoError(t, c.BeginRewrite(ctx, key, abandoned, 5, []int64{7}))
	require.NoError(t, c.BeginRewrite(ctx, key, applied, 6, []int64{7, 8}))
	require.NoError(t, c.EndRewrite(ctx, key, applied, true))
	require.NoError(t, c.TransferToPage(ctx, getMirror(t, c, key), 2))

	m, err := c.FindMirrorByName(ctx, finchTarget.RepositoryName())
	require.NoError(t, err)
	require.Equal(t, moved.PageKey, m.PageKey)
	require.Equal(t, catalog.Remote{Forge: "forge", Name: "name", CommonCommitCount: 5}, m.Remote)
	rewrites, err := c.ListRewrites(ctx, moved.PageKey)
	require.NoError(t, err)
	require.Equal(t, []catalog.Rewrite{{Rewrite: applied, MadeAt: rewrites[0].MadeAt}}, rewrites)
	removed, err := c.ListRemovedRevisions(ctx, moved.PageKey)
	require.NoError(t, err)
	require.ElementsMatch(t, []int64{7, 8}, removed)
}

func TestSearch_FiltersByTextAndDiscoverability(t *testing.T) {
	t.Parallel()
	c, _ := openCatalogs(t)
	for id, title := range []string{"Зяблик", "100% wool", "1000 wools", "Secret"} {
		addSyncedMirror(t, c, newSyncTarget(int64(id+1), title), title != "Secret")
	}
	for search, expectedCount := range map[catalog.SearchQuery]int{
		{Text: "зЯБ"}:         1,
		{Text: "0%_W"}:        1,
		{Text: "example.org"}: 3,
		{Text: "secret"}:      0,
		{Text: "secret", IncludeUndiscoverable: true}: 1,
		{Offset: 2}: 1,
	} {
		search.Limit = 10
		found, err := c.SearchMirrors(t.Context(), search)
		require.NoError(t, err)
		require.Len(t, found, expectedCount, search)
	}
}

func TestSubmit_DeduplicatesAndLimitsTheQueue(t *testing.T) {
	t.Parallel()
	ctx, key := t.Context(), finchTarget.PageKey
	a, b := openCatalogs(t)
	submission := catalog.Submission{SyncTarget: finchTarget, AnonymouslyReadable: true, Version: "1", MaxAge: time.Hour, QueueLimit: 1}
	var newCount atomic.Int32
	var submitters sync.WaitGroup
	catalogs := []*catalog.Catalog{a, b}
	for i := range 20 {
		submitters.Go(func() {
			isNew, err := catalogs[i%2].Submit(ctx, submission)
			if assert.NoError(t, err) && isNew {
				newCount.Add(1)
			}
		})
	}
	submitters.Wait()
	require.EqualValues(t, 1, newCount.Load())
	_, err := a.Submit(ctx, catalog.Submission{SyncTarget: newSyncTarget(2, "Other"), QueueLimit: 1})
	require.ErrorIs(t, err, catalog.ErrQueueFull)

	submittedAt := getMirror(t, a, key).SubmittedAt
	require.NoError(t, a.FailSync(ctx, key, "a command's failure", false))
	require.NoError(t, a.EndSync(ctx, key, catalog.Current, "", submittedAt.Add(-time.Second)))
	counts, err := a.CountMirrors(ctx)
	require.NoError(t, err)
	require.Equal(t, 1, counts[catalog.Queued], "a sync that started before the submission leaves the mirror queued")

	require.NoError(t, a.EndSync(ctx, key, catalog.Current, "", submittedAt))
	queue, err := b.ListQueuedMirrors(ctx)
	require.NoError(t, err)
	require.Empty(t, queue)
	for _, version := range []string{"1", "2"} {
		submission.Version = version
		isNew, err := a.Submit(ctx, submission)
		require.NoError(t, err)
		require.Equal(t, version == "2", isNew)
	}
}

func TestListTrackedMirrors_OmitsInterruptedSyncs(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c, _ := openCatalogs(t)
	addSyncedMirror(t, c, finchTarget, true)
	addSyncedMirror(t, c, newSyncTarget(2, "Interrupted"), true)
	require.NoError(t, c.RecordReconciliation(ctx, finchTarget.PageKey, time.Now().Add(-time.Hour)))
	titles := []string{"Interrupted", "\x00"}
	for n := range 300 {
		titles = append(titles, strconv.Itoa(n))
	}
	tracked, err := c.ListTrackedMirrors(ctx, []int64{2}, append(titles, finchTarget.Title))
	require.NoError(t, err)
	require.Len(t, tracked, 1)
	stale, err := c.ListStaleMirrors(ctx, time.Now().Add(-time.Minute), 10)
	require.NoError(t, err)
	require.Equal(t, tracked, stale)

	require.NoError(t, c.QueueBackgroundSync(ctx, finchTarget.PageKey, true))
	_, err = c.Submit(ctx, catalog.Submission{SyncTarget: newSyncTarget(3, "Submitted"), QueueLimit: 1})
	require.NoError(t, err, "background syncs do not count toward QueueLimit")
	queue, err := c.ListQueuedMirrors(ctx)
	require.NoError(t, err)
	require.Equal(t, []bool{false, true}, []bool{queue[0].Background, queue[1].Background})
}

// openCatalogs returns two catalogs with separate connections to one store, as two processes have.
func openCatalogs(t *testing.T) (a, b *catalog.Catalog) {
	t.Helper()
	first, second := storetest.OpenTwice(t)
	return catalog.New(first.DB), catalog.New(second.DB)
}
