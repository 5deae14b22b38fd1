// Package dump reads MediaWiki XML exports and dumps of schemas 0.3 to 0.11 as a stream, with bounded memory.
//
// Start with [Reader], which returns pages and revisions, and skips invalid pages. [File] decompresses its input.
package dump

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// Page is the header of a <page> element.
type Page struct {
	// MainPageURL is the URL of the wiki's main page, or empty if the export has no siteinfo.
	MainPageURL string
	ID          int64
	Title       string
	// IsFragment is set if the dump is sorted by time, so that the page's revisions may be spread over many <page>
	// elements.
	IsFragment bool
}

// Reader reads the pages of an export, of several concatenated exports, or of bare <page> elements, such as one stream
// of a multistream dump.
//
// After a *SkipError, NextPage continues with the next page. Any other error is fatal: all later calls return it.
type Reader struct {
	scanner *scanner
	site    siteInfo

	hasStarted  bool
	inExport    bool
	hasPages    bool
	hasLogItems bool

	page   Page
	inPage bool
	// elementStart is the start of the top-level element being read, or zero between elements.
	elementStart Position
	// pendingRevision is the start tag of a revision whose content is next in the input, or zero.
	pendingRevision tag

	consecutiveSkips int
	fatalErr         error

	freeBuffers chan []byte
}

// errEndOfSequence marks the regular end of the pages, or of a page's revisions. It differs from io.EOF, which the
// underlying reader also returns if the input is truncated.
var errEndOfSequence = errors.New("end of sequence")

// NewReader returns a Reader for xml, which must be decompressed and in UTF-8.
func NewReader(xml io.Reader) *Reader {
	return &Reader{scanner: newScanner(xml), freeBuffers: make(chan []byte, maxFreeBuffers)}
}

// NextPage skips the rest of the current page and returns the next, which has
// a positive ID and a title. It returns io.EOF after the last.
func (r *Reader) NextPage() (Page, error) {
	if r.fatalErr != nil {
		return Page{}, r.fatalErr
	}
	if err := r.advanceToPage(); err != nil {
		return Page{}, r.handleError(err)
	}
	return r.page, nil
}

func (r *Reader) advanceToPage() error {
	for r.inPage {
		revision, err := r.readRevisionTag()
		if err == nil {
			err = r.scanner.skipElement(revision)
		}
		if err != nil && !errors.Is(err, errEndOfSequence) {
			return err
		}
	}
	for {
		r.elementStart = Position{}
		next, err := r.readTopLevelTag()
		if err != nil {
			return err
		}
		r.elementStart = r.scanner.in.getTokenPosition()
		if next.name == "page" && !next.isEnd {
			return r.readPageHeader(next)
		}
		if err := r.readTopLevelElement(next); err != nil {
			return err
		}
	}
}

// readTopLevelTag returns the next tag outside a page.
func (r *Reader) readTopLevelTag() (tag, error) {
	next, err := r.scanner.readTag()
	if !r.hasStarted {
		if err := r.checkFirstTag(next, err); err != nil {
			return tag{}, err
		}
		r.hasStarted = true
	}
	if !errors.Is(err, io.EOF) || r.inExport {
		return next, err
	}
	if r.hasLogItems && !r.hasPages {
		return tag{}, ErrLoggingDump
	}
	return tag{}, errEndOfSequence
}

// checkFirstTag returns an error unless the result of the first readTag starts an export.
func (r *Reader) checkFirstTag(first tag, err error) error {
	_, isReadError := errors.AsType[readError](err)
	switch {
	case isReadError && !errors.Is(err, io.EOF):
		return err
	case isReadError && r.scanner.in.countBytesRead() == 0:
		return fmt.Errorf("%w: it is empty", ErrNotExport)
	case errors.Is(err, errNotUTF8Declaration):
		return fmt.Errorf("%w: %w", ErrNotExport, err)
	case err != nil:
		return ErrNotExport
	case first.isEnd || !slices.Contains([]string{"mediawiki", "page", "logitem"}, first.name):
		return fmt.Errorf("%w: it has %s where <mediawiki> should be", ErrNotExport, first)
	}
	return nil
}

