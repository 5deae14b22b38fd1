package dump

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// These limits are far above what a wiki writes, and are documented in docs/import.md. Sizes are in bytes of XML.
const (
	// MaxTextBytes limits the texts of all slots of a revision together. MediaWiki's default is 2 MiB.
	MaxTextBytes = 64 << 20
	// MaxSlotCount limits the slots of a revision. Wikimedia Commons uses two.
	MaxSlotCount = 32

	// maxCommentBytes limits an edit summary. MediaWiki allows 500 characters.
	maxCommentBytes = 64 << 10
	// maxRoleBytes is MediaWiki's own limit. A role becomes a file name.
	maxRoleBytes = 64
	// maxFieldBytes limits every other field. MediaWiki allows 255 bytes for a title or a user name.
	maxFieldBytes = 4 << 10
	// maxMarkupBytes limits a tag with its attributes, an XML comment, and the characters between two elements.
	maxMarkupBytes = 64 << 10
	// maxDepth limits the nesting inside an element that the reader does not use.
	maxDepth = 32

	// maxSkipBytes limits the search for the next page after a limit was exceeded, so that a decompression bomb is not
	// decompressed to its end.
	maxSkipBytes = 256 << 20
	// maxConsecutiveSkips limits the errors that are reported without a valid page between them.
	maxConsecutiveSkips = 1000

	// maxWindowBytes limits the window that a decompressor keeps in memory. WikiTeam uses zstd --long=31, which needs 2
	// GiB.
	maxWindowBytes = 2 << 30
)

// limitError reports input that exceeds one of the limits.
type limitError struct {
	subject, limit string
}

func (e *limitError) Error() string {
	return fmt.Sprintf("%s exceeds the limit of %s", e.subject, e.limit)
}

func newSizeError(subject string, limit uint64) *limitError {
	return &limitError{subject: subject, limit: humanize.IBytes(limit)}
}
