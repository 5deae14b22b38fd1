package mediawiki

import (
	"maps"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// apiRevision is a revision as the API returns it.
type apiRevision struct {
	ID        int64     `json:"revid"`
	ParentID  int64     `json:"parentid"`
	Timestamp time.Time `json:"timestamp"`
	User      string    `json:"user"`
	Comment   string    `json:"comment"`
	Minor     bool      `json:"minor"`

	UserHidden    bool `json:"userhidden"`
	CommentHidden bool `json:"commenthidden"`
	SlotsMissing  bool `json:"slotsmissing"`

	Slots map[string]apiSlot `json:"slots"`
	// MediaWiki before 1.32 has no slots, and returns the fields of the only text in the revision itself.
	apiSlot
}

type apiSlot struct {
	SHA1    string  `json:"sha1"`
	Size    int     `json:"size"`
	Model   string  `json:"contentmodel"`
	Content *string `json:"content"`

	SHA1Hidden bool `json:"sha1hidden"`
	TextHidden bool `json:"texthidden"`

	Missing     bool `json:"missing"`
	TextMissing bool `json:"textmissing"`
	BadFormat   bool `json:"badcontentformat"`
}

// toRevision converts r, and removes the hidden values that the API returns, beside their flags, to an administrator.
func (r apiRevision) toRevision() wiki.Revision {
	revision := wiki.Revision{ID: r.ID, Time: r.Timestamp.Unix(), User: r.User, Comment: r.Comment, Minor: r.Minor}
	if r.UserHidden {
		revision.Hidden |= wiki.HiddenUser
		revision.User = ""
	}
	if r.CommentHidden {
		revision.Hidden |= wiki.HiddenComment
		revision.Comment = ""
	}
	slots := r.Slots
	if slots == nil && !r.SlotsMissing {
		slots = map[string]apiSlot{wiki.MainSlot: r.apiSlot}
	}
	isTextHidden := r.isHidden()
	for _, role := range slices.Sorted(maps.Keys(slots)) {
		slot := slots[role]
		isTextHidden = isTextHidden || slot.isHidden()
		revision.Slots = append(revision.Slots, slot.toSlot(role))
	}
	if isTextHidden {
		revision.Hidden |= wiki.HiddenText
		revision.Slots = nil
	}
	return revision
}

func (s apiSlot) isHidden() bool { return s.SHA1Hidden || s.TextHidden }

func (s apiSlot) toSlot(role string) wiki.Slot {
	slot := wiki.Slot{Role: role, Model: s.Model, SHA1: s.SHA1, Size: s.Size, Missing: s.Missing || s.TextMissing || s.BadFormat}
	if s.Content != nil && !slot.Missing {
		// Text must not be nil even for a blank page, because nil means that the text is absent.
		slot.Text = wiki.NormalizeLineEnds(append(make([]byte, 0, len(*s.Content)), *s.Content...))
	}
	return slot
}
