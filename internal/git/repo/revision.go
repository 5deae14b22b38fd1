// Package repo reads and writes the git repository of one page. Start with [Repo] for reading, and [Update] for
// writing.
//
// The format is described in docs/repository.md, and must not change: every release must produce the same hashes for
// the same history.
package repo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Revision is the data of a wiki revision that a commit stores.
type Revision struct {
	wiki.Edit
	// Missing is set if the wiki has lost the text of a slot.
	Missing bool
	// Files are the revision's own texts. If a text is hidden or missing, the commit's tree also has the file of an
	// earlier revision, which Files omits.
	Files []File
}

// File is an entry of a tree: the text of a slot, README.md or LICENSE.
type File struct {
	Name string
	Blob plumbing.Hash
}

// Commit is a stored revision.
type Commit struct {
	Revision
	Hash plumbing.Hash
	Tree plumbing.Hash
}

// IsComplete reports whether Files has the text of every slot, so none is hidden or missing.
func (r Revision) IsComplete() bool {
	return !r.Missing && !r.Hidden.Has(wiki.HiddenText)
}

// FindBlob returns the revision's own blob for the slot that the file name represents, and whether there is one.
func (r Revision) FindBlob(name string) (plumbing.Hash, bool) {
	i := slices.IndexFunc(r.Files, func(f File) bool { return isSameSlot(f.Name, name) })
	if i < 0 {
		return plumbing.ZeroHash, false
	}
	return r.Files[i].Blob, true
}

// GetMainBlob returns the revision's own blob for the main slot, or the zero hash if that text is hidden or missing.
func (r Revision) GetMainBlob() plumbing.Hash {
	blob, _ := r.FindBlob(mainFileStem)
	return blob
}

// Canonicalize returns the revision as ParseCommit would read it back: hidden fields are replaced, and characters that git
// would interpret as syntax are removed.
func (r Revision) Canonicalize() Revision {
	r.Time = max(r.Time, 0) // Git does not support dates before 1970.
	r.User = cmp.Or(toSingleLine(angleBracketReplacer.Replace(r.User)), "(unknown)")
	// Without a subject, git would interpret the trailers as the subject.
	r.Comment = cmp.Or(toSingleLine(r.Comment), "(no summary)")
	if r.Hidden.Has(wiki.HiddenUser) {
		r.User = "(hidden)"
	}
	if r.Hidden.Has(wiki.HiddenComment) {
		r.Comment = "(summary hidden)"
	}
	if r.Hidden.Has(wiki.HiddenText) {
		r.Missing = false
		r.Files = nil
	}
	return r
}

// angleBracketReplacer replaces the characters that delimit a commit's email address. They occur in imported user
// names, such as "enwiki>Name".
var angleBracketReplacer = strings.NewReplacer("<", "‹", ">", "›")

// toSingleLine replaces each sequence of line breaks and control characters in s with a space, and trims the result.
func toSingleLine(s string) string {
	isBreak := func(r rune) bool { return unicode.IsControl(r) || r == '\u2028' || r == '\u2029' }
	if strings.ContainsFunc(s, isBreak) {
		s = strings.Join(strings.FieldsFunc(s, isBreak), " ")
	}
	return strings.TrimSpace(s)
}

// mainFileStem is the name of the main slot's file, without its extension.
const mainFileStem = "page"

var extensionByModel = map[string]string{
	"wikitext": ".wiki", "css": ".css", "sanitized-css": ".css", "javascript": ".js", "json": ".json", "Scribunto": ".lua",
}

// GetFileName returns the name of slot's file, which depends on its role and content model.
func GetFileName(slot wiki.Slot) string {
	if slot.Role == wiki.MainSlot && slot.Model == "wikitext" {
		return mainFileStem + ".wiki" // This avoids an allocation in the most common case.
	}
	return getFileStem(slot.Role) + cmp.Or(extensionByModel[slot.Model], ".txt")
}

// getFileStem returns the file name for a slot's role, without an extension. It percent-encodes role, so that the name
// contains no path separator and cannot collide with that of another file.
func getFileStem(role string) string {
	if role == wiki.MainSlot {
		return mainFileStem
	}
	var name strings.Builder
	for _, c := range []byte(role) {
		isSafe := 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_'
		if isSafe && role != mainFileStem {
			name.WriteByte(c)
		} else {
			fmt.Fprintf(&name, "%%%02X", c)
		}
	}
	return name.String()
}

// isSameSlot reports whether the file names a and b represent the same slot role, regardless of the content model.
func isSameSlot(a, b string) bool {
	a, _, _ = strings.Cut(a, ".")
	b, _, _ = strings.Cut(b, ".")
	return a == b
}
