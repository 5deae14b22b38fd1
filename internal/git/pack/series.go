package pack

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	// windowSize is the number of recent texts that are candidates for a delta's base. It must be large enough to
	// include the last good text before a sequence of vandalism edits.
	windowSize = 8
	// maxAnchorDepth limits the depth of an anchor. From this depth on, a chain based on the anchor would be so short
	// that starting it with a full text takes less space per revision.
	maxAnchorDepth = 36
	// goodDeltaBytes is the size up to which a delta is accepted without trying other bases.
	goodDeltaBytes = 400
)

// baseCandidate is an object that is kept in memory as a possible delta base.
type baseCandidate struct {
	hash plumbing.Hash
	data []byte
}

func (c *baseCandidate) set(hash plumbing.Hash, data []byte) {
	c.hash = hash
	c.data = append(c.data[:0], data...)
}

// Series writes the successive texts of one file.
//
// Each text is a delta against a recent text, until the chain reaches MaxDepth. The next chain then starts with a delta
// against the anchor, which is the first text of the previous chain. A full text is therefore stored only about once in
// 1,200 revisions, instead of once in 50.
type Series struct {
	writer *Writer
	// recent has up to windowSize texts, most recently used first.
	recent []baseCandidate
	anchor baseCandidate
	// bestDelta is the delta against the base that findBestBase or findAnchorBase has returned last.
	bestDelta []byte
}

// NewSeries starts a series in the writer's packs.
func (w *Writer) NewSeries() *Series {
	return &Series{writer: w}
}

// Add writes text as the blob with the given hash. It does not retain the slice.
func (s *Series) Add(hash plumbing.Hash, text []byte) {
	if s.writer.prepareObject(hash) {
		base := s.findBestBase(text)
		if base != noBase && s.writer.objects[base].depth == MaxDepth {
			base = s.findAnchorBase(text)
			s.anchor.set(hash, text)
		}
		if base == noBase {
			s.writer.writeUndeltified(plumbing.BlobObject, hash, text)
		} else {
			s.writer.writeDelta(plumbing.BlobObject, hash, base, s.bestDelta)
		}
	}
	s.MarkRecent(hash, text)
}

// MarkRecent makes the stored blob with the given hash the first base candidate for the next delta, as after a revert.
// text is the blob's content. If it is nil and the blob is not in s.recent, MarkRecent does nothing.
func (s *Series) MarkRecent(hash plumbing.Hash, text []byte) {
	i := slices.IndexFunc(s.recent, func(c baseCandidate) bool { return c.hash == hash })
	if i < 0 {
		if text == nil {
			return
		}
		if len(s.recent) < windowSize {
			s.recent = append(s.recent, baseCandidate{})
		}
		i = len(s.recent) - 1
		s.recent[i].set(hash, text)
	}
	latest := s.recent[i]
	copy(s.recent[1:], s.recent[:i])
	s.recent[0] = latest
}

// Resume continues a series that ends in the blob with the given hash, which Writer.Copy has written. It restores the most recent text
// and the anchor. It does nothing if the blob is not in the current pack.
func (s *Series) Resume(hash plumbing.Hash, load Loader) error {
	i, ok := s.writer.indexByHash[hash]
	if !ok {
		return nil
	}
	text, err := load(hash)
	if err != nil {
		return err
	}
	s.MarkRecent(hash, text)
	for ; i != noBase; i = s.writer.objects[i].base {
		if entry := s.writer.objects[i]; entry.isAnchor {
			text, err := load(entry.hash)
			s.anchor.set(entry.hash, text)
			return err
		}
	}
	return nil
}

// findBestBase returns the index of the recent text that gives the smallest delta for text, or noBase. It stores that
// delta in s.bestDelta.
func (s *Series) findBestBase(text []byte) int32 {
	base := int32(noBase)
	maxSharedBytes := 0
	for _, candidate := range s.recent {
		i, ok := s.writer.indexByHash[candidate.hash]
		if !ok {
			continue
		}
		// Comparing the prefix and suffix is cheap. A candidate that shares no more of them than a more recent one is
		// unlikely to give a smaller delta.
		prefixBytes, suffixBytes := measureCommonEnds(candidate.data, text)
		if base != noBase && prefixBytes+suffixBytes <= maxSharedBytes {
			continue
		}
		maxSharedBytes = prefixBytes + suffixBytes
		delta := s.writer.encoder.encode(s.writer.delta[:0], candidate.data, text)
		s.writer.delta = delta
		if isDeltaEfficient(delta, text) && (base == noBase || len(delta) < len(s.bestDelta)) {
			base = i
			s.bestDelta, s.writer.delta = delta, s.bestDelta // Swap the buffers to avoid a copy.
			if len(delta) <= goodDeltaBytes {
				break
			}
		}
	}
	return base
}

// findAnchorBase is like findBestBase, with the anchor as the only candidate.
func (s *Series) findAnchorBase(text []byte) int32 {
	base, ok := s.writer.indexByHash[s.anchor.hash]
	if !ok || s.writer.objects[base].depth >= maxAnchorDepth {
		return noBase
	}
	s.bestDelta = s.writer.encoder.encode(s.bestDelta[:0], s.anchor.data, text)
	if !isDeltaEfficient(s.bestDelta, text) {
		return noBase
	}
	return base
}
