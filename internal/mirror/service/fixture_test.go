package service_test

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	wikiURL = "https://wiki.example.org"
	forgeID = "https://forge.example/owner"
	// pageCount is the number of pages on the fake wiki. Page N has the ID N and the title "Page N".
	pageCount = 10
)

func formatTitle(pageID int64) string { return fmt.Sprint("Page ", pageID) }

// fixture is a service with a real store, and an in-memory fake of the wiki and of the workflows.
type fixture struct {
	*service.Service
	t         *testing.T
	catalog   *catalog.Catalog
	wiki      *wikitest.Wiki
	workflows *fakeWorkflows
}

// newFixture returns a fixture whose configuration has the YAML extraConfig. configuredForge may be nil.
func newFixture(t *testing.T, extraConfig string, configuredForge forge.Forge) *fixture {
	t.Helper()
	fakeWiki := wikitest.New(wikiURL, wikitest.Options{})
	for id := int64(1); id <= pageCount; id++ {
		fakeWiki.Put(wikitest.NewPage(id, formatTitle(id), "text"))
	}
	settings := storetest.Must(config.Parse("wikis: [{url: " + wikiURL + "}]\n" + extraConfig))
	dir := storetest.Must(app.OpenDataDirectory(t.Context(), filepath.Join(t.TempDir(), "data"), ""))
	t.Cleanup(func() { require.NoError(t, dir.Close()) })
	store := app.NewStore(dir.DB, dir.Coordinator)
	pool := mediawiki.NewPool(mediawiki.Options{Wikis: settings.Wikis, Limiter: dir.Coordinator, RestrictHosts: true, Transport: fakeWiki})

	f := &fixture{t: t, catalog: store.Mirrors, wiki: fakeWiki, workflows: &fakeWorkflows{}}
	f.Service = service.New(service.Options{
		Config:  settings,
		Dir:     dir,
		Manager: mirror.NewManager(dir, store.WikiAccess, pool, configuredForge),
		Wikis:   pool,
		Alerts:  alert.New(settings.Alerts, dir.Coordinator, prometheus.NewRegistry()),
	})
	f.Workflows = f.workflows
	return f
}

// runInBubble runs test in parallel with other tests, on synctest's fake clock.
func runInBubble(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

// startQueue runs the service's queue until the test ends.
func (f *fixture) startQueue() {
	var loop sync.WaitGroup
	loop.Go(func() { f.RunQueue(f.t.Context()) })
	f.t.Cleanup(loop.Wait)
	synctest.Wait()
}

// addMirror stores a public mirror of the page pageID that has just been synced.
func (f *fixture) addMirror(pageID int64) catalog.Mirror {
	return f.addMirrorWithTitle(pageID, formatTitle(pageID))
}

func (f *fixture) addMirrorWithTitle(pageID int64, title string) catalog.Mirror {
	ctx := f.t.Context()
	target := f.wiki.GetSyncTarget(pageID)
	target.Title = title
	require.NoError(f.t, f.catalog.AddMirror(ctx, target))
	require.NoError(f.t, f.catalog.BeginSync(ctx, target, true))
	require.NoError(f.t, f.catalog.RecordContents(ctx, target.PageKey, catalog.Contents{Head: "head", Commits: 1, LastRevision: 1}, true))
	require.NoError(f.t, f.catalog.RecordReconciliation(ctx, target.PageKey, time.Now()))
	f.endSync(pageID, catalog.Current)
	return f.getMirror(pageID)
}

// addRemote gives the mirror of pageID a repository on the fake forge.
func (f *fixture) addRemote(pageID int64) {
	m := f.getMirror(pageID)
	remote := catalog.Remote{Repository: fakeForge{}.PlanRepository(m.Name), Head: m.Head}
	require.NoError(f.t, f.catalog.SaveRemote(f.t.Context(), m.PageKey, remote))
}

func (f *fixture) getKey(pageID int64) wiki.PageKey { return f.wiki.GetSyncTarget(pageID).PageKey }

func (f *fixture) getMirror(pageID int64) catalog.Mirror {
	return storetest.Must(f.catalog.GetMirror(f.t.Context(), f.getKey(pageID)))
}

// endSync removes the mirror of pageID from the queue, as the end of its workflow would.
func (f *fixture) endSync(pageID int64, state catalog.State) {
	require.NoError(f.t, f.catalog.EndSync(f.t.Context(), f.getKey(pageID), state, "", time.Now()))
}

func (f *fixture) queueBackgroundSync(pageID int64) {
	require.NoError(f.t, f.catalog.QueueBackgroundSync(f.t.Context(), f.getKey(pageID), false))
	f.WakeQueue()
}

func (f *fixture) submitPage(caller service.Caller, pageID int64) error {
	_, _, err := f.Submit(f.t.Context(), caller, f.wiki.PageURL(formatTitle(pageID)), true)
	return err
}

// startSyncCall is one successful call of StartSync.
type startSyncCall struct {
	payload.QueuedSync
	resync bool
}

// fakeWorkflows records the syncs that are started, and runs none.
type fakeWorkflows struct {
	service.Workflows
	mu       sync.Mutex
	calls    []startSyncCall
	startErr error
}

func (w *fakeWorkflows) StartSync(_ context.Context, request payload.QueuedSync, resync bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.startErr == nil {
		w.calls = append(w.calls, startSyncCall{request, resync})
	}
	return w.startErr
}

func (w *fakeWorkflows) CancelSync(context.Context, wiki.PageKey) (bool, error) { return false, nil }

func (w *fakeWorkflows) setStartError(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.startErr = err
}

// takeCallsAfter advances the clock by delay, and returns the calls since the previous takeCallsAfter.
func (w *fakeWorkflows) takeCallsAfter(delay time.Duration) []startSyncCall {
	time.Sleep(delay)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	calls := w.calls
	w.calls = nil
	return calls
}

// fakeForge implements only the methods that send no request.
type fakeForge struct {
	forge.Forge
	supportsPrivate bool
}

func (fakeForge) PlanRepository(name string) forge.Repository {
	return forge.Repository{Forge: forgeID, Name: name}
}
func (f fakeForge) SupportsPrivate() bool { return f.supportsPrivate }
