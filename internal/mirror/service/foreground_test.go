package service_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// recordingForeground records the targets of its syncs, and runs none.
type recordingForeground struct {
	*service.Foreground
	targets []wiki.SyncTarget
	// resultsByPageID has the result of each sync. The default is the zero value.
	resultsByPageID map[int64]payload.Progress
}

func (f *fixture) newForeground() *recordingForeground {
	r := &recordingForeground{Foreground: &service.Foreground{Service: f.Service, Notify: f.t.Logf}}
	r.RunSync = func(_ context.Context, page mediawiki.ResolvedPage) (payload.Progress, error) {
		r.targets = append(r.targets, page.SyncTarget)
		return r.resultsByPageID[page.PageID], nil
	}
	return r
}

func TestNewSyncBatch_RequiresForgeForPush(t *testing.T) {
	t.Parallel()
	_, err := newFixture(t, "", nil).newForeground().NewSyncBatch(service.SyncOptions{Push: true})
	require.ErrorIs(t, err, mirror.ErrNoForge)
}

func TestSyncBatch_SyncsEachPageOnceAndPushesExistingRemotes(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", fakeForge{})
		f.addMirror(2)
		f.addRemote(2)
		foreground := f.newForeground()
		batch := storetest.Must(foreground.NewSyncBatch(service.SyncOptions{}))
		for _, title := range []string{"Page 1", "Page 2"} {
			_, _, err := batch.SyncURL(t.Context(), f.wiki.PageURL(title))
			require.NoError(t, err)
		}
		_, _, err := batch.SyncURL(t.Context(), f.getKey(1).URL())
		require.ErrorIs(t, err, service.ErrDuplicatePage)

		require.Len(t, foreground.targets, 2)
		require.False(t, foreground.targets[0].Push)
		require.True(t, foreground.targets[1].Push)
	})
}

func TestSyncBatch_FollowsRevisionsToNewPageID(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		foreground := f.newForeground()
		foreground.resultsByPageID = map[int64]payload.Progress{1: {Withdrawn: "deleted", MovedTo: 2}}
		key, _, err := storetest.Must(foreground.NewSyncBatch(service.SyncOptions{})).SyncURL(t.Context(), f.wiki.PageURL("Page 1"))
		require.NoError(t, err)
		require.Equal(t, f.getKey(2), key)
	})
}

func TestFindReadableMirror_SyncsOnlyIfForcedOrFailed(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		f.addMirror(1)
		findMirror := func(opts service.ReadOptions) (wasSynced bool) {
			_, wasSynced, err := f.newForeground().FindReadableMirror(t.Context(), "Page 1", opts)
			require.NoError(t, err)
			return wasSynced
		}
		require.False(t, findMirror(service.ReadOptions{}))
		require.True(t, findMirror(service.ReadOptions{ForceSync: true}))
		f.endSync(1, catalog.Failed)
		require.True(t, findMirror(service.ReadOptions{}))
	})
}

func TestNotifyIfPossiblyOutdated_ReportsLastSyncUnlessRecent(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		getNotice := func(m catalog.Mirror) (notice string) {
			foreground := f.newForeground()
			foreground.Notify = func(format string, args ...any) { notice = fmt.Sprintf(format, args...) }
			foreground.NotifyIfPossiblyOutdated(m, time.Date(1999, time.March, 4, 0, 0, 0, 0, time.UTC))
			return notice
		}
		m := f.addMirror(1)
		require.Empty(t, getNotice(m))

		withdrawn := m
		withdrawn.State, withdrawn.Detail = catalog.Withdrawn, "the page has been deleted"
		require.Contains(t, getNotice(withdrawn), "withdrawn, because the page has been deleted")
		require.Contains(t, getNotice(catalog.Mirror{State: catalog.Imported}), "has never completed a sync")

		time.Sleep(3 * time.Hour)
		require.Equal(t, "Page 1: the mirror's last full sync was 3 hours ago; "+
			"its last revision is from 1999-03-04, and --sync checks the wiki for changes", getNotice(m))
	})
}

func TestPublish_QueuesPushWhereCommandRunsIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", fakeForge{})
	require.NoError(t, f.Publish(t.Context(), f.addMirror(1), true))
	require.NotZero(t, f.getMirror(1).SubmittedAt)

	foreground := f.newForeground()
	m := storetest.Must(foreground.PublishAndWait(t.Context(), f.addMirror(2), true))
	require.True(t, m.Published)
	require.Zero(t, m.SubmittedAt)
	require.Len(t, foreground.targets, 1)
	require.True(t, foreground.targets[0].Push)
}

func TestUpdateRemoteAfterImport_PushesWithoutWikiBeforeSync(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", fakeForge{})
	foreground := f.newForeground()
	foreground.resultsByPageID = map[int64]payload.Progress{1: {Head: "synced"}}
	result := mirror.ImportResult{PageKey: f.addMirror(1).PageKey, PossiblyHiddenCount: 1, Rewrites: []payload.Rewrite{{}}}
	require.NoError(t, foreground.UpdateRemoteAfterImport(t.Context(), &result))
	require.Empty(t, foreground.targets, "the mirror has no remote repository")

	f.addRemote(1)
	require.NoError(t, foreground.UpdateRemoteAfterImport(t.Context(), &result))
	require.Len(t, foreground.targets, 2)
	require.Empty(t, foreground.targets[0].API)
	require.NotEmpty(t, foreground.targets[1].API)
	require.Equal(t, "synced", result.Head)
}

func TestUpdateRemoteAfterImport_ReturnsStoreError(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", fakeForge{})
	result := mirror.ImportResult{PageKey: f.addMirror(1).PageKey, PossiblyHiddenCount: 1}
	f.addRemote(1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, f.newForeground().UpdateRemoteAfterImport(ctx, &result), context.Canceled)
}

func TestListMirrors_ReportsAbandonedSyncAsInterrupted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", nil)
	require.NoError(t, f.catalog.BeginSync(t.Context(), f.addMirror(1).SyncTarget, true))
	mirrors := storetest.Must(f.newForeground().ListMirrors(t.Context()))
	require.Equal(t, catalog.Failed, mirrors[0].State)
	require.Equal(t, "interrupted", mirrors[0].Detail)
}
