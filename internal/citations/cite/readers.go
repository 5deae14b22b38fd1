package cite

import (
	"bytes"
	"regexp"
	"strings"
)

// maxNumberDigits is the maximum length of a PMID or a PMC number.
const maxNumberDigits = 9

// parseLeadingInteger returns the digits of the integer at the start of text, without leading zeros.
// It returns nil if the digits are part of a word, a decimal number or a range.
func parseLeadingInteger(text []byte) []byte {
	digitCount := countLeading(text, isDigit)
	next := byteAt(text, digitCount)
	if digitCount > maxNumberDigits || isLetter(next) || (next == '.' || next == '-') && isDigit(byteAt(text, digitCount+1)) {
		return nil
	}
	return bytes.TrimLeft(text[:digitCount], "0")
}

func (s *scanner) readPMID(v value) {
	if number := parseLeadingInteger(v.text); len(number) > 0 {
		s.add(PMID, string(number))
	}
}

func (s *scanner) readPMC(v value) {
	// In prose, "PMC" before a short number usually has another meaning, as in "PMC 2010" and "PMC-1".
	const minDigitsInProse = 5
	number := parseLeadingInteger(skipPrefixes(v.text, "pmc", " "))
	if len(number) >= minDigitsInProse || len(number) > 0 && !v.inProse {
		s.add(PMC, "PMC"+string(number))
	}
}

// arxivPattern captures an optional archive (without its subject class), the year and month as YYMM, and a number. The
// archive may end in "|", because the arXiv template takes it as a separate argument.
var arxivPattern = regexp.MustCompile(`^(?i:([a-z]+(?:-[a-z]+)?)(?:\.[a-z-]+)? ?[/|] ?)?(\d\d(?:0[1-9]|1[0-2]))(\.?\d+)`)

func (s *scanner) readArXiv(v value) {
	match := arxivPattern.FindSubmatch(unescape(skipPrefixes(v.text, "arxiv:", " ")))
	if match == nil {
		return
	}
	archive, yearMonth, number := string(match[1]), string(match[2]), string(match[3])
	switch {
	case number[0] != '.': // The scheme from July 1991 to March 2007, as in hep-th/9901001.
		if archive != "" && len(number) == 3 && (yearMonth >= "9107" || yearMonth <= "0703") {
			s.add(ArXiv, strings.ToLower(archive)+"/"+yearMonth+number)
		}
	case len(number) == len(".1234") && "0704" <= yearMonth && yearMonth <= "1412", len(number) == len(".12345") && yearMonth >= "1501":
		s.add(ArXiv, yearMonth+number)
	}
}

func (s *scanner) readBibcode(v value) {
	const bibcodeLength = 19
	code := unescape(v.text[:countLeading(v.text, func(c byte) bool { return isWordByte(c) || strings.IndexByte(".&%;", c) >= 0 })])
	if len(code) < bibcodeLength || countLeading(code, isDigit) != 4 || !isLetter(code[4]) || isWordByte(byteAt(code, bibcodeLength)) {
		return
	}
	if last := code[bibcodeLength-1]; (isLetter(last) || last == '.') && !bytes.ContainsAny(code[:bibcodeLength], "%;") {
		s.add(Bibcode, string(code[:bibcodeLength]))
	}
}

func (s *scanner) readHandle(v value) {
	prefixLength := countLeading(v.text, func(c byte) bool { return isWordByte(c) || c == '.' })
	// The prefix may end in "|", because the hdl template takes it as a separate argument. A handle with the prefix 10
	// is a DOI.
	separator := byteAt(v.text, prefixLength)
	if prefixLength == 0 || separator != '/' && separator != '|' || hasPrefixFold(v.text, "10.") {
		return
	}
	suffix := v.text[prefixLength+1:]
	length := measureToken(suffix, []byte("hdl.handle.net/"))
	suffix = unescape(suffix[:length])
	if !v.asWritten {
		suffix = bytes.TrimRight(trimPunctuation(suffix), "/")
	}
	if len(suffix) > 0 && length < maxContextBytes/2 && (separator == '/' || bytes.IndexByte(suffix, '=') < 0) {
		s.addCaseInsensitive(Handle, bytes.Join([][]byte{v.text[:prefixLength], suffix}, []byte("/")))
	}
}
