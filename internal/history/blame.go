package history

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history/blame"
	"github.com/wikiflow/wikiflow/internal/history/words"
)

// Blame is the text of a revision, with the origin of each token. A token is a word or a symbol, such as punctuation or
// markup.
type Blame struct {
	Edit Edit

	index   *Index
	text    []byte
	spans   []words.Span
	tokens  []words.Word
	origins []blame.Origin
}

// Blame attributes the text of revision, which is a revision ID or a prefix of a commit hash.
// An empty revision selects the last one that has a text.
func (h *History) Blame(revision string) (*Blame, error) {
	revisionIndex, err := h.index.findRevisionWithText(revision)
	if err != nil {
		return nil, err
	}
	b := &Blame{Edit: h.index.describeEdit(revisionIndex), index: h.index, origins: h.index.OriginLog.GetOrigins(revisionIndex)}
	b.text, err = h.index.loadText(h.repo, revisionIndex)
	if err != nil {
		return nil, err
	}
	b.spans, b.tokens = words.Split(b.text)
	if len(b.tokens) != len(b.origins) {
		return nil, fmt.Errorf("blame revision %d: the history index does not match its text; delete %s to rebuild the index",
			b.Edit.Revision, repo.GetHistoryIndexPath(h.repo.Dir()))
	}
	return b, nil
}

// Word is a word of the text with its attribution. A "]]" inside the word, as in "[[finch]]es", is omitted. Offset is
// in bytes and starts at zero. Line starts at one.
type Word struct {
	Word   string `json:"word"`
	Offset int    `json:"offset"`
	Line   int    `json:"line"`
	Attribution
}

// ListWords returns the words of the text, without the symbols.
func (b *Blame) ListWords() []Word {
	list := make([]Word, 0, words.CountWords(b.tokens))
	line := 1
	for i, span := range b.spans {
		word := b.text[span.Start:span.End]
		if !b.tokens[i].IsSymbol() {
			list = append(list, Word{
				Word:        strings.ReplaceAll(string(word), "]]", ""),
				Offset:      span.Start,
				Line:        line,
				Attribution: b.index.getAttribution(int(b.origins[i])),
			})
		} else if word[0] == '\n' {
			line++
		}
	}
	return list
}

// Passage is a contiguous part of the text that originates from one revision.
type Passage struct {
	Text string `json:"text"`
	Attribution
}

// ListPassages splits the whole text into passages. Spaces belong to the preceding passage.
func (b *Blame) ListPassages() []Passage { return b.splitPassages(func(int) bool { return true }) }

// ListPhrases splits the whole text into passages for reading: a symbol belongs to the adjacent word, whatever its own
// origin.
func (b *Blame) ListPhrases() []Passage {
	return b.splitPassages(func(i int) bool { return !b.tokens[i].IsSymbol() })
}

// splitPassages starts a new passage at each significant token whose origin differs from that of the previous
// significant token.
func (b *Blame) splitPassages(isSignificant func(i int) bool) []Passage {
	passages := []Passage{}
	start, previous := 0, -1
	for i, span := range b.spans {
		if !isSignificant(i) {
			continue
		}
		if previous >= 0 && b.origins[i] != b.origins[previous] {
			gapStart := b.spans[previous].End
			end := span.Start
			// Split the symbols between two significant tokens at the last space.
			if spaceIndex := bytes.LastIndexAny(b.text[gapStart:end], " \n"); spaceIndex >= 0 && i > previous+1 {
				end = gapStart + spaceIndex + 1
			}
			attribution := b.index.getAttribution(int(b.origins[previous]))
			passages = append(passages, Passage{Text: string(b.text[start:end]), Attribution: attribution})
			start = end
		}
		previous = i
	}
	attribution := b.Edit.Attribution // This applies to a text without significant tokens.
	if previous >= 0 {
		attribution = b.index.getAttribution(int(b.origins[previous]))
	}
	if start < len(b.text) {
		passages = append(passages, Passage{Text: string(b.text[start:]), Attribution: attribution})
	}
	return passages
}

// Author is the contribution of one editor to a text.
type Author struct {
	// Editor is empty in the entry that combines all hidden editors.
	Editor string `json:"editor"`
	Words  int    `json:"words"`
	// Share is the editor's fraction of the words, from 0 to 1.
	Share float64 `json:"share"`
}

// ListAuthors returns every editor who has a word in the text, the largest share first.
func (b *Blame) ListAuthors() []Author {
	wordCounts := map[string]int{}
	total := float64(words.CountWords(b.tokens))
	for i, origin := range b.origins {
		if !b.tokens[i].IsSymbol() {
			wordCounts[getVisibleEditor(b.index.Revisions[origin].Edit)]++
		}
	}
	authors := make([]Author, 0, len(wordCounts))
	for editor, count := range wordCounts {
		authors = append(authors, Author{Editor: editor, Words: count, Share: float64(count) / total})
	}
	slices.SortFunc(authors, func(a, b Author) int { return cmp.Or(cmp.Compare(b.Words, a.Words), cmp.Compare(a.Editor, b.Editor)) })
	return authors
}
