//go:build services

package e2e

import (
	"archive/zip"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

var saveDataDirectory = flag.String("save-data-directory", "", "save the data directory that the binary writes to this zip `file`")

// fixture is a wikiflow whose data directory holds every kind of state, together with the fake servers that it uses.
type fixture struct {
	*harness.Wikiflow
	t *testing.T
	// address is the host:port of the wiki and the event stream.
	address       string
	wiki          *wikitest.Wiki
	stream        *eventtest.Stream
	receiver      *eventtest.Receiver
	jobEndpoint   *jobtest.Endpoint
	intakeAddress string
	// lastEventID is the Last-Event-ID header of the latest request to the stream.
	lastEventID atomic.Value
}

var (
	mirroredPage = wikitest.NewPage(1, "Finch", "A bird.", "A small bird. doi:10.5555/finch")
	queuedPage   = wikitest.NewPage(2, "Dodo", "A bird.", "A bird that is gone.")
)

// These are the numbers of the jobs that populate stores.
const (
	delayedJob = iota
	parkedJob
	retryingJob
)

// fixtureListenAddress uses an IP address on which no other test listens. A saved data directory contains
// its wiki's URL, so the port must be free when a later test run opens that directory.
const fixtureListenAddress = "127.0.0.77:0"

func newFixture(t *testing.T, address string) *fixture {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	f := &fixture{
		t:             t,
		address:       listener.Addr().String(),
		stream:        eventtest.NewStream(),
		receiver:      eventtest.StartReceiver(t),
		jobEndpoint:   jobtest.StartEndpoint(t),
		intakeAddress: harness.FindFreeAddress(t),
	}
	f.wiki = wikitest.New("http://"+f.address, wikitest.Options{}, mirroredPage, queuedPage)
	routes := http.NewServeMux()
	routes.Handle("/", f.wiki)
	routes.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		f.lastEventID.Store(r.Header.Get("Last-Event-ID"))
		f.stream.ServeHTTP(w, r)
	})
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: routes}}
	server.Start()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	f.Wikiflow = harness.NewWikiflow(t)
	f.writeConfig("")
	return f
}

func (f *fixture) writeConfig(extraConfig string) {
	scriptDirectory, err := filepath.Abs("../deploy/scripts")
	require.NoError(f.t, err)
	// The retry policy of the rule "jobs" keeps a failing job from being parked, however long populate takes.
	f.Configure(extraConfig + fmt.Sprintf(`
wikis: [{url: %[1]s}]
eventStreams: [{url: '%[1]s/stream?since=2001-01-15T00:00:00Z'}]
citations: {crossref: {off: true}}
jobRunner: {endpoint: %[4]s}
options: {listen: '%[5]s'}
scripts: {http: '%[3]s/report.lua'}
rules:
  - {name: hook, topic: test, taskType: webhook, url: '%[2]s', retry: {attempts: 1}}
  - {name: count, topic: test, taskType: lua, script: '%[3]s/count.lua'}
  - {name: cites, topic: mediawiki.recentchange, taskType: citations}
  - {name: jobs, topic: '/^mediawiki\.job\./', retry: {attempts: 1000, delay: 3s, factor: 1}}
`, f.wiki.URL, f.receiver.URL, scriptDirectory, f.jobEndpoint.URL, f.intakeAddress))
}

// populate stores a mirror, a citation, script counters, a parked and a queued webhook event, and a delayed,
// a parked and a retrying job. It returns the service while a second mirror's sync is in progress.
func (f *fixture) populate() *harness.Service {
	f.receiver.SetResponse(func(n int, _ []byte) int {
		if n == 0 {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	f.jobEndpoint.Intercept(func(w http.ResponseWriter, r jobtest.Request) bool {
		if gjson.Get(r.Body, "params.n").Int() == parkedJob {
			http.Error(w, `{"message":"Invalid event received","httpCode":400}`, http.StatusBadRequest)
		} else {
			http.Error(w, `{"message":"Internal Server Error","httpCode":500}`, http.StatusInternalServerError)
		}
		return true
	})
	service := f.StartService()
	service.WaitForState(service.SubmitPage(f.wiki.PageURL(mirroredPage.Title)).ID, "current")
	f.stream.Add(eventtest.NewNumberedEvents("test", 0, 2)...)
	f.stream.Add(eventtest.NewEditEvent(f.wiki, mirroredPage), jobtest.Job{Number: delayedJob, NotBefore: time.Now().AddDate(70, 0, 0)}.String())
	// Jobs that will run go through the intake, because the stream adds fields that invalidate a job's signature.
	require.True(f.t, harness.PostEvents(f.intakeAddress, jobtest.Job{Number: parkedJob}.String(), jobtest.Job{Number: retryingJob}.String()))
	harness.WaitUntil(f.t, "an event is parked and a citation is stored", func() bool {
		status := f.GetRuleStatus("hook")
		return status.Parked == 1 && status.Done == 1 && len(service.ListDeltas()) == 1
	})
	harness.WaitUntil(f.t, "one job is parked, one is delayed and one waits for a retry", func() bool {
		status := f.GetRuleStatus("jobs")
		return status.Parked == 1 && status.Deferred == 2 && status.Failures >= 2
	})
	f.Run("rules", "pause", "hook")
	harness.WaitUntil(f.t, "the rule has released its lease", func() bool { return !f.isLeased("rule hook") })
	f.stream.Add(eventtest.NewNumberedEvent("test", 2))
	harness.WaitUntil(f.t, "an event is queued", func() bool {
		return f.GetRuleStatus("hook").Backlog == 1 && f.GetRuleStatus("count").Done == 3
	})

	textRequested := make(chan struct{}, 1)
	f.wiki.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if !wikitest.IsTextRequest(r) {
			return false
		}
		textRequested <- struct{}{}
		<-r.Context().Done()
		return true
	})
	service.SubmitPage(f.wiki.PageURL(queuedPage.Title))
	<-textRequested
	f.wiki.Intercept(nil)
	return service
}

func (f *fixture) openDatabase(fileName string) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(f.DataDirectory, "state", fileName))
	require.NoError(f.t, err)
	return db
}

