package blame

import (
	"encoding/binary"
	"slices"

	"github.com/wikiflow/wikiflow/internal/history/words"
)

// maxDeltaDepth limits the number of entries that are replayed to read one revision.
const maxDeltaDepth = 200

// OriginLog stores the origins of the tokens of every revision. Each entry is a delta against an earlier one.
type OriginLog []Entry

// Entry stores the origins of one revision.
type Entry struct {
	// TextMissing is set if the revision's text is hidden or missing.
	TextMissing bool
	// Base is the revision that Pieces copy from. It is valid only if Depth, the length of the delta chain, is
	// positive.
	Base  Origin
	Depth int
	// Pieces are pairs of varints: a length and a source. A source that is not negative is an index in the origins of
	// Base. A negative source is the bitwise complement of the origin of all tokens in the piece.
	Pieces []byte
}

// encodeEntry encodes origins as a delta against base. kept are the runs whose origins are copied from base.
func (l OriginLog) encodeEntry(base Origin, kept []words.Run, origins []Origin) (e Entry) {
	if base == noOrigin || l[base].Depth == maxDeltaDepth {
		kept = nil
	} else {
		e.Base = base
		e.Depth = l[base].Depth + 1
	}
	position := 0
	appendPiece := func(length, source int) {
		e.Pieces = binary.AppendVarint(binary.AppendVarint(e.Pieces, int64(length)), int64(source))
	}
	appendLiteralsUpTo := func(end int) {
		for position < end {
			start := position
			for position < end && origins[position] == origins[start] {
				position++
			}
			appendPiece(position-start, ^int(origins[start]))
		}
	}
	for _, run := range kept {
		appendLiteralsUpTo(run.New)
		appendPiece(run.Len, run.Old)
		position += run.Len
	}
	appendLiteralsUpTo(len(origins))
	return e
}

// GetOrigins returns the origin of each token of the revision at revisionIndex.
func (l OriginLog) GetOrigins(revisionIndex int) []Origin {
	chain := []Entry{l[revisionIndex]}
	for e := chain[0]; e.Depth > 0; {
		e = l[e.Base]
		chain = append(chain, e)
	}
	var base, origins []Origin
	for _, e := range slices.Backward(chain) {
		base, origins = origins, base[:0] // Swap the two buffers.
		for pieces := e.Pieces; len(pieces) > 0; {
			length, lengthBytes := binary.Varint(pieces)
			source, sourceBytes := binary.Varint(pieces[lengthBytes:])
			pieces = pieces[lengthBytes+sourceBytes:]
			if source >= 0 {
				origins = append(origins, base[source:source+length]...)
				continue
			}
			for range length {
				origins = append(origins, Origin(^source))
			}
		}
	}
	return origins
}
