package wikitest

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// logEntry is an entry of the public deletion log. Its ID is its index plus one.
type logEntry struct {
	action, title string
	pageID        int64
	time          time.Time
	userHidden    bool
}

// Delete moves the revisions of the page pageID to the archive, and returns the ID of the log entry.
func (w *Wiki) Delete(pageID int64) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.archivePage(pageID)
	w.appendLogEntry("delete", new(w.archive[pageID]))
	return len(w.log)
}

// Suppress hides every part of every revision of a page, and deletes it unless it is deleted already.
// As in MediaWiki, the public log gets no entry.
func (w *Wiki) Suppress(pageID int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.archivePage(pageID)
	for i := range w.archive[pageID].Revisions {
		w.archive[pageID].Revisions[i].Hidden = wiki.HiddenText | wiki.HiddenUser | wiki.HiddenComment
	}
}

// HideLogUser hides the performer of a log entry.
func (w *Wiki) HideLogUser(logID int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log[logID-1].userHidden = true
}

func (w *Wiki) archivePage(pageID int64) {
	if page, exists := w.pages[pageID]; exists {
		w.archive[pageID] = page.Clone()
		w.removePage(pageID)
	}
}

// logRestoration logs the creation of a page as a restoration, if the page is in the archive.
func (w *Wiki) logRestoration(page *Page) {
	if _, archived := w.archive[page.ID]; archived {
		delete(w.archive, page.ID)
		w.appendLogEntry("restore", page)
	}
}

func (w *Wiki) appendLogEntry(action string, page *Page) {
	w.log = append(w.log, logEntry{action: action, title: page.Title, pageID: page.ID, time: time.Now().UTC().Truncate(time.Second)})
}

// serveLog responds to list=logevents, filtered by letitle or by lestart and leend.
func (w *Wiki) serveLog(out io.Writer, r *http.Request) {
	start, _ := time.Parse(time.RFC3339, r.FormValue("lestart"))
	end, _ := time.Parse(time.RFC3339, r.FormValue("leend"))
	var entries []string
	for i, entry := range w.log {
		if entry.title != r.FormValue("letitle") && (entry.time.Before(start) || entry.time.After(end)) {
			continue
		}
		user := `"user":"Admin"`
		if entry.userHidden {
			user = `"userhidden":true`
		}
		entries = append(entries, fmt.Sprintf(`{"logid":%d,"title":%s,"logpage":%d,"type":"delete","action":%q,"timestamp":%q,%s}`,
			i+1, quoteJSON(entry.title), entry.pageID, entry.action, entry.time.Format(time.RFC3339), user))
	}
	if r.FormValue("ledir") != "newer" {
		slices.Reverse(entries)
	}
	fmt.Fprintf(out, `{"query":{"logevents":[%s]}}`, strings.Join(entries, ","))
}

// serveDeletedRevisions responds to prop=deletedrevisions with drvprop=ids|user|sha1, which needs no right since MediaWiki 1.35.
func (w *Wiki) serveDeletedRevisions(out io.Writer, title string) {
	if w.opts.Legacy {
		Reject(out, "permissiondenied")
		return
	}
	var revisions []string
	for _, page := range w.archive {
		if page.Title != title {
			continue
		}
		for _, revision := range page.Revisions {
			user := `"user":` + string(quoteJSON(revision.User))
			hash := fmt.Sprintf(`"sha1":%q`, revision.precomputedSlots[0].sha1)
			if revision.Hidden.Has(wiki.HiddenUser) {
				user = `"userhidden":true`
			}
			if revision.Hidden.Has(wiki.HiddenText) {
				hash = `"sha1hidden":true`
			}
			revisions = append(revisions, fmt.Sprintf(`{"revid":%d,%s,%s}`, revision.ID, user, hash))
		}
	}
	fmt.Fprintf(out, `{"query":{"pages":[{"title":%s,"missing":true,"deletedrevisions":[%s]}]}}`,
		quoteJSON(title), strings.Join(revisions, ","))
}
