// Package wikitest is a fake of MediaWiki's Action API for load tests and fault injection.
// Its responses follow those of MediaWiki 1.39, the version that the tests in e2e run against.
//
// Start with [Start], which serves a [Wiki], and [NewPage] or [Generate], which create its pages. [Export] formats pages as XML.
package wikitest

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// License is the licence URL that every fake wiki declares.
const License = "https://creativecommons.org/licenses/by-sa/4.0/"

// defaultMaxResultBytes is MediaWiki's default for $wgAPIMaxResultSize.
const defaultMaxResultBytes = 8 << 20

// Options configure a fake wiki. The zero value is a public wiki with Wikipedia's URL layout.
type Options struct {
	// ScriptPath and ArticlePath are $wgScriptPath and $wgArticlePath.
	ScriptPath, ArticlePath string
	// Delay is added to every API request.
	Delay time.Duration
	// MaxResultBytes is $wgAPIMaxResultSize.
	MaxResultBytes int
	// Password and Token each make the wiki private: only the user "Bot" with that password, or a request with that
	// bearer token, may read.
	Password, Token string
	// Admin makes the wiki return hidden values beside their flags, as it does to an administrator.
	Admin bool
	// Legacy makes the wiki respond without slots, as MediaWiki did before 1.32.
	Legacy bool
}

// Wiki is a fake wiki. It is safe for concurrent use.
type Wiki struct {
	// URL is the wiki's origin: its scheme, host and port.
	URL  string
	opts Options

	mu        sync.RWMutex
	pages     map[int64]*Page
	revisions map[int64]revisionRef
	// archive holds the deleted pages by ID.
	archive map[int64]Page
	log     []logEntry
	// sessionNumber is the value of a valid session cookie.
	sessionNumber int
	interceptor   Interceptor

	statsMu  sync.Mutex
	stats    Stats
	inFlight int
}

// revisionRef refers to page.Revisions[index].
type revisionRef struct {
	page  *Page
	index int
}

// Stats describes the requests that a fake wiki has received.
type Stats struct {
	Requests int
	// Texts holds the ID of each revision that was returned with its text.
	Texts       []int64
	MaxInFlight int
	Logins      int
	UserAgent   string
}

// Interceptor receives each request before the wiki does, and reports whether it has written the response.
type Interceptor func(http.ResponseWriter, *http.Request) bool

// New returns a fake wiki for origin that does not listen on the network. Use it as an http.Handler or an
// http.RoundTripper.
func New(origin string, opts Options, pages ...Page) *Wiki {
	if opts.ArticlePath == "" {
		opts.ScriptPath, opts.ArticlePath = "/w", "/wiki/$1"
	}
	opts.MaxResultBytes = cmp.Or(opts.MaxResultBytes, defaultMaxResultBytes)
	w := &Wiki{URL: origin, opts: opts, pages: map[int64]*Page{}, revisions: map[int64]revisionRef{}, archive: map[int64]Page{}}
	for _, page := range pages {
		w.Put(page)
	}
	return w
}

// Start serves a fake wiki on the loopback interface until the test ends.
func Start(tb testing.TB, opts Options, pages ...Page) *Wiki {
	tb.Helper()
	server := httptest.NewUnstartedServer(nil)
	w := New("http://"+server.Listener.Addr().String(), opts, pages...)
	server.Config.Handler = w
	server.Start()
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return w
}

// PageURL returns the URL of the page with the given title.
func (w *Wiki) PageURL(title string) string {
	return w.URL + strings.Replace(w.opts.ArticlePath, "$1", strings.ReplaceAll(title, " ", "_"), 1)
}

// MainPageURL returns the URL of the main page.
func (w *Wiki) MainPageURL() string { return w.PageURL("Main Page") }

// API returns the URL of api.php.
func (w *Wiki) API() string { return w.URL + w.opts.ScriptPath + "/api.php" }

// GetSyncTarget returns the parameters for a sync of the page pageID.
func (w *Wiki) GetSyncTarget(pageID int64) wiki.SyncTarget {
	id, _ := wiki.DeriveID(w.MainPageURL()) // The wiki's own URL is valid.
	return wiki.SyncTarget{API: w.API(), Wiki: id, PageID: pageID, License: License}
}

// Put creates or replaces a page.
func (w *Wiki) Put(page Page) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.removePage(page.ID)
	page.Revisions = slices.Clone(page.Revisions)
	page.touched = time.Now().UTC()
	slices.SortFunc(page.Revisions, func(a, b Revision) int { return a.Compare(b.Edit) })
	w.pages[page.ID] = &page
	w.logRestoration(&page)
	for i := range page.Revisions {
		page.Revisions[i].precomputeSlots()
		w.revisions[page.Revisions[i].ID] = revisionRef{&page, i}
	}
}

func (w *Wiki) removePage(pageID int64) {
	if page, ok := w.pages[pageID]; ok {
		for _, revision := range page.Revisions {
			if w.revisions[revision.ID].page == page {
				delete(w.revisions, revision.ID)
			}
		}
		delete(w.pages, pageID)
	}
}

// Intercept sets the interceptor. nil removes it.
func (w *Wiki) Intercept(intercept Interceptor) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.interceptor = intercept
}

// ExpireSessions invalidates all session cookies.
func (w *Wiki) ExpireSessions() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sessionNumber++
}

// TakeStats returns the statistics, and resets them.
func (w *Wiki) TakeStats() (stats Stats) {
	w.updateStats(func(s *Stats) { stats, *s = *s, Stats{} })
	return stats
}

func (w *Wiki) updateStats(update func(*Stats)) {
	w.statsMu.Lock()
	defer w.statsMu.Unlock()
	update(&w.stats)
}

// IsTextRequest reports whether r requests the text of revisions.
func IsTextRequest(r *http.Request) bool {
	return slices.Contains(strings.Split(r.FormValue("rvprop"), "|"), "content")
}

// ServeHTTP serves api.php. For any other path it responds with HTTP 404 and a page that advertises the API, as
// MediaWiki does.
func (w *Wiki) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.updateStats(func(s *Stats) {
		w.inFlight++
		s.Requests++
		s.MaxInFlight = max(s.MaxInFlight, w.inFlight)
		s.UserAgent = r.UserAgent()
	})
	defer w.updateStats(func(*Stats) { w.inFlight-- })
	w.mu.RLock()
	intercept := w.interceptor
	w.mu.RUnlock()
	if intercept != nil && intercept(out, r) {
		return
	}
	if r.URL.Path != w.opts.ScriptPath+"/api.php" {
		out.WriteHeader(http.StatusNotFound)
		fmt.Fprintf(out, `<!DOCTYPE html><head><link rel="EditURI" type="application/rsd+xml" href="%s?action=rsd"/></head>`,
			html.EscapeString(strings.TrimPrefix(w.API(), "http:")))
		return
	}
	if clock.Sleep(r.Context(), w.opts.Delay) != nil {
		return
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	out.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.serveAPI(out, r)
}

// RoundTrip implements http.RoundTripper by serving r in memory.
func (w *Wiki) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	w.ServeHTTP(recorder, r.Clone(r.Context()))
	response := recorder.Result()
	response.Request = r
	return response, nil
}
