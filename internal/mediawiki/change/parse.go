package change

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// These are the values of $schema without the version.
const (
	recentChangeSchema = "/mediawiki/recentchange/"
	pageChangeSchema   = "/mediawiki/page/change/"
)

// maxTimestamp is the Unix time of the start of the year 10000, which RFC 3339 cannot express.
const maxTimestamp = 253402300800

// These are the bits of MediaWiki's rev_deleted and log_deleted fields.
const (
	deletedTextBit = 1 << iota
	deletedCommentBit
	deletedUserBit
)

// logKinds maps "log_type/log_action", or a log_type with any action, to a Kind.
var logKinds = map[string]Kind{
	"delete/delete":        Deleted,
	"delete/delete_redir":  Deleted,
	"delete/delete_redir2": Deleted,
	"suppress/delete":      Deleted,
	"delete/restore":       Restored,
	"delete/revision":      VisibilityChanged,
	"suppress/revision":    VisibilityChanged,
	"delete/event":         LogVisibilityChanged,
	"suppress/event":       LogVisibilityChanged,
	"move":                 Moved,
	"protect":              Edited,
	"upload":               Edited,
	"contentmodel":         Edited,
	"import":               HistoryChanged,
	"merge":                HistoryChanged,
}

// pageChangeKinds maps page_change_kind to a Kind.
var pageChangeKinds = map[string]Kind{
	"create":            Edited,
	"edit":              Edited,
	"move":              Moved,
	"delete":            Deleted,
	"undelete":          Restored,
	"visibility_change": VisibilityChanged,
}

// legacyKinds maps the name of a legacy schema, which has a stream for each kind, to that Kind.
var legacyKinds = map[string]Kind{
	"revision/create":            Edited,
	"page/move":                  Moved,
	"page/delete":                Deleted,
	"page/undelete":              Restored,
	"revision/visibility-change": VisibilityChanged,
}

// Parse parses an event of the recentchange schema, the page/change schema or a legacy schema, or the result of [Change.Encode].
// For any other data, the result's Kind is Irrelevant.
func Parse(data []byte) Change {
	event := gjson.ParseBytes(data)
	schema := event.Get(`\$schema`).Str
	if schema == journalSchema {
		return decodeJournalEvent(data)
	}
	meta := event.Get("meta")
	c := Change{Domain: strings.ToLower(meta.Get("domain").Str), URI: meta.Get("uri").Str}
	switch {
	case strings.HasPrefix(schema, recentChangeSchema):
		c.readRecentChange(event)
	case strings.HasPrefix(schema, pageChangeSchema):
		c.readPageChange(event)
	default:
		c.readLegacyEvent(event, schema)
	}
	for i, title := range c.Titles {
		c.Titles[i] = strings.ReplaceAll(title, "_", " ")
	}
	c.MovedTo = strings.ReplaceAll(c.MovedTo, "_", " ")
	if c.Kind != Moved && c.Kind != Deleted && c.Kind != Restored {
		c.Performer = ""
	}
	return c
}

func (c *Change) readRecentChange(event gjson.Result) {
	var logType string
	switch event.Get("type").Str {
	case "edit", "new":
		c.Kind = Edited
		revision := event.Get("revision")
		c.Revision = revision.Get("new").Int()
		c.Parent = revision.Get("old").Int()
		length := event.Get("length")
		c.setRevisionSize(length.Get("new"), length.Get("old"))
	case "log":
		logType = event.Get("log_type").Str
		c.Kind = cmp.Or(logKinds[logType+"/"+event.Get("log_action").Str], logKinds[logType])
	}
	if c.Kind == Irrelevant {
		return
	}
	c.PageID = event.Get("page_id").Int()
	c.Titles = []string{event.Get("title").Str}
	c.Namespace = int(event.Get("namespace").Int())
	if logType != "" {
		c.readLogEntry(event, logType)
		return
	}
	// Only a polled event has a page ID. If such an event has no user, the wiki has hidden that one name, which is not a redaction.
	c.EditorsRedacted = c.PageID == 0 && !event.Get("user").Exists()
}

