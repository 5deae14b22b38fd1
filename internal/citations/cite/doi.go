package cite

import (
	"bytes"
	"regexp"
)

// measureDOIPrefix returns the length of the DOI prefix and slash at the start of text, or zero if there is none.
func measureDOIPrefix(text []byte) int {
	if !hasPrefixFold(text, "10.") {
		return 0
	}
	digitCount := countLeading(text[len("10."):], isDigit)
	isISBNA := hasPrefixFold(text, "10.978.") || hasPrefixFold(text, "10.979.")
	if !isISBNA && (digitCount < 4 || digitCount > 9 || text[len("10.")] == '0') {
		return 0
	}
	length := len("10.") + digitCount
	for byteAt(text, length) == '.' && isDigit(byteAt(text, length+1)) {
		length += 1 + countLeading(text[length+1:], isDigit)
	}
	for _, slash := range []string{"/", "%2f"} {
		if hasPrefixFold(text[length:], slash) {
			return length + len(slash)
		}
	}
	return 0
}

// continuesNumber reports whether a "10." after the text preceding is part of a longer number, as in 110.1234/x or the
// date in 25.10.2015/x. A percent escape such as %20 is not a number.
func continuesNumber(preceding []byte) bool {
	last := len(preceding) - 1
	endsWithDigit := isDigit(byteAt(preceding, last)) && byteAt(preceding, last-2) != '%'
	return endsWithDigit || byteAt(preceding, last) == '.' && isDigit(byteAt(preceding, last-1))
}

// readDOI adds the DOI that starts at offset, if there is one, and returns the offset at which scanning resumes.
func (s *scanner) readDOI(offset int) int {
	preceding, text := s.getTextBefore(offset), s.getTextAfter(offset)
	if continuesNumber(preceding) || measureDOIPrefix(text) == 0 {
		return 0
	}
	if name := bytes.TrimRight(preceding, " =\n"); hasSuffixFold(name, "doilabel") {
		return 0 // The parameter doilabel repeats the DOI, escaped for display.
	}
	if hasSuffixFold(preceding, "((") && bytes.ContainsAny(sliceLastByte(bytes.TrimRight(preceding[:len(preceding)-2], " ")), "=|") {
		if written, ok := cutAsWritten(s.getTextAfter(offset - len("(("))); ok {
			s.addDOI(unescape(written))
			return offset + len(written)
		}
	}
	urlPrefix := findURLPrefix(preceding)
	length := measureToken(text, urlPrefix)
	if length < maxContextBytes {
		doi := trimPunctuation(unescape(text[:length]))
		// A DOI that was copied from a publisher's URL often includes the rest of the path.
		doi = trimSuffixes(doi, pageSuffixes)
		if urlPrefix != nil && !hasSuffixFold(urlPrefix, "doi.org/") {
			doi = s.applyPublisherLayout(urlPrefix, trimPublisherPath(doi))
		}
		s.addDOI(doi)
	}
	return offset + length
}

// sliceLastByte returns the last byte of text as a slice, which is empty if text is.
func sliceLastByte(text []byte) []byte { return text[max(len(text)-1, 0):] }

func (s *scanner) addDOI(doi []byte) {
	if prefixLength := measureDOIPrefix(doi); prefixLength > 0 && prefixLength < len(doi) {
		s.addCaseInsensitive(DOI, doi)
	}
}

// No rule defines where a DOI ends in a URL path, because many DOIs contain a second slash. However, no DOI is known to
// end in one of these suffixes.
var (
	pageSuffixes = []string{
		"/", "/abstract", "/full", "/pdf", "/epdf", "/meta", "/summary", "/html", "/references", "/suppinfo", "/issues", "/currentissue",
		"/issuetoc", "/fulltext", "/citedby",
	}
	fileSuffixes = append([]string{".pdf", ".html", ".full", ".abstract", ".long", ".short", ".pdf+html"}, pageSuffixes...)
)

// trimSuffixes removes any sequence of suffixes from the end of doi. It never shortens the DOI's prefix.
func trimSuffixes(doi []byte, suffixes []string) []byte {
	prefixLength := measureDOIPrefix(doi)
	for i := 0; i < len(suffixes); {
		if hasSuffixFold(doi[prefixLength:], suffixes[i]) {
			doi = doi[:len(doi)-len(suffixes[i])]
			i = 0
		} else {
			i++
		}
	}
	return doi
}

// publisherPaths matches the paths that are unambiguous on any host, including a library's proxy. One group captures
// the DOI.
var publisherPaths = regexp.MustCompile(`^(?:` +
	`(10\.1093/[a-z]+/[^/]+)/\d{4,}(?:/.*)?` + // Oxford's articles
	`|(10\.1093/.*\.001\.0001)/.*` + // Oxford's books
	`|(10\.1101/[\d.]+)v\d+` + // versions of bioRxiv's preprints
	`|(.*)/(?:asset|homepage)/.*` + // Wiley's attachments and home pages
	`)$`)

func trimPublisherPath(doi []byte) []byte {
	return publisherPaths.ReplaceAll(trimSuffixes(doi, fileSuffixes), []byte("$1$2$3$4"))
}
