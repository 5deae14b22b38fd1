package words

import (
	"unicode"
	"unicode/utf8"
)

// class determines how a character combines with its neighbours into a token. In scripts without spaces, tokens are the
// units that need no dictionary, as in Unicode Standard Annex 29, so an edit never changes how the surrounding text is
// split.
type class uint8

const (
	// symbol is punctuation, markup or a line break.
	symbol class = iota
	space
	// letter includes digits. A sequence of letters is a word.
	letter
	// ideograph is a Han or Hiragana character, each of which is a word.
	ideograph
	// katakana is used for loanwords, so a sequence of it is one word.
	katakana
	// syllabic is Thai, Lao, Khmer and Burmese, where a word is a consonant with its vowels and tone marks.
	syllabic
	// combining belongs to the token of the preceding character.
	combining
)

var asciiClasses = func() (classes [utf8.RuneSelf]class) {
	for r := range classes {
		classes[r] = lookUpClass(rune(r))
	}
	return classes
}()

func getClass(r rune) class {
	if r < utf8.RuneSelf {
		return asciiClasses[r]
	}
	return lookUpClass(r)
}

const (
	softHyphen      = '\u00ad'
	zeroWidthSpace  = '\u200b'
	zeroWidthJoiner = '\u200d'
	firstThaiRune   = '\u0e00'
)

func lookUpClass(r rune) class {
	switch {
	case r != '\n' && unicode.IsSpace(r), r == zeroWidthSpace:
		return space
	case unicode.IsLetter(r) || unicode.IsNumber(r):
		return lookUpLetterClass(r)
	case unicode.In(r, unicode.Mark, unicode.Join_Control), r == softHyphen:
		return combining
	}
	return symbol
}

func lookUpLetterClass(r rune) class {
	switch {
	case r < firstThaiRune:
		return letter
	case unicode.In(r, unicode.Han, unicode.Hiragana):
		return ideograph
	case unicode.Is(unicode.Katakana, r), r == 'ー', r == 'ｰ', r == 'ﾞ', r == 'ﾟ':
		return katakana
	case unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar) && !unicode.IsDigit(r):
		return syllabic
	}
	return letter
}

// continuesToken reports whether r extends a token of class kind whose last character is last. rest is the text after
// r.
func continuesToken(kind class, last, r rune, rest []byte) bool {
	switch nextClass := getClass(r); {
	case nextClass == combining:
		return true
	case kind == letter && nextClass == symbol:
		return isWordInternal(last, r, rest)
	case nextClass != kind, kind == ideograph:
		return false
	case kind == symbol:
		return r == last || last == zeroWidthJoiner && r != '\n'
	case kind == syllabic:
		return joinsNext(last) || joinsPrevious(r)
	}
	return true
}

// isWordInternal reports whether r is a symbol inside a word, as in "don't", "1,024.5" and "[[finch]]es".
func isWordInternal(last, r rune, rest []byte) bool {
	after, _ := utf8.DecodeRune(rest)
	switch r {
	case ']':
		if last != ']' && after == ']' {
			after, _ = utf8.DecodeRune(rest[1:])
			last = ']'
		}
		return last == ']' && unicode.IsLower(after)
	case '\'', '’':
		return getClass(after) == letter
	case '.', ',':
		return unicode.IsDigit(last) && unicode.IsDigit(after)
	}
	return false
}

// joinsNext reports whether r is a vowel that is written before its consonant, or a sign that stacks one consonant
// under another.
func joinsNext(r rune) bool {
	return 'เ' <= r && r <= 'ไ' || 'ເ' <= r && r <= 'ໄ' || r == '\u17d2' || r == '\u1039'
}

// joinsPrevious reports whether r is a vowel that is written after its consonant, and that Unicode classifies as a
// letter.
func joinsPrevious(r rune) bool {
	return 'ะ' <= r && r <= 'ำ' || r == 'ๅ' || 'ະ' <= r && r <= 'ຳ'
}
