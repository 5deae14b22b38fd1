//go:build services

package e2e

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// browserTab is a tab in headless Chromium.
type browserTab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, pageURL string) browserTab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.RequireProgram(t, "chromium", "install the Debian package chromium")),
		chromedp.NoSandbox,
		chromedp.WSURLReadTimeout(harness.DefaultTimeout),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	page := browserTab{t, ctx}
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	require.NoError(t, err)
	page.runActions(chromedp.EmulateViewport(1100, 800), chromedp.Navigate(pageURL))
	return page
}

func (p browserTab) runActions(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, actions...))
}

func (p browserTab) pressKeys(keys string) {
	p.t.Helper()
	p.runActions(chromedp.KeyEvent(keys))
}

func (p browserTab) evaluate(script string) string {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("(async () => String(await ("+script+")))()", chromedp.EvalAwaitPromise))
	require.NoError(p.t, err)
	return result
}

// waitForText waits until a visible element that matches selector contains text.
func (p browserTab) waitForText(selector, text string) {
	p.t.Helper()
	script := `[...document.querySelectorAll("` + selector + `")].filter(e => e.checkVisibility()).map(e => e.innerText)`
	harness.WaitUntil(p.t, selector+" contains "+text, func() bool {
		return strings.Contains(p.evaluate(script), text)
	})
}

// checkLayout checks that the page has no horizontal overflow at a phone's and a desktop's width. If the environment
// variable SCREENSHOTS names a directory, it saves a screenshot of each layout there.
func (p browserTab) checkLayout(name string) {
	p.t.Helper()
	for _, screen := range []struct {
		scheme        string
		width, height int64
	}{{"dark", 360, 740}, {"light", 1100, 800}} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}}})
		require.NoError(p.t, err)
		p.runActions(chromedp.EmulateViewport(screen.width, screen.height))
		require.Equal(p.t, "true", p.evaluate("document.documentElement.scrollWidth <= innerWidth"),
			"%s fits %d pixels", name, screen.width)
		if directory := os.Getenv("SCREENSHOTS"); directory != "" {
			screenshot, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
			require.NoError(p.t, err)
			require.NoError(p.t, os.WriteFile(filepath.Join(directory, name+"-"+screen.scheme+".png"), screenshot, 0o600))
		}
	}
}

func TestWebUI_MirrorsPageOfRealWikiByKeyboard(t *testing.T) {
	t.Parallel()
	page := wikitest.Generate(1, `Finch & "friends" 鳥`, 120, 500)
	wiki := harness.StartMediaWiki(t)
	wiki.Import(page)
	service := harness.NewWikiflow(t).Configure("wikis: [{url: " + wiki.URL + "}]").StartService()
	tab := openTab(t, service.URL)
	tab.waitForText("#mirrors-note", "none yet")
	tab.checkLayout("empty")

	tab.pressKeys(wiki.URL + "/wiki/Dodo" + kb.Enter)
	tab.waitForText("#submit-error", `has no page "Dodo"`)
	tab.checkLayout("error")
	tab.evaluate(`document.activeElement.select()`)
	tab.pressKeys(wiki.URL + "/wiki/" + url.PathEscape(page.Title) + kb.Enter)
	tab.waitForText("#mirror", "up to date. 120 commits")
	tab.waitForText("#mirrors", "120 commits")
	tab.checkLayout("current")

	_, err := chromedp.CallBrowser(tab.ctx, browser.SetPermission, browser.SetPermissionParams{
		Permission: &browser.PermissionDescriptor{Name: "clipboard-read"},
		Setting:    browser.PermissionSettingGranted,
	})
	require.NoError(t, err)
	tab.pressKeys(kb.Tab + kb.Tab + kb.Tab + kb.Enter)
	tab.waitForText("#copy", "Copied")
	command := strings.Fields(tab.evaluate("navigator.clipboard.readText()"))
	dir := t.TempDir()
	gittest.Run(t, dir, append(command[1:], ".")...)
	require.Equal(t, "120", gittest.Run(t, dir, "rev-list", "--count", "main"))
	require.Equal(t, strings.TrimSpace(page.Revisions[119].Text), strings.TrimSpace(gittest.Run(t, dir, "show", "main:page.wiki")))

	tab.runActions(chromedp.Reload())
	tab.waitForText("#mirror-title", page.Title)
	tab.runActions(chromedp.SendKeys("#search", "nothing"))
	tab.waitForText("#mirrors-note", "No mirror matches")
	const countStatusRequests = `performance.getEntriesByType("resource").filter(r => /mirrors\/[^/]+$/.test(r.name)).length`
	require.Equal(t, "1", tab.evaluate(countStatusRequests), "the page must not poll a current mirror")
}

