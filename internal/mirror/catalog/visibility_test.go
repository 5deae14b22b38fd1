package catalog_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const testForge = "https://forge.example/owner"

// addPublicMirror stores a verified mirror that has a public remote repository on testForge.
func addPublicMirror(t *testing.T, c *catalog.Catalog, pageID int64) wiki.PageKey {
	t.Helper()
	ctx := t.Context()
	target := wiki.SyncTarget{Wiki: "w.example", PageID: pageID, Title: "Finch", API: "https://w.example/api.php"}
	require.NoError(t, c.AddMirror(ctx, target))
	require.NoError(t, c.BeginSync(ctx, target, true))
	require.NoError(t, c.RecordContents(ctx, target.PageKey, catalog.Contents{Head: "a", Commits: 1}, true))
	require.NoError(t, c.RecordReconciliation(ctx, target.PageKey, time.Now()))
	require.NoError(t, c.EndSync(ctx, target.PageKey, catalog.Current, "", time.Time{}))
	require.NoError(t, c.SaveRemote(ctx, target.PageKey, catalog.Remote{Forge: testForge, Head: "a"}))
	require.True(t, storetest.Must(c.GetMirror(ctx, target.PageKey)).IsPublic())
	return target.PageKey
}

func listExposedRemotes(t *testing.T, c *catalog.Catalog) []wiki.PageKey {
	return storetest.Must(c.ListExposedRemotes(t.Context(), testForge, time.Now().Add(time.Second), 10))
}

func TestVisibilityChange_KeepsAMirrorPrivateUntilResolved(t *testing.T) {
	t.Parallel()
	c, _ := openCatalogs(t)
	ctx := t.Context()
	key := addPublicMirror(t, c, 1)
	changedAt := time.Now().UTC().Truncate(time.Second)
	change := catalog.PendingVisibilityChange{PageKey: key, Revision: 7, Flags: wiki.HiddenText, ChangedAt: changedAt, ReportedAt: changedAt}
	require.NoError(t, c.RecordVisibilityChanges(ctx, change))
	require.NoError(t, c.SetPublished(ctx, key, true))
	require.NoError(t, c.MarkRemoteCurrent(ctx, key))
	require.False(t, storetest.Must(c.GetMirror(ctx, key)).IsPublic())
	require.Equal(t, []wiki.PageKey{key}, listExposedRemotes(t, c))
	require.Len(t, storetest.Must(c.ListUnfinishedErasures(ctx, "")), 1)

	require.NoError(t, c.RecordMove(ctx, key, "Dodo"))
	require.Len(t, storetest.Must(c.ListMirrorsOfPage(ctx, 0, "Dodo")), 1)

	stale := change
	stale.Flags, stale.ChangedAt, stale.Suspected = wiki.HiddenUser, changedAt.Add(-time.Second), true
	require.NoError(t, c.RecordVisibilityChanges(ctx, stale))
	require.NoError(t, c.RevertVisibilityChange(ctx, key, 7, stale.ChangedAt))
	require.Equal(t, []catalog.PendingVisibilityChange{change}, storetest.Must(c.ListPendingVisibilityChanges(ctx, key)), "an older event changes nothing")

	newer := change
	newer.Flags |= wiki.HiddenUser
	require.NoError(t, c.RecordVisibilityChanges(ctx, newer))
	require.NoError(t, c.ResolveVisibilityChanges(ctx, []catalog.PendingVisibilityChange{change}))
	require.False(t, storetest.Must(c.GetMirror(ctx, key)).IsPublic(), "the newer event is still pending")
	require.NoError(t, c.ResolveVisibilityChanges(ctx, []catalog.PendingVisibilityChange{newer}))
	require.True(t, storetest.Must(c.GetMirror(ctx, key)).IsPublic())

	require.NoError(t, c.MarkRemotePrivate(ctx, key))
	require.Empty(t, listExposedRemotes(t, c))
	require.Len(t, storetest.Must(c.ListUnfinishedErasures(ctx, testForge)), 1, "the force push is still pending")
	require.NoError(t, c.MarkRemoteCurrent(ctx, key))
	require.Empty(t, storetest.Must(c.ListUnfinishedErasures(ctx, testForge)))
}

