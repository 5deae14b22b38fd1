package activities_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/api"
	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/citations"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/workflows"
)

// serviceFixture contains the components of wikiflow serve, connected to fake servers. Work runs only when the test
// starts it.
type serviceFixture struct {
	*service.Service
	indexer  *history.Indexer
	t        *testing.T
	wiki     *wikitest.Wiki
	github   *forgetest.GitHub
	receiver *citetest.Receiver
	crossref *citetest.Crossref

	dataDirectory string
	settings      config.Config
	store         *app.Store
	pipeline      *app.Pipeline
	tracker       *citations.Tracker
	router        http.Handler
}

func newServiceFixture(t *testing.T, w *wikitest.Wiki) *serviceFixture {
	f := &serviceFixture{
		t: t, wiki: w, dataDirectory: filepath.Join(t.TempDir(), "data"),
		github: forgetest.StartGitHub(t), receiver: citetest.StartReceiver(t), crossref: citetest.StartCrossref(t),
	}
	var err error
	f.settings, err = config.Parse(f.github.GetConfig(forgetest.User) + fmt.Sprintf(`wikis: [{url: %q}]
rules: [{name: mirrors, topic: changes, taskType: mirror}, {name: cites, topic: changes, taskType: citations}]
citations: {push: {url: %q, token: %s}}`, w.URL, f.receiver.URL, citetest.Token))
	require.NoError(t, err)
	f.start()
	t.Cleanup(func() { assert.NoError(t, f.Dir.Close()) })
	return f
}

func (f *serviceFixture) start() {
	dir, err := datadir.Open(f.t.Context(), f.dataDirectory, datadir.Options{CheckLocalStore: mirror.RecoverCatalog})
	require.NoError(f.t, err)
	remoteForge, err := forge.New(f.settings, dir.Coordinator)
	require.NoError(f.t, err)
	pool := mediawiki.NewPool(mediawiki.Options{Wikis: f.settings.Wikis, Limiter: dir.Coordinator, Transport: f.wiki})
	metrics := prometheus.NewRegistry()
	f.store = app.NewStore(dir.DB, dir.Coordinator)
	manager := mirror.NewManager(dir, f.store.WikiAccess, pool, remoteForge)
	f.Service = service.New(service.Options{
		Config: f.settings, Dir: dir, Manager: manager, Wikis: pool,
		Alerts: alert.New(f.settings.Alerts, dir.Coordinator, metrics), Metrics: metrics,
	})
	f.indexer = history.NewIndexer(dir, manager)
	workflows := fakeWorkflows{indexer: f.indexer}
	f.Workflows = workflows
	f.pipeline, err = app.NewPipeline(app.PipelineOptions{Config: f.settings, Store: f.store, Wikis: pool, Alerts: f.Alerts, OnMirrorQueued: f.WakeQueue})
	require.NoError(f.t, err)
	f.tracker = citations.New(citations.Options{
		Config: f.settings, Catalog: f.store.Citations, Journal: f.store.Journal, Coordinator: f.store.Coordinator,
		WikiAccess: f.store.WikiAccess, Wikis: pool, Alerts: f.Alerts, OnPushQueued: func() {},
	})
	f.router, err = api.New(f.Service, history.NewLoader(f.indexer, workflows), f.pipeline, "test")
	require.NoError(f.t, err)
}

func (f *serviceFixture) restart() {
	require.NoError(f.t, f.Dir.Close())
	f.start()
}

// fakeWorkflows implements the only method of service.Workflows that the API's read routes call.
type fakeWorkflows struct {
	service.Workflows
	indexer *history.Indexer
}

func (w fakeWorkflows) IndexHistory(ctx context.Context, request payload.IndexRequest) error {
	for {
		if done, err := w.indexer.Advance(ctx, request); done || err != nil {
			return err
		}
	}
}

// expireTimers makes all scheduled work in the store due immediately.
func (f *serviceFixture) expireTimers() {
	path := filepath.Join(f.dataDirectory, "state", "store.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(30000)&_pragma=synchronous(off)")
	require.NoError(f.t, err)
	defer db.Close()
	_, err = db.ExecContext(f.t.Context(), `DELETE FROM limits; UPDATE rules SET waiting_until = 0;
		UPDATE held_events SET due_at = 1, parked = FALSE;
		UPDATE deltas SET check_at = 1; UPDATE citing_pages SET check_at = 1 WHERE check_at > 0; UPDATE works SET due_at = 1`)
	require.NoError(f.t, err)
}

func (f *serviceFixture) deliverEvent(data string) { f.deliverToTopic("changes", data) }

func (f *serviceFixture) deliverToTopic(topic, data string) {
	received := event.Event{ID: data, Topic: topic, ReceivedAt: time.Now(), Data: []byte(data)}
	require.NoError(f.t, f.pipeline.NewRouter().Deliver(f.t.Context(), journal.SourceReport{Name: "test"}, []event.Event{received}))
}

func (f *serviceFixture) consumeEvents(ruleName string) {
	r := f.pipeline.FindRule(ruleName)
	r.IdleTimeout = 20 * time.Millisecond
	_, err := r.Consume(f.t.Context())
	require.NoError(f.t, err)
}

func (f *serviceFixture) getMirror(pageID int64) catalog.Mirror {
	m, err := f.store.Mirrors.GetMirror(f.t.Context(), f.wiki.GetSyncTarget(pageID).PageKey)
	require.NoError(f.t, err)
	return m
}

// runActivity executes one attempt of an activity.
func runActivity[In, Out any](activity func(context.Context, In) (Out, error), in In) (out Out, err error) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(slog.New(slog.DiscardHandler))
	environment := suite.NewTestActivityEnvironment()
	environment.RegisterActivity(activity)
	result, err := environment.ExecuteActivity(activity, in)
	if err != nil {
		return out, err
	}
	return out, result.Get(&out)
}

// syncPage runs the activities of a Mirror workflow without retries. It stops after maxActivities to simulate a crash.
func (f *serviceFixture) runSync(pageID int64, maxActivities int) error {
	ctx := f.t.Context()
	target := f.wiki.GetSyncTarget(pageID)
	target.Title = fmt.Sprint("Title", pageID)
	target.Push = true
	target.Submitted = true
	mirrors := activities.Mirrors{Manager: f.Manager, Indexer: f.indexer, Store: f.store, Alerts: f.Alerts}
	progress, err := runActivity(mirrors.PlanSync, target)
	for count := 1; count < maxActivities && err == nil; count++ {
		chunk := workflows.Chunk{Target: target, Progress: progress}
		if progress.RevisionListID == "" {
			_, err = runActivity(mirrors.PushMirror, chunk)
			break
		}
		progress, err = runActivity(mirrors.CommitChunk, chunk)
	}
	if err != nil {
		_, recordErr := mirrors.RecordFailure(ctx, workflows.Failure{Target: target, Message: workflows.GetErrorMessage(err)})
		require.NoError(f.t, recordErr)
	}
	return err
}

// getAnonymously sends a GET request without the operator's token.
func (f *serviceFixture) getAnonymously(path string) (status int, body string) {
	recorder := httptest.NewRecorder()
	f.router.ServeHTTP(recorder, httptest.NewRequestWithContext(f.t.Context(), http.MethodGet, path, nil))
	return recorder.Code, recorder.Body.String()
}
