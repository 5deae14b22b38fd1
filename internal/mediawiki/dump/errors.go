package dump

import (
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
)

// The messages of these errors, and of all other fatal errors of this package, complete a sentence that starts with the
// file's name.
var (
	// ErrNotExport is returned for input that does not start with an element of an export.
	ErrNotExport = errors.New("is not a MediaWiki XML export")
	// ErrLoggingDump is returned for a dump that has log entries and no pages.
	ErrLoggingDump = errors.New("is a logging dump, which has log entries and no page text; " +
		"import the wiki's pages-meta-history dump instead")
	// ErrTruncated is returned for an export that ends before its closing tag.
	ErrTruncated = errors.New("is truncated")
)

// SkipError reports an invalid part of an export, after which reading continues.
// If the part is a page, the revisions that were returned for it must be discarded.
type SkipError struct {
	// Title is empty if the part is not a page, or if its title was not read.
	Title string
	// Start is where the part begins, and End where reading continues.
	Start, End Position
	// Position is the start of the tag or text that caused Err.
	Position Position
	Err      error
}

func (e *SkipError) Error() string {
	return fmt.Sprintf("skipped from line %d to line %d of the XML: at %s: %v", e.Start.Line, e.End.Line, e.Position, e.Err)
}

func (e *SkipError) Unwrap() error { return e.Err }

// handleError converts an internal error to io.EOF, a *SkipError or a fatal error.
func (r *Reader) handleError(err error) error {
	if errors.Is(err, errEndOfSequence) {
		return io.EOF
	}
	if !errors.Is(err, ErrNotExport) && !errors.Is(err, ErrLoggingDump) {
		err = r.skipInvalidPart(err)
	}
	if _, isSkip := errors.AsType[*SkipError](err); !isSkip {
		r.fatalErr = err
	}
	return err
}

// skipInvalidPart advances to the next boundary tag, and returns a *SkipError. It returns a fatal error if reading
// cannot continue.
func (r *Reader) skipInvalidPart(cause error) error {
	in := r.scanner.in
	skip := &SkipError{Start: r.elementStart, Position: in.getTokenPosition(), Err: cause}
	if skip.Start == (Position{}) {
		skip.Start = skip.Position
	}
	if r.inPage {
		skip.Title = r.page.Title
	}

	maxOffset := int64(noMaxOffset)
	if _, isLimit := errors.AsType[*limitError](cause); isLimit {
		maxOffset = in.getOffset() + maxSkipBytes
	}
	err := r.scanner.skipToBoundary(maxOffset)
	if readErr, isReadError := errors.AsType[readError](cause); isReadError {
		if err != nil || !r.hasStarted {
			return r.wrapReadError(readErr.error)
		}
		skip.Err = errors.New("a tag or an XML comment is not terminated")
	}
	if errors.Is(err, errTooLong) {
		return fmt.Errorf("cannot be read %s, at %s of its XML: %w, and no page starts in the next %s",
			r.describeLocation(), skip.Position, cause, humanize.IBytes(maxSkipBytes))
	}
	r.consecutiveSkips++
	if r.consecutiveSkips > maxConsecutiveSkips {
		return fmt.Errorf("cannot be read from %s of its XML: the number of consecutive invalid pages exceeds the limit of %d",
			skip.Start, maxConsecutiveSkips)
	}

	// If the input has ended, the next read reports that.
	skip.End = in.getTokenPosition()
	r.inPage = false
	r.pendingRevision = tag{}
	return skip
}

func (r *Reader) wrapReadError(err error) error {
	size := r.scanner.in.countBytesRead()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w %s, after %d bytes of XML", ErrTruncated, r.describeLocation(), size)
	}
	return fmt.Errorf("cannot be read %s, after %d bytes of XML: %w", r.describeLocation(), size, err)
}

func (r *Reader) describeLocation() string {
	switch {
	case !r.hasPages:
		return "before its first page"
	case r.page.Title == "":
		return "at a page whose title was not read"
	case r.inPage:
		return fmt.Sprintf("inside the page %q", r.page.Title)
	}
	return fmt.Sprintf("after the page %q", r.page.Title)
}
