// Package citetest provides fakes of Crossref's REST API and of a push receiver, and generates pages with citations.
//
// Start with [StartCrossref] or [StartReceiver].
package citetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Crossref is a fake of Crossref's REST API, based on its documentation and on recorded responses. It is safe for
// concurrent use.
type Crossref struct {
	URL string

	mu            sync.Mutex
	works         map[string]string
	failureStatus int
	requests      []string
}

// NewCrossref returns a fake that does not listen on a port. It reports DataCite as the agency of DOIs with the prefix
// 10.48550.
func NewCrossref() *Crossref { return &Crossref{works: map[string]string{}} }

// StartCrossref serves a fake on the loopback interface until the test ends.
func StartCrossref(tb testing.TB) *Crossref {
	c := NewCrossref()
	server := httptest.NewServer(c)
	tb.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// PutWork registers a work. Each of noticeTypes adds a notice of that type, dated one year after the previous one.
func (c *Crossref) PutWork(doi, title string, noticeTypes ...string) {
	updates := make([]string, len(noticeTypes))
	for i, noticeType := range noticeTypes {
		updates[len(noticeTypes)-1-i] = fmt.Sprintf(
			`{"DOI":"10.5555/notice.%d","type":%q,"source":"retraction-watch","record-id":%[1]d,`+
				`"updated":{"date-time":"%[3]d-06-01T00:00:00Z"}}`, i, noticeType, 2021+i)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.works[doi] = fmt.Sprintf(
		`{"DOI":%q,"title":[%q],"container-title":["Journal of Examples"],"issued":{"date-parts":[[2019,null]]},"updated-by":[%s]}`,
		strings.ToUpper(doi), title, strings.Join(updates, ","))
}

// SetFailureStatus makes the fake respond to every request with status. Zero restores normal responses.
func (c *Crossref) SetFailureStatus(status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failureStatus = status
}

// ListRequests returns the path and query of each request received.
func (c *Crossref) ListRequests() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

func (c *Crossref) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, r.RequestURI)
	w.Header().Set("X-Rate-Limit-Limit", "50")
	w.Header().Set("X-Rate-Limit-Interval", time.Second.String())
	doi, isSingleWork := strings.CutPrefix(r.URL.Path, "/works/")
	switch {
	case c.failureStatus != 0:
		http.Error(w, "<html>Error</html>", c.failureStatus)
	case len(r.RequestURI) > 4096:
		w.WriteHeader(http.StatusRequestURITooLong)
	case !isSingleWork:
		c.serveWorkList(w, r)
	case strings.HasSuffix(doi, "/agency") && strings.HasPrefix(doi, "10.48550/"):
		fmt.Fprint(w, `{"status":"ok","message":{"agency":{"id":"datacite","label":"DataCite"}}}`)
	case c.works[doi] != "":
		fmt.Fprintf(w, `{"status":"ok","message-type":"work","message":%s}`, c.works[doi])
	default:
		http.Error(w, "Resource not found.", http.StatusNotFound)
	}
}

func (c *Crossref) serveWorkList(w http.ResponseWriter, r *http.Request) {
	rows, err := strconv.Atoi(r.FormValue("rows"))
	if err != nil {
		rows = 20
	}
	var items []string
	for filter := range strings.SplitSeq(r.FormValue("filter"), ",") {
		doi, ok := strings.CutPrefix(filter, "doi:")
		if !ok {
			http.Error(w, `{"status":"failed"}`, http.StatusBadRequest)
			return
		}
		if c.works[doi] != "" && len(items) < rows {
			items = append([]string{c.works[doi]}, items...)
		}
	}
	fmt.Fprintf(w, `{"status":"ok","message-type":"work-list","message":{"total-results":%d,"items":[%s]}}`,
		len(items), strings.Join(items, ","))
}
