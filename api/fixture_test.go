package api_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/api"
	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	token          = "the-operator's-token"
	operatorHeader = "Authorization: Bearer " + token
	wikisConfig    = "wikis: [{url: 'https://wiki.example.org'}, {url: 'https://closed.example.org', username: Bot, password: secret}]\n"
)

var loadOpenAPIDocument = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData(api.OpenAPIDocument) })

// fixture is a service with two in-memory fake wikis. It implements service.Workflows, and a sync runs only when the
// test calls runNextSync.
type fixture struct {
	*service.Service
	store                   *app.Store
	indexer                 *history.Indexer
	t                       *testing.T
	router                  *gin.Engine
	pipeline                *app.Pipeline
	openAPIRouter           routers.Router
	publicWiki, privateWiki *wikitest.Wiki
	// unexpectedRequests are the URLs of requests to any other host.
	unexpectedRequests []string
	startedSyncs       chan wiki.SyncTarget
	pingErr            error
	// indexCount counts the calls of IndexHistory. A test blocks them by locking indexMu.
	indexCount atomic.Int32
	indexMu    sync.Mutex
}

func newFixture(t *testing.T, serverConfig, extraConfig string) *fixture {
	t.Helper()
	f := &fixture{
		t: t, startedSyncs: make(chan wiki.SyncTarget, 100),
		publicWiki:  wikitest.New("https://wiki.example.org", wikitest.Options{}, newFinchPage(), wikitest.NewPage(2, "Other", "a")),
		privateWiki: wikitest.New("https://closed.example.org", wikitest.Options{Password: "secret"}, wikitest.NewPage(1, "Plans", "a")),
	}
	settings, err := config.Parse(wikisConfig + "server: {token: " + strconv.Quote(token) + ", " + serverConfig + "}\n" + extraConfig)
	require.NoError(t, err)
	dir, err := datadir.Open(t.Context(), filepath.Join(t.TempDir(), "data"), datadir.Options{CheckLocalStore: mirror.RecoverCatalog})
	require.NoError(t, err)
	remoteForge, err := forge.New(settings, dir.Coordinator)
	require.NoError(t, err)
	pool := mediawiki.NewPool(mediawiki.Options{Wikis: settings.Wikis, Limiter: dir.Coordinator, RestrictHosts: true, Transport: f})
	metrics := prometheus.NewRegistry()
	f.store = app.NewStore(dir.DB, dir.Coordinator)
	manager := mirror.NewManager(dir, f.store.WikiAccess, pool, remoteForge)
	f.Service = service.New(service.Options{
		Config: settings, Dir: dir, Manager: manager, Wikis: pool,
		Alerts: alert.New(settings.Alerts, dir.Coordinator, metrics), Metrics: metrics,
	})
	f.Workflows = f
	f.pipeline, err = app.NewPipeline(app.PipelineOptions{Config: settings, Store: f.store, Wikis: pool, Alerts: f.Alerts, OnMirrorQueued: f.WakeQueue})
	require.NoError(t, err)
	metrics.MustRegister(f.pipeline)
	f.indexer = history.NewIndexer(dir, manager)
	f.router, err = api.New(f.Service, history.NewLoader(f.indexer, f), f.pipeline, "test")
	require.NoError(t, err)
	document, err := loadOpenAPIDocument()
	require.NoError(t, err)
	f.openAPIRouter, err = legacy.NewRouter(document)
	require.NoError(t, err)

	var running sync.WaitGroup
	running.Go(func() { f.RunQueue(t.Context()) })
	t.Cleanup(func() { running.Wait(); assert.NoError(t, dir.Close()) })
	return f
}

func newFinchPage() wikitest.Page { return wikitest.Generate(1, "Finch", 60, 2000) }

func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	for _, w := range []*wikitest.Wiki{f.publicWiki, f.privateWiki} {
		if strings.HasPrefix(r.URL.String(), w.URL+"/") || r.URL.String() == w.URL {
			return w.RoundTrip(r)
		}
	}
	f.unexpectedRequests = append(f.unexpectedRequests, r.URL.String())
	return nil, errors.New("no such host")
}

