package cite

import (
	"bytes"
	"math/bits"
	"slices"
	"sync"
)

// RulesVersion invalidates cached results. It must change whenever Scan returns a different result for any text.
const RulesVersion = "2"

// maxContextBytes limits the text that is read on each side of an anchor, so that scanning takes linear time. The
// longest real DOIs are half as long.
const maxContextBytes = 400

// anchor is a short string that occurs in, or just before, every identifier of some type.
type anchor struct {
	// text is in lower case, and is matched case-insensitively.
	text string
	// read adds the identifiers at a match, and returns the offset at which scanning resumes. Zero means the next byte.
	read func(s *scanner, offset int) int
}

var anchors = append([]anchor{
	{"10.", (*scanner).readDOI},
	{"pmid", (*scanner).readLabel},
	{"pmc", (*scanner).readLabel},
	{"arxiv", (*scanner).readLabel},
	{"eprint", (*scanner).readLabel},
	{"sbn", (*scanner).readLabel},
	{"ksources/", (*scanner).readLabel},
	{"شابک", (*scanner).readLabel},
	{"ردمك", (*scanner).readLabel},
	{"bibcode", (*scanner).readLabel},
	{"hdl", (*scanner).readLabel},
}, siteAnchors...)

// anchorMasks is the table of a shift-and search for the first four bytes of all anchors. Bit n of anchorMasks[c][i] is
// set if anchors[n] can have the byte c at index i.
var anchorMasks = func() (anchorMasks [256][4]uint32) {
	for n, a := range anchors {
		for c := range anchorMasks {
			for i := range anchorMasks[c] {
				if i >= len(a.text) || toLower(byte(c)) == a.text[i] {
					anchorMasks[c][i] |= 1 << n
				}
			}
		}
	}
	return anchorMasks
}()

// findNextAnchor returns the first offset in text at which four bytes match anchorMasks, and a bit for each anchor that
// may start there. Scanning spends nearly all of its time in this function.
func findNextAnchor(text []byte) (offset int, candidates uint32) {
	// matchedN has a bit for each anchor whose first N bytes match the last N bytes read.
	var matched1, matched2, matched3 uint32
	for i, c := range text {
		masks := &anchorMasks[c]
		if matched4 := matched3 & masks[3]; matched4 != 0 {
			return i - 3, matched4
		}
		matched1, matched2, matched3 = masks[0], matched1&masks[1], matched2&masks[2]
	}
	return len(text), 0
}

// windowBytes is the amount of text that is scanned at a time. It fits in the CPU cache.
const windowBytes = 64 << 10

type scanner struct {
	// text is a sliding window over the visible text. It has been scanned up to nextOffset.
	text       []byte
	nextOffset int
	// found maps each identifier to its Citation.Written.
	found map[Identifier]string
	// dependsOnVersion is set by the rules that were added after version 1, when they change the result.
	dependsOnVersion bool
}

// maxPooledSetSize keeps a scanner with a large map out of the pool, because clearing that map would slow every later scan.
const maxPooledSetSize = 2000

var scannerPool = sync.Pool{New: func() any { return &scanner{found: map[Identifier]string{}} }}

// Scan returns the citations in wikitext. It is safe for concurrent use.
func Scan(wikitext []byte) Set {
	set, _ := ScanVersioned(wikitext)
	return set
}

// ScanVersioned is like Scan, but also reports whether an earlier version of the rules finds different identifiers in
// wikitext. If so, a stored set may differ from the result although no edit has changed a citation.
func ScanVersioned(wikitext []byte) (_ Set, dependsOnVersion bool) {
	s := scannerPool.Get().(*scanner)
	s.text = s.text[:0]
	s.nextOffset = 0
	s.dependsOnVersion = false
	writeVisibleText(s, wikitext)
	s.scanUpTo(len(s.text))
	set := slices.Grow(Set(nil), len(s.found))
	for id, written := range s.found {
		set = append(set, Citation{id, written})
	}
	slices.SortFunc(set, func(a, b Citation) int { return a.Compare(b.Identifier) })
	dependsOnVersion = s.dependsOnVersion
	clear(s.found)
	if len(set) < maxPooledSetSize {
		scannerPool.Put(s)
	}
	return set, dependsOnVersion
}

