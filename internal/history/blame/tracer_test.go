package blame_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/history/blame"
	"github.com/wikiflow/wikiflow/internal/history/words"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func splitTokens(text string) []words.Word {
	_, tokens := words.Split([]byte(text))
	return tokens
}

func traceTexts(texts ...string) *blame.Tracer {
	tracer, seen := blame.NewTracer(), map[string]int{}
	for i, text := range texts {
		tracer.Add(splitTokens(text), seen[text]-1)
		seen[text] = i + 1
	}
	return tracer
}

// getWordOrigins returns the origins of the words of text, without those of its symbols.
func getWordOrigins(tracer *blame.Tracer, revision int, text string) (wordOrigins []int) {
	tokens := tracer.OriginLog.GetOrigins(revision)
	for i, word := range splitTokens(text) {
		if !word.IsSymbol() {
			wordOrigins = append(wordOrigins, int(tokens[i]))
		}
	}
	return wordOrigins
}

func listTexts(page wikitest.Page) (texts []string) {
	for _, revision := range page.Revisions {
		texts = append(texts, revision.Text)
	}
	return texts
}

const (
	finches = "Finches have stout conical bills adapted for eating seeds.\n"
	islands = "They occupy a great range of habitats on every continent.\n"
	song    = "The males sing from exposed perches in early spring.\n"
)

func TestTracer_AttributesEachWordToItsFirstAuthor(t *testing.T) {
	section := strings.Repeat(finches+islands+song, 2)
	for name, c := range map[string]struct {
		texts []string
		// expected has one digit, the origin, for each word of the last text.
		expected string
	}{
		"typo fix":         {[]string{"Finches eat seads and nuts.", "Finches eat seeds and nuts."}, "00100"},
		"link and capital": {[]string{"finches eat seeds", "Finches eat [[seeds]]."}, "000"},
		"linked plural":    {[]string{"Finches and sparrows eat", "[[Finch]]es and [[sparrow]]s eat"}, "0000"},
		"Greek capitals":   {[]string{"ο δρόμος", "Ο ΔΡΌΜΟΣ"}, "00"},
		"sorted list": {
			[]string{"* Owl", "* Owl\n* Elk\n* Yak", "* Bat\n* Owl\n* Elk\n* Yak\n* Ant", "* Ant\n* Bat\n* Elk\n* Owl\n* Yak"}, "22101",
		},
		"prepended sentence": {[]string{"The dog ran.", "The cat sat. The dog ran."}, "111000"},
		"inserted list item": {[]string{"* Red fox\n* Red kite\n", "* Red fox\n* Red deer\n* Red kite\n"}, "001100"},
		"unrelated sentence": {
			[]string{"Birds of the north fly to a warm land.", "Nobody saw the end or heard of it in time."}, "1111111111",
		},
		"reverted blanking":   {[]string{"Yes.", "", "Yes."}, "0"},
		"blanking and change": {[]string{finches, "lol", finches + "So there."}, "00000000022"},
		"move":                {[]string{finches, finches + islands, islands + finches}, "1111111111000000000"},
		"restored elsewhere": {
			[]string{finches + islands, islands, islands + song, islands + song + finches}, "0000000000222222222000000000",
		},
		"one word restored":  {[]string{finches, strings.Replace(finches, "stout", "tiny", 1), finches + "Yes."}, "0000000002"},
		"repeated sentence":  {[]string{finches + islands, finches + islands + finches}, "0000000000000000000111111111"},
		"restored only once": {[]string{finches, "", finches + "A.\n", finches + "A.\n" + finches}, "0000000002333333333"},
		"move in two edits":  {[]string{section + "End", section + "End\n" + section, "End\n" + section}, strings.Repeat("0", 57)},
		"Chinese":            {[]string{"雀是小型鸟类。", "雀是一种小型鸟类。"}, "00110000"},
		"Japanese":           {[]string{"アトリは鳥です。", "アトリは小さなスズメ目の鳥です。"}, "00111111000"},
		"Thai":               {[]string{"นกกินเมล็ด", "นกเล็กกินเมล็ด"}, "001100000"},
	} {
		var actual strings.Builder
		for _, origin := range getWordOrigins(traceTexts(c.texts...), len(c.texts)-1, c.texts[len(c.texts)-1]) {
			fmt.Fprint(&actual, origin)
		}
		assert.Equal(t, c.expected, actual.String(), name)
	}
}

