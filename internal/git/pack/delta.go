package pack

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// blockBytes is the length of the shortest match that the encoder finds in the base.
	blockBytes = 16
	// maxInsertBytes is the limit of the 7-bit length field of an insert instruction.
	maxInsertBytes = 0x7f
	// maxCopyBytes is the longest copy instruction that older readers support, although the length field has 24 bits.
	maxCopyBytes = 0x10000
)

// deltaEncoder encodes git deltas. It reuses its hash table between calls, and is not safe for concurrent use.
type deltaEncoder struct {
	// table maps the hash of a block to its offset in the base plus one. Zero is an empty bucket.
	table []uint32
}

// encode appends to out the delta that transforms base into target, in time linear in their sizes.
//
// Most edits change one contiguous range, so encode first finds the common prefix and suffix, which is fast, and
// searches for matches only between them.
func (e *deltaEncoder) encode(out, base, target []byte) []byte {
	out = binary.AppendUvarint(out, uint64(len(base)))
	out = binary.AppendUvarint(out, uint64(len(target)))
	prefixBytes, suffixBytes := measureCommonEnds(base, target)
	out = appendCopy(out, 0, prefixBytes)
	out = e.appendMatches(out, base[:len(base)-suffixBytes], prefixBytes, target[prefixBytes:len(target)-suffixBytes])
	return appendCopy(out, len(base)-suffixBytes, suffixBytes)
}

// appendMatches appends instructions that build target from copies of base[baseStart:] and from inserts.
func (e *deltaEncoder) appendMatches(out, base []byte, baseStart int, target []byte) []byte {
	if len(base)-baseStart < blockBytes || len(target) < blockBytes {
		return appendInsert(out, target)
	}
	shift := e.indexBlocks(base, baseStart)
	encodedBytes := 0
	for i := 0; i+blockBytes <= len(target); {
		baseOffset := int(e.table[hashBlock(target[i:])>>shift]) - 1
		if baseOffset < 0 || [blockBytes]byte(base[baseOffset:]) != [blockBytes]byte(target[i:]) {
			i++
			continue
		}
		bytesBefore := measureCommonSuffix(base[:baseOffset], target[encodedBytes:i])
		bytesAfter := measureCommonPrefix(base[baseOffset:], target[i:])
		out = appendInsert(out, target[encodedBytes:i-bytesBefore])
		out = appendCopy(out, baseOffset-bytesBefore, bytesBefore+bytesAfter)
		i += bytesAfter
		encodedBytes = i
	}
	return appendInsert(out, target[encodedBytes:])
}

// indexBlocks fills the table with the blocks of base[baseStart:], and returns the right shift that converts a hash to
// a table index.
func (e *deltaEncoder) indexBlocks(base []byte, baseStart int) int {
	blockCount := (len(base) - baseStart) / blockBytes
	indexBits := bits.Len(uint(blockCount)) + 1
	table := slices.Grow(e.table[:0], 1<<indexBits)[:1<<indexBits]
	clear(table)
	shift := 64 - indexBits
	// Iterate backwards so that the first of several equal blocks is stored, because it allows the longest match.
	for baseOffset := baseStart + (blockCount-1)*blockBytes; baseOffset >= baseStart; baseOffset -= blockBytes {
		table[hashBlock(base[baseOffset:])>>shift] = uint32(baseOffset + 1)
	}
	e.table = table
	return shift
}

// hashBlock returns a multiplicative hash of the first blockBytes of b.
func hashBlock(b []byte) uint64 {
	return (binary.LittleEndian.Uint64(b)*0x9e3779b185ebca87 ^ binary.LittleEndian.Uint64(b[8:])) * 0xc2b2ae3d27d4eb4f
}

// comparisonChunkBytes is the largest number of bytes that one call of the vectorized bytes.Equal compares.
const comparisonChunkBytes = 512

// measureCommonEnds returns the lengths of the common prefix and the common suffix of a and b, which do not overlap.
func measureCommonEnds(a, b []byte) (prefixBytes, suffixBytes int) {
	prefixBytes = measureCommonPrefix(a, b)
	return prefixBytes, measureCommonSuffix(a[prefixBytes:], b[prefixBytes:])
}

func measureCommonPrefix(a, b []byte) int {
	limit := min(len(a), len(b))
	n := 0
	for _, chunkBytes := range [...]int{comparisonChunkBytes, blockBytes, 1} {
		for n+chunkBytes <= limit && bytes.Equal(a[n:n+chunkBytes], b[n:n+chunkBytes]) {
			n += chunkBytes
		}
	}
	return n
}

func measureCommonSuffix(a, b []byte) int {
	limit := min(len(a), len(b))
	n := 0
	for _, chunkBytes := range [...]int{comparisonChunkBytes, blockBytes, 1} {
		for n+chunkBytes <= limit && bytes.Equal(a[len(a)-n-chunkBytes:len(a)-n], b[len(b)-n-chunkBytes:len(b)-n]) {
			n += chunkBytes
		}
	}
	return n
}

func appendInsert(out, text []byte) []byte {
	for chunk := range slices.Chunk(text, maxInsertBytes) {
		out = append(append(out, byte(len(chunk))), chunk...)
	}
	return out
}

// appendCopy appends instructions that copy length bytes from offset in the base. Each instruction starts with a byte
// that has one flag for each nonzero byte of its offset (four bytes) and length (two bytes). An encoded length of zero
// means maxCopyBytes.
func appendCopy(out []byte, offset, length int) []byte {
	for length > 0 {
		n := min(length, maxCopyBytes)
		flagsIndex := len(out)
		out = append(out, 0x80)
		fields := uint64(offset) | uint64(n%maxCopyBytes)<<32
		for i := range 6 {
			if b := byte(fields >> (8 * i)); b != 0 {
				out[flagsIndex] |= 1 << i
				out = append(out, b)
			}
		}
		offset += n
		length -= n
	}
	return out
}