func TestSetPublished_OverridesOnlyASuspectedChange(t *testing.T) {
	t.Parallel()
	c, _ := openCatalogs(t)
	ctx, key := t.Context(), addPublicMirror(t, c, 1)
	require.NoError(t, c.RecordVisibilityChanges(ctx, catalog.PendingVisibilityChange{PageKey: key, ReportedAt: time.Now(), Suspected: true}))
	require.False(t, storetest.Must(c.GetMirror(ctx, key)).IsPublic())
	require.NoError(t, c.SetPublished(ctx, key, true))
	require.True(t, storetest.Must(c.GetMirror(ctx, key)).IsPublic())

	require.NoError(t, c.BeginRewrite(ctx, key, payload.Rewrite{OldHead: "a"}, 0, nil))
	require.False(t, storetest.Must(c.GetMirror(ctx, key)).IsPublic(), "the replaced objects still exist")
}

func TestWithdraw_LastsUntilAFullSyncHasFinished(t *testing.T) {
	t.Parallel()
	c, _ := openCatalogs(t)
	ctx, key := t.Context(), addPublicMirror(t, c, 1)
	require.NoError(t, c.Withdraw(ctx, key, "deleted", time.Now(), time.Time{}))
	require.Equal(t, []wiki.PageKey{key}, listExposedRemotes(t, c))
	target := storetest.Must(c.GetMirror(ctx, key)).SyncTarget
	for _, transition := range []func() error{
		func() error { return c.SetPublished(ctx, key, true) },
		func() error { return c.QueueUrgentSync(ctx, key) },
		func() error { _, err := c.Submit(ctx, catalog.Submission{SyncTarget: target}); return err },
		func() error { return c.FailSync(ctx, key, "unavailable", true) },
		func() error { return c.BeginSync(ctx, target, true) },
		func() error { return c.RecordContents(ctx, key, catalog.Contents{Head: "a", Commits: 1}, true) },
	} {
		require.NoError(t, transition())
		require.False(t, storetest.Must(c.GetMirror(ctx, key)).IsPublic())
	}
	require.NoError(t, c.RecordReconciliation(ctx, key, time.Now()))
	require.True(t, storetest.Must(c.GetMirror(ctx, key)).IsPublic())
}

func TestSetWikiPrivate_AppliesToAllMirrorsOfTheWiki(t *testing.T) {
	t.Parallel()
	store, _ := storetest.OpenTwice(t)
	c := catalog.New(store.DB)
	wikiAccess := access.NewRegistry(store.DB, c)
	ctx, first, second := t.Context(), addPublicMirror(t, c, 1), addPublicMirror(t, c, 2)
	require.NoError(t, wikiAccess.SetWikiPrivate(ctx, "other.example", true))
	require.Empty(t, listExposedRemotes(t, c))
	require.NoError(t, wikiAccess.SetWikiPrivate(ctx, first.Wiki, true))
	require.False(t, storetest.Must(c.GetMirror(ctx, second)).IsPublic())
	require.ElementsMatch(t, []wiki.PageKey{first, second}, listExposedRemotes(t, c))

	require.NoError(t, c.Withdraw(ctx, first, "private", time.Now(), time.Time{}))
	require.NoError(t, wikiAccess.SetWikiPrivate(ctx, first.Wiki, false))
	require.Equal(t, first, storetest.Must(c.ListQueuedMirrors(ctx))[0].PageKey)
	require.False(t, storetest.Must(c.GetMirror(ctx, second)).IsPublic(), "a private wiki sends no events for the content that it hides")
}
