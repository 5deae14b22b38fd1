//go:build services

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	leadText   = "Finches are small birds with stout bills."
	markupText = ` They <img src=x onerror="document.body.remove()"> sing.<ref>doi:10.5555/song</ref>`
)

func newRevertedPage() wikitest.Page {
	return wikitest.NewPage(1, "Finch", leadText, leadText+markupText, "lol",
		leadText+markupText, strings.Replace(leadText, "small", "little", 1)+markupText)
}

func TestHistory_BlameAndSearchReadMirrorsAndClones(t *testing.T) {
	t.Parallel()
	page := newRevertedPage()
	testWiki := wikitest.Start(t, wikitest.Options{}, page.TruncateHistory(4))
	wikiflow := harness.NewWikiflow(t)
	pageURL := testWiki.PageURL(page.Title)
	require.Regexp(t, `1000000 +Editor 0 +1 +`+leadText+`\n.*1000001 +Editor 1 +1 +They`, wikiflow.Run("blame", pageURL).Out.String())

	testWiki.Put(page)
	mirror := wikiflow.Run("mirror", pageURL, "--json").ParseResult()
	before, err := os.Stat(repo.GetHistoryIndexPath(mirror.Repo))
	require.NoError(t, err)
	blameOutput := wikiflow.Run("blame", "finch", "--json").Out.String()
	const expectedWord = `{"word":"little","offset":12,"line":1,"revision":1000004,"time":"2010-01-01T04:00:00Z","editor":"Editor 16"}`
	require.JSONEq(t, expectedWord, gjson.Get(blameOutput, "words.2").Raw)
	after, err := os.Stat(repo.GetHistoryIndexPath(mirror.Repo))
	require.NoError(t, err)
	require.True(t, os.SameFile(before, after), "the sync must update the index, so that blame does not rewrite it")

	clone := filepath.Join(t.TempDir(), "clone")
	gittest.Run(t, t.TempDir(), "clone", "--no-local", mirror.Repo, clone)
	require.Equal(t, blameOutput, wikiflow.Run("blame", clone, "--json").Out.String())
	commit := gittest.Run(t, clone, "rev-parse", "--short", "HEAD~2")
	require.Contains(t, wikiflow.Run("blame", clone, "--rev", commit).Out.String(), "100.0%  1      Editor 4")
	require.Contains(t, wikiflow.RunFailing("blame", clone, "--rev", "7").Err.String(), "no such revision")
	for _, name := range []string{pageURL, clone} {
		matches := wikiflow.Run("search", name, "SMALL birds", "--json").Out.String()
		require.Equal(t, `["appeared","disappeared","appeared","disappeared"]`, gjson.Get(matches, "..#.change").Raw)
		require.Equal(t, `[1000000,1000002,1000003,1000004]`, gjson.Get(matches, "..#.revision").Raw)
	}

	page.Revisions[4].User, page.Revisions[4].Hidden = "Editor 16", wiki.HiddenUser
	testWiki.Put(page)
	wikiflow.Run("mirror", pageURL)
	require.NotContains(t, harness.ReadAllFiles(t, wikiflow.DataDirectory), "Editor 16")
	require.Regexp(t, `1000004 +\(hidden\) +1 +little`, wikiflow.Run("blame", pageURL).Out.String())
}

func TestWebUI_ShowsPageHistory(t *testing.T) {
	t.Parallel()
	page := newRevertedPage()
	texts := []string{}
	for _, revision := range page.Revisions {
		texts = append(texts, revision.Text)
	}
	for i := range 60 {
		texts = append(texts, fmt.Sprintf("%s\n\nRecord %d.", texts[len(texts)-1], i))
	}
	testWiki := wikitest.Start(t, wikitest.Options{}, wikitest.NewPage(1, page.Title, texts...))
	service := harness.NewWikiflow(t).Configure("wikis: [{url: " + testWiki.URL + "}]").StartService()
	id := service.SubmitPage(testWiki.PageURL(page.Title)).ID
	tab := openTab(t, service.URL+"/#/mirrors/"+id)
	tab.waitForText("#history-title", "65 revisions by 12 editors")
	tab.waitForText("#legend-reverts", "Reverts (1)")
	tab.waitForText("#text", markupText)
	tab.checkLayout("authors")
	click := func(selector string) { tab.evaluate(`document.querySelector("` + selector + `").click()`) }

	tab.evaluate(`[...document.querySelectorAll("#text a")].find(a => a.text.startsWith("little")).click()`)
	tab.waitForText("#diff-sides", "Revision 1000004")
	tab.waitForText("#diff del", "small")
	tab.waitForText("#diff ins", "little")
	tab.checkLayout("diff")

	click("[data-view=revisions]")
	tab.waitForText("#revisions-note", "1 to 50 of 65")
	click("#revisions input")
	click("#older")
	tab.waitForText("#revisions", "+1 citation")
	click("#revisions li:last-child input")
	tab.checkLayout("revisions")
	click("#compare")
	tab.waitForText("#diff-sides li:first-child", "Revision 1000000")
	tab.waitForText("#diff ins", "Record 59")

	tab.evaluate(`location.hash = "#/mirrors/` + id + `/text?rev=1000002"`)
	tab.waitForText("#text", "lol")
	tab.evaluate(`location.hash = "#/mirrors/` + id + `/diff?to=9"`)
	tab.waitForText("#history-error", "no such revision")

	testWiki.Delete(1)
	status, _ := service.SendRequest("POST /api/v1/mirrors", `{"url":"`+testWiki.PageURL(page.Title)+`"}`)
	require.Equal(t, http.StatusNotFound, status)
	service.WaitForState(id, "withdrawn")
	status, _ = service.SendRequest("GET /api/v1/mirrors/"+id+"/blame", "")
	require.Equal(t, http.StatusGone, status)
}