func (f *fixture) isLeased(name string) (leased bool) {
	db := f.openDatabase("store.db")
	defer db.Close()
	require.NoError(f.t, db.QueryRowContext(f.t.Context(), `SELECT EXISTS (SELECT 1 FROM leases WHERE name = $1)`, name).Scan(&leased))
	return leased
}

// verify starts the service, and checks that the state from populate is intact and that the pending work completes.
// hasFailedJobs is false for a data directory that lacks the parked job and the retrying job.
func (f *fixture) verify(hasFailedJobs bool) {
	f.receiver.SetResponse(nil)
	f.jobEndpoint.Intercept(nil)
	f.lastEventID.Store("")
	initialEventCount, _ := f.receiver.CountEvents()
	initialRequestCount := len(f.jobEndpoint.ListRequests())
	var expectedJobs []int64
	requireJobsRun := func(parkedCount int64) {
		harness.WaitUntil(f.t, "only the delayed job is in the backlog", func() bool {
			status := f.GetRuleStatus("jobs")
			return status.Backlog == 1 && status.Done == int64(len(expectedJobs))
		})
		var actualJobs []int64
		for _, request := range f.jobEndpoint.ListRequests()[initialRequestCount:] {
			actualJobs = append(actualJobs, gjson.Get(request.Body, "params.n").Int())
		}
		require.Equal(f.t, expectedJobs, actualJobs)
		status := f.GetRuleStatus("jobs")
		require.EqualValues(f.t, 1, status.Deferred)
		require.Equal(f.t, parkedCount, status.Parked)
	}

	service := f.StartService()
	harness.WaitUntil(f.t, "the stream resumes from its cursor", func() bool { return f.lastEventID.Load() != "" })
	for _, m := range f.Run("mirrors", "list", "--json").ParseResults() {
		service.WaitForState(m.ID, "current")
		gittest.RequireMirrorOf(f.t, m.Repo, []wikitest.Page{mirroredPage, queuedPage}[m.PageID-1])
	}
	require.Contains(f.t, f.Run("blame", queuedPage.Title).Out.String(), "that is gone")
	require.Equal(f.t, `["10.5555/finch"]`, gjson.Get(service.Get("/api/v1/citations/deltas"), "deltas.#.id").Raw)
	require.Contains(f.t, service.Get("/scripts/?t=test"), "3")
	require.Contains(f.t, harness.ReadAllFiles(f.t, filepath.Join(f.DataDirectory, "scripts")), `"n":2`)
	require.Equal(f.t, "paused", f.GetRuleStatus("hook").State)

	if hasFailedJobs {
		// The retrying job runs by itself, and the parked job only after "parked retry".
		expectedJobs = append(expectedJobs, retryingJob)
		requireJobsRun(1)
		expectedJobs = append(expectedJobs, parkedJob)
	}
	f.Run("rules", "resume", "hook")
	f.Run("parked", "retry", "--all")
	waitForEventCount(f.t, f.receiver, initialEventCount+2)
	requireJobsRun(0)
}

// saveArchive writes the data directory to a zip file at path, with the wiki's address as the archive's comment.
func (f *fixture) saveArchive(path string) {
	file, err := os.Create(path)
	require.NoError(f.t, err)
	archive := zip.NewWriter(file)
	require.NoError(f.t, archive.SetComment(f.address))
	require.NoError(f.t, errors.Join(archive.AddFS(os.DirFS(f.DataDirectory)), archive.Close(), file.Close()))
}

