package config

import (
	"errors"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Pattern is a literal that must equal the whole input, or a regular expression between slashes that can match any part of it.
type Pattern struct {
	// Text is the pattern as it is written in the configuration, including any slashes.
	Text string
	// Regexp is nil if the pattern is a literal.
	Regexp *regexp.Regexp
}

// trailingFlagPattern matches JavaScript's syntax for a case-insensitive regular expression, which would otherwise be a literal.
var trailingFlagPattern = regexp.MustCompile(`^/.+/i$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	// MediaWiki normalizes all text to NFC, so decomposed accents, as pasted on macOS, would never match.
	p.Text = string(norm.NFC.Bytes(text))
	if len(p.Text) > 2 && strings.HasPrefix(p.Text, "/") && strings.HasSuffix(p.Text, "/") {
		p.Regexp, err = compileRegexp(p.Text[1 : len(p.Text)-1])
		return err
	}
	if trailingFlagPattern.MatchString(p.Text) {
		return errors.New("has a flag after its closing slash, which is not supported; write /(?i)text/")
	}
	return nil
}

// compileRegexp is like regexp.Compile, but words its error so that the caller can prepend a key.
func compileRegexp(expression string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(expression)
	if err != nil {
		return nil, errors.New("is not a valid regular expression:" + strings.TrimPrefix(err.Error(), "error parsing regexp:"))
	}
	return compiled, nil
}

// Matches reports whether text matches the pattern.
func (p Pattern) Matches(text string) bool {
	if p.Regexp != nil {
		return p.Regexp.MatchString(text)
	}
	return text == p.Text
}

// FormatRegexp returns the source of a regular expression that matches the same strings as the pattern.
func (p Pattern) FormatRegexp() string {
	if p.Regexp != nil {
		return p.Regexp.String()
	}
	return "^" + regexp.QuoteMeta(p.Text) + "$"
}

// isLiteralContainingAny reports whether p is a literal that contains one of characters.
// Validation uses it to detect a regular expression whose slashes are missing.
func (p Pattern) isLiteralContainingAny(characters string) bool {
	return p.Regexp == nil && strings.ContainsAny(p.Text, characters)
}
