package dump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// These limits bound the free list of text buffers that a Reader reuses.
const (
	maxFreeBuffers     = 64
	maxFreeBufferBytes = 4 << 20
)

// Revision is a revision from an export. It has a positive ID and a timestamp, and its slots have distinct roles.
type Revision struct {
	wiki.Revision
	// MayBeHidden is set if the export does not show whether the text is hidden or could not be fetched. The text is
	// then marked as missing, not as hidden.
	MayBeHidden bool
	// SHA1s holds the export's hash for each of Slots, in a form that MatchesSHA1 accepts, or "" if there is none.
	SHA1s []string
}

// NextRevision returns the next revision of the current page, in the file's order, or io.EOF after the last.
func (r *Reader) NextRevision() (Revision, error) {
	if r.fatalErr != nil {
		return Revision{}, r.fatalErr
	}
	revision, err := r.readRevision()
	if err != nil {
		return Revision{}, r.handleError(err)
	}
	return revision, nil
}

// Recycle makes the text buffers of revision available for reuse. The caller must not use them afterwards. It is safe
// for concurrent use.
func (r *Reader) Recycle(revision Revision) {
	for _, slot := range revision.Slots {
		if slot.Text == nil || cap(slot.Text) > maxFreeBufferBytes {
			continue
		}
		select {
		case r.freeBuffers <- slot.Text[:0]:
		default:
		}
	}
}

// TakeFreeBuffer returns an empty buffer that Recycle has received, or nil if there is none.
func (r *Reader) TakeFreeBuffer() []byte {
	select {
	case buffer := <-r.freeBuffers:
		return buffer
	default:
		return nil
	}
}

// revisionElement is the content of a <revision>. Its fields can come in any order, so it is interpreted at its end.
type revisionElement struct {
	wiki.Edit
	hasTime bool
	// slots starts with the main slot.
	slots []slotElement
	// textSize is the total size of the texts so far, in bytes of XML.
	textSize int
	// sha1 is the content of <sha1>, and hasSHA1 is set even if that is empty.
	sha1    string
	hasSHA1 bool
}

// slotElement holds the fields of a slot, and the attributes of its <text>.
type slotElement struct {
	role, model string
	text        []byte
	// textTag is zero if there is no <text>.
	textTag tag
}

func (r *Reader) readRevision() (Revision, error) {
	start, err := r.readRevisionTag()
	if err != nil {
		return Revision{}, err
	}
	element := revisionElement{slots: []slotElement{{role: wiki.MainSlot}}}
	err = r.scanner.readChildren(start, func(field tag) error { return r.readRevisionField(field, &element) })
	if err != nil {
		return Revision{}, err
	}
	if main := &element.slots[0]; main.model == "" {
		main.model = r.site.inferModel(r.page.Title)
	}
	revision := element.toRevision()
	if revision.ID <= 0 {
		return Revision{}, errors.New("the page has a revision without an id")
	}
	if !element.hasTime {
		return Revision{}, fmt.Errorf("revision %d has no valid timestamp", revision.ID)
	}
	return revision, checkRoles(revision)
}

func checkRoles(revision Revision) error {
	for i, slot := range revision.Slots {
		hasSameRole := func(other wiki.Slot) bool { return other.Role == slot.Role }
		if slot.Role == "" || slices.ContainsFunc(revision.Slots[:i], hasSameRole) {
			return fmt.Errorf("revision %d has a slot with the empty or duplicate role %q", revision.ID, slot.Role)
		}
	}
	return nil
}

func (r *Reader) readRevisionField(field tag, revision *revisionElement) (err error) {
	switch field.name {
	case "id":
		revision.ID, err = r.readID(field)
	case "timestamp":
		var text string
		text, err = r.scanner.readString(field, maxFieldBytes)
		timestamp, parseErr := time.Parse(time.RFC3339, strings.TrimSpace(text))
		revision.Time, revision.hasTime = timestamp.Unix(), parseErr == nil
	case "minor":
		revision.Minor = true
		return r.scanner.skipElement(field)
	case "comment":
		if isDeleted(field) {
			revision.Hidden |= wiki.HiddenComment
			return r.scanner.skipElement(field)
		}
		revision.Comment, err = r.scanner.readString(field, maxCommentBytes)
	case "contributor":
		return r.readContributor(field, revision)
	case "sha1":
		var text string
		text, err = r.scanner.readString(field, maxFieldBytes)
		revision.sha1, revision.hasSHA1 = strings.TrimSpace(text), true
	case "content":
		return r.readExtraSlot(field, revision)
	default:
		return r.readSlotField(field, revision, &revision.slots[0])
	}
	return err
}

func (r *Reader) readContributor(contributor tag, revision *revisionElement) error {
	if isDeleted(contributor) {
		revision.Hidden |= wiki.HiddenUser
		return r.scanner.skipElement(contributor)
	}
	return r.scanner.readChildren(contributor, func(field tag) error {
		if field.name != "username" && field.name != "ip" {
			return r.scanner.skipElement(field)
		}
		name, err := r.scanner.readString(field, maxFieldBytes)
		revision.User = cmp.Or(revision.User, name)
		return err
	})
}

func (r *Reader) readExtraSlot(content tag, revision *revisionElement) error {
	if len(revision.slots) == MaxSlotCount {
		return &limitError{subject: "a revision", limit: fmt.Sprintf("%d slots", MaxSlotCount)}
	}
	var slot slotElement
	err := r.scanner.readChildren(content, func(field tag) error { return r.readSlotField(field, revision, &slot) })
	revision.slots = append(revision.slots, slot)
	return err
}

func (r *Reader) readSlotField(field tag, revision *revisionElement, slot *slotElement) (err error) {
	switch field.name {
	case "role":
		slot.role, err = r.scanner.readString(field, maxRoleBytes)
	case "model":
		slot.model, err = r.scanner.readString(field, maxFieldBytes)
	case "text":
		return r.readSlotText(field, revision, slot)
	default:
		return r.scanner.skipElement(field)
	}
	return err
}

func (r *Reader) readSlotText(field tag, revision *revisionElement, slot *slotElement) error {
	if slot.textTag.name != "" {
		return errors.New("a slot has two <text> elements")
	}
	var buffer []byte
	if !field.isSelfClosing {
		buffer = r.TakeFreeBuffer()
	}
	startOffset := r.scanner.in.getOffset()
	text, err := r.scanner.readText(field, buffer, MaxTextBytes-revision.textSize)
	if errors.Is(err, errTooLong) {
		return newSizeError("the text of a revision", MaxTextBytes)
	}
	revision.textSize += int(r.scanner.in.getOffset() - startOffset)
	slot.text = wiki.NormalizeLineEnds(text) // This second pass normalizes line ends that were written as "&#13;".
	slot.textTag = field
	return err
}

func isDeleted(element tag) bool { return element.getAttribute("deleted") != "" }
