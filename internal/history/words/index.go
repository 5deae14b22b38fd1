package words

import (
	"iter"
	"math/bits"
	"slices"
)

// maxChainCandidates limits the candidates that are compared for one position, so that repetitive text takes linear
// time too.
const maxChainCandidates = 16

// Run is a sequence of Len tokens that occurs at index Old of the old text and at index New of the new text.
type Run struct{ Old, New, Len int }

// InOld returns the span of the run in the old text.
func (r Run) InOld() Span { return Span{r.Old, r.Old + r.Len} }

// InNew returns the span of the run in the new text.
func (r Run) InNew() Span { return Span{r.New, r.New + r.Len} }

// Index finds short phrases in an old text. Like the match finder of an LZ77 compressor, it is a hash table of chained
// positions.
type Index struct {
	phraseLength int
	shift        int
	// Positions in heads and chain are one-based, so that zero ends a chain.
	heads, chain []int32
}

// NewIndex returns an empty index of phrases of phraseLength tokens, for a text of up to size tokens.
func NewIndex(phraseLength, size int) *Index {
	order := bits.Len(uint(size))
	return &Index{phraseLength: phraseLength, shift: 64 - order, heads: make([]int32, 1<<order), chain: make([]int32, 1<<order)}
}

// HasCapacity reports whether the index can hold a text of size tokens.
func (x *Index) HasCapacity(size int) bool { return size < len(x.chain) }

func (x *Index) getBucket(phrase []Word) *int32 {
	var h uint64
	for _, w := range phrase[:x.phraseLength] {
		h = (h + uint64(w)) * hashMultiplier
	}
	return &x.heads[h>>x.shift]
}

// Add indexes part of oldText. Parts that are added later are searched first. Each part is searched from its start,
// where a repeated word has its longest match.
func (x *Index) Add(oldText []Word, part Span) {
	for i := part.End - x.phraseLength; i >= part.Start; i-- {
		head := x.getBucket(oldText[i:])
		x.chain[i] = *head
		*head = int32(i + 1)
	}
}

// FindMatches yields, from left to right, the longest runs that overlap parts of newText. The runs may overlap each
// other. If isUsable is not nil, it selects the phrases of oldText that may start a match.
func (x *Index) FindMatches(oldText, newText []Word, parts []Span, isUsable func(Span) bool) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		var last Run
		position := 0
		for _, part := range parts {
			position = max(position, part.Start-x.phraseLength+1)
			for ; position < part.End && position+x.phraseLength <= len(newText); position++ {
				run := x.findLongestRun(oldText, newText, position, last, isUsable)
				if run.Len == 0 {
					continue
				}
				if !yield(run) {
					return
				}
				last = run
				position = run.InNew().End - 1
			}
		}
	}
}

// findLongestRun returns the longest run that contains the phrase at position in newText. It extends backward no
// further than the start of last, the previous run.
func (x *Index) findLongestRun(oldText, newText []Word, position int, last Run, isUsable func(Span) bool) (best Run) {
	tryCandidate := func(i int) {
		if i+x.phraseLength > len(oldText) || !slices.Equal(oldText[i:i+x.phraseLength], newText[position:position+x.phraseLength]) {
			return
		}
		if isUsable != nil && !isUsable(Span{i, i + x.phraseLength}) {
			return
		}
		backwardLength := measureCommonSuffix(oldText[:i], newText[last.New:position])
		if length := backwardLength + measureCommonPrefix(oldText[i:], newText[position:]); length > best.Len {
			best = Run{i - backwardLength, position - backwardLength, length}
		}
	}
	// The most likely candidates continue the previous run, after a replacement or after an insertion.
	tryCandidate(last.Old + position - last.New)
	tryCandidate(last.Old + last.Len)
	candidate := *x.getBucket(newText[position:])
	for range maxChainCandidates {
		if candidate == 0 {
			break
		}
		tryCandidate(int(candidate - 1))
		candidate = x.chain[candidate-1]
	}
	return best
}

func measureCommonPrefix(a, b []Word) (n int) {
	size := min(len(a), len(b))
	for n+compareBlockSize <= size && *(*tokenBlock)(a[n:]) == *(*tokenBlock)(b[n:]) {
		n += compareBlockSize
	}
	for n < size && a[n] == b[n] {
		n++
	}
	return n
}

func measureCommonSuffix(a, b []Word) (n int) {
	size := min(len(a), len(b))
	for n+compareBlockSize <= size && *(*tokenBlock)(a[len(a)-n-compareBlockSize:]) == *(*tokenBlock)(b[len(b)-n-compareBlockSize:]) {
		n += compareBlockSize
	}
	for n < size && a[len(a)-n-1] == b[len(b)-n-1] {
		n++
	}
	return n
}

// compareBlockSize is the number of tokens that are compared in one memory comparison.
const compareBlockSize = 64

type tokenBlock = [compareBlockSize]Word
