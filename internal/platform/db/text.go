package db

import "strings"

// maxTextLength is enough of an error message to identify it, and above the length of any title.
const maxTextLength = 1000

// SanitizeText truncates untrusted text to maxTextLength bytes and makes it storable: PostgreSQL accepts only UTF-8
// without NUL.
func SanitizeText(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxTextLength)], "\x00", " "), "\uFFFD")
}
