package eventtest

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// NewNumberedEvent returns a test event of about 1 KB with the sequence number n. Half of it is random, which limits its
// compression.
func NewNumberedEvent(topic string, n int) string {
	noise := make([]byte, 250)
	random := rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)})
	_, _ = random.Read(noise) // ChaCha8.Read never fails.
	return fmt.Sprintf(`{"$schema":"/test/1.0.0","meta":{"id":"%s-%d","domain":"wiki.example.org","stream":%[1]q},`+
		`"n":%[2]d,"odd":%t,"noise":"%x","text":"%380s"}`, topic, n, n%2 == 1, noise, "")
}

// NewEditEvent returns the recentchange event for the last revision of page.
func NewEditEvent(w *wikitest.Wiki, page wikitest.Page) string {
	return NewEditEventAt(w, page, len(page.Revisions)-1)
}

// NewEditEventAt returns the recentchange event for page.Revisions[index].
func NewEditEventAt(w *wikitest.Wiki, page wikitest.Page, index int) string {
	revision := page.Revisions[index]
	changeType, parentID := "new", "null"
	if index > 0 {
		changeType, parentID = "edit", fmt.Sprint(page.Revisions[index-1].ID)
	}
	members := fmt.Sprintf(`"type":%q,"user":%q,"revision":{"old":%s,"new":%d}`, changeType, revision.User, parentID, revision.ID)
	return formatRecentChange(w, page, revision.Time, members)
}

// LogEntry is an entry of a wiki's log.
type LogEntry struct {
	ID           int
	Type, Action string
	// Params is the JSON of the entry's parameters. The default is an empty array.
	Params string
	// Time is in Unix seconds. The default is the current time.
	Time int64
}

// NewLogEvent returns the recentchange event for the log entry e about page.
func NewLogEvent(w *wikitest.Wiki, page wikitest.Page, e LogEntry) string {
	members := fmt.Sprintf(`"type":"log","user":"Admin","log_id":%d,"log_type":%q,"log_action":%q,"log_params":%s`,
		e.ID, e.Type, e.Action, cmp.Or(e.Params, "[]"))
	return formatRecentChange(w, page, cmp.Or(e.Time, time.Now().Unix()), members)
}

// formatRecentChange returns a recentchange event about page, with the additional JSON members.
func formatRecentChange(w *wikitest.Wiki, page wikitest.Page, timestamp int64, members string) string {
	wikiURL, _ := url.Parse(w.URL)                          // The URL of a fake wiki is valid.
	quotedTitle, _ := jsontext.AppendQuote(nil, page.Title) // On an error, it has replaced the invalid UTF-8.
	return fmt.Sprintf(`{"$schema":"/mediawiki/recentchange/1.0.0",`+
		`"meta":{"uri":%q,"id":"%x","domain":%q,"stream":"mediawiki.recentchange"},"namespace":%d,"title":%s,"timestamp":%d,%s}`,
		w.PageURL(url.PathEscape(page.Title)), rand.Uint64(), wikiURL.Hostname(), page.Namespace, quotedTitle, timestamp, members)
}
