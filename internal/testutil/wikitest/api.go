package wikitest

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// maxListedRevisions and maxRevisionsWithText are MediaWiki's limits for one request without the apihighlimits right.
	maxListedRevisions   = 500
	maxRevisionsWithText = 50

	// botUsername is the only account of a wiki with Options.Password.
	botUsername = "Bot"
	loginToken  = `token+\`

	responseBufferBytes = 256 << 10
)

// Reject writes an API error with the given code. As in MediaWiki, the HTTP status is 200.
func Reject(out io.Writer, code string) {
	fmt.Fprintf(out, `{"error":{"code":%q,"info":"The fake wiki returns %[1]s."}}`, code)
}

// RejectForLag responds with a maxlag error. lagType is "db", or "wikibase-queryservice" as on Wikidata.
func RejectForLag(out http.ResponseWriter, lagType string) {
	out.Header().Set("Retry-After", "5")
	out.Header().Set("X-Database-Lag", "9")
	fmt.Fprintf(out, `{"error":{"code":"maxlag","info":"Lagged by 9.5 seconds.","host":"db1","lag":9.5,"type":%q}}`, lagType)
}

// RequireBasicAuth returns an interceptor that acts as a web server with HTTP Basic authentication.
func RequireBasicAuth(username, password string) Interceptor {
	return func(out http.ResponseWriter, r *http.Request) bool {
		if sentUsername, sentPassword, _ := r.BasicAuth(); sentUsername == username && sentPassword == password {
			return false
		}
		out.Header().Set("WWW-Authenticate", `Basic realm="wiki"`)
		http.Error(out, "<h1>401 Authorization Required</h1>", http.StatusUnauthorized)
		return true
	}
}

func (w *Wiki) serveAPI(out http.ResponseWriter, r *http.Request) {
	isLoggedIn := w.isLoggedIn(r)
	isPrivate := w.opts.Password != "" || w.opts.Token != ""
	switch {
	case r.FormValue("action") == "login":
		w.serveLogin(out, r)
	case r.FormValue("assert") == "user" && !isLoggedIn:
		Reject(out, "assertuserfailed")
	case r.FormValue("meta") == "tokens":
		fmt.Fprintf(out, `{"query":{"tokens":{"logintoken":%q}}}`, loginToken)
	case isPrivate && !isLoggedIn:
		Reject(out, "readapidenied")
	case r.FormValue("meta") == "siteinfo":
		w.serveSiteInfo(out)
	case r.FormValue("list") == "logevents":
		w.serveLog(out, r)
	case r.FormValue("prop") == "deletedrevisions":
		w.serveDeletedRevisions(out, r.FormValue("titles"))
	default:
		buffered := bufio.NewWriterSize(out, responseBufferBytes)
		w.servePages(buffered, r)
		_ = buffered.Flush() // The client may have disconnected.
	}
}

func (w *Wiki) isLoggedIn(r *http.Request) bool {
	if cookie, err := r.Cookie("session"); err == nil && cookie.Value == strconv.Itoa(w.sessionNumber) {
		return true
	}
	return w.opts.Token != "" && r.Header.Get("Authorization") == "Bearer "+w.opts.Token
}

func (w *Wiki) serveLogin(out http.ResponseWriter, r *http.Request) {
	w.updateStats(func(s *Stats) { s.Logins++ })
	hasCredentials := r.PostFormValue("lgname") == botUsername && r.PostFormValue("lgpassword") == w.opts.Password
	if !hasCredentials || r.PostFormValue("lgtoken") != loginToken {
		fmt.Fprint(out, `{"login":{"result":"Failed","reason":"Incorrect username or password entered."}}`)
		return
	}
	http.SetCookie(out, &http.Cookie{Name: "session", Value: strconv.Itoa(w.sessionNumber), Path: "/"})
	fmt.Fprint(out, `{"login":{"result":"Success"}}`)
}

func (w *Wiki) serveSiteInfo(out io.Writer) {
	fmt.Fprintf(out, `{"query":{"general":{"base":%q,"generator":"MediaWiki 1.39.17","script":%q,"articlepath":%q,
		"variantarticlepath":"/$2/$1","variants":[{"code":"zh-hant"}]},"rightsinfo":{"url":%q}}}`,
		w.MainPageURL(), w.opts.ScriptPath+"/index.php", w.opts.ArticlePath, License)
}

func (w *Wiki) servePages(out io.Writer, r *http.Request) {
	if ids := r.FormValue("revids"); ids != "" {
		if strings.Count(ids, "|") >= maxRevisionsWithText {
			Reject(out, "toomanyvalues")
			return
		}
		w.writeRevisions(out, r, w.selectByIDs(strings.Split(ids, "|"), r.FormValue("rvcontinue")))
		return
	}
	if ids := strings.Split(r.FormValue("pageids"), "|"); len(ids) > 1 {
		w.servePageInfos(out, ids)
		return
	}
	title := strings.ReplaceAll(r.FormValue("titles"), "_", " ")
	id, _ := strconv.ParseInt(r.FormValue("pageids"), 10, 64)
	page := w.findPage(id, title)
	var redirects string
	if page != nil && page.Redirect != "" && r.FormValue("redirects") != "" {
		redirects = fmt.Sprintf(`"redirects":[{"from":%s,"to":%s}],`, quoteJSON(page.Title), quoteJSON(page.Redirect))
		title = page.Redirect
		page = w.findPage(0, title)
	}
	switch {
	case strings.HasPrefix(title, "Special:"):
		fmt.Fprintf(out, `{"query":{"pages":[{"ns":-1,"title":%s,"special":true}]}}`, quoteJSON(title))
	case page == nil:
		fmt.Fprintf(out, `{"query":{%s"pages":[{"pageid":%d,"title":%s,"missing":true}]}}`, redirects, id, quoteJSON(title))
	case !strings.Contains(r.FormValue("prop"), "revisions"):
		fmt.Fprintf(out, `{"query":{%s"pages":[{%s}]}}`, redirects, page.formatInfo())
	default:
		w.writeRevisions(out, r, selectByRange(page, r))
	}
}

// servePageInfos responds to prop=info for several pageIDs.
func (w *Wiki) servePageInfos(out io.Writer, pageIDs []string) {
	objects := make([]string, len(pageIDs))
	for i, pageID := range pageIDs {
		id, _ := strconv.ParseInt(pageID, 10, 64)
		if page := w.pages[id]; page != nil {
			objects[i] = "{" + page.formatInfo() + "}"
		} else {
			objects[i] = fmt.Sprintf(`{"pageid":%d,"missing":true}`, id)
		}
	}
	fmt.Fprintf(out, `{"query":{"pages":[%s]}}`, strings.Join(objects, ","))
}

// findPage looks up a page by title, or by id if title is empty. It returns nil if there is no such page.
func (w *Wiki) findPage(id int64, title string) *Page {
	if title == "" {
		return w.pages[id]
	}
	for _, page := range w.pages {
		if wiki.IsSameTitle(title, page.Title) {
			return page
		}
	}
	return nil
}

// formatInfo returns the JSON members of prop=info, without braces.
func (p *Page) formatInfo() string {
	return fmt.Sprintf(`"pageid":%d,"ns":%d,"title":%s,"redirect":%t,"lastrevid":%d,"touched":%q`,
		p.ID, p.Namespace, quoteJSON(p.Title), p.Redirect != "", p.Revisions[len(p.Revisions)-1].ID, p.touched.Format(time.RFC3339Nano))
}
