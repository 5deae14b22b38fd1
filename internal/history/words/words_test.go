package words_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/history/words"
)

func TestAll_SplitsEachScript(t *testing.T) {
	for text, expected := range map[string]string{
		"'''Darwin's''' [[finch]]es don’t":   "''' Darwin's ''' [[ finch]]es don’t",
		"1,024.5 km, in 1835.\n\n==Song==":   "1,024.5 km , in 1835 . \n \n == Song ==",
		"e\u0301te\u0301 हिन्दी می\u200cشود": "e\u0301te\u0301 हिन्दी می\u200cشود",
		"雀科有200种，见DNA。":                      "雀 科 有 200 种 ， 见 DNA 。",
		"アトリ科のコンピューター":                       "アトリ 科 の コンピューター",
		"นกกินเมล็ดน้ำ๒๕":                    "น ก กิ น เม ล็ ด น้ำ ๒๕",
		"되새과는 새이다":                           "되새과는 새이다",
		"a👩\u200d🔬b\u00a0c\xff":              "a 👩\u200d🔬 b c \xff",
	} {
		var actual []string
		for span := range words.All([]byte(text)) {
			actual = append(actual, text[span.Start:span.End])
		}
		assert.Equal(t, expected, strings.Join(actual, " "))
	}
}

func TestDiff_ComparesWords(t *testing.T) {
	const long = "and then flew over the distant sea"
	for texts, expected := range map[[2]string]string{
		{"a small bird", "a smaller bird"}:                     "a [small]{smaller} bird",
		{"a bird", "a [[bird]]"}:                               "a {[[}bird{]]}",
		{"a bird", "A  bird"}:                                  "[a]{A } bird",
		{"The dog ran.", "The cat sat. The dog ran."}:          "{The cat sat. }The dog ran.",
		{"Singing loudly\n" + long, long + "\nSinging loudly"}: "[Singing loudly\n]" + long + "{\nSinging loudly}",
		{"", ""}: "",
	} {
		var actual strings.Builder
		for _, change := range words.Diff([]byte(texts[0]), []byte(texts[1])) {
			brackets := map[words.Op][2]string{words.Removed: {"[", "]"}, words.Added: {"{", "}"}}[change.Op]
			actual.WriteString(brackets[0] + change.Text + brackets[1])
		}
		assert.Equal(t, expected, actual.String())
	}
}

// requireValidDiff checks that the diff reproduces both texts, and that the aligned runs are equal, ordered and
// disjoint.
func requireValidDiff(t *testing.T, oldText, newText []byte) {
	var rebuiltOld, rebuiltNew strings.Builder
	for _, change := range words.Diff(oldText, newText) {
		if change.Op != words.Added {
			rebuiltOld.WriteString(change.Text)
		}
		if change.Op != words.Removed {
			rebuiltNew.WriteString(change.Text)
		}
	}
	require.Equal(t, string(oldText), rebuiltOld.String())
	require.Equal(t, string(newText), rebuiltNew.String())

	_, oldWords := words.Split(oldText)
	_, newWords := words.Split(newText)
	require.Equal(t, newWords, words.NewSplitter().Append([]words.Word{}, newText))
	used, position := map[int]bool{}, 0
	for _, run := range words.Align(oldWords, newWords) {
		require.Equal(t, oldWords[run.Old:][:run.Len], newWords[run.New:][:run.Len])
		require.GreaterOrEqual(t, run.New, position)
		for i := range run.Len {
			require.False(t, used[run.Old+i], "a token of the old text is in two runs")
			used[run.Old+i] = true
		}
		position = run.New + run.Len
	}
}

func TestDiff_ReproducesBothTexts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"a ", "A ", "the ", "finches ", "\n", ". ", "[[", "]]", "'", "雀", "เ", "ก", "\u0301", "\u200d", "\xe2", "1", ",", " ",
	}
	generateText := func(n int) (text string) {
		for range random.IntN(n) {
			text += pieces[random.IntN(1+random.IntN(len(pieces)))]
		}
		return text
	}
	for range 1500 {
		parts := []string{generateText(40), generateText(40), generateText(5), generateText(5), generateText(90)}
		oldText := strings.Join(parts, "")
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		parts[random.IntN(len(parts))] = generateText(10)
		requireValidDiff(t, []byte(oldText), []byte(strings.Join(parts, generateText(3))))
	}
}

func FuzzDiff(f *testing.F) {
	f.Add([]byte("The dog ran.\n雀 a a a"), []byte("a a The cat sat. The dog ran."))
	f.Fuzz(requireValidDiff)
}
