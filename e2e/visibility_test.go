//go:build services

package e2e

import (
	"database/sql"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestVisibility_HiddenTextIsNotServedDuringOutageAndIsErasedAfterIt(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Finch", "first", "a secret", "third")
	testWiki := wikitest.Start(t, wikitest.Options{}, page)
	stream := eventtest.StartStream(t)
	github := forgetest.StartGitHub(t)
	wikiflow := newWikiflowForWiki(t, testWiki, github.GetConfig(forgetest.User)+"eventStreams: [{url: '"+stream.URL+"'}]")
	service := wikiflow.StartService()
	m := service.WaitForState(service.SubmitPage(testWiki.PageURL("Finch")).ID, "current")
	remoteName, refsRoute := forgetest.User+"/"+m.ID, "GET /git/"+m.ID+".git/info/refs?service=git-upload-pack"
	wikiflow.Run("rules", "pause", "mirrors")

	// Requests hang at first, so that only the event can make the remote private. Later they fail permanently, which
	// ends the workflow.
	var hanging atomic.Bool
	hanging.Store(true)
	testWiki.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		if hanging.Load() {
			<-r.Context().Done()
		}
		out.WriteHeader(http.StatusForbidden)
		return true
	})
	page.Revisions[1].Hidden = wiki.HiddenText
	testWiki.Put(page)
	entry := eventtest.LogEntry{Type: "delete", Action: "revision", Params: `{"type":"revision","ids":[1000001],"nfield":1}`}
	stream.Add(eventtest.NewLogEvent(testWiki, page, entry))
	harness.WaitUntil(t, "the remote is private", func() bool { return github.GetRepository(remoteName).GetPrivate() })
	hanging.Store(false)
	service.Kill()
	service = wikiflow.StartService()
	service.WaitForState(m.ID, "failed")
	status, _ := service.SendRequest(refsRoute, "")
	require.Equal(t, http.StatusServiceUnavailable, status)

	testWiki.Intercept(nil)
	harness.WaitUntil(t, "the remote is public", func() bool { return !github.GetRepository(remoteName).GetPrivate() })
	require.NotContains(t,
		gittest.Run(t, github.GetRepositoryPath(remoteName), "log", "--patch", "main")+harness.ReadAllFiles(t, wikiflow.DataDirectory), "a secret")
	status, _ = service.SendRequest(refsRoute, "")
	require.Equal(t, http.StatusOK, status)
}

func TestRecheck_FindsSuppressionsOnARealWiki(t *testing.T) {
	t.Parallel()
	testWiki := harness.StartMediaWiki(t)
	testWiki.Configure(`$wgGroupPermissions['sysop']['suppressrevision'] = true;`)
	wikiflow := harness.NewWikiflow(t).Configure("wikis: [{url: " + testWiki.URL + ", poll: 300ms}]\ncitations: {crossref: {off: true}}\n" +
		"rules: [{name: cites, topic: /./, taskType: citations}]")
	service := wikiflow.StartService()
	harness.WaitUntil(t, "polling has started", func() bool { return !wikiflow.GetStatus().Sources[0].LastSeenAt.IsZero() })
	countDeltas := func(title string) int {
		return strings.Count(service.Get("/api/v1/citations/deltas"), `"title":"`+title+`"`)
	}
	for _, title := range []string{"Ordinary", "Suppressed", "Later"} {
		testWiki.PostAction("edit", url.Values{"title": {title}, "text": {"doi:10.5555/work"}})
	}
	harness.WaitUntil(t, "the additions are stored", func() bool { return countDeltas("Later") == 1 })
	testWiki.PostAction("delete", url.Values{"title": {"Ordinary"}})
	testWiki.PostAction("delete", url.Values{"title": {"Later"}})
	harness.WaitUntil(t, "the removals are stored", func() bool { return countDeltas("Later") == 2 })

	// The API has no parameter for either kind of suppression.
	testWiki.RunMaintenanceScript(strings.NewReader(`$services = MediaWiki\MediaWikiServices::getInstance(); `+
		`$page = $services->getWikiPageFactory()->newFromTitle( Title::newFromText( 'Suppressed' ) ); `+
		`$services->getDeletePageFactory()->newDeletePage( $page, User::newFromName( 'Admin' ) )`+
		`->setSuppress( true )->deleteUnsafe( '' ); `+
		`wfGetDB( DB_PRIMARY )->update( 'archive', [ 'ar_deleted' => 15 ], [ 'ar_title' => 'Later' ] );`), "eval.php")
	db, err := sql.Open("sqlite", filepath.Join(wikiflow.DataDirectory, "state", "store.db")+"?_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `UPDATE deltas SET check_at = 1`) // Make the recheck due now instead of in an hour.
	require.NoError(t, err)
	harness.WaitUntil(t, "the deltas of both suppressed pages are private", func() bool {
		return countDeltas("Suppressed")+countDeltas("Later") == 0
	})
	require.Equal(t, 2, countDeltas("Ordinary"))
}