func (f *fixture) StartSync(_ context.Context, queued payload.QueuedSync, _ bool) error {
	f.startedSyncs <- queued.SyncTarget
	return nil
}

func (f *fixture) CancelSync(ctx context.Context, key wiki.PageKey) (bool, error) {
	return true, f.store.Mirrors.FailSync(ctx, key, "cancelled", true)
}

func (f *fixture) IndexHistory(ctx context.Context, request payload.IndexRequest) error {
	f.indexCount.Add(1)
	f.indexMu.Lock()
	defer f.indexMu.Unlock()
	for {
		if done, err := f.indexer.Advance(ctx, request); done || err != nil {
			return err
		}
	}
}

func (f *fixture) Ping(context.Context) error { return f.pingErr }

// runNextSync waits until the service starts a sync, and runs it to completion.
func (f *fixture) runNextSync() {
	f.t.Helper()
	target := <-f.startedSyncs
	progress, err := f.Manager.PlanSync(f.t.Context(), target, func(int) {})
	for err == nil && progress.RevisionListID != "" {
		progress, err = f.Manager.SyncChunk(f.t.Context(), target, progress, func(int) {})
	}
	if err == nil && target.Push {
		_, err = f.Manager.Push(f.t.Context(), target.PageKey, progress)
	}
	require.NoError(f.t, err)
}

type apiResponse struct {
	Status int         `json:"-"`
	Header http.Header `json:"-"`
	Text   string      `json:"-"`

	ID       string        `json:"id"`
	State    string        `json:"state"`
	Title    string        `json:"title"`
	Code     string        `json:"code"`
	Error    string        `json:"error"`
	RepoURL  string        `json:"repo_url"`
	CloneURL string        `json:"clone_url"`
	Exists   bool          `json:"exists"`
	Private  bool          `json:"private"`
	More     bool          `json:"more"`
	Commits  int           `json:"commits"`
	Mirrors  []apiResponse `json:"mirrors"`
}

// sendRequest sends a request to a route such as "GET /healthz", and validates the response against the OpenAPI
// document. The pseudo-header From sets the client's IP address.
func (f *fixture) sendRequest(route, body string, headers ...string) (r apiResponse) {
	f.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequestWithContext(f.t.Context(), method, "http://service.example"+path, strings.NewReader(body))
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "From" {
			request.RemoteAddr = value + ":1234"
		} else {
			request.Header.Set(name, value)
		}
	}
	recorder := httptest.NewRecorder()
	f.router.ServeHTTP(recorder, request)
	r = apiResponse{Status: recorder.Code, Header: recorder.Header(), Text: recorder.Body.String()}
	if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return r
	}
	require.NoError(f.t, json.Unmarshal(recorder.Body.Bytes(), &r))
	operation, parameters, err := f.openAPIRouter.FindRoute(request)
	require.NoError(f.t, err)
	require.NoError(f.t, openapi3filter.ValidateResponse(f.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: operation},
		Status:                 r.Status,
		Header:                 r.Header,
		Body:                   io.NopCloser(recorder.Body),
		Options:                &openapi3filter.Options{IncludeResponseStatus: true},
	}), "%s: %d %s", route, r.Status, r.Text)
	return r
}

func (f *fixture) submitPage(pageURL string, headers ...string) apiResponse {
	f.t.Helper()
	return f.sendRequest("POST /api/v1/mirrors", `{"url":`+strconv.Quote(pageURL)+`}`, headers...)
}

// createMirror submits a page, runs its sync, and returns the mirror's status.
func (f *fixture) createMirror(pageURL string, headers ...string) apiResponse {
	f.t.Helper()
	submitted := f.submitPage(pageURL, headers...)
	require.Equal(f.t, http.StatusAccepted, submitted.Status, submitted.Text)
	f.runNextSync()
	return f.sendRequest("GET /api/v1/mirrors/"+submitted.ID, "", headers...)
}
