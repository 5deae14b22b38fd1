//go:build services

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestPush_MirrorLifecycleOnGitea(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	testWiki := wikitest.Start(t, wikitest.Options{}, page.TruncateHistory(390))
	wikiflow := newWikiflowForWiki(t, testWiki, harness.StartGitea(t).BuildConfig())
	service := wikiflow.StartService()
	m := service.SubmitPage(testWiki.PageURL("Finch"))
	require.True(t, service.WaitForState(m.ID, "current").Exists)
	requireClone(t, m, page.TruncateHistory(390))

	require.NoError(t, os.RemoveAll(filepath.Join(wikiflow.DataDirectory, "repos")))
	page.Revisions[100].Hidden = wiki.HiddenText
	testWiki.Put(page)
	testWiki.TakeStats()
	synced := wikiflow.Run("mirror", testWiki.PageURL("Finch"), "--json").ParseResult()
	require.Equal(t, m.RepoURL, synced.RepoURL, "a pushed mirror must be pushed again without --push")
	require.LessOrEqual(t, len(testWiki.TakeStats().Texts), 10)
	requireClone(t, m, page)

	wikiflow.Run("mirrors", "remove", m.ID, "--forge", "--block")
	dir := t.TempDir()
	gittest.Run(t, dir, "clone", m.CloneURL, ".")
	require.Empty(t, gittest.Run(t, dir, "ls-tree", "main"))
	status, _ := service.SendRequest("POST /api/v1/mirrors", `{"url":"`+testWiki.PageURL("Finch")+`"}`)
	require.Equal(t, http.StatusForbidden, status)
}

func TestPush_FromCLI(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	host := forgetest.StartHost(t)
	testWiki := wikitest.Start(t, wikitest.Options{}, page)
	require.Contains(t, harness.NewWikiflow(t).RunFailing("mirror", testWiki.PageURL("Finch"), "--push").Err.String(),
		"no forge is configured")
	wikiflow := harness.NewWikiflow(t).Configure(host.GetConfig())

	wikiflow.Run("import", harness.WriteTempFile(t, "finch.xml", wikitest.Export(testWiki.MainPageURL(), page.TruncateHistory(100))),
		"--license", wikitest.License)
	require.Contains(t, wikiflow.Run("mirrors", "publish", "Finch").Out.String(), "public, at "+host.URL)
	path := host.GetRepositoryPath(wikiflow.Run("mirrors", "list", "--json").ParseResult().ID)
	gittest.RequireMirrorOf(t, path, page.TruncateHistory(100))
	require.Contains(t, wikiflow.Run("mirrors", "publish", "Finch", "--undo").Out.String(), "private")
	require.Empty(t, gittest.Run(t, path, "ls-tree", "main"))

	var requests atomic.Int32
	host.Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
		failing := requests.Add(1) == 1
		if failing {
			out.WriteHeader(http.StatusServiceUnavailable)
		}
		return failing
	})
	require.Contains(t, wikiflow.Run("mirror", testWiki.PageURL("Finch"), "--push").Out.String(), " and at "+host.URL)
	gittest.Run(t, path, "gc", "--prune=now")
	gittest.RequireMirrorOf(t, path, page)
}

func TestPush_GitHubRetryDelaySurvivesRestart(t *testing.T) {
	t.Parallel()
	testWiki := wikitest.Start(t, wikitest.Options{}, newFinchPage())
	github := forgetest.StartGitHub(t)
	github.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			github.Intercept(nil)
			out.Header().Set("Retry-After", "5")
			forgetest.WriteError(out, http.StatusForbidden, "You have exceeded a secondary rate limit")
		}
		return r.Method == http.MethodPost
	})
	wikiflow := newWikiflowForWiki(t, testWiki, github.GetConfig(forgetest.Organization))
	service := wikiflow.StartService()
	m := service.SubmitPage(testWiki.PageURL("Finch"))
	harness.WaitUntil(t, "the mirror reports the retry delay", func() bool { return service.GetMirror(m.ID).Detail != "" })
	require.Contains(t, service.GetMirror(m.ID).Detail, "waiting for GitHub's rate limit")
	service.Stop()

	service = wikiflow.StartService()
	requireClone(t, service.WaitForState(m.ID, "current"), newFinchPage())
	history := findEmbeddedTemporal(t, wikiflow).Run("workflow", "show", "-w", getWorkflowID(testWiki), "--detailed")
	require.Contains(t, history, "TimerFired")
	require.NotContains(t, history+service.Err.String()+harness.ReadAllFiles(t, wikiflow.DataDirectory), forgetest.Password)
}
