package dump

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
)

// MediaWiki never writes CDATA sections. One in an export was either written by another exporter, or is a page's own
// "<![CDATA[" that a faulty exporter has not escaped.

const (
	cdataStart = "<![CDATA["
	cdataEnd   = "]]>"
)

var errUnescapedCDATA = errors.New("an unescaped " + cdataStart + " is not terminated in its element")

// isAtCDATA reports whether the markup at the next byte is a CDATA section.
func (s *scanner) isAtCDATA() bool {
	return string(s.in.peek(2)) == "<!" && string(s.in.peek(len(cdataStart))) == cdataStart
}

// readCDATA consumes the section at the next byte, and returns its content, which is valid until the next read.
// followsMarkup is set if no character data precedes the section. After errUnescapedCDATA only
// the first byte has been consumed, so the pages inside the apparent section can still be read.
func (s *scanner) readCDATA(limit int, followsMarkup bool) ([]byte, error) {
	section, err := s.in.readUntil(cdataEnd, limit)
	if err != nil {
		if buffered, _, _ := bytes.Cut(s.in.buffer[s.in.next:], []byte(cdataEnd)); closesOuterElement(buffered) {
			s.in.next++
			return nil, errUnescapedCDATA
		}
		return nil, err
	}
	size := len(section)
	s.in.next += len(cdataEnd)
	precedesMarkup := string(s.in.peek(1)) == "<"
	section = s.in.buffer[s.in.tokenStart:][:size] // The call of peek may have reallocated the buffer.
	// A section that is an element's whole content may quote any XML.
	isWholeContent := followsMarkup && precedesMarkup
	if !isWholeContent && closesOuterElement(section) {
		s.in.next = s.in.tokenStart + 1
		return nil, errUnescapedCDATA
	}
	return section[len(cdataStart):], nil
}

// closesOuterElement reports whether section has the end tag of a revision or a page without its start tag.
func closesOuterElement(section []byte) bool {
	for _, name := range []string{"revision", "page"} {
		if before, _, found := bytes.Cut(section, []byte("</"+name+">")); found && !bytes.Contains(before, []byte("<"+name)) {
			return true
		}
	}
	return false
}

// checkMixedContent verifies a text that has both CDATA and character data against its bytes attribute, if it has one.
func checkMixedContent(element tag, text []byte) error {
	if size, err := strconv.Atoi(element.getAttribute("bytes")); err == nil && size != len(text) {
		return fmt.Errorf("%s contains an unescaped CDATA section: it has %d bytes, and its bytes attribute is %d",
			element, len(text), size)
	}
	return nil
}
