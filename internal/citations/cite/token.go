package cite

import (
	"bytes"
	"encoding/hex"
	"html"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A token is a DOI or a handle as it is written in the text. Both may contain almost any character, so the context
// determines where a token ends.

// findURLPrefix returns the partial URL at the end of preceding, starting at its host. It returns nil if preceding does
// not end in a URL.
func findURLPrefix(preceding []byte) []byte {
	start := len(preceding)
	for ; start > 0 && isURLByte(preceding[start-1]); start-- {
		// Use the last "//", because the URL of a web archive contains the original URL.
		if hasSuffixFold(preceding[:start], "//") {
			return preceding[start:]
		}
	}
	if hasSuffixFold(preceding, "doi.org/") {
		return preceding[start:]
	}
	return nil
}

func isURLByte(c byte) bool {
	switch c {
	case '|', '[', ']', '<', '>', '"', '{', '}':
		return false
	}
	return c > ' '
}

// measureToken returns the length of the token at the start of text. urlPrefix is the part of the URL before the token,
// or nil if the token is not in a URL.
func measureToken(text, urlPrefix []byte) int {
	bracketDepth := 0
	for i := 0; i < len(text); i++ {
		c, rest := text[i], text[i+1:]
		var isEnd bool
		switch c {
		case '|', '"':
			isEnd = true
		case '{', '}', '\'':
			isEnd = byteAt(rest, 0) == c
		case '[':
			bracketDepth++
			isEnd = byteAt(rest, 0) == c || hasPrefixFold(rest, "http")
		case ']':
			bracketDepth--
			isEnd = bracketDepth < 0
		case '<':
			isEnd = startsTag(rest)
		case '?':
			isEnd = urlPrefix != nil
		case '#':
			isEnd = urlPrefix != nil && !hasSuffixFold(text[:i], ";2-") // In a SICI, "#" after ";2-" is the check character.
		case ',', ';':
			isEnd = measureDOIPrefix(rest) > 0 || hasPrefixFold(rest, "jsessionid")
		case '&':
			decoded, length := decodeEntity(text[i:])
			if length == 0 || decoded == "&" {
				isEnd = bytes.IndexByte(urlPrefix, '?') >= 0 || startsParameter(text[i+max(length, 1):])
			} else {
				r, _ := utf8.DecodeRuneInString(decoded)
				isEnd = endsToken(r) || r == '"' || r == '<' && startsTag(text[i+length:])
			}
			if !isEnd && length > 0 {
				i += length - 1
			}
		default:
			r, size := utf8.DecodeRune(text[i:])
			isEnd = endsToken(r)
			if !isEnd {
				i += size - 1
			}
		}
		if isEnd {
			return i
		}
	}
	return len(text)
}

// firstEastAsianRune is the first code point of the scripts that put no space between an identifier and the next word.
const firstEastAsianRune = 0x2e80

func endsToken(r rune) bool {
	if r < utf8.RuneSelf {
		return r <= ' ' || r == 0x7f
	}
	return !isInvisible(r) && !isHyphen(r) && (r >= firstEastAsianRune || unicode.IsSpace(r) || unicode.IsPunct(r) || unicode.IsControl(r))
}

func isInvisible(r rune) bool { return r >= utf8.RuneSelf && unicode.Is(unicode.Cf, r) }

// isHyphen reports whether r is a hyphen, a typographic variant of one (up to the en dash), or the minus sign.
func isHyphen(r rune) bool { return r == '-' || '\u2010' <= r && r <= '\u2013' || r == '\u2212' }

var tagNames = strings.Fields(`a abbr b bdi big blockquote br center cite code dd del div dl dt em font gallery
	h1 h2 h3 h4 hr i includeonly li math noinclude nowiki ol onlyinclude p poem pre q ref references s section
	small span strike strong sub sup table td th tr tt u ul wbr`)

// startsTag reports whether text, which follows a "<", is an HTML tag and not part of a SICI such as <135::AID-AJPA8>
// or <S1::AID>.
func startsTag(text []byte) bool {
	if byteAt(text, 0) == '/' {
		return true
	}
	n := countLeading(text, isWordByte)
	return strings.IndexByte("> /\n\x00", byteAt(text, n)) >= 0 && slices.Contains(tagNames, strings.ToLower(string(text[:n])))
}

func startsParameter(text []byte) bool {
	n := countLeading(text, func(c byte) bool { return isWordByte(c) || c == '_' })
	return n > 0 && byteAt(text, n) == '='
}

// decodeEntity decodes the HTML character reference at the start of text. length is zero if there is none, or if it has
// no semicolon.
func decodeEntity(text []byte) (decoded string, length int) {
	n := 1 + countLeading(text[1:], func(c byte) bool { return isWordByte(c) || c == '#' })
	if byteAt(text, n) != ';' {
		return "", 0
	}
	// UnescapeString also decodes a prefix of an unknown name, such as "&not" in "&notes;". Reject that result.
	decoded = html.UnescapeString(string(text[:n+1]))
	if utf8.RuneCountInString(decoded) > 1 {
		return "", 0
	}
	return decoded, n + 1
}

// unescape decodes HTML entities and percent escapes once. It also removes invisible characters and normalizes hyphens,
// both of which come from copying typeset text. The result ends at the first decoded character that ends a token.
func unescape(token []byte) []byte {
	if countLeading(token, func(c byte) bool { return ' ' < c && c < 0x7f && c != '&' && c != '%' }) == len(token) {
		return token
	}
	var unescaped []byte
	for len(token) > 0 {
		decoded, length := string(token[:1]), 1
		if token[0] == '%' && len(token) >= 3 {
			if b, err := hex.AppendDecode(nil, token[1:3]); err == nil {
				decoded, length = string(b), 3
			}
		} else if token[0] == '&' {
			if entity, n := decodeEntity(token); n > 0 {
				decoded, length = entity, n
			}
		}
		unescaped = append(unescaped, decoded...)
		token = token[length:]
	}
	if end := bytes.IndexFunc(unescaped, endsToken); end >= 0 {
		unescaped = unescaped[:end]
	}
	return bytes.Map(func(r rune) rune {
		if isInvisible(r) {
			return -1
		}
		if isHyphen(r) {
			return '-'
		}
		return r
	}, unescaped)
}

// trimPunctuation removes the trailing punctuation and unbalanced brackets that belong to the sentence around token.
func trimPunctuation(token []byte) []byte {
	const opening, closing = "([<{", ")]>}"
	for len(token) > 0 {
		last := token[len(token)-1]
		if pair := strings.IndexByte(closing, last); pair >= 0 {
			if bytes.Count(token, []byte{opening[pair]}) >= bytes.Count(token, []byte{last}) {
				break
			}
		} else if strings.IndexByte(".,;:!?'"+opening, last) < 0 {
			break
		}
		token = token[:len(token)-1]
	}
	return token
}