func TestTracer_Is99PercentAccurateOnGeneratedHistories(t *testing.T) {
	for seed := range uint64(8) {
		page, truth := wikitest.GenerateAuthored(seed, 600)
		tracer := traceTexts(listTexts(page)...)
		var correctCount, wordCount int
		for revisionIndex := 99; revisionIndex < len(truth); revisionIndex += 100 {
			actual := getWordOrigins(tracer, revisionIndex, page.Revisions[revisionIndex].Text)
			require.Len(t, actual, len(truth[revisionIndex]))
			for i, word := range truth[revisionIndex] {
				wordCount++
				if actual[i] == word.RevisionIndex {
					correctCount++
				}
			}
		}
		assert.GreaterOrEqual(t, float64(correctCount)/float64(wordCount), 0.99, "seed %d", seed)
	}
}

func TestTracer_ResumedEqualsUninterrupted(t *testing.T) {
	page, _ := wikitest.GenerateAuthored(1, 450)
	texts := listTexts(page)
	tracer := blame.NewTracer()
	for i, text := range texts {
		if i > 0 {
			originLog := tracer.OriginLog
			tracer = blame.Restore(tracer.AppendState(nil))
			tracer.Resume(originLog, splitTokens(texts[i-1]))
		}
		duplicateIndex := i - 1
		for duplicateIndex >= 0 && texts[duplicateIndex] != text {
			duplicateIndex--
		}
		tracer.Add(splitTokens(text), duplicateIndex)
	}
	uninterrupted := traceTexts(texts...)
	require.Equal(t, uninterrupted.OriginLog, tracer.OriginLog)
	require.Equal(t, uninterrupted.AppendState(nil), tracer.AppendState(nil))
}

// With a quadratic algorithm, this test would take hours.
func TestTracer_TakesLinearTimeOnARepeatedWord(t *testing.T) {
	half := strings.Repeat("a ", 500_000)
	texts := []string{"x x " + half + half + "x", "y " + half + "y " + half + "y", "", "z " + half + half + "z"}
	actual := getWordOrigins(traceTexts(texts...), 3, texts[3])
	require.Less(t, len(slices.DeleteFunc(actual, func(origin int) bool { return origin == 0 })), 5)
}

func TestTracer_StateStaysSmallAfterRepeatedBlanking(t *testing.T) {
	page, _ := wikitest.GenerateAuthored(1, 1)
	text := page.Revisions[0].Text
	var texts []string
	for i := range 200 {
		texts = append(texts, text+fmt.Sprint(i), "")
	}
	require.Less(t, len(traceTexts(texts...).AppendState(nil)), 10*len(traceTexts(text, "").AppendState(nil)))
}

func TestTracer_DiscardsTheOldestDeletionsFirst(t *testing.T) {
	tracer := traceTexts(finches, "")
	table := make([]words.Word, 1<<20)
	for n := range 5 {
		if n == 3 {
			tracer.Add(splitTokens(islands), -1)
		}
		for i := range table {
			table[i] = words.Word(n<<20+i)<<4 | 1
		}
		tracer.Add(slices.Clone(table), -1)
	}
	tracer.Add(splitTokens(finches+islands), -1)
	actual := getWordOrigins(tracer, 8, finches+islands)
	require.Equal(t, []int{8, 5}, slices.Compact(actual))
	require.Less(t, len(tracer.AppendState(nil)), 33<<20)
}

// FuzzTracer splits its input into revisions at each "|", and checks that the origin of each token is a revision that
// contains it.
func FuzzTracer(f *testing.F) {
	f.Add(finches + islands + "||" + islands + "a a a a|" + song + finches + "* b\n* c|* c\n* b\n" + islands)
	f.Fuzz(func(t *testing.T, history string) {
		texts := strings.Split(history, "|")
		tracer := traceTexts(texts...)
		for revisionIndex, text := range texts {
			origins, tokens := tracer.OriginLog.GetOrigins(revisionIndex), splitTokens(text)
			require.Len(t, origins, len(tokens))
			for i, origin := range origins {
				isValid := int(origin) <= revisionIndex && slices.Contains(splitTokens(texts[origin]), tokens[i])
				require.True(t, isValid, "word %d of revision %d", i, revisionIndex)
			}
		}
	})
}
