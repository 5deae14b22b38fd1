package history

import (
	"bytes"
	"context"

	"golang.org/x/text/unicode/norm"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history/words"
)

// Query is the text that Search looks for.
type Query struct {
	Text string
	// Exact compares bytes. Otherwise the search compares whole words, ignoring case and the symbols and spaces between
	// them.
	Exact bool
}

// Transition is a change in the presence of the query's text.
type Transition string

// These are the values of Transition.
const (
	Appeared    Transition = "appeared"
	Disappeared Transition = "disappeared"
)

// SearchMatch is a revision in which the query's text appeared or disappeared.
type SearchMatch struct {
	Transition Transition `json:"change"`
	Attribution
	Commit  string `json:"commit"`
	Summary string `json:"summary"`
}

// Search returns each revision that contains the text of query while the previous revision does not, or vice versa.
func Search(ctx context.Context, mirror *repo.Repo, log repo.Log, query Query) (matches []SearchMatch, err error) {
	contains := query.newMatcher()
	present := false
	err = forEachText(ctx, mirror, listMainBlobs(log), func(text []byte) []byte { return text }, func(i int, text []byte) bool {
		if contains(text) == present {
			return true
		}
		present = !present
		match := SearchMatch{
			Transition:  Disappeared,
			Attribution: newAttribution(log[i].Edit),
			Commit:      log[i].Hash.String(),
			Summary:     log[i].Comment,
		}
		if present {
			match.Transition = Appeared
		}
		match.Uncertain = i > 0 && log[i-1].GetMainBlob().IsZero()
		matches = append(matches, match)
		return true
	})
	return matches, err
}

func (q Query) newMatcher() func(text []byte) bool {
	// MediaWiki stores text in NFC, but user input may be in another normalization form.
	phrase := normalizeWords(norm.NFC.Bytes([]byte(q.Text)))
	if q.Exact || len(phrase) == 0 {
		return func(text []byte) bool { return bytes.Contains(text, []byte(q.Text)) }
	}
	phrase = append(phrase, ' ')
	lines := words.NewLineCache(normalizeWords)
	var normalized []byte
	return func(text []byte) bool {
		normalized = append(lines.Append(normalized[:0], text), ' ')
		return bytes.Contains(normalized, phrase)
	}
}

// normalizeWords returns the case-folded words of text, each preceded by one space.
func normalizeWords(text []byte) (normalized []byte) {
	for span, word := range words.All(text) {
		if !word.IsSymbol() {
			normalized = append(append(normalized, ' '), text[span.Start:span.End]...)
		}
	}
	return bytes.Map(words.Fold, normalized)
}
