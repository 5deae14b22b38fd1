package cite

import (
	"bytes"
	"unicode/utf8"
)

// label is a name that precedes an identifier: a template parameter, a template name, an interwiki prefix, or a word in
// prose.
type label struct {
	read func(s *scanner, v value)
	// markupOnly is set for a label that is ignored in prose, because it is an ordinary word or is too short.
	markupOnly bool
	// skipsValidation is set for a label that marks an ISBN as misprinted.
	skipsValidation bool
}

// value is the text after a label, up to maxContextBytes.
type value struct {
	text []byte
	// asWritten is set if the editor has marked the identifier as exempt from validation.
	asWritten bool
	// inProse is set if the label and the value are not part of a template or link.
	inProse bool
}

// labels are rarely translated, so they are recognized in any template.
var labels = map[string]label{
	"pmid":             {read: (*scanner).readPMID},
	"pmc":              {read: (*scanner).readPMC},
	"pmcid":            {read: (*scanner).readPMC},
	"arxiv":            {read: (*scanner).readArXiv},
	"eprint":           {read: (*scanner).readArXiv, markupOnly: true},
	"bibcode":          {read: (*scanner).readBibcode},
	"hdl":              {read: (*scanner).readHandle, markupOnly: true},
	"isbn":             {read: (*scanner).readISBNs},
	"isbnt":            {read: (*scanner).readISBNs},
	"eisbn":            {read: (*scanner).readISBNs},
	"booksources":      {read: (*scanner).readISBNs},
	"شابک":             {read: (*scanner).readISBNs},
	"ردمك":             {read: (*scanner).readISBNs},
	"sbn":              {read: (*scanner).readSBN},
	"isbnformalfalsch": {read: (*scanner).readISBNs, markupOnly: true, skipsValidation: true},
	"isbndefekt":       {read: (*scanner).readISBNs, markupOnly: true, skipsValidation: true},
	"isbn erroné":      {read: (*scanner).readISBNs, markupOnly: true, skipsValidation: true},
}

const maxLabelBytes = len("isbnformalfalsch")

func findLabel(name []byte) (label, bool) {
	var folded [maxLabelBytes]byte
	if len(name) > len(folded) {
		return label{}, false
	}
	for i, c := range name {
		folded[i] = toLower(c)
	}
	l, ok := labels[string(folded[:len(name)])]
	return l, ok
}

// spaces are the strings that may separate a label from its value. They include the end of a link or of italics around
// the label.
var spaces = []string{" ", "\t", "&nbsp;", "&#160;", "\u00a0", "\u202f", "\u2009", "\u200e", "\u200f", "{{nbsp}}", "]]", "''"}

// readLabel reads the label that contains offset, and the value after it. It returns zero, so scanning resumes at the
// next byte.
func (s *scanner) readLabel(offset int) int {
	start, end := s.findWordBounds(offset)
	l, ok := findLabel(s.text[start:end])
	if !ok {
		return 0
	}
	preceding, rest := bytes.TrimRight(s.getTextBefore(start), " \t\n:"), s.getTextAfter(end)
	// Parameters and templates may be numbered, as in isbn13 and ISBN2.
	delimiter := bytes.TrimSpace(rest[min(countLeading(rest, isDigit), 2):])
	v := value{asWritten: l.skipsValidation}
	opening := byteAt(preceding, len(preceding)-1)
	switch {
	case byteAt(delimiter, 0) == '=' && (opening == '|' || !l.markupOnly): // |isbn=VALUE
		v.text = delimiter[1:]
		v.inProse = opening != '|'
	case byteAt(delimiter, 0) == '|' && // {{isbn|VALUE}} or [[isbn|VALUE]]
		(opening == '{' || opening == '[' && !l.markupOnly || hasSuffixFold(preceding, "{{cite") || hasSuffixFold(preceding, "{{template")):
		v.text = skipPrefixes(delimiter[1:], " ", "1=", "id=")
	case byteAt(rest, 0) == ':' && opening == '[': // [[isbn:VALUE]]
		v.text = rest[1:]
	case l.markupOnly:
		return 0
	default: // ISBN VALUE
		v.text = skipPrefixes(skipPrefixes(rest, spaces...), ":", "：", "/", "#")
		v.inProse = true
	}
	v.text = skipPrefixes(skipPrefixes(v.text, "\n", " "), spaces...)
	if inner, ok := cutAsWritten(v.text); ok {
		v.text = inner
		v.asWritten = true
	}
	l.read(s, v)
	return 0
}

func (s *scanner) findWordBounds(offset int) (start, end int) {
	rest := s.text[offset:min(offset+maxLabelBytes, len(s.text))]
	if rest[0] >= utf8.RuneSelf {
		return offset, offset + len("شابک") // The Persian and Arabic labels have the same length.
	}
	start = offset
	for start > offset-maxLabelBytes && isLetter(byteAt(s.text, start-1)) {
		start--
	}
	end = offset + countLeading(rest, isLetter)
	if hasPrefixFold(s.text[end:], " erroné") {
		end += len(" erroné")
	}
	return start, end
}
