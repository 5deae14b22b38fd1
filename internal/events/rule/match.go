package rule

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/config"
)

// matcher is a rule's match or matchNot. It matches an event if all of its conditions do.
type matcher []condition

type condition struct {
	// path is in gjson's syntax.
	path     string
	patterns []config.Pattern
}

func newMatcher(match config.Match) (m matcher) {
	for _, c := range match {
		keys := make([]string, len(c.Path))
		for i, key := range c.Path {
			keys[i] = gjson.Escape(key)
		}
		m = append(m, condition{path: strings.Join(keys, "."), patterns: c.Patterns})
	}
	return m
}

func (m matcher) matches(data []byte) bool {
	for _, c := range m {
		if !c.matches(data) {
			return false
		}
	}
	return true
}

// matches reports whether any pattern matches the field, or any of its elements if it is an array. An absent or null field never matches.
func (c condition) matches(data []byte) bool {
	for _, value := range gjson.GetBytes(data, c.path).Array() {
		for _, pattern := range c.patterns {
			if pattern.Matches(value.String()) {
				return true
			}
		}
	}
	return false
}
