package dump

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

var errNotUTF8 = errors.New("the text is not UTF-8; save the file as the wiki exported it")

// normalizeCharacters validates raw, and converts its line ends as an XML parser does. It does not modify raw.
func normalizeCharacters(raw []byte) ([]byte, error) {
	if !utf8.Valid(raw) {
		return nil, errNotUTF8
	}
	if bytes.IndexByte(raw, 0) >= 0 {
		return nil, errors.New("the text contains NUL bytes, so the file is corrupt")
	}
	if bytes.IndexByte(raw, '\r') >= 0 {
		raw = wiki.NormalizeLineEnds(slices.Clone(raw))
	}
	return raw, nil
}

// appendCDATA appends the content of a CDATA section to out.
func appendCDATA(out, raw []byte) ([]byte, error) {
	raw, err := normalizeCharacters(raw)
	return append(out, raw...), err
}

// appendText appends XML character data to out with its references resolved, as encoding/xml would.
func appendText(out, raw []byte) ([]byte, error) {
	raw, err := normalizeCharacters(raw)
	if err != nil {
		return nil, err
	}
	out = slices.Grow(out, len(raw))
	for {
		i := bytes.IndexByte(raw, '&')
		if i < 0 {
			return append(out, raw...), nil
		}
		out, raw = append(out, raw[:i]...), raw[i:]
		switch {
		case hasPrefix(raw, "&lt;"):
			out, raw = append(out, '<'), raw[4:]
		case hasPrefix(raw, "&gt;"):
			out, raw = append(out, '>'), raw[4:]
		case hasPrefix(raw, "&quot;"):
			out, raw = append(out, '"'), raw[6:]
		case hasPrefix(raw, "&amp;"):
			out, raw = append(out, '&'), raw[5:]
		case hasPrefix(raw, "&apos;"):
			out, raw = append(out, '\''), raw[6:]
		default:
			r, size := parseNumericReference(raw)
			if size == 0 {
				return nil, fmt.Errorf("the text has an invalid XML reference at %.12q", raw)
			}
			out, raw = utf8.AppendRune(out, r), raw[size:]
		}
	}
}

// hasPrefix is used instead of bytes.HasPrefix because it compiles to integer comparisons when prefix is a constant.
func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

// parseNumericReference parses a reference such as "&#233;" or "&#xE9;" at the start of raw. size is zero if there is
// no valid one.
func parseNumericReference(raw []byte) (r rune, size int) {
	reference, _, isTerminated := bytes.Cut(raw, []byte{';'})
	digits, isNumeric := bytes.CutPrefix(reference, []byte("&#"))
	base := 10
	if hex, ok := bytes.CutPrefix(digits, []byte{'x'}); ok {
		digits, base = hex, 16
	}
	code, err := strconv.ParseUint(string(digits), base, 31)
	if !isTerminated || !isNumeric || err != nil || code == 0 || code > utf8.MaxRune {
		return 0, 0
	}
	return rune(code), len(reference) + 1
}
