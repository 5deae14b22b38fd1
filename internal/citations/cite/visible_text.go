package cite

import "bytes"

// literalTags are the tags whose content the wiki does not parse, and which therefore contains no citations.
var literalTags = [...]string{"nowiki", "pre", "syntaxhighlight", "source", "math"}

// stripper traverses wikitext in the same way as MediaWiki's preprocessor.
type stripper struct {
	text  []byte
	out   *scanner
	inRef bool
	// commentEnd is the result of the last search for "-->", and unclosed is set for each of literalTags that has no
	// closing tag. They prevent quadratic time on a text with many opening tags.
	commentEnd int
	unclosed   [len(literalTags)]bool
}

// writeVisibleText writes wikitext to out, without its comments, the content of its literal tags, and the names of its
// references.
func writeVisibleText(out *scanner, wikitext []byte) {
	s := stripper{text: wikitext, out: out}
	visibleStart := 0
	for offset := 0; ; {
		next := bytes.IndexByte(wikitext[offset:], '<')
		if next < 0 {
			out.write(wikitext[visibleStart:])
			return
		}
		offset += next
		out.write(wikitext[visibleStart:offset])
		visibleStart = s.skipMarkup(offset)
		offset = max(visibleStart, offset+1)
	}
}

// skipMarkup returns the end of the markup to omit at offset, where the text has a "<". It returns offset if nothing is
// omitted.
func (s *stripper) skipMarkup(offset int) int {
	rest := s.text[offset+1:]
	switch {
	case hasPrefixFold(rest, "!--"):
		return s.skipComment(offset + len("<!--"))
	case hasPrefixFold(rest, "/ref"):
		s.inRef = false
	case hasPrefixFold(rest, "ref"):
		// Omit the attributes. A reference is often named after an identifier, and keeps that name when it is changed
		// to cite another work.
		if length, isSelfClosing := measureOpeningTag(rest, "ref"); length > 0 {
			s.inRef = s.inRef || !isSelfClosing
			s.out.write([]byte("<ref>"))
			return offset + 1 + length
		}
	default:
		for i, name := range literalTags {
			if length, isSelfClosing := measureOpeningTag(rest, name); length > 0 {
				return s.skipLiteral(i, offset, offset+1+length, isSelfClosing)
			}
		}
	}
	return offset
}

// measureOpeningTag returns the length of the opening tag at the start of text, which follows a "<". length is zero
// unless the tag has the given name.
func measureOpeningTag(text []byte, name string) (length int, isSelfClosing bool) {
	if !hasPrefixFold(text, name) || isWordByte(byteAt(text, len(name))) {
		return 0, false
	}
	end := bytes.IndexByte(text[:min(len(text), maxContextBytes)], '>')
	if bytes.IndexByte(text[:max(end, 0)], '<') >= 0 {
		return 0, false // The ">" belongs to a later tag.
	}
	return end + 1, byteAt(text, end-1) == '/'
}

// skipComment returns the end of the comment whose content starts at from. It writes no separator, so the text on both
// sides is joined. An unclosed comment extends to the end of the text, or of its enclosing reference.
func (s *stripper) skipComment(from int) int {
	if s.commentEnd < from {
		s.commentEnd = len(s.text)
		if i := bytes.Index(s.text[from:], []byte("-->")); i >= 0 {
			s.commentEnd = from + i + len("-->")
		}
	}
	if s.inRef {
		if start, _ := findClosingTag(s.text[:s.commentEnd], from, "ref"); start >= 0 {
			return start
		}
	}
	return s.commentEnd
}

// skipLiteral returns the end of the element of literalTags[tagIndex] that starts at offset.
func (s *stripper) skipLiteral(tagIndex, offset, contentStart int, isSelfClosing bool) int {
	start, end := contentStart, contentStart
	if !isSelfClosing && !s.unclosed[tagIndex] {
		start, end = findClosingTag(s.text, contentStart, literalTags[tagIndex])
		s.unclosed[tagIndex] = start < 0
	}
	switch {
	case !isSelfClosing && s.unclosed[tagIndex]:
		return offset // The wiki renders an unclosed tag as text.
	case literalTags[tagIndex] == "nowiki" && endsInIdentifierParameter(s.out.text):
		// Editors use nowiki to escape the brackets in a DOI.
		s.out.write(s.text[contentStart:start])
	default:
		s.out.write([]byte(" "))
	}
	return end
}

// findClosingTag returns the bounds of the first closing tag called name at or after from, or -1 and -1.
func findClosingTag(text []byte, from int, name string) (start, end int) {
	for {
		i := bytes.Index(text[from:], []byte("</"))
		if i < 0 {
			return -1, -1
		}
		from += i + len("</")
		if hasPrefixFold(text[from:], name) {
			if rest := skipPrefixes(text[from+len(name):], " ", "\n", "\t"); byteAt(rest, 0) == '>' {
				return from - len("</"), len(text) - len(rest) + 1
			}
		}
	}
}

// endsInIdentifierParameter reports whether text ends inside a parameter or a template that is named after an
// identifier type.
func endsInIdentifierParameter(text []byte) bool {
	text = text[max(len(text)-maxContextBytes, 0):]
	pipeIndex := bytes.LastIndexByte(text, '|')
	if pipeIndex < 0 || bytes.Contains(text[pipeIndex:], []byte("}}")) {
		return false
	}
	name, _, isNamedParameter := bytes.Cut(text[pipeIndex+1:], []byte("="))
	if !isNamedParameter {
		name = text[bytes.LastIndexByte(text[:pipeIndex], '{')+1 : pipeIndex]
	}
	name = skipPrefixes(bytes.TrimSpace(name), "cite ")
	_, isLabel := findLabel(name)
	return isLabel || bytes.EqualFold(name, []byte("doi"))
}
