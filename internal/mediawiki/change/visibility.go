package change

import (
	"strings"

	"github.com/tidwall/gjson"
)

// ParseVisibilityChange parses an event that hides, deletes or restores content, and returns false for other events,
// most of which it does not parse. It also accepts a move without a page ID, because later visibility changes of that
// page have only its new title.
func ParseVisibilityChange(data []byte) (c Change, found bool) {
	if !mayAffectVisibility(data) {
		return Change{}, false
	}
	c = Parse(data)
	switch c.Kind {
	case VisibilityChanged, LogVisibilityChanged, Deleted, Restored:
		return c, true
	case Moved:
		return c, c.PageID == 0
	default:
		return c, false
	}
}

// mayAffectVisibility runs for every event of every source, so it reads only the fields that determine the kind.
func mayAffectVisibility(data []byte) bool {
	var kind Kind
	switch schema := gjson.GetBytes(data, `\$schema`).Str; {
	case strings.HasPrefix(schema, recentChangeSchema):
		return gjson.GetBytes(data, "type").Str == "log"
	case strings.HasPrefix(schema, pageChangeSchema):
		kind = pageChangeKinds[gjson.GetBytes(data, "page_change_kind").Str]
	default:
		kind = getLegacyKind(schema)
	}
	return kind != Irrelevant && kind != Edited
}

// HidesContent reports whether the change hides content, as opposed to making it visible again or deleting it without
// suppression.
func (c Change) HidesContent() bool {
	return c.Suppressed || (c.Kind == VisibilityChanged || c.Kind == LogVisibilityChanged) && c.HiddenFlags != 0
}
