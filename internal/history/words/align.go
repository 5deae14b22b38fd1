package words

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	// MaxPhraseLength is the maximum number of consecutive tokens in the key of an Index.
	MaxPhraseLength = 3
	// maxAlignDepth limits the recursion into the gaps between runs. Each level takes linear time.
	maxAlignDepth = 12
	// A word that occurs at most maxRareCount times in the old text weighs up to maxRareBonus more.
	maxRareCount = 12
	maxRareBonus = 6
)

// Align returns the runs that newText retains from oldText, including moved ones, in the order of newText. No token of
// either text is in two runs.
//
// A run is retained only if it is unlikely to match by chance, and the minimum weight is lower in a smaller gap between
// two runs. A copyedit therefore retains the words that it does not change, but a new sentence does not retain the
// "the" of an old one.
func Align(oldText, newText []Word) []Run {
	a := aligner{oldText: oldText, newText: newText}
	a.alignSpans(Span{0, len(oldText)}, Span{0, len(newText)}, maxAlignDepth)
	a.addMovedLines()
	slices.SortFunc(a.runs, compareByNewIndex)
	return slideGaps(oldText, newText, a.runs)
}

func compareByNewIndex(a, b Run) int { return cmp.Compare(a.New, b.New) }

// FindGaps returns the parts of whole that no run covers. side is Run.InOld or Run.InNew.
func FindGaps(runs []Run, side func(Run) Span, whole Span) (gaps []Span) {
	covered := make([]Span, len(runs), len(runs)+1)
	for i, run := range runs {
		covered[i] = side(run)
	}
	slices.SortFunc(covered, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	position := whole.Start
	for _, span := range append(covered, Span{whole.End, whole.End}) {
		if span.Start > position {
			gaps = append(gaps, Span{position, span.Start})
		}
		position = max(position, span.End)
	}
	return gaps
}

type aligner struct {
	oldText, newText []Word
	runs             []Run
	// counts has the number of occurrences of each token in oldText, indexed by hash. A count saturates at
	// maxRareCount+1.
	counts []uint8
}

// hasMinWeight reports whether words weigh at least minWeight. Words that are rare in oldText, such as names and
// numbers, weigh more.
func (a *aligner) hasMinWeight(words []Word, minWeight int) bool {
	weight := SumWeights(words[:min(len(words), minWeight)])
	// The bonus is smaller in a short text, where every word is rare.
	bonus := min(max(bits.Len(uint(len(a.oldText)))-6, 0), maxRareBonus)
	if weight >= minWeight || weight+bonus*CountWords(words) < minWeight {
		return weight >= minWeight
	}
	if a.counts == nil {
		a.counts = make([]uint8, 4<<bits.Len(uint(len(a.oldText))))
		for _, w := range a.oldText {
			if count := a.getCounter(w); *count <= maxRareCount {
				*count++
			}
		}
	}
	for _, w := range words {
		if !w.IsSymbol() && *a.getCounter(w) <= maxRareCount {
			weight += bonus
		}
	}
	return weight >= minWeight
}

func (a *aligner) getCounter(w Word) *uint8 { return &a.counts[int(w>>4)&(len(a.counts)-1)] }

func (a *aligner) addRun(run Run) {
	if run.Len > 0 {
		a.runs = append(a.runs, run)
	}
}

// alignSpans adds the runs that oldSpan and newSpan share: their common prefix and suffix, the tiles between those, and
// recursively the runs in the gaps between the tiles.
func (a *aligner) alignSpans(oldSpan, newSpan Span, depth int) {
	length := measureCommonPrefix(a.oldText[oldSpan.Start:oldSpan.End], a.newText[newSpan.Start:newSpan.End])
	a.addRun(Run{oldSpan.Start, newSpan.Start, length})
	oldSpan.Start, newSpan.Start = oldSpan.Start+length, newSpan.Start+length
	length = measureCommonSuffix(a.oldText[oldSpan.Start:oldSpan.End], a.newText[newSpan.Start:newSpan.End])
	oldSpan.End, newSpan.End = oldSpan.End-length, newSpan.End-length
	a.addRun(Run{oldSpan.End, newSpan.End, length})
	if oldSpan.Len() == 0 || newSpan.Len() == 0 || depth == 0 {
		return
	}

	runs := a.findTiles(a.oldText[oldSpan.Start:oldSpan.End], a.newText[newSpan.Start:newSpan.End])
	if len(runs) == 0 {
		return
	}
	for i := range runs {
		runs[i].Old, runs[i].New = runs[i].Old+oldSpan.Start, runs[i].New+newSpan.Start
	}
	a.runs = append(a.runs, runs...)

	// Pair each gap in newText with the gap in oldText that follows the same run, or else with the one that precedes
	// the same run.
	oldGapsByStart, oldGapsByEnd := map[int]Span{}, map[int]Span{}
	for _, gap := range FindGaps(runs, Run.InOld, oldSpan) {
		oldGapsByStart[gap.Start], oldGapsByEnd[gap.End] = gap, gap
	}
	previous := Run{Old: oldSpan.Start, New: newSpan.Start}
	for _, next := range append(runs, Run{Old: oldSpan.End, New: newSpan.End}) {
		gap := Span{previous.InNew().End, next.New}
		replaced := cmp.Or(oldGapsByStart[previous.InOld().End], oldGapsByEnd[next.Old])
		previous = next
		if gap.Len() > 0 && replaced.Len() > 0 {
			delete(oldGapsByStart, replaced.Start)
			delete(oldGapsByEnd, replaced.End)
			a.alignSpans(replaced, gap, depth-1)
		}
	}
}

// findTiles returns the runs whose weight makes a chance match unlikely in texts of this size, in the order of newText.
// Where two runs overlap, the longer one takes the shared tokens.
func (a *aligner) findTiles(oldText, newText []Word) (tiles []Run) {
	minWeight := bits.Len64(uint64(len(oldText)) * uint64(len(newText)))
	index := NewIndex(min(1+(minWeight-1)/(int(weightMask)+maxRareBonus), MaxPhraseLength), len(oldText))
	index.Add(oldText, Span{0, len(oldText)})
	candidates := slices.Collect(index.FindMatches(oldText, newText, []Span{{0, len(newText)}}, nil))
	slices.SortStableFunc(candidates, func(a, b Run) int { return cmp.Compare(b.Len, a.Len) })

	usedInOld, usedInNew := make([]bool, len(oldText)), make([]bool, len(newText))
	for _, run := range candidates {
		for start := 0; start < run.Len; {
			end := start
			for end < run.Len && !usedInOld[run.Old+end] && !usedInNew[run.New+end] {
				end++
			}
			if a.hasMinWeight(newText[run.New+start:run.New+end], minWeight) {
				tiles = append(tiles, Run{run.Old + start, run.New + start, end - start})
				for i := start; i < end; i++ {
					usedInOld[run.Old+i], usedInNew[run.New+i] = true, true
				}
			}
			start = end + 1
		}
	}
	slices.SortFunc(tiles, compareByNewIndex)
	return tiles
}