func (c *Change) readLogEntry(event gjson.Result, logType string) {
	c.LogID = event.Get("log_id").Int()
	c.Performer = event.Get("user").Str
	c.Suppressed = logType == "suppress" && c.Kind == Deleted
	if seconds := event.Get("timestamp").Int(); seconds > 0 && seconds < maxTimestamp {
		c.Time = time.Unix(seconds, 0).UTC()
	}

	// The stream and the API use different names for a log entry's parameters, so each is read under both.
	params := event.Get("log_params")
	targetType := params.Get("type").Str
	switch {
	case c.Kind == Moved:
		c.MovedTo = cmp.Or(params.Get("target").Str, params.Get("target_title").Str)
	case c.Kind == HistoryChanged:
		if destination := cmp.Or(params.Get("dest").Str, params.Get("dest_title").Str); destination != "" {
			c.Titles = append(c.Titles, destination)
		}
	case c.Kind == LogVisibilityChanged, c.Kind == VisibilityChanged && (targetType == "revision" || targetType == "archive"):
		bits := params.Get("nfield").Int() | params.Get("new.bitmask").Int()
		c.HiddenFlags = toVisibilityFlags(bits&deletedTextBit == 0, bits&deletedUserBit == 0, bits&deletedCommentBit == 0)
		if targetType == "archive" {
			return // The "ids" of archived revisions are timestamps.
		}
		for _, id := range params.Get("ids").Array() {
			c.IDs = append(c.IDs, id.Int())
		}
	}
}

func (c *Change) readPageChange(event gjson.Result) {
	page, revision := event.Get("page"), event.Get("revision")
	c.Kind = pageChangeKinds[event.Get("page_change_kind").Str]
	c.Time = event.Get("dt").Time()
	c.Performer = event.Get("performer.user_text").Str
	c.setPage(page, page.Get("namespace_id"), event.Get("prior_state.page.namespace_id"))
	c.setRevision(revision)
	c.HiddenFlags = toVisibilityFlags(
		revision.Get("is_content_visible").Bool(), revision.Get("is_editor_visible").Bool(), revision.Get("is_comment_visible").Bool())
	// MediaWiki omits the performer of a suppression, and a redaction replaces any performer with an empty object.
	c.Suppressed = c.Kind == Deleted && c.HiddenFlags.Has(wiki.HiddenText) && c.Performer == ""
	c.EditorsRedacted = c.Performer == "" && event.Get("performer").IsObject()
	c.setRevisionSize(revision.Get("rev_size"), event.Get("prior_state.revision.rev_size"))
}

func getLegacyKind(schema string) Kind {
	withoutVersion := schema[:max(strings.LastIndexByte(schema, '/'), 0)]
	return legacyKinds[strings.TrimPrefix(withoutVersion, "/mediawiki/")]
}

func (c *Change) readLegacyEvent(event gjson.Result, schema string) {
	c.Kind = getLegacyKind(schema)
	if c.Kind == Irrelevant {
		return
	}
	c.Time = event.Get("meta.dt").Time()
	c.Performer = event.Get("performer.user_text").Str
	c.setPage(event, event.Get("page_namespace"), event.Get("prior_state.page_namespace"))
	c.setRevision(event)
	visibility := event.Get("visibility")
	c.HiddenFlags = toVisibilityFlags(visibility.Get("text").Bool(), visibility.Get("user").Bool(), visibility.Get("comment").Bool())
	c.Suppressed = c.Kind == Deleted && event.Get("meta.stream").Str == "mediawiki.page-suppress"
	c.EditorsRedacted = c.Kind == Edited && c.Performer == ""
	c.setRevisionSize(event.Get("rev_len"), gjson.Result{})
}

func toVisibilityFlags(isTextVisible, isUserVisible, isCommentVisible bool) (flags wiki.VisibilityFlags) {
	if !isTextVisible {
		flags |= wiki.HiddenText
	}
	if !isUserVisible {
		flags |= wiki.HiddenUser
	}
	if !isCommentVisible {
		flags |= wiki.HiddenComment
	}
	return flags
}

func (c *Change) setRevisionSize(size, parentSize gjson.Result) {
	c.RevisionSize = int(max(size.Int(), parentSize.Int(), 0))
}

func (c *Change) setPage(page, namespace, priorNamespace gjson.Result) {
	c.PageID = page.Get("page_id").Int()
	c.Titles = []string{page.Get("page_title").Str}
	c.Namespace = int(namespace.Int())
	if priorNamespace.Exists() {
		c.Namespace = int(priorNamespace.Int())
	}
	if c.Kind == Moved {
		c.MovedTo = c.Titles[0]
	}
}

func (c *Change) setRevision(revision gjson.Result) {
	c.Revision = revision.Get("rev_id").Int()
	c.Parent = revision.Get("rev_parent_id").Int()
	c.IDs = []int64{c.Revision}
}
