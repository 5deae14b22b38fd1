//go:build services

package e2e

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestMirrorEvents_PollingTracksRealWiki(t *testing.T) {
	t.Parallel()
	testWiki := harness.StartMediaWiki(t)
	editPage := func(title, text string) {
		testWiki.PostAction("edit", url.Values{"title": {title}, "text": {text}, "summary": {"about " + text}})
	}
	editPage("Finch", "first")
	wikiflow := harness.NewWikiflow(t).Configure("wikis: [{url: " + testWiki.URL + ", poll: 300ms}]")
	service := wikiflow.StartService()
	m := service.WaitForState(service.SubmitPage(testWiki.URL+"/wiki/Finch").ID, "current")
	repo := wikiflow.Run("mirrors", "list", "--json").ParseResult().Repo
	waitForMirror := func(description string, condition func(harness.Result) bool) {
		harness.WaitUntil(t, description, func() bool {
			m = service.GetMirror(m.ID)
			return condition(m)
		})
	}
	hasCommits := func(n int) func(harness.Result) bool {
		return func(m harness.Result) bool { return m.State == "current" && m.Commits == n }
	}
	harness.WaitUntil(t, "polling has started", func() bool { return !wikiflow.GetStatus().Sources[0].LastSeenAt.IsZero() })

	editPage("Finch", "a secret")
	editPage("Other", "not mirrored")
	editPage("Finch", "third")
	waitForMirror("the edits are mirrored", hasCommits(3))
	testWiki.PostAction("move", url.Values{"from": {"Finch"}, "to": {"Fringilla é"}})
	waitForMirror("the move is mirrored", hasCommits(4))
	require.Equal(t, "Fringilla é", m.Title)

	service.Kill()
	before := m.Head
	testWiki.PostAction("revisiondelete",
		url.Values{"type": {"revision"}, "ids": {getRevisionID(t, repo, "main~2")}, "hide": {"content|comment"}})
	service = wikiflow.StartService()
	waitForMirror("the history is rewritten", func(m harness.Result) bool { return m.State == "current" && m.Head != before })
	clone := t.TempDir()
	gittest.Run(t, clone, "clone", m.CloneURL, ".")
	require.NotContains(t,
		gittest.ReadAllObjects(t, repo)+gittest.ReadAllObjects(t, clone)+harness.ReadAllFiles(t, wikiflow.DataDirectory), "a secret")
	require.Error(t, gittest.NewCommand(t, clone, "fetch", "origin", before).Run())

	testWiki.PostAction("delete", url.Values{"title": {"Fringilla é"}})
	service.WaitForState(m.ID, "withdrawn")
	require.Error(t, gittest.NewCommand(t, clone, "fetch").Run())
	testWiki.PostAction("undelete", url.Values{"title": {"Fringilla é"}})
	waitForMirror("the mirror is restored", hasCommits(4))
	editPage("Fringilla é", "fifth")
	waitForMirror("the next edit is mirrored", hasCommits(5))
	gittest.Run(t, clone, "pull", "--ff-only")
	require.Equal(t, "fifth", gittest.Run(t, clone, "show", "main:page.wiki"))
	testWiki.Configure("$wgGroupPermissions['*']['read'] = false;")
	service.WaitForState(m.ID, "withdrawn")
	testWiki.Configure("$wgGroupPermissions['*']['read'] = true;")
	waitForMirror("the mirror is public again", hasCommits(5))
	harness.WaitUntil(t, "the backlog is empty", func() bool { return wikiflow.GetRuleStatus("mirrors").Backlog == 0 })
	require.Zero(t, wikiflow.GetRuleStatus("mirrors").Parked)
}

func TestMirrorEvents_StreamUpdatesGitHubRepository(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	testWiki := wikitest.Start(t, wikitest.Options{}, page.TruncateHistory(390))
	stream := eventtest.StartStream(t)
	github := forgetest.StartGitHub(t)
	service := newWikiflowForWiki(t, testWiki, github.GetConfig(forgetest.User)+"eventStreams: [{url: '"+stream.URL+"'}]").StartService()
	m := service.WaitForState(service.SubmitPage(testWiki.PageURL("Finch")).ID, "current")
	name := forgetest.User + "/" + m.ID
	github.TakePushSizes()

	for n := 391; n <= 400; n++ {
		stream.Add(eventtest.NewEditEvent(testWiki, page.TruncateHistory(n)))
		testWiki.Put(page.TruncateHistory(n))
	}
	harness.WaitUntil(t, "the edits are pushed", func() bool {
		m = service.GetMirror(m.ID)
		return m.Commits == 400 && m.State == "current"
	})
	gittest.RequireMirrorOf(t, github.GetRepositoryPath(name), page)
	require.Len(t, github.TakePushSizes(), 1)

	testWiki.Delete(1)
	stream.Add(eventtest.NewLogEvent(testWiki, page, eventtest.LogEntry{Type: "delete", Action: "delete"}))
	harness.WaitUntil(t, "the remote is private", func() bool { return github.GetRepository(name).GetPrivate() })
	testWiki.Put(page)
	stream.Add(eventtest.NewLogEvent(testWiki, page, eventtest.LogEntry{Type: "delete", Action: "restore"}))
	harness.WaitUntil(t, "the remote is public", func() bool { return !github.GetRepository(name).GetPrivate() })
}

func TestReconcile_DetectsChangesWithoutEvents(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	host := forgetest.StartHost(t)
	testWiki := wikitest.Start(t, wikitest.Options{}, page)
	wikiflow := newWikiflowForWiki(t, testWiki, host.GetConfig()+"server: {reconcileEvery: 1s}")
	repo := wikiflow.Run("mirror", testWiki.PageURL("Finch"), "--json").ParseResult().Repo
	page.Revisions[7].Hidden = wiki.HiddenText
	testWiki.Put(page)
	service := wikiflow.StartService()
	harness.WaitUntil(t, "the history is rewritten", func() bool {
		return strings.Contains(service.Err.String(), "a history has been rewritten")
	})
	service.Stop()
	gittest.RequireMirrorOf(t, repo, page)
	require.Empty(t, host.TakePushSizes(), "the mirror must not be pushed without a request")
}
