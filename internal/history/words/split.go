// Package words splits texts into tokens (words and symbols), and finds the tokens that two texts share.
//
// Start with [Split] and [Align].
package words

import (
	"iter"
	"unicode"
	"unicode/utf8"
)

// Word is the hash of a token. A token is a word, whose case is ignored, or a symbol: a line break, or a repetition of
// one punctuation character such as "[[". The low four bits hold the weight and the symbol flag. No Word is zero.
type Word uint32

const (
	weightMask Word = 7
	symbolBit  Word = 8
)

// Weight estimates how unlikely two texts are to share the word by chance.
func (w Word) Weight() int { return int(w & weightMask) }

// IsSymbol reports whether the token is punctuation, markup or a line break.
func (w Word) IsSymbol() bool { return w&symbolBit != 0 }

// SumWeights returns the total weight of words.
func SumWeights(words []Word) (weight int) {
	for _, w := range words {
		weight += w.Weight()
	}
	return weight
}

// CountWords returns the number of tokens in words that are not symbols.
func CountWords(words []Word) (n int) {
	for _, w := range words {
		if !w.IsSymbol() {
			n++
		}
	}
	return n
}

// Span is the range of indexes from Start (inclusive) to End (exclusive).
type Span struct{ Start, End int }

// Len returns the length of the span.
func (s Span) Len() int { return s.End - s.Start }

// All yields each token of text with its byte range. Only spaces lie between the tokens.
func All(text []byte) iter.Seq2[Span, Word] {
	return func(yield func(Span, Word) bool) {
		for start := 0; start < len(text); {
			end, kind := scanToken(text, start)
			if kind != space && !yield(Span{start, end}, hashToken(text[start:end], kind)) {
				return
			}
			start = end
		}
	}
}

// Split returns the byte ranges and the tokens that All yields.
func Split(text []byte) (spans []Span, words []Word) {
	spans, words = make([]Span, 0, len(text)/4), make([]Word, 0, len(text)/4)
	for span, word := range All(text) {
		spans = append(spans, span)
		words = append(words, word)
	}
	return spans, words
}

// scanToken returns the end and the class of the token or space at the offset start.
func scanToken(text []byte, start int) (end int, kind class) {
	last, size := decodeRune(text[start:])
	end = start + size
	kind = getClass(last)
	if kind == space || last == '\n' {
		return end, kind
	}
	for end < len(text) {
		r, size := decodeRune(text[end:])
		if !continuesToken(kind, last, r, text[end+size:]) {
			break
		}
		last = r
		end += size
	}
	return end, kind
}

func decodeRune(text []byte) (r rune, size int) {
	if text[0] < utf8.RuneSelf {
		return rune(text[0]), 1
	}
	return utf8.DecodeRune(text)
}

// The parameters of 64-bit FNV-1a.
const (
	fnvOffsetBasis = 14695981039346656037
	fnvPrime       = 1099511628211
)

// hashToken computes FNV-1a over the characters of word, case-folded unless it is a symbol.
// A word weighs its length in bytes, up to weightMask. A symbol weighs one.
func hashToken(word []byte, kind class) Word {
	h := uint64(fnvOffsetBasis)
	isSymbol := kind == symbol || kind == combining
	weight := 0
	for len(word) > 0 {
		r, size := decodeRune(word)
		word = word[size:]
		if !isSymbol {
			r = Fold(r)
		}
		if r >= 0 {
			h = (h ^ uint64(r)) * fnvPrime
			weight += utf8.RuneLen(r)
		}
	}
	w := Word(h*hashMultiplier>>32) &^ (symbolBit | weightMask)
	if isSymbol {
		return w | symbolBit | 1
	}
	return w | min(Word(weight), weightMask)
}

// Fold is a mapping function for strings.Map. It normalizes case and apostrophes, and drops soft hyphens and the "]" of
// a link inside a word.
func Fold(r rune) rune {
	if 'a' <= r && r <= 'z' {
		return r // This fast path is inlined.
	}
	return foldSlow(r)
}

func foldSlow(r rune) rune {
	switch r {
	case ']', softHyphen:
		return -1
	case '’':
		return '\''
	}
	return unicode.ToLower(unicode.ToUpper(r)) // Convert to upper case first, because Greek has two lower-case sigmas.
}

// hashMultiplier is 2^64 divided by the golden ratio. Multiplying by it mixes all bits of a value into the high bits.
const hashMultiplier = 0x9e3779b97f4a7c15
