//go:build services

package e2e

import (
	"encoding/csv"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func TestCitations_TracksChangesOnRealWiki(t *testing.T) {
	t.Parallel()
	testWiki := harness.StartMediaWiki(t)
	crossref := citetest.StartCrossref(t)
	receiver := citetest.StartReceiver(t)
	const title = "Sea otter & é"
	crossref.PutWork("10.1234/a", "Otters <i>and</i> kelp &lt;img src=x&gt;")
	editPage := func(title, text string) { testWiki.PostAction("edit", url.Values{"title": {title}, "text": {text}}) }
	editPage(title, "PMID 1")
	wikiflow := harness.NewWikiflow(t).Configure(harness.CitationsRuleConfig + fmt.Sprintf(`
wikis: [{url: %s, poll: 300ms}]
citations: {crossref: {url: %s, refreshEvery: 1s}, push: {url: %s/api/push, token: %s}}`,
		testWiki.URL, crossref.URL, receiver.URL, citetest.Token))
	service := wikiflow.StartService()
	harness.WaitUntil(t, "polling has started", func() bool { return !wikiflow.GetStatus().Sources[0].LastSeenAt.IsZero() })
	tab := openTab(t, service.URL+"/#/citations")
	tab.waitForText("#chart-title", "0 removed")
	var deltas []cite.Delta
	requireNewDeltas := func(expected ...string) {
		t.Helper()
		initialCount := len(deltas)
		harness.WaitUntil(t, fmt.Sprint(expected), func() bool {
			deltas = service.ListDeltas()
			return len(deltas) >= initialCount+len(expected)
		})
		var actual []string
		for _, d := range deltas[initialCount:] {
			actual = append(actual, fmt.Sprint(d.Cause, " ", d.Action, " ", d.ID, " ", d.Editor))
		}
		require.Equal(t, expected, actual)
	}
	// The first edit also produces a delta if polling started in the same second.
	editPage("Talk:"+title, "PMID 7")
	editPage(title, "PMID 1 {{cite|doi=10.1234/A}}")
	harness.WaitUntil(t, "the edit is processed", func() bool {
		deltas = service.ListDeltas()
		return len(deltas) > 0 && deltas[len(deltas)-1].ID == "10.1234/a"
	})
	require.LessOrEqual(t, len(deltas), 2)
	tab.waitForText("#feed", "Otters and kelp <img src=x>")

	receiver.Unavailable.Store(true)
	// Protecting the page adds a revision that no event refers to.
	testWiki.PostAction("protect", url.Values{"title": {title}, "protections": {"move=sysop"}})
	editPage(title, "10.1234/A PMID 2")
	requireNewDeltas("edit remove 1 Admin", "edit add 2 Admin")
	hidden := deltas[len(deltas)-1]
	require.Equal(t, hidden.UUID, wikiflow.ListCitationHistory(testWiki.URL + "/wiki/" + url.PathEscape(title))[3].UUID)
	testWiki.PostAction("delete", url.Values{"title": {title}})
	requireNewDeltas("delete remove 10.1234/a Admin", "delete remove 2 Admin")
	testWiki.PostAction("undelete", url.Values{"title": {title}})
	requireNewDeltas("restore add 10.1234/a Admin", "restore add 2 Admin")
	testWiki.PostAction("move", url.Values{"from": {title}, "to": {"User:Admin/Otter"}})
	requireNewDeltas("move remove 10.1234/a Admin", "move remove 2 Admin")
	testWiki.PostAction("move", url.Values{"from": {"User:Admin/Otter"}, "to": {title}})
	requireNewDeltas("move add 10.1234/a Admin", "move add 2 Admin")
	testWiki.PostAction("revisiondelete", url.Values{"type": {"revision"}, "ids": {fmt.Sprint(hidden.Revision)}, "hide": {"user"}})
	harness.WaitUntil(t, "the editor's name is removed", func() bool { return service.ListDeltas()[hidden.Number-1].Editor == "" })

	receiver.Unavailable.Store(false)
	queryPushes := func(path string) string { return gjson.Get("["+strings.Join(receiver.ListBodies(), ",")+"]", path).Raw }
	harness.WaitUntil(t, "all deltas are pushed", func() bool { return queryPushes("#.arg1") == `["add","remove","add","remove","add"]` })
	require.Equal(t, `["input"]`, queryPushes("#.heartbeat-type"))
	require.Equal(t, `["10.1234/A","`+testWiki.URL+`/wiki/Sea%20otter%20%26%20%C3%A9"]`, queryPushes(`#(arg1=="add").[doi,arg2]`))

	crossref.PutWork("10.1234/a", "Otters and kelp", "retraction")
	tab.waitForText("#retracted", title)
	harness.WaitUntil(t, "an alert is raised", func() bool {
		return strings.Contains(service.Err.String(), "is retracted, and is cited in "+title)
	})
	tab.checkLayout("citations")
	tab.evaluate(`document.getElementById("find").focus()`)
	tab.pressKeys(testWiki.URL + "/wiki/" + url.PathEscape(title) + kb.Enter)
	tab.waitForText("#cited", "PMID 2")
	tab.checkLayout("cited")
	harness.WaitUntil(t, "the backlog is empty", func() bool { return wikiflow.GetRuleStatus("cites").Backlog == 0 })
	require.Zero(t, wikiflow.GetRuleStatus("cites").Failures)
	require.Len(t, service.ListDeltas(), len(deltas))
	service.Stop()
}

func TestCitations_DeltasAreUnchangedByCrashes(t *testing.T) {
	t.Parallel()
	const revisionCount, killCount = 150, 4
	var pages []wikitest.Page
	for id := range int64(20) {
		pages = append(pages, citetest.GeneratePage(id+1, revisionCount, 5))
	}
	testWiki := wikitest.Start(t, wikitest.Options{}, pages...)
	stream := eventtest.StartStream(t)
	receiver := citetest.StartReceiver(t)
	wikiflow := harness.NewWikiflow(t).Configure(harness.CitationsRuleConfig + fmt.Sprintf(`
wikis: [{url: %s}]
eventStreams: [{url: '%s'}]
citations: {crossref: {off: true}, push: {format: eventdata, url: %s/events, token: %s}}`,
		testWiki.URL, stream.URL, receiver.URL, citetest.Token))
	var service *harness.Service
	for round := range killCount + 1 {
		pushCount := len(receiver.ListBodies())
		for i := revisionCount * round / (killCount + 1); i < revisionCount*(round+1)/(killCount+1); i++ {
			for _, page := range pages {
				stream.Add(eventtest.NewEditEventAt(testWiki, page, i))
			}
		}
		service = wikiflow.StartService()
		if round < killCount {
			harness.WaitUntil(t, "another delta is pushed", func() bool { return len(receiver.ListBodies()) > pushCount })
			service.Kill()
		}
	}
	harness.WaitUntil(t, "all events are processed", func() bool {
		if wikiflow.GetRuleStatus("cites").Done < revisionCount*20 {
			return false
		}
		return wikiflow.GetRuleStatus("cites").Backlog+wikiflow.GetRuleStatus("citations-push").Backlog == 0
	})
	deltas := service.ListDeltas()
	require.Len(t, receiver.ListBodies(), len(deltas))
	for i := range deltas {
		require.Equal(t, deltas[i].UUID, gjson.Get(receiver.ListBodies()[i], "id").Str)
		deltas[i].Number = 0
	}
	for _, page := range pages {
		pageDeltas := slices.DeleteFunc(slices.Clone(deltas), func(d cite.Delta) bool { return d.PageID != page.ID })
		require.Equal(t, wikiflow.ListCitationHistory(testWiki.PageURL(page.Title)), pageDeltas)
	}
}

func TestCitations_ScansFilesAndImportedHistories(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t)
	textPath := harness.WriteTempFile(t, "page", "\ufeff10.1234/A\r\n")
	require.JSONEq(t, `{"type":"doi","id":"10.1234/a"}`, wikiflow.Run("citations", "scan", "--json", textPath).Out.String())
	gzipPath := harness.WriteTempFile(t, "page.gz", "\x1f\x8b\x08\x00")
	require.Contains(t, wikiflow.RunFailing("citations", "scan", gzipPath).Err.String(), "decompress it first")

	page := wikitest.NewPage(1, "=Finch", "ISBN 0130540919", "")
	page.Revisions[1].User = `@Ann, "B"`
	wikiflow.Run("import", harness.WriteTempFile(t, "export.xml", wikitest.Export("http://127.0.0.1:1/wiki/Main_Page", page)))
	output := wikiflow.Run("citations", "history", "--csv", "http://127.0.0.1:1/wiki/=Finch").Out.String()
	rows, err := csv.NewReader(strings.NewReader(output)).ReadAll()
	require.NoError(t, err)
	expectedRow := []string{"2010-01-01T01:00:00Z", "1000001", "remove", "isbn", "isbn:9780130540911", `'@Ann, "B"`, "'=Finch"}
	require.Equal(t, expectedRow, rows[2][:7])
	require.Contains(t, wikiflow.RunFailing("citations", "history", "Dodo").Err.String(), "there is no mirror named")
}
