package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/runenames"
)

// nonASCIISpace matches the characters that are displayed as a space or are invisible, but that YAML treats as ordinary
// text. They appear when a configuration is copied from a web page or a chat.
const nonASCIISpace = `([\x{A0}\x{2000}-\x{200B}\x{202F}\x{205F}\x{2060}\x{3000}\x{FEFF}])`

// misplacedSpace matches a nonASCIISpace where YAML's syntax expects a space: at either end of a line or a value, or
// next to an indicator such as ":".
var misplacedSpace = regexp.MustCompile(`(?m)(?:^[ -]*|[:,\[{] *)` + nonASCIISpace + `|` + nonASCIISpace + ` *(?:#|\r?$)`)

func findMisplacedSpace(text string) (character rune, offset int, found bool) {
	match := misplacedSpace.FindStringSubmatchIndex(text)
	if match == nil {
		return 0, 0, false
	}
	offset = max(match[2], match[4]) // Only one of the two groups has matched, and the other's offset is -1.
	character, _ = utf8.DecodeRuneInString(text[offset:])
	return character, offset, true
}

func newSpaceError(line int, character rune) error {
	return fmt.Errorf("line %d: found %U %s, which YAML does not treat as a space; replace it with an ordinary space, or quote the value",
		line, character, runenames.Name(character))
}

var anyNonASCIISpace = regexp.MustCompile(nonASCIISpace)

var codeFence = regexp.MustCompile("(?m)^```")

// diagnoseSyntaxError returns a specific error if text, which is invalid YAML, contains a Markdown code fence, or would
// be valid without its non-ASCII spaces. Otherwise it returns nil.
func diagnoseSyntaxError(text string) error {
	if fence := codeFence.FindStringIndex(text); fence != nil {
		line := getLineNumber(text, fence[0])
		return fmt.Errorf("line %d: found a Markdown code fence; remove the lines that start with ```", line)
	}
	character, offset, found := findMisplacedSpace(text)
	if !found || yaml.Unmarshal([]byte(anyNonASCIISpace.ReplaceAllString(text, " ")), new(yaml.Node)) != nil {
		return nil
	}
	return newSpaceError(getLineNumber(text, offset), character)
}

// getLineNumber returns the 1-based number of the line of text that contains the byte at offset.
func getLineNumber(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// checkSpaces rejects a misplaced non-ASCII space that the parser has made a part of an unquoted key or value.
func checkSpaces(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		if character, _, found := findMisplacedSpace(node.Value); found {
			return newSpaceError(node.Line, character)
		}
	}
	for _, child := range node.Content {
		if err := checkSpaces(child); err != nil {
			return err
		}
	}
	return nil
}
