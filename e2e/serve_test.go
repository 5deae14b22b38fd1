//go:build services

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// newWikiflowForWiki returns a wikiflow whose configuration lists testWiki, followed by extraConfig.
func newWikiflowForWiki(t *testing.T, testWiki *wikitest.Wiki, extraConfig string) *harness.Wikiflow {
	return harness.NewWikiflow(t).Configure("wikis: [{url: " + testWiki.URL + "}]\n" + extraConfig)
}

// requireClone clones the mirror m from its clone URL, and checks that the clone matches page.
func requireClone(t *testing.T, m harness.Result, page wikitest.Page) {
	t.Helper()
	dir := t.TempDir()
	gittest.Run(t, dir, "clone", m.CloneURL, ".")
	gittest.RequireMirrorOf(t, dir, page)
}

func TestServe_DeduplicatesConcurrentSubmissions(t *testing.T) {
	t.Parallel()
	redirect := wikitest.NewPage(2, "Finches", "#REDIRECT [[Finch]]")
	redirect.Redirect = "Finch"
	testWiki := wikitest.Start(t, wikitest.Options{}, newFinchPage(), redirect)
	uiPort := harness.FindFreePort(t)
	wikiflow := newWikiflowForWiki(t, testWiki, "server: {submissionsPerMinute: 200}")
	service := wikiflow.StartService("--temporal-ui-port", uiPort)
	pageURLs := []string{
		testWiki.PageURL("Finch"), testWiki.PageURL("finch#Song"), testWiki.PageURL("Finches"),
		testWiki.URL + "/?curid=1", testWiki.URL + "/w/index.php?oldid=1000007",
	}
	ids := make([]string, 200)
	var clients sync.WaitGroup
	for i := range ids {
		clients.Go(func() { ids[i] = service.SubmitPage(pageURLs[i%len(pageURLs)]).ID })
	}
	clients.Wait()
	require.Equal(t, len(ids), strings.Count(strings.Join(ids, " "), ids[0]))
	requireClone(t, service.WaitForState(ids[0], "current"), newFinchPage())

	ui := *service
	ui.URL = "http://127.0.0.1:" + uiPort
	require.Contains(t, ui.Get("/"), "<html")
	harness.WaitUntil(t, "Temporal's UI lists the run", func() bool {
		return strings.Contains(ui.Get("/api/v1/namespaces/default/workflows"), "COMPLETED")
	})
	// Each run's ID appears twice: once for the run and once for its root execution.
	require.Equal(t, 1, strings.Count(ui.Get("/api/v1/namespaces/default/workflows"), `"workflowId"`)/2)
	history := findEmbeddedTemporal(t, wikiflow).Run("workflow", "show", "-w", getWorkflowID(testWiki))
	require.Equal(t, 1, strings.Count(history, "WorkflowExecutionSignaled"))
}

func TestServe_SubmissionSurvivesRestart(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*testing.T, *harness.Wikiflow, *harness.Service, *wikitest.Wiki){
		"kill -9": func(_ *testing.T, _ *harness.Wikiflow, s *harness.Service, _ *wikitest.Wiki) { s.Kill() },
		"deleted Temporal database": func(t *testing.T, wikiflow *harness.Wikiflow, s *harness.Service, _ *wikitest.Wiki) {
			s.Kill()
			require.NoError(t, os.Remove(filepath.Join(wikiflow.DataDirectory, "state", "temporal.db")))
		},
		"command runs between restarts": func(t *testing.T, wikiflow *harness.Wikiflow, s *harness.Service, testWiki *wikitest.Wiki) {
			s.Stop()
			wikiflow.Run("mirror", testWiki.PageURL("Finch"))
			require.Equal(t, "queued", wikiflow.Run("mirrors", "list", "--json").ParseResult().State)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testWiki := wikitest.Start(t, wikitest.Options{}, newFinchPage())
			wikiflow := newWikiflowForWiki(t, testWiki, "")
			gate := blockTextRequest(t, testWiki, 2)
			service := wikiflow.StartService()
			id := service.SubmitPage(testWiki.PageURL("Finch")).ID
			<-gate.reached
			interrupt(t, wikiflow, service, testWiki)

			worker := wikiflow.Start("worker", "--temporal-ui-port", "0")
			harness.WaitUntil(t, "the worker has synced the mirror", func() bool {
				return wikiflow.Run("mirrors", "list", "--json").ParseResult().State == "current"
			})
			service = wikiflow.StartService()
			worker.Stop()
			requireClone(t, service.GetMirror(id), newFinchPage())
			testWiki.Put(newFinchPage().TruncateHistory(390))
			resynced := service.WaitForState(service.SubmitPage(testWiki.PageURL("Finch")).ID, "current")
			require.Equal(t, 390, resynced.Commits, "the service must take over as the leader")
		})
	}
}

func TestServe_PermanentFailureRaisesAlertAndCanBeReset(t *testing.T) {
	t.Parallel()
	alerts := make(chan string, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alerts <- string(body)
	}))
	defer webhook.Close()
	testWiki := wikitest.Start(t, wikitest.Options{}, newFinchPage())
	wikiflow := newWikiflowForWiki(t, testWiki, "alerts: {webhook: "+webhook.URL+"/hook-secret}")
	service := wikiflow.StartService()
	interceptTextRequests := func(respond func(http.ResponseWriter)) {
		testWiki.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
			if wikitest.IsTextRequest(r) {
				respond(out)
			}
			return wikitest.IsTextRequest(r)
		})
	}

	interceptTextRequests(func(out http.ResponseWriter) { out.WriteHeader(http.StatusBadGateway) })
	id := service.SubmitPage(testWiki.PageURL("Finch")).ID
	harness.WaitUntil(t, "the mirror reports the outage", func() bool {
		return strings.Contains(service.GetMirror(id).Detail, "502 Bad Gateway; trying again")
	})
	interceptTextRequests(func(out http.ResponseWriter) { wikitest.Reject(out, "blocked") })
	require.Contains(t, service.WaitForState(id, "failed").Detail, "The fake wiki returns blocked")
	require.Contains(t, <-alerts, "the sync of Finch")
	require.Contains(t, service.Get("/metrics"), `wikiflow_alerts_total{kind="sync_failed"} 1`)
	require.Contains(t, service.Err.String(), "level=ERROR msg=alert kind=sync_failed")
	require.NotContains(t, service.Err.String(), "hook-secret")

	service.SubmitPage(testWiki.PageURL("Finch"))
	service.WaitForState(id, "failed")
	testWiki.Intercept(nil)
	findEmbeddedTemporal(t, wikiflow).Run("workflow", "reset",
		"-w", getWorkflowID(testWiki), "--type", "FirstWorkflowTask", "--reason", "unblocked")
	harness.WaitUntil(t, "the reset run ends", func() bool { return service.GetMirror(id).State == "current" })
	requireClone(t, service.GetMirror(id), newFinchPage())
	require.Empty(t, alerts, "the second alert must be rate-limited")
}