// write appends visible text to the window. When the window is full, write scans it and keeps only the context of the
// unscanned part.
func (s *scanner) write(visibleText []byte) {
	for part := range slices.Chunk(visibleText, windowBytes) {
		s.text = append(s.text, part...)
		if len(s.text) > windowBytes {
			s.scanUpTo(len(s.text) - 2*maxContextBytes)
			s.text = append(s.text[:0], s.text[s.nextOffset-maxContextBytes:]...)
			s.nextOffset = maxContextBytes
		}
	}
}

// scanUpTo reads the identifiers at each anchor that starts before the offset end.
func (s *scanner) scanUpTo(end int) {
	for s.nextOffset < end {
		distance, candidates := findNextAnchor(s.text[s.nextOffset:min(end+len(anchorMasks[0])-1, len(s.text))])
		offset := min(s.nextOffset+distance, end-1)
		s.nextOffset = offset + 1
		for ; candidates != 0; candidates &= candidates - 1 {
			if a := anchors[bits.TrailingZeros32(candidates)]; hasPrefixFold(s.text[offset:], a.text) {
				s.nextOffset = max(s.nextOffset, a.read(s, offset))
			}
		}
	}
}

// getTextAfter and getTextBefore return up to maxContextBytes on one side of offset.
func (s *scanner) getTextAfter(offset int) []byte {
	return s.text[offset:min(offset+maxContextBytes, len(s.text))]
}

func (s *scanner) getTextBefore(offset int) []byte {
	return s.text[max(offset-maxContextBytes, 0):offset]
}

func (s *scanner) add(kind Type, id string) { s.found[Identifier{kind, id}] = "" }

// addCaseInsensitive adds an identifier of a type whose ASCII letters are case-insensitive.
func (s *scanner) addCaseInsensitive(kind Type, written []byte) {
	var buffer [maxContextBytes]byte
	folded := buffer[:0]
	for _, c := range written {
		folded = append(folded, toLower(c))
	}
	if bytes.Equal(folded, written) {
		written = nil
	}
	// Keep the smallest spelling, so that the result does not depend on the order of the spellings in the text.
	if previous, exists := s.found[Identifier{kind, string(folded)}]; !exists || string(written) < previous {
		s.found[Identifier{kind, string(folded)}] = string(written)
	}
}

func toLower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isLetter(c byte) bool   { return 'a' <= toLower(c) && toLower(c) <= 'z' }
func isWordByte(c byte) bool { return isDigit(c) || isLetter(c) }

// countLeading returns the number of consecutive bytes at the start of text for which matches is true.
func countLeading(text []byte, matches func(byte) bool) (n int) {
	for n < len(text) && matches(text[n]) {
		n++
	}
	return n
}

// byteAt returns text[i], or zero if i is out of range.
func byteAt(text []byte, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func hasPrefixFold(text []byte, lowerCase string) bool {
	if len(text) < len(lowerCase) {
		return false
	}
	for i := range len(lowerCase) {
		if toLower(text[i]) != lowerCase[i] {
			return false
		}
	}
	return true
}

func hasSuffixFold(text []byte, lowerCase string) bool {
	return hasPrefixFold(text[max(len(text)-len(lowerCase), 0):], lowerCase)
}

// skipPrefixes removes any sequence of the lower-case prefixes from the start of text, ignoring case.
func skipPrefixes(text []byte, prefixes ...string) []byte {
	for i := 0; i < len(prefixes); {
		if hasPrefixFold(text, prefixes[i]) {
			text = text[len(prefixes[i]):]
			i = 0
		} else {
			i++
		}
	}
	return text
}

// cutAsWritten returns the content of a parameter value that is entirely enclosed in "((" and "))". That markup
// disables a citation template's validation.
func cutAsWritten(value []byte) (inner []byte, ok bool) {
	value, ok = bytes.CutPrefix(value, []byte("(("))
	if !ok {
		return nil, false
	}
	if end := bytes.IndexAny(value, "|}\n"); end >= 0 {
		value = value[:end]
	}
	return bytes.CutSuffix(bytes.TrimSpace(value), []byte("))"))
}
