package wiki

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MainSlot is the role of the slot that holds a page's text.
const MainSlot = "main"

// EmptyTextSHA1 is the hash of a blank text, in the hexadecimal form that the API uses.
const EmptyTextSHA1 = "da39a3ee5e6b4b0d3255bfef95601890afd80709"

// VisibilityFlags is the set of a revision's parts that the wiki has hidden.
type VisibilityFlags uint8

// The parts that can be hidden.
const (
	HiddenText VisibilityFlags = 1 << iota
	HiddenUser
	HiddenComment
)

// Has reports whether any of parts is hidden.
func (f VisibilityFlags) Has(parts VisibilityFlags) bool { return f&parts != 0 }

// Edit is the metadata of a revision.
type Edit struct {
	ID      int64
	Time    int64 // Unix seconds
	User    string
	Comment string
	Minor   bool
	Hidden  VisibilityFlags
}

// Compare orders edits as the wiki does: by time, then by ID. IDs alone are not chronological in an imported history.
func (e Edit) Compare(other Edit) int {
	return cmp.Or(cmp.Compare(e.Time, other.Time), cmp.Compare(e.ID, other.ID))
}

// Revision is one version of a page.
type Revision struct {
	Edit
	// Slots is empty if the text is hidden, or if the wiki cannot load any of the slots.
	Slots []Slot
}

// GetMainText returns the text of the main slot. ok is false if that is hidden or missing.
func (r Revision) GetMainText() (text []byte, ok bool) {
	for _, slot := range r.Slots {
		if slot.Role == MainSlot {
			return slot.Text, slot.Text != nil
		}
	}
	return nil, false
}

// Slot is one of the texts of a revision.
type Slot struct {
	Role  string
	Model string
	// SHA1 is the wiki's hash of the bytes that it stores, which may differ from the bytes that it returns. It may be
	// empty. SHA1 and Size are set only in a revision list.
	SHA1 string
	Size int
	// Text has LF line ends. It is nil in a revision list.
	Text []byte
	// Missing is set when the wiki could not supply the text.
	Missing bool
}

// NormalizeLineEnds converts CRLF and CR to LF in place, and returns the shortened slice. An XML parser does the same
// to an export, so text from the API must be normalized to produce the same git blob.
func NormalizeLineEnds(text []byte) []byte {
	out := text[:0]
	for {
		before, after, found := bytes.Cut(text, []byte{'\r'})
		if !found {
			if len(out) == 0 {
				return text
			}
			return append(out, text...)
		}
		out = append(append(out, before...), '\n')
		text = bytes.TrimPrefix(after, []byte{'\n'})
	}
}

// IsSameTitle reports whether title is one of the spellings of userInput.
func IsSameTitle(userInput, title string) bool {
	return slices.Contains(ListSpellings(userInput), title)
}

// ListSpellings returns the titles that userInput may mean: underscores are equivalent to spaces, and the first letter
// may be in lower case, also after a namespace prefix.
func ListSpellings(userInput string) []string {
	userInput = strings.TrimSpace(strings.ReplaceAll(userInput, "_", " "))
	namespace, name, _ := strings.Cut(userInput, ":")
	return []string{userInput, capitalize(userInput), capitalize(namespace) + ":" + capitalize(name)}
}

func capitalize(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(first)) + s[size:]
}
