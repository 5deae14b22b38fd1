package words

import (
	"bytes"
	"slices"
)

// Op is the effect of an edit on a piece of text.
type Op string

// These are the values of Op. Moved text is reported as removed at one position and added at another.
const (
	Kept    Op = "kept"
	Removed Op = "removed"
	Added   Op = "added"
)

// Change is a piece of a diff.
type Change struct {
	Op   Op     `json:"op"`
	Text string `json:"text"`
}

// Diff compares two texts word by word. The kept and removed pieces concatenate to oldText, and the kept and added
// pieces to newText.
func Diff(oldText, newText []byte) []Change {
	oldSpans, oldWords := Split(oldText)
	newSpans, newWords := Split(newText)
	changes := []Change{}
	var oldOffset, newOffset, keptStart int
	appendChange := func(op Op, piece []byte) {
		if len(piece) > 0 {
			changes = append(changes, Change{op, string(piece)})
		}
	}
	// advanceTo appends the changes that precede a pair of equal tokens, or the ends of the texts.
	advanceTo := func(oldWord, newWord Span) {
		if removed, added := oldText[oldOffset:oldWord.Start], newText[newOffset:newWord.Start]; !bytes.Equal(removed, added) {
			leadingCount, trailingCount := countCommonSpaces(removed, added)
			appendChange(Kept, newText[keptStart:newOffset+leadingCount])
			appendChange(Removed, removed[leadingCount:len(removed)-trailingCount])
			appendChange(Added, added[leadingCount:len(added)-trailingCount])
			keptStart = newWord.Start - trailingCount
		}
		oldOffset, newOffset = oldWord.End, newWord.End
	}
	for _, run := range selectUnmovedRuns(Align(oldWords, newWords)) {
		for i := range run.Len {
			// Align ignores case, so compare the bytes.
			if a, b := oldSpans[run.Old+i], newSpans[run.New+i]; bytes.Equal(oldText[a.Start:a.End], newText[b.Start:b.End]) {
				advanceTo(a, b)
			}
		}
	}
	advanceTo(Span{len(oldText), len(oldText)}, Span{len(newText), len(newText)})
	appendChange(Kept, newText[keptStart:])
	return changes
}

func countCommonSpaces(a, b []byte) (leadingCount, trailingCount int) {
	size := min(len(a), len(b))
	for leadingCount < size && a[leadingCount] == ' ' && b[leadingCount] == ' ' {
		leadingCount++
	}
	for leadingCount+trailingCount < size && a[len(a)-1-trailingCount] == ' ' && b[len(b)-1-trailingCount] == ' ' {
		trailingCount++
	}
	return leadingCount, trailingCount
}

// selectUnmovedRuns returns the subsequence of runs that is in the same order in both texts and has the most tokens.
func selectUnmovedRuns(runs []Run) (kept []Run) {
	starts := make([]int, len(runs))
	for i, run := range runs {
		starts[i] = run.Old
	}
	slices.Sort(starts)
	// This is a weighted longest increasing subsequence. A chain is identified by the one-based index of its last run.
	length := make([]int, len(runs)+1)      // The number of tokens in each chain.
	predecessor := make([]int, len(runs)+1) // The chain that each chain extends.
	best := make([]int, len(runs)+1)        // A Fenwick tree of the longest chains, by the rank of their last run in the old text.
	findLongestChain := func(upTo int) (chain int) {
		for ; upTo > 0; upTo &= upTo - 1 {
			if length[best[upTo]] > length[chain] {
				chain = best[upTo]
			}
		}
		return chain
	}
	for i, run := range runs {
		rank, _ := slices.BinarySearch(starts, run.Old)
		chain := i + 1
		predecessor[chain] = findLongestChain(rank)
		length[chain] = length[predecessor[chain]] + run.Len
		for node := rank + 1; node < len(best); node += node & -node {
			if length[chain] > length[best[node]] {
				best[node] = chain
			}
		}
	}
	for chain := findLongestChain(len(runs)); chain > 0; chain = predecessor[chain] {
		kept = append(kept, runs[chain-1])
	}
	slices.Reverse(kept)
	return kept
}