func TestWebUI_WorksFromAnotherOrigin(t *testing.T) {
	t.Parallel()
	page := wikitest.Generate(1, `<img src=x onerror="document.body.remove()">`, 400, 500)
	wiki := wikitest.Start(t, wikitest.Options{}, page)
	address := harness.FindFreeAddress(t)
	directory := filepath.Join(t.TempDir(), "form")
	require.NoError(t, os.CopyFS(directory, os.DirFS("../web/static")))
	index, err := os.ReadFile(filepath.Join(directory, "index.html"))
	require.NoError(t, err)
	indexHTML := strings.Replace(string(index), `content=""`, `content="http://`+address+`"`, 1)
	require.NoError(t, os.WriteFile(filepath.Join(directory, "index.html"), []byte(indexHTML), 0o600))
	staticServer := httptest.NewServer(http.FileServer(http.Dir(filepath.Dir(directory))))
	defer staticServer.Close()
	wikiflow := harness.NewWikiflow(t).Configure("wikis: [{url: " + wiki.URL + "}]\nserver: {corsOrigins: [" + staticServer.URL + "]}")
	service := wikiflow.StartService("--listen", address)

	gate := blockTextRequest(t, wiki, 3)
	tab := openTab(t, staticServer.URL+"/form/")
	tab.runActions(chromedp.SendKeys("#address", wiki.URL+"/?curid=1"+kb.Enter))
	tab.waitForText("#mirror", "does not exist yet")
	tab.waitForText("#mirror-count", " of 400")
	tab.checkLayout("syncing")

	service.Stop()
	tab.waitForText("#mirror-detail", "keeps trying")
	gate.open()
	wikiflow.StartService("--listen", address)
	tab.waitForText("#mirror", "up to date. 400 commits")
	tab.waitForText("#mirror-title", page.Title)
	tab.waitForText("#mirrors", page.Title)
}

func TestWebUI_OperatorManagesRulesAndParkedEvents(t *testing.T) {
	t.Parallel()
	wikiflow, intake, receiver := newWebhookWikiflow(t, "retry: {attempts: 1}", "server: {token: the-operators-token}")
	receiver.SetResponse(acceptOnlyFirstEvent)
	service := wikiflow.StartService()
	require.True(t, harness.PostEvents(intake, eventtest.NewNumberedEvents("<i>topic</i>", 0, 3)...))
	tab := openTab(t, service.URL+"/#/operator")
	tab.waitForText("#sign-in", "token")
	tab.pressKeys("an invalid token" + kb.Enter)
	tab.waitForText("#operator-error", "token does not match")
	tab.pressKeys("the-operators-token" + kb.Enter)
	tab.waitForText("#parked li:nth-child(2)", "<i>topic</i>")
	tab.waitForText("#parked", "The <b>fake</b> rejects the event.")
	click := func(selector string) { tab.evaluate(`document.querySelector("` + selector + `").click()`) }
	click("#parked button")
	tab.waitForText("#parked pre", `"noise":`)
	tab.checkLayout("operator")

	receiver.SetResponse(nil)
	click("[aria-label='Pause hook']")
	tab.waitForText("#rules", "paused")
	tab.evaluate("window.confirm = () => true")
	click("#parked li:nth-child(2) button:nth-child(3)")
	click("#parked li:nth-child(1) button:nth-child(2)")
	harness.WaitUntil(t, "one event is dropped and one is retried", func() bool {
		r := wikiflow.GetRuleStatus("hook")
		return r.Parked == 0 && r.Backlog == 1
	})
	click("[aria-label='Resume hook']")
	waitForEventCount(t, receiver, 2)
}
