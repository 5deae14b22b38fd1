//go:build services

package e2e

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// mirrorAndCompare mirrors the page title, and checks that its head equals that of an import of the wiki's own export.
func mirrorAndCompare(
	t *testing.T, wikiflow *harness.Wikiflow, wiki *harness.MediaWiki, title string,
) (result harness.Result, stderr string) {
	t.Helper()
	run := wikiflow.Run("mirror", wiki.URL+"/wiki/"+url.PathEscape(title), "--json")
	exportPath := harness.WriteTempFile(t, "export.xml", wiki.Export(title))
	imported := harness.NewWikiflow(t).Run("import", exportPath, "--license", wikitest.License, "--json").ParseResult()
	require.Equal(t, imported.Head, run.ParseResult().Head)
	gittest.RequireValid(t, run.ParseResult().Repo)
	return run.ParseResult(), run.Err.String()
}

func getRevisionID(t *testing.T, repo, commit string) string {
	t.Helper()
	return gittest.Run(t, repo, "log", "-1", "--format=%(trailers:key=Revision-Id,valueonly,separator=%x2C)", commit)
}

func TestMirror_PageLifecycleOnRealWiki(t *testing.T) {
	t.Parallel()
	const title = "Fringilla/100% C++?"
	page := wikitest.Generate(1, title, 530, 500)
	page.Revisions[5].Text = "CRLF\r\nand e\u0301, which the wiki gives out composed"
	page.Revisions[6].Time, page.Revisions[6].Comment = page.Revisions[5].Time, "Revision-Id: 1"
	wiki := harness.StartMediaWiki(t)
	wikiflow := harness.NewWikiflow(t)
	recent := page
	recent.Revisions = page.Revisions[2:]
	wiki.Import(recent)
	wiki.PostAction("edit", url.Values{"title": {title}, "text": {"a secret text"}, "summary": {"a secret summary"}})
	wiki.PostAction("edit", url.Values{"title": {title}, "text": {""}})
	result, _ := mirrorAndCompare(t, wikiflow, wiki, title)
	require.Equal(t, 530, result.Commits)

	secretRevisionID := getRevisionID(t, result.Repo, "main~")
	wiki.PostAction("revisiondelete", url.Values{"type": {"revision"}, "ids": {secretRevisionID}, "hide": {"content|comment|user"}})
	_, stderr := mirrorAndCompare(t, wikiflow, wiki, title)
	require.Contains(t, stderr, "history rewritten (revision "+secretRevisionID+" hidden); the head was "+result.Head)
	require.NotContains(t, gittest.ReadAllObjects(t, result.Repo), "a secret")

	wiki.Import(page.TruncateHistory(2))
	_, stderr = mirrorAndCompare(t, wikiflow, wiki, title)
	require.Contains(t, stderr, "added behind the tip")

	older := wikitest.NewPage(2, "Draft", "the first draft", "the second")
	older.Revisions[0].Time, older.Revisions[1].Time = 1e9, 1e9+1
	wiki.Import(older)
	wiki.PostAction("mergehistory", url.Values{"from": {"Draft"}, "to": {title}})
	result, _ = mirrorAndCompare(t, wikiflow, wiki, title)
	require.Equal(t, 534, result.Commits)

	// Undeletion adds the revisions to the page that now has the title, so they get that page's ID.
	wiki.PostAction("delete", url.Values{"title": {title}})
	urlByPageID := fmt.Sprint(wiki.URL, "/w/index.php?curid=", result.PageID)
	require.Contains(t, wikiflow.RunFailing("mirror", urlByPageID).Err.String(), "has been deleted from the wiki, and its mirror is kept")
	wiki.PostAction("edit", url.Values{"title": {title}, "text": {"afresh"}})
	wiki.PostAction("undelete", url.Values{"title": {title}})
	wiki.PostAction("move", url.Values{"from": {title}, "to": {"Finch"}})
	restored := wikiflow.Run("mirror", urlByPageID, "--json").ParseResult()
	require.Equal(t, "Finch", restored.Title)
	require.NotEqual(t, result.PageID, restored.PageID)
	gittest.Run(t, restored.Repo, "merge-base", "--is-ancestor", result.Head, "main")
	require.Len(t, wikiflow.Run("mirrors", "list", "--json").ParseResult().Rewrites, 3)
	require.Equal(t, restored, wikiflow.Run("mirror", wiki.URL+"/wiki/"+url.PathEscape(title), "--json").ParseResult(),
		"the redirect must resolve to the same mirror")
}

func TestMirror_PrivateWikiWithCSSContentModel(t *testing.T) {
	t.Parallel()
	const title = "MediaWiki:Common.css"
	wiki := harness.StartMediaWiki(t)
	for _, text := range []string{"a { color: red }", "/* a secret */", "a { color: blue }"} {
		wiki.PostAction("edit", url.Values{"title": {title}, "text": {text}})
	}
	wiki.PostAction("revisiondelete", url.Values{"type": {"revision"}, "ids": {"3"}, "hide": {"content"}})
	wiki.Configure(`$wgGroupPermissions['*']['read'] = false;`)
	require.Contains(t, harness.NewWikiflow(t).RunFailing("mirror", wiki.URL+"/wiki/"+title).Err.String(), "is a private wiki")

	// These grants allow the account to read hidden text.
	output := wiki.RunMaintenanceScript(nil, "createBotPassword.php",
		"--appid", "wikiflow", "--grants", "basic,highvolume,viewdeleted,delete", "Admin")
	password := regexp.MustCompile(`password:'(\w+)'`).FindStringSubmatch(output)
	require.NotNil(t, password, output)
	wikiflow := harness.NewWikiflow(t, "--config", harness.WriteTempFile(t, "config.yaml",
		fmt.Sprintf("wikis: [{url: %q, username: Admin@wikiflow, passwordEnv: WIKI_PASSWORD}]", wiki.URL)))
	wikiflow.Env = append(wikiflow.Env, "WIKI_PASSWORD="+password[1])
	result, _ := mirrorAndCompare(t, wikiflow, wiki, title)
	require.Equal(t, "a { color: blue }", gittest.Run(t, result.Repo, "show", "main:page.css"))
	require.NotContains(t, gittest.ReadAllObjects(t, result.Repo), "secret")
	require.Zero(t, strings.Count(harness.ReadAllFiles(t, wikiflow.DataDirectory), password[1]), "the password must not be stored")
}
