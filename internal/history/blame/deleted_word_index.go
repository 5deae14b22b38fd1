package blame

import (
	"encoding/binary"
	"slices"

	"github.com/wikiflow/wikiflow/internal/history/words"
)

// contextWeight is the weight of the tokens that are stored on each side of a deletion. The context identifies a single
// word that is reinserted at its old position.
const contextWeight = minWeightOfHalfInsertion / 2

// maxDeletedTokens limits the size of a deletedWordIndex. Above the limit, the older half is discarded.
const maxDeletedTokens = 4 << 20

// separator ends each segment in deletedWordIndex.words.
const separator words.Word = 0

// deletedWordIndex stores the tokens that edits have deleted, with their origins, until they are restored. It consists
// of segments, each of which contains one or more deletions with their context.
type deletedWordIndex struct {
	words []words.Word
	// origins is parallel to words. It is noOrigin for context, separators and restored tokens.
	origins []Origin
	// restoredCount is the number of tokens restored since the last compaction.
	restoredCount int

	// index covers the first indexedCount tokens. It is updated lazily, when an edit needs it.
	index        *words.Index
	indexedCount int
}

// addDeletions stores the given parts of text, and compacts the index if it is too large or mostly restored.
func (d *deletedWordIndex) addDeletions(text []words.Word, origins []Origin, parts []words.Span) {
	d.appendSegments(text, origins, parts)
	if d.restoredCount > len(d.words)/2 || len(d.words) > maxDeletedTokens {
		d.compact()
	}
}

// appendSegments stores the given parts of text with their context. Parts whose contexts overlap share a segment.
func (d *deletedWordIndex) appendSegments(text []words.Word, origins []Origin, parts []words.Span) {
	for len(parts) > 0 {
		segment := extendWithContext(text, parts[0])
		partCount := 1
		for partCount < len(parts) && extendWithContext(text, parts[partCount]).Start < segment.End {
			segment.End = extendWithContext(text, parts[partCount]).End
			partCount++
		}
		shift := len(d.words) - segment.Start
		d.words = append(append(d.words, text[segment.Start:segment.End]...), separator)
		for range segment.Len() + 1 {
			d.origins = append(d.origins, noOrigin)
		}
		for _, part := range parts[:partCount] {
			copy(d.origins[part.Start+shift:], origins[part.Start:part.End])
		}
		parts = parts[partCount:]
	}
}

// extendWithContext extends part by contextWeight on each side, but not past a separator.
func extendWithContext(text []words.Word, part words.Span) words.Span {
	for weight := 0; weight < contextWeight && part.Start > 0 && text[part.Start-1] != separator; part.Start-- {
		weight += text[part.Start-1].Weight()
	}
	for weight := 0; weight < contextWeight && part.End < len(text) && text[part.End] != separator; part.End++ {
		weight += text[part.End].Weight()
	}
	return part
}

// compact rebuilds the segments from the newest tokens that have not been restored, up to half of maxDeletedTokens.
func (d *deletedWordIndex) compact() {
	parts := appendMatchingSpans(nil, d.origins, words.Span{End: len(d.words)}, func(o Origin) bool { return o != noOrigin })
	first := len(parts)
	for size := 0; first > 0 && size < maxDeletedTokens/2; first-- {
		size += extendWithContext(d.words, parts[first-1]).Len()
	}
	old := *d
	*d = deletedWordIndex{}
	d.appendSegments(old.words, old.origins, parts[first:])
}

func (d *deletedWordIndex) hasRestorableToken(span words.Span) bool {
	return slices.ContainsFunc(d.origins[span.Start:span.End], func(o Origin) bool { return o != noOrigin })
}

// updateIndex indexes the new segments. The result does not depend on how many segments each call adds, so a resumed
// tracer produces the same origins as an uninterrupted one.
func (d *deletedWordIndex) updateIndex() {
	if d.index == nil || !d.index.HasCapacity(len(d.words)) {
		d.index = words.NewIndex(words.MaxPhraseLength, len(d.words))
		d.indexedCount = 0
	}
	for d.indexedCount < len(d.words) {
		end := d.indexedCount + slices.Index(d.words[d.indexedCount:], separator)
		d.index.Add(d.words, words.Span{Start: d.indexedCount, End: end})
		d.indexedCount = end + 1
	}
}

// appendBinary appends little-endian 64-bit integers to buffer: restoredCount, and then one for each token, with the
// token in the high half and its origin in the low half.
func (d *deletedWordIndex) appendBinary(buffer []byte) []byte {
	buffer = binary.LittleEndian.AppendUint64(slices.Grow(buffer, 8+8*len(d.words)), uint64(d.restoredCount))
	for i, word := range d.words {
		buffer = binary.LittleEndian.AppendUint64(buffer, uint64(word)<<32|uint64(uint32(d.origins[i])))
	}
	return buffer
}

func decodeDeletedWordIndex(state []byte) *deletedWordIndex {
	size := len(state)/8 - 1
	capacity := size + size/8
	d := &deletedWordIndex{
		restoredCount: int(binary.LittleEndian.Uint64(state)),
		words:         make([]words.Word, size, capacity),
		origins:       make([]Origin, size, capacity),
	}
	for i := range size {
		packed := binary.LittleEndian.Uint64(state[8+8*i:])
		d.words[i], d.origins[i] = words.Word(packed>>32), Origin(packed)
	}
	return d
}
