package dump

import (
	"cmp"
	"crypto/sha1"
	"slices"
	"strings"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// A <text> element without content means a blank page, hidden text or missing text. This file distinguishes the three.

// emptySHA1Base36 is wiki.EmptyTextSHA1 in the form of MediaWiki's exports. WikiTeam's dumps use the API's hexadecimal
// form.
const emptySHA1Base36 = "phoiac9h4m842xq45sp7s6u21eteeq1"

func (e *revisionElement) toRevision() Revision {
	revision := Revision{Edit: e.Edit}
	if slices.ContainsFunc(e.slots, e.isHidden) {
		revision.Hidden |= wiki.HiddenText
		return revision
	}
	revision.Slots = make([]wiki.Slot, len(e.slots))
	revision.SHA1s = make([]string, len(e.slots))
	for i, slot := range e.slots {
		revision.SHA1s[i] = slot.textTag.getAttribute("sha1")
		if len(e.slots) == 1 {
			revision.SHA1s[i] = cmp.Or(revision.SHA1s[i], e.sha1)
		}
		revision.Slots[i] = wiki.Slot{Role: slot.role, Model: slot.model, Text: slot.text, Missing: e.isMissing(slot)}
		revision.MayBeHidden = revision.MayBeHidden || isDeleted(slot.textTag)
	}
	return revision
}

// isHidden reports whether it is certain that the wiki hides the slot's text.
// WikiTeam also writes deleted="deleted" for a text that it could not fetch.
func (e *revisionElement) isHidden(slot slotElement) bool {
	switch {
	case !isDeleted(slot.textTag):
		return false
	case len(slot.text) > 0:
		return true // The exporter could fetch the text, so the attribute can only mean that it is hidden.
	case e.hasSHA1:
		return e.sha1 == "" // A wiki omits the hash of a hidden text.
	}
	// WikiTeam omits <sha1> if the wiki has no hash, and then writes bytes as the only other attribute.
	// MediaWiki omits <sha1> only in old schemas, whose hidden texts have no bytes attribute.
	return slot.textTag.getAttribute("bytes") == "" || slot.textTag.getAttribute("sha1") != ""
}

// isMissing reports whether the export lacks the text of a slot that is not hidden.
func (e *revisionElement) isMissing(slot slotElement) bool {
	if len(slot.text) > 0 {
		return false
	}
	if slot.textTag.name == "" || isDeleted(slot.textTag) {
		return true
	}
	// A stub dump has a reference to the text, and a wiki that cannot load a text still reports its size.
	size := slot.textTag.getAttribute("bytes")
	if size != "0" && cmp.Or(size, slot.textTag.getAttribute("id"), slot.textTag.getAttribute("location")) != "" {
		return true
	}
	// A wiki that has neither the text nor its size exports the size as 0. Only the hash then distinguishes a missing
	// text from an empty one.
	if hash := slot.textTag.getAttribute("sha1"); hash != "" {
		return !isEmptyTextHash(hash)
	}
	if e.sha1 == "" {
		return false
	}
	if len(e.slots) == 1 {
		return !isEmptyTextHash(e.sha1)
	}
	combined, ok := e.combineSlotHashes()
	return ok && combined != e.sha1
}

func isEmptyTextHash(hash string) bool {
	return strings.EqualFold(hash, emptySHA1Base36) || strings.EqualFold(hash, wiki.EmptyTextSHA1)
}

// combineSlotHashes returns the hash that MediaWiki computes for a revision with these slots, assuming that the slots
// without text are blank. It returns false if a slot with text has no hash.
func (e *revisionElement) combineSlotHashes() (combined string, ok bool) {
	byRole := slices.SortedFunc(slices.Values(e.slots), func(a, b slotElement) int { return strings.Compare(a.role, b.role) })
	for i, slot := range byRole {
		hash := slot.textTag.getAttribute("sha1")
		if hash == "" && len(slot.text) > 0 {
			return "", false
		}
		hash = cmp.Or(hash, emptySHA1Base36)
		if i == 0 {
			combined = hash
			continue
		}
		combined = formatBase36(sha1.Sum([]byte(combined + hash)))
	}
	return combined, true
}
