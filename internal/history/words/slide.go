package words

import "slices"

// maxSlideDistance is the maximum number of tokens by which a gap is moved.
const maxSlideDistance = 64

// These scores rate a boundary of an insertion or a deletion, by the symbol before it and the symbol after it.
var (
	precedingScores = hashScoreKeys(map[string]int{
		"\n": 8, ".": 3, "!": 3, "?": 3, "。": 3, ">": 2, "}}": 1, "]]": 1, ",": 1, "、": 1, "，": 1,
	})
	followingScores = hashScoreKeys(map[string]int{"\n": 6, "<": 2, "{{": 1, "[[": 1, "|": 1})
)

// textBoundaryScore rates the start and the end of the text like an empty line.
const textBoundaryScore = 14

func hashScoreKeys(bySymbol map[string]int) map[Word]int {
	byWord := map[Word]int{}
	for symbolText, score := range bySymbol {
		byWord[hashToken([]byte(symbolText), symbol)] = score
	}
	return byWord
}

// slideGaps moves each insertion or deletion whose position is ambiguous to its best boundaries. For example, when "The
// cat sat." is inserted before "The dog ran.", the new words must not be "cat sat. The".
func slideGaps(oldText, newText []Word, runs []Run) []Run {
	removed := map[Span]bool{}
	for _, gap := range FindGaps(runs, Run.InOld, Span{0, len(oldText)}) {
		removed[gap] = true
	}
	runs = slices.Concat([]Run{{}}, runs, []Run{{Old: len(oldText), New: len(newText)}})
	for i := range len(runs) - 1 {
		left, right := &runs[i], &runs[i+1]
		oldGap, newGap := Span{left.InOld().End, right.Old}, Span{left.InNew().End, right.New}
		shift := 0
		if oldGap.Len() == 0 && newGap.Len() > 0 {
			shift = findBestShift(newText, newGap, left.Len, right.Len)
		} else if newGap.Len() == 0 && removed[oldGap] {
			shift = findBestShift(oldText, oldGap, left.Len, right.Len)
		}
		left.Len += shift
		*right = Run{right.Old + shift, right.New + shift, right.Len - shift}
	}
	return slices.DeleteFunc(runs, func(r Run) bool { return r.Len == 0 })
}

// findBestShift returns the distance by which to move gap. left and right are the lengths of the adjacent runs.
func findBestShift(text []Word, gap Span, left, right int) (best int) {
	left = measureCommonSuffix(text[gap.Start-min(left, maxSlideDistance):gap.Start], text[:gap.End])
	right = measureCommonPrefix(text[gap.End:gap.End+min(right, maxSlideDistance)], text[gap.Start:])
	bestScore := 0
	for shift := -left; shift <= right; shift++ {
		if score := scoreBoundary(text, gap.Start+shift) + scoreBoundary(text, gap.End+shift); score >= bestScore {
			best, bestScore = shift, score
		}
	}
	return best
}

func scoreBoundary(text []Word, position int) int {
	if position == 0 || position == len(text) {
		return textBoundaryScore
	}
	return precedingScores[text[position-1]] + followingScores[text[position]]
}
