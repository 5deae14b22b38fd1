package wikitest

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// AuthoredWord is a word with its true attribution.
type AuthoredWord struct {
	Word string
	// RevisionIndex is the index of the revision that wrote the word.
	RevisionIndex int
	// separator is the punctuation and white space that follow the word.
	separator string
}

// The separator of the last word of a sentence contains sentenceEnd, and that of a paragraph contains paragraphEnd.
const (
	sentenceEnd  = "."
	paragraphEnd = "\n"
)

// GenerateAuthored returns a page with revisionCount revisions, and the words of each revision with their true attribution.
//
// Word frequencies follow Zipf's law, so that unrelated sentences share many words, and one sentence in six contains a common phrase.
// The edits insert, reword, remove, move, blank, revert, partially revert, and restore removed text.
func GenerateAuthored(seed uint64, revisionCount int) (Page, [][]AuthoredWord) {
	const (
		vocabularySize        = 20_000
		commonPhraseCount     = 12
		initialParagraphCount = 6
	)
	random := rand.New(rand.NewPCG(seed, 0))
	g := &historyGenerator{Rand: random, wordRanks: rand.NewZipf(random, 1.1, 2, vocabularySize)}
	for range commonPhraseCount {
		g.commonPhrases = append(g.commonPhrases, g.generateWords(3+g.IntN(4)))
	}
	for range initialParagraphCount {
		g.text = append(g.text, g.generateParagraph()...)
	}
	g.saveRevision()
	for len(g.history) < revisionCount {
		g.applyRandomEdit()
	}
	texts := make([]string, revisionCount)
	for i := range texts {
		var text strings.Builder
		for _, word := range g.history[i] {
			text.WriteString(word.Word + word.separator)
		}
		texts[i] = text.String()
	}
	return NewPage(1, "Finch", texts...), g.history[:revisionCount]
}

// historyGenerator applies random edits to text, and saves each revision in history.
type historyGenerator struct {
	*rand.Rand
	wordRanks     *rand.Zipf
	commonPhrases [][]AuthoredWord
	// removedSpans holds removed text that a later edit may restore.
	removedSpans [][]AuthoredWord
	history      [][]AuthoredWord
	text         []AuthoredWord
}

func (g *historyGenerator) saveRevision() { g.history = append(g.history, slices.Clone(g.text)) }

// generateWords returns count random words. As in natural language, rarer words are longer.
func (g *historyGenerator) generateWords(count int) []AuthoredWord {
	const (
		consonants = "bcdfghklmnprstv"
		vowels     = "aeiou"
		base       = uint64(len(consonants))
	)
	words := make([]AuthoredWord, count)
	for i := range words {
		words[i] = AuthoredWord{RevisionIndex: len(g.history), separator: " "}
		for rank := g.wordRanks.Uint64() + 1; rank > 0; rank /= base {
			words[i].Word += string(consonants[rank%base]) + string(vowels[rank%uint64(len(vowels))])
		}
	}
	return words
}

func (g *historyGenerator) generateSentence() []AuthoredWord {
	words := g.generateWords(4 + g.IntN(18))
	if g.IntN(6) == 0 {
		words = slices.Insert(words, g.IntN(len(words)), g.commonPhrases[g.IntN(len(g.commonPhrases))]...)
	}
	for i := range words {
		words[i].RevisionIndex = len(g.history)
		if g.IntN(10) == 0 {
			words[i].separator = ", "
		}
	}
	words[len(words)-1].separator = ". "
	return words
}

func (g *historyGenerator) generateParagraph() (words []AuthoredWord) {
	for range 2 + g.IntN(5) {
		words = append(words, g.generateSentence()...)
	}
	words[len(words)-1].separator = ".\n\n"
	return words
}

// findBoundary returns the first index from index on at which a sentence or a paragraph starts. delimiter is sentenceEnd or paragraphEnd.
func (g *historyGenerator) findBoundary(index int, delimiter string) int {
	for index > 0 && index < len(g.text) && !strings.Contains(g.text[index-1].separator, delimiter) {
		index++
	}
	return index
}

