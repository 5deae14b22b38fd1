package cite

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// readISBNs adds each ISBN of the list in v. The check digit prevents the text after the list from being read as an
// ISBN.
func (s *scanner) readISBNs(v value) {
	// The label may include the length, as in "ISBN-13:" and "ISBN 10".
	labelSuffix := skipPrefixes(v.text, "-", "\u2010", " ")
	if (hasPrefixFold(labelSuffix, "10") || hasPrefixFold(labelSuffix, "13")) && !isDigit(byteAt(labelSuffix, 2)) {
		rest := skipPrefixes(skipPrefixes(labelSuffix[2:], ":", "=", " "), spaces...)
		if s.readISBN(rest, nil, false) > 0 {
			return
		}
	}
	text := skipPrefixes(v.text, "-", "isbn", " ", ":")
	for {
		length := s.readISBN(text, nil, v.asWritten)
		if length == 0 {
			return
		}
		text = skipPrefixes(text[length:], " ", ",", ";", "|", "/")
		v.asWritten = false // Only the first ISBN of a list is exempt from validation.
	}
}

// readSBN adds a Standard Book Number, which is an ISBN-10 without its leading zero.
func (s *scanner) readSBN(v value) { s.readISBN(v.text, []byte{'0'}, v.asWritten) }

const (
	// maxISBNDigits is one more than an ISBN-13 has, so that a longer number is detected.
	maxISBNDigits = 14
	// maxISBNSeparators is the maximum number of consecutive separators in an ISBN.
	maxISBNSeparators = 3
	cyrillicCapitalHa = 'Х' // It looks like a Latin X.
)

// readISBN adds the ISBN that consists of leadingDigits and the digits at the start of text. It returns the number of bytes
// of text that it has read, or zero if there is no ISBN. If asWritten is set, the check digit may be invalid.
func (s *scanner) readISBN(text, leadingDigits []byte, asWritten bool) (length int) {
	digits := append(make([]byte, 0, maxISBNDigits), leadingDigits...)
	var endOffsets [maxISBNDigits + 1]int // endOffsets[n] is the offset in text after the nth digit.
	offset, separatorCount := 0, 0
	for len(digits) < maxISBNDigits && separatorCount <= maxISBNSeparators && offset < len(text) {
		r, size := utf8.DecodeRune(text[offset:])
		offset += size
		if unicode.IsDigit(r) {
			digits = append(digits, convertToASCIIDigit(r))
			endOffsets[len(digits)] = offset
			separatorCount = 0
			continue
		}
		if (r == 'X' || r == 'x' || r == cyrillicCapitalHa) && len(digits) == 9 && !isLetter(byteAt(text, offset)) {
			digits = append(digits, 'X')
			endOffsets[10] = offset
			break
		}
		if len(digits) == 0 || !isISBNSeparator(r) {
			break
		}
		separatorCount++
	}
	digitCount := 10
	if len(digits) >= 13 && (bytes.HasPrefix(digits, []byte("978")) || bytes.HasPrefix(digits, []byte("979")) || asWritten) {
		digitCount = 13
	}
	if len(digits) < digitCount {
		return 0
	}
	// Further digits are allowed only after a space, as a separate number such as a year.
	if next, _ := utf8.DecodeRune(text[endOffsets[digitCount]:]); len(digits) > digitCount && !unicode.IsSpace(next) {
		return 0
	}
	digits = digits[:digitCount]
	switch {
	case digitCount == 10 && isValidISBN10(digits):
		// Normalize to ISBN-13. Bots convert one form to the other, which must not produce deltas.
		isbn13 := append([]byte("978"), digits[:9]...)
		s.add(ISBN, string(append(isbn13, computeISBN13CheckDigit(isbn13))))
	case asWritten, digitCount == 13 && isValidISBN13(digits):
		s.add(ISBN, string(digits))
	default:
		return 0
	}
	return endOffsets[digitCount]
}

func isISBNSeparator(r rune) bool {
	return r == '-' || r == '\u2212' || unicode.In(r, unicode.Zs, unicode.Pd, unicode.Cf)
}

// convertToASCIIDigit returns the ASCII equivalent of digit. Unicode encodes the digits of each script contiguously,
// starting at zero.
func convertToASCIIDigit(digit rune) byte {
	zero := digit
	for unicode.IsDigit(zero - 1) {
		zero--
	}
	return '0' + byte((digit-zero)%10)
}

func isValidISBN10(digits []byte) bool {
	sum := 0
	for i, digit := range digits {
		sum += (10 - i) * min(int(digit-'0'), 10) // The check digit X has the value 10.
	}
	return sum > 0 && sum%11 == 0
}

// isValidISBN13 verifies the check digit, and excludes the prefix 9790, which is for printed music (ISMN).
func isValidISBN13(digits []byte) bool {
	return digits[12] == computeISBN13CheckDigit(digits[:12]) && !bytes.HasPrefix(digits, []byte("9790"))
}

func computeISBN13CheckDigit(first12Digits []byte) byte {
	sum := 0
	for i, digit := range first12Digits {
		sum += int(digit-'0') * (1 + i%2*2)
	}
	return '0' + byte((10-sum%10)%10)
}
