package dump

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// noMaxOffset is the maxOffset that lets a skip continue to the end of the input.
const noMaxOffset = math.MaxInt64

var errNotUTF8Declaration = errors.New("MediaWiki exports are in UTF-8")

// tag is a start tag or an end tag. The zero value stands for other markup, such as a comment.
type tag struct {
	// name has no namespace prefix.
	name          string
	attributes    []xml.Attr
	isEnd         bool
	isSelfClosing bool
}

func (t tag) String() string {
	if t.isEnd {
		return fmt.Sprintf("</%.40s>", t.name)
	}
	return fmt.Sprintf("<%.40s>", t.name)
}

func (t tag) lookupAttribute(name string) (value string, found bool) {
	for _, attribute := range t.attributes {
		if attribute.Name.Local == name {
			return attribute.Value, true
		}
	}
	return "", false
}

// getAttribute returns the value of the attribute name, or "" if the tag does not have it.
func (t tag) getAttribute(name string) string {
	value, _ := t.lookupAttribute(name)
	return value
}

// isBoundary reports whether a tag occurs only at the top level of an export. Such a tag ends all open elements, and
// reading can resume there after an error.
func isBoundary(name string, isEnd bool) bool {
	return name == "mediawiki" || !isEnd && (name == "page" || name == "siteinfo")
}

// scanner splits XML into tags and texts, within the limits. It keeps no stack
// of open elements, so it can resume anywhere after an error.
type scanner struct {
	in *inputBuffer
	// decoder receives only markup, one token at a time.
	decoder *xml.Decoder
	// rescanEnd is the offset up to which the input is being scanned for the second time.
	rescanEnd int64
	// fieldBuffer is reused by readString.
	fieldBuffer []byte
}

func newScanner(reader io.Reader) *scanner {
	in := &inputBuffer{reader: reader}
	return &scanner{in: in, decoder: newDecoder(in)}
}

func newDecoder(in *inputBuffer) *xml.Decoder {
	decoder := xml.NewDecoder(in)
	decoder.CharsetReader = func(charset string, in io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(charset), "utf") {
			return in, nil // File.Decompress has already converted UTF-16.
		}
		return nil, errNotUTF8Declaration
	}
	return decoder
}

// readMarkup reads the token that starts at the next byte, which is '<'.
func (s *scanner) readMarkup() (tag, error) {
	s.in.tokenStart = s.in.next
	token, err := s.decoder.RawToken()
	if err != nil {
		return tag{}, s.resetAfterError(err)
	}
	switch token := token.(type) {
	case xml.StartElement:
		start := tag{name: token.Name.Local, attributes: token.Attr, isSelfClosing: s.in.buffer[s.in.next-2] == '/'}
		if start.isSelfClosing {
			_, err = s.decoder.RawToken() // Discard the end tag that the decoder synthesizes.
		}
		return start, err
	case xml.EndElement:
		return tag{name: token.Name.Local, isEnd: true}, nil
	case xml.Directive:
		// The decoder accepts anything after "<!", which could be the next page.
		if !bytes.HasPrefix(bytes.ToUpper(token), []byte("DOCTYPE")) {
			return tag{}, s.resetAfterError(errors.New("<! starts neither a comment nor a CDATA section"))
		}
	}
	return tag{}, nil
}

// resetAfterError makes the scanner usable after invalid markup, and returns the error to report.
func (s *scanner) resetAfterError(err error) error {
	if s.in.isExhausted() {
		// The decoder may report the last bytes as a syntax error.
		err = readError{s.in.err}
		if errors.Is(err, io.EOF) {
			err = readError{io.ErrUnexpectedEOF}
		}
	} else if syntaxErr, ok := errors.AsType[*xml.SyntaxError](err); ok {
		err = fmt.Errorf("%.200s", syntaxErr.Msg) // The decoder's line number is dropped, because it does not count the lines of texts.
	}
	s.decoder = newDecoder(s.in)

	// The token may have consumed the start of a page. No byte is scanned a third time, so the cost stays linear.
	if s.in.getTokenPosition().Offset >= s.rescanEnd {
		s.rescanEnd = s.in.getOffset()
		s.in.next = s.in.tokenStart + 1
	} else {
		s.in.next = max(s.in.next-1, s.in.tokenStart+1)
	}
	return err
}

// unreadTag moves back to the start of the tag that was just read.
func (s *scanner) unreadTag() { s.in.next = s.in.tokenStart }

// readTag returns the next tag, where no character data is expected before it.
// Printable characters, such as a warning from PHP, are ignored.
func (s *scanner) readTag() (tag, error) {
	for {
		characters, err := s.in.readUntil("<", maxMarkupBytes)
		if errors.Is(err, errTooLong) {
			return tag{}, newSizeError("the text between two elements", maxMarkupBytes)
		}
		if err != nil {
			return tag{}, err
		}
		if slices.ContainsFunc(characters, isControlByte) {
			return tag{}, errors.New("there is binary data between two elements")
		}
		if next, err := s.readMarkup(); err != nil || next.name != "" {
			return next, err
		}
	}
}

func isControlByte(b byte) bool { return b < ' ' && b != '\n' && b != '\t' && b != '\r' }

// checkNesting returns an error unless next is a child or the end tag of parent.
func (s *scanner) checkNesting(parent, next tag) error {
	if isBoundary(next.name, next.isEnd) {
		s.unreadTag()
	} else if !next.isEnd || next.name == parent.name {
		return nil
	}
	return fmt.Errorf("%s is not closed before %s", parent, next)
}