// selectSpan returns the index range of a random sentence or paragraph.
func (g *historyGenerator) selectSpan(delimiter string) (start, end int) {
	start = g.findBoundary(g.IntN(len(g.text)+1), delimiter)
	return start, g.findBoundary(min(start+1, len(g.text)), delimiter)
}

// insertSpan inserts words at a random sentence or paragraph boundary.
func (g *historyGenerator) insertSpan(delimiter string, words []AuthoredWord) {
	g.text = slices.Insert(g.text, g.findBoundary(g.IntN(len(g.text)+1), delimiter), words...)
}

// removeSpan removes a random sentence or paragraph, and returns it.
func (g *historyGenerator) removeSpan(delimiter string) []AuthoredWord {
	start, end := g.selectSpan(delimiter)
	removed := slices.Clone(g.text[start:end])
	g.text = slices.Delete(g.text, start, end)
	return removed
}

// replaceWords replaces up to three consecutive words with up to three new ones, and returns a function that reverts the change.
func (g *historyGenerator) replaceWords() (revert func()) {
	start := g.IntN(len(g.text) + 1)
	maxEnd := min(start+g.IntN(4), len(g.text))
	end := start
	for end < maxEnd && g.text[end].separator == " " {
		end++
	}
	oldWords := slices.Clone(g.text[start:end])
	newWords := g.generateWords(g.IntN(4))
	g.text = slices.Replace(g.text, start, end, newWords...)
	return func() { g.text = slices.Replace(g.text, start, start+len(newWords), oldWords...) }
}

// applyRandomEdit saves one or more revisions. The thresholds are cumulative percentages.
func (g *historyGenerator) applyRandomEdit() {
	delimiter := []string{sentenceEnd, sentenceEnd, sentenceEnd, paragraphEnd}[g.IntN(4)]
	switch percentile := g.IntN(100); {
	case percentile < 22:
		g.insertSpan(sentenceEnd, g.generateSentence())
	case percentile < 28:
		g.insertSpan(paragraphEnd, g.generateParagraph())
	case percentile < 48:
		for range 1 + g.IntN(6) {
			g.replaceWords()
		}
	case percentile < 60:
		g.removedSpans = append(g.removedSpans, g.removeSpan(delimiter))
	case percentile < 65:
		g.replaceSentence()
	case percentile < 75:
		g.insertSpan(delimiter, g.removeSpan(delimiter))
		g.replaceWords()
	case percentile < 81 && len(g.removedSpans) > 0:
		i := g.IntN(len(g.removedSpans))
		g.insertSpan(sentenceEnd, g.removedSpans[i])
		g.removedSpans = slices.Delete(g.removedSpans, i, i+1)
	case percentile < 92:
		g.vandalizeAndRevert()
	default:
		// One revision makes two changes. The next reverts one of them, and makes another.
		g.insertSpan(sentenceEnd, g.generateSentence())
		revert := g.replaceWords()
		g.saveRevision()
		revert()
		g.replaceWords()
	}
	g.saveRevision()
}

// replaceSentence replaces a random sentence with an unrelated one.
func (g *historyGenerator) replaceSentence() {
	start, end := g.selectSpan(sentenceEnd)
	g.text = slices.Replace(g.text, start, end, g.generateSentence()...)
}

// vandalizeAndRevert saves one to three destructive revisions, and then restores the text. One revert in three also changes some words.
func (g *historyGenerator) vandalizeAndRevert() {
	original := slices.Clone(g.text)
	for range 1 + g.IntN(3) {
		switch g.IntN(4) {
		case 0:
			g.text = nil
		case 1:
			g.text = g.generateSentence()
		case 2:
			g.removeSpan(paragraphEnd)
		default:
			g.replaceWords()
		}
		g.saveRevision()
	}
	g.text = original
	if g.IntN(3) == 0 {
		g.replaceWords()
	}
}