// readTopLevelElement consumes the element of next, which is any tag but <page>.
func (r *Reader) readTopLevelElement(next tag) error {
	switch {
	case next.name == "mediawiki":
		if r.inExport && !next.isEnd {
			r.inExport = false
			r.scanner.unreadTag()
			return errors.New("the export is truncated, and another export follows it")
		}
		r.inExport = !next.isEnd && !next.isSelfClosing
		r.site = siteInfo{}
		return nil
	case next.isEnd:
		return nil // A stray end tag, such as a duplicate </page>, loses no data.
	case next.name == "siteinfo":
		return r.readSiteInfo(next)
	case next.name == "revision":
		return errors.New("<revision> is outside a <page>")
	case next.name == "logitem":
		r.hasLogItems = true
		if err := r.scanner.skipToBoundary(noMaxOffset); !errors.Is(err, io.EOF) {
			return err
		}
		return nil // readTopLevelTag decides whether the input may end here.
	}
	return r.scanner.skipElement(next)
}

// readPageHeader reads up to the page's first revision.
func (r *Reader) readPageHeader(start tag) error {
	_, isFragment := start.lookupAttribute("arvcontinue") // WikiTeam writes this attribute with --xmlrevisions.
	r.page = Page{MainPageURL: r.site.base, IsFragment: isFragment}
	r.inPage = true
	r.hasPages = true
	if start.isSelfClosing {
		return errors.New("the page has no id and no title")
	}
	for r.pendingRevision.name == "" {
		child, isEnd, err := r.readPageChild()
		if err != nil {
			return err
		}
		if isEnd {
			break
		}
		switch child.name {
		case "revision":
			r.pendingRevision = child
		case "title":
			r.page.Title, err = r.scanner.readString(child, maxFieldBytes)
		case "id":
			r.page.ID, err = r.readID(child)
		default:
			err = r.scanner.skipElement(child)
		}
		if err != nil {
			return err
		}
	}
	if r.page.ID <= 0 || r.page.Title == "" {
		return errors.New("the page has no id or no title")
	}
	r.inPage = r.pendingRevision.name != ""
	return nil
}

// readPageChild returns the next child of the current page. WikiTeam's dumps
// can lack </page>, so any boundary tag ends a page too.
func (r *Reader) readPageChild() (child tag, isEnd bool, err error) {
	child, err = r.scanner.readTag()
	if err != nil {
		return tag{}, false, err
	}
	if isBoundary(child.name, child.isEnd) {
		r.scanner.unreadTag()
		return tag{}, true, nil
	}
	return child, child.isEnd, r.scanner.checkNesting(tag{name: "page"}, child)
}

// readRevisionTag returns the start tag of the page's next revision, or errEndOfSequence.
func (r *Reader) readRevisionTag() (tag, error) {
	if pending := r.pendingRevision; pending.name != "" {
		r.pendingRevision = tag{}
		return pending, nil
	}
	for r.inPage {
		child, isEnd, err := r.readPageChild()
		if err != nil {
			return tag{}, err
		}
		switch {
		case isEnd:
			r.inPage = false
			r.consecutiveSkips = 0
		case child.name == "revision":
			return child, nil
		case child.name == "title" || child.name == "id":
			// The revisions that follow would be attributed to the wrong page.
			return tag{}, fmt.Errorf("%s follows a revision, so <page> is missing before it", child)
		default:
			if err := r.scanner.skipElement(child); err != nil {
				return tag{}, err
			}
		}
	}
	return tag{}, errEndOfSequence
}

// readID returns the content of element as an ID, or zero if it is not a number.
func (r *Reader) readID(element tag) (int64, error) {
	text, err := r.scanner.readString(element, maxFieldBytes)
	id, parseErr := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if parseErr != nil {
		id = 0
	}
	return id, err
}