// readChildren calls readChild for each child of parent. readChild must consume the child to its end.
func (s *scanner) readChildren(parent tag, readChild func(child tag) error) error {
	if parent.isSelfClosing {
		return nil
	}
	for {
		next, err := s.readTag()
		if err != nil {
			return err
		}
		if err := s.checkNesting(parent, next); err != nil || next.isEnd {
			return err
		}
		if err := readChild(next); err != nil {
			return err
		}
	}
}

// readText appends the content of element to out, and consumes its end tag.
// It returns errTooLong if the content takes more than limit bytes of XML.
func (s *scanner) readText(element tag, out []byte, limit int) ([]byte, error) {
	if element.isSelfClosing {
		return out, nil
	}
	hasCDATA, hasCharacters := false, false
	for {
		raw, err := s.in.readUntil("<", limit)
		if err != nil {
			return nil, err
		}
		if out, err = appendText(out, raw); err != nil {
			return nil, err
		}
		limit -= len(raw)
		isBlank := len(bytes.TrimSpace(raw)) == 0
		hasCharacters = hasCharacters || !isBlank

		// In MediaWiki's output the end tag comes next, but another exporter may have written a CDATA section.
		if s.isAtCDATA() {
			if raw, err = s.readCDATA(limit, isBlank); err != nil {
				return nil, err
			}
			if out, err = appendCDATA(out, raw); err != nil {
				return nil, err
			}
			limit -= len(cdataStart) + len(raw)
			hasCDATA = true
			continue
		}
		if err := s.readEndTag(element); err != nil {
			return nil, err
		}
		if hasCDATA && hasCharacters {
			return out, checkMixedContent(element, out)
		}
		return out, nil
	}
}

// readEndTag consumes the markup at the next byte, which must be the end tag of element.
func (s *scanner) readEndTag(element tag) error {
	if err := s.rejectComment(element); err != nil {
		return err
	}
	next, err := s.readMarkup()
	if err != nil {
		return err
	}
	if err := s.checkNesting(element, next); err != nil || next.isEnd {
		return err
	}
	return fmt.Errorf("%s contains the unescaped tag %s", element, next)
}

// rejectComment returns an error if the markup at the next byte is a comment, a directive or a processing instruction.
// In a text, that is wikitext which was not escaped. It is not consumed, because it may end in another page.
func (s *scanner) rejectComment(element tag) error {
	if start := string(s.in.peek(2)); start == "<!" || start == "<?" {
		s.in.tokenStart = s.in.next
		return fmt.Errorf("%s contains the unescaped markup %q", element, s.in.peek(len("<!--")))
	}
	return nil
}

// readString returns the content of element, and consumes its end tag.
func (s *scanner) readString(element tag, limit int) (string, error) {
	text, err := s.readText(element, s.fieldBuffer[:0], limit)
	if errors.Is(err, errTooLong) {
		return "", newSizeError(element.String(), uint64(limit))
	}
	s.fieldBuffer = text
	return string(text), err
}

// skipElement consumes element to its end. Its texts, such as an uploaded file, may have any size.
func (s *scanner) skipElement(element tag) error { return s.skipNested(element, 1) }

func (s *scanner) skipNested(element tag, depth int) error {
	if depth > maxDepth {
		return &limitError{subject: "the nesting of elements", limit: fmt.Sprintf("%d levels", maxDepth)}
	}
	if element.isSelfClosing {
		return nil
	}
	for {
		if err := s.skipCharacters(noMaxOffset); err != nil {
			return err
		}
		if element.name == "text" || element.name == "comment" {
			return s.readEndTag(element)
		}
		next, err := s.readMarkup()
		if err != nil {
			return err
		}
		if err := s.checkNesting(element, next); err != nil || next.isEnd {
			return err
		}
		if next.name != "" {
			if err := s.skipNested(next, depth+1); err != nil {
				return err
			}
		}
	}
}

// skipCharacters discards character data and CDATA sections up to the next markup.
func (s *scanner) skipCharacters(maxOffset int64) error {
	for {
		startOffset := s.in.getOffset()
		if err := s.in.skipUntil("<", maxOffset); err != nil || !s.isAtCDATA() {
			return err
		}
		_, err := s.readCDATA(MaxTextBytes, s.in.getOffset() == startOffset)
		if errors.Is(err, errTooLong) {
			err = s.in.skipUntil(cdataEnd, maxOffset)
		}
		if err != nil {
			return err
		}
	}
}

// skipToBoundary discards the input before the next boundary tag, without parsing it.
// It returns errTooLong when it has passed maxOffset.
func (s *scanner) skipToBoundary(maxOffset int64) error {
	const lookaheadBytes = 32 // This is enough for the longest boundary tag with a namespace prefix.
	for {
		err := s.skipCharacters(maxOffset)
		if errors.Is(err, errUnescapedCDATA) {
			continue
		}
		if err != nil || startsWithBoundary(s.in.peek(lookaheadBytes)) {
			return err
		}
		s.in.next++
	}
}

// startsWithBoundary reports whether markup, which starts with '<', starts with a boundary tag.
func startsWithBoundary(markup []byte) bool {
	markup, isEnd := bytes.CutPrefix(markup[1:], []byte("/"))
	nameStart := 0
	for i, b := range markup {
		switch b {
		case ':':
			nameStart = i + 1
		case '>', ' ', '\n', '\t', '\r':
			return isBoundary(string(markup[nameStart:i]), isEnd)
		case '<':
			return false
		}
	}
	return false
}
