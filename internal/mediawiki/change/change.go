// Package change parses MediaWiki's event schemas into one description of what has happened to a page.
//
// Start with [Parse], which returns a [Change].
package change

import (
	"net/url"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Kind is the type of a change. Its values are stored data.
type Kind string

// The kinds of change.
const (
	// Irrelevant is the kind of an event that affects no page history.
	Irrelevant Kind = ""
	// Edited appends a revision. Protections, uploads and content model changes also have this kind.
	Edited Kind = "edit"
	Moved  Kind = "move"
	// VisibilityChanged changes the visibility flags of revisions.
	VisibilityChanged Kind = "visibility_change"
	Deleted           Kind = "delete"
	Restored          Kind = "restore"
	// HistoryChanged adds or removes revisions before the latest one, as an import or a history merge does.
	HistoryChanged Kind = "history_change"
	// LogVisibilityChanged changes the visibility flags of log entries.
	LogVisibilityChanged Kind = "log_visibility_change"
)

// Change describes what has happened to a page, according to one event. Its JSON is stored data.
type Change struct {
	Kind Kind `json:"kind"`
	// Domain and URI identify the wiki.
	Domain string `json:"domain"`
	URI    string `json:"uri"`
	// PageID is zero if the event has none.
	PageID int64 `json:"page_id,omitzero"`
	// Titles holds the page's title and, for a history merge, the title of the destination.
	Titles []string `json:"titles"`
	// MovedTo is the title after a move.
	MovedTo string `json:"moved_to,omitzero"`
	// Namespace is the page's namespace. For a move, it is the namespace before the move.
	Namespace int       `json:"namespace,omitzero"`
	Time      time.Time `json:"time,omitzero"`
	// Performer is the user who moved, deleted or restored the page, unless the name is hidden.
	Performer string `json:"performer,omitzero"`
	// EditorsRedacted is set if the stream has removed a user name that the API shows. Wikimedia does this
	// for some pages whose editors would be at risk if they could be tracked in real time.
	EditorsRedacted bool `json:"editors_redacted,omitzero"`
	// Revision is the ID of the new revision, and Parent that of the previous one. Each is zero if the event lacks it.
	Revision int64 `json:"revision,omitzero"`
	Parent   int64 `json:"parent,omitzero"`
	// RevisionSize is the size in bytes of the larger of Revision and Parent, or zero if the event has neither size.
	RevisionSize int   `json:"revision_size,omitzero"`
	LogID        int64 `json:"log_id,omitzero"`
	// IDs holds the revisions or log entries whose visibility has changed. It is empty for the revisions of a deleted page.
	IDs []int64 `json:"ids,omitzero"`
	// HiddenFlags holds the parts of each of IDs that are hidden after the change.
	HiddenFlags wiki.VisibilityFlags `json:"hidden_flags,omitzero"`
	// Suppressed is set for a deletion that hides the page even from administrators.
	Suppressed bool `json:"suppressed,omitzero"`
}

// AddsRevision reports whether the change only appends a revision to the history.
func (c Change) AddsRevision() bool { return c.Kind == Edited || c.Kind == Moved }

// IsOnWiki reports whether the change was made on the wiki id.
func (c Change) IsOnWiki(id wiki.ID) bool {
	// Several wikis can share a host name, and only URI has the port and the path that distinguish them.
	if _, hostAndPath, ok := strings.Cut(c.URI, "//"); ok && strings.HasPrefix(hostAndPath, id.Host()+"/") {
		return strings.HasPrefix(hostAndPath, string(id)+"/") || wiki.IsWikimedia(id.Host())
	}
	if uri, err := url.Parse(c.URI); err == nil && uri.Port() != "" {
		return false
	}
	return id.Hostname() == c.Domain
}