func TestDataDirectory_PreservesAllState(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*fixture, *harness.Service){
		"SIGKILL": func(f *fixture, service *harness.Service) {
			service.Kill()
			if *saveDataDirectory != "" {
				f.saveArchive(*saveDataDirectory)
			}
		},
		"deleted Temporal database": func(f *fixture, service *harness.Service) {
			service.Kill()
			require.NoError(f.t, os.Remove(filepath.Join(f.DataDirectory, "state", "temporal.db")))
		},
		"backup and restore": func(f *fixture, service *harness.Service) {
			backup := filepath.Join(f.t.TempDir(), "backup")
			f.Run("backup", backup)
			require.Contains(f.t, f.RunFailing("backup", backup).Err.String(), "exists")
			service.Kill()
			require.NoError(f.t, errors.Join(os.RemoveAll(f.DataDirectory), os.Rename(backup, f.DataDirectory)))
		},
		"move to PostgreSQL, backup and restore": func(f *fixture, service *harness.Service) {
			f.writeConfig(harness.StartPostgres(f.t).BuildConfig())
			require.Contains(f.t, f.RunFailing("status").Err.String(), "wikiflow move-store")
			require.Contains(f.t, f.RunFailing("move-store").Err.String(), "stop it first")
			service.Kill()
			f.Run("move-store")
			backup := filepath.Join(f.t.TempDir(), "backup")
			f.Run("backup", backup)
			f.DataDirectory = backup
			require.Contains(f.t, f.RunFailing("move-store").Err.String(), "not empty")
			f.writeConfig(harness.StartPostgres(f.t).BuildConfig())
			f.Run("move-store")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, fixtureListenAddress)
			interrupt(f, f.populate())
			f.verify(true)
		})
	}
}

func TestUpgrade_OpensDataDirectoriesOfEarlierReleases(t *testing.T) {
	t.Parallel()
	archivesWithoutFailedJobs := []string{"data-0.zip", "data-1.zip"}
	archiveNames, err := fs.Glob(os.DirFS("testdata"), "data-*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, archiveNames)
	for _, name := range archiveNames {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			archive, err := zip.OpenReader(filepath.Join("testdata", name))
			require.NoError(t, err)
			defer archive.Close()
			f := newFixture(t, archive.Comment)
			upgradeTime := time.Now()
			require.NoError(t, os.CopyFS(f.DataDirectory, archive))
			f.verify(!slices.Contains(archivesWithoutFailedJobs, name))

			// A resumed run started before the upgrade, and is either still open or completed after the upgrade.
			isResumed := func(run gjson.Result) bool {
				if !run.Get("startTime").Time().Before(upgradeTime) {
					return false
				}
				closeTime := run.Get("closeTime")
				return !closeTime.Exists() || closeTime.Time().After(upgradeTime) && strings.HasSuffix(run.Get("status").Str, "COMPLETED")
			}
			temporal := findEmbeddedTemporal(t, f.Wikiflow)
			allRuns := temporal.Run("workflow", "list", "--output", "json", "--query", `WorkflowId="rule/hook" OR Title="Dodo"`)
			for _, id := range []string{"rule/hook", "mirror/" + f.wiki.GetSyncTarget(queuedPage.ID).String()} {
				runs := gjson.Get(allRuns, `#(execution.workflowId=="`+id+`")#`).Array()
				require.True(t, slices.ContainsFunc(runs, isResumed), "workflow %s did not resume: %s", id, allRuns)
			}
		})
	}
}

func TestUpgrade_DoesNotModifyIncompatibleTemporalDatabase(t *testing.T) {
	t.Parallel()
	f := newFixture(t, fixtureListenAddress)
	pageURL := f.wiki.PageURL(mirroredPage.Title)
	databasePath := filepath.Join(f.DataDirectory, "state", "temporal.db")
	f.Run("mirror", pageURL)
	getErrorAfter := func(statement string) string {
		db := f.openDatabase("temporal.db")
		defer db.Close()
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
		stderr := f.RunFailing("mirror", pageURL).Err.String()
		require.Contains(t, stderr, "delete it, which loses no mirror and no event")
		row := db.QueryRowContext(t.Context(), `SELECT server FROM wikiflow_version WHERE server IN ('9.0.0', '1.0.0')`)
		require.NoError(t, row.Scan(new(string)))
		return stderr
	}
	require.Contains(t, getErrorAfter(`UPDATE wikiflow_version SET server = '9.0.0'`), "newer Temporal, 9.0.0")
	require.Contains(t, getErrorAfter(`UPDATE wikiflow_version SET server = '1.0.0'; CREATE TABLE dropped (id)`), "its tables differ")
	require.NoError(t, os.WriteFile(databasePath, []byte(strings.Repeat("damaged", 1000)), 0o600))
	message := f.RunFailing("mirror", pageURL).Err.String()
	require.Contains(t, message, "if the file is damaged, delete it")
	require.NotContains(t, message, "store.db")
	require.NoError(t, os.Remove(databasePath))
	f.Run("mirror", pageURL)
}
