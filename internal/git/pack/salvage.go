package pack

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// Salvage holds the objects that can still be read from damaged packs. It computes each hash from the object's content,
// so damage cannot produce a wrong object. It keeps the packs in memory.
type Salvage struct {
	onObject func(kind plumbing.ObjectType, hash plumbing.Hash, data []byte)
	objects  map[plumbing.Hash]salvagedEntry
	// deltasByMissingBase has the deltas that become readable when their base is added.
	deltasByMissingBase map[plumbing.Hash][]salvagedEntry

	cache    *objectCache[plumbing.Hash]
	inflater io.ReadCloser
}

type salvagedEntry struct {
	kind plumbing.ObjectType
	// hash is zero until the object is readable, unless an index has supplied it.
	hash plumbing.Hash
	// base is zero unless the entry is a delta.
	base     plumbing.Hash
	size     int64
	deflated []byte
}

// NewSalvage returns an empty salvage, which calls onObject once for each object that becomes readable.
func NewSalvage(onObject func(kind plumbing.ObjectType, hash plumbing.Hash, data []byte)) *Salvage {
	return &Salvage{
		onObject:            onObject,
		objects:             map[plumbing.Hash]salvagedEntry{},
		deltasByMissingBase: map[plumbing.Hash][]salvagedEntry{},
		cache:               newObjectCache[plumbing.Hash](),
	}
}

// AddPack adds the readable objects of the pack at path. It returns no error for damage.
func (s *Salvage) AddPack(path string) error {
	content, err := os.ReadFile(path) // After an I/O error, content has the bytes before the error.
	if err != nil && !errors.Is(ClassifyReadError(path, err), ErrDamaged) {
		return err
	}
	entries, err := File{Path: path}.ReadEntries()
	switch {
	case err == nil:
		s.addIndexedEntries(content, entries)
	case errors.Is(err, ErrDamaged):
		s.scanEntries(content)
	default:
		return err
	}
	return nil
}

// addIndexedEntries adds the entries that the index lists. The index supplies the hash of a delta's base even if that
// base is destroyed.
func (s *Salvage) addIndexedEntries(content []byte, entries []*idxfile.Entry) {
	hashesByOffset := make(map[int]plumbing.Hash, len(entries))
	for i, indexed := range entries {
		start := int(indexed.Offset)
		end := len(content) - len(plumbing.ZeroHash)
		if i+1 < len(entries) {
			end = int(entries[i+1].Offset)
		}
		if start >= len(content) {
			return
		}
		if start < end && end <= len(content) {
			correctByte(content[start:end], indexed.CRC32)
		}
		hashesByOffset[start] = indexed.Hash
		if entry, ok := parseEntry(content, start, hashesByOffset); ok {
			entry.hash = indexed.Hash
			s.resolveEntry(entry)
		}
	}
}

// scanEntries finds the entries without an index. In a damaged range it tries each offset until it finds a valid zlib
// stream.
func (s *Salvage) scanEntries(content []byte) {
	hashesByOffset := map[int]plumbing.Hash{}
	for offset := packHeaderBytes; offset < len(content); {
		entry, ok := parseEntry(content, offset, hashesByOffset)
		if !ok {
			offset++
			continue
		}
		_, remainingBytes, err := s.inflateEntry(entry)
		if err != nil {
			offset++
			continue
		}
		if hash := s.resolveEntry(entry); !hash.IsZero() {
			hashesByOffset[offset] = hash
		}
		offset = len(content) - remainingBytes
	}
}

// parseEntry decodes the entry header at offset. ok is false if the type is invalid, or the base is not in
// hashesByOffset.
func parseEntry(content []byte, offset int, hashesByOffset map[int]plumbing.Hash) (entry salvagedEntry, ok bool) {
	kind, size, distance, body := splitEntry(content[offset:])
	entry = salvagedEntry{kind: kind, size: size, deflated: body}
	switch kind {
	case plumbing.OFSDeltaObject:
		entry.base, ok = hashesByOffset[offset-int(distance)]
		return entry, ok
	case plumbing.REFDeltaObject:
		entry.deflated = body[copy(entry.base[:], body):]
	}
	return entry, kind.Valid()
}

// correctByte repairs raw if a change of a single byte explains why its CRC differs from expectedCRC.
//
// CRC-32 is linear, so the difference equals the changed bits shifted through the register once for each byte from
// there to the end. The loop reverses one byte's shift at a time, until the difference fits in a byte.
func correctByte(raw []byte, expectedCRC uint32) {
	difference := crc32.ChecksumIEEE(raw) ^ expectedCRC
	for i := len(raw) - 1; i >= 0 && difference != 0; i-- {
		for range 8 {
			if difference&(1<<31) != 0 {
				difference = (difference^crc32.IEEE)<<1 | 1
			} else {
				difference <<= 1
			}
		}
		if difference <= math.MaxUint8 {
			raw[i] ^= byte(difference)
			return
		}
	}
}

// Add stores an object from another source. The deltas that have it as their base become readable.
func (s *Salvage) Add(kind plumbing.ObjectType, data []byte) {
	s.resolveEntry(salvagedEntry{kind: kind, size: int64(len(data)), deflated: appendDeflated(nil, data)})
}

// resolveEntry stores entry and the deltas that depend on it. It returns the entry's hash, or the zero hash if the
// entry is not readable.
func (s *Salvage) resolveEntry(entry salvagedEntry) plumbing.Hash {
	if !entry.base.IsZero() {
		base, found := s.objects[entry.base]
		if !found {
			s.deltasByMissingBase[entry.base] = append(s.deltasByMissingBase[entry.base], entry)
			return plumbing.ZeroHash
		}
		entry.kind = base.kind
	}
	data, err := s.readEntry(entry)
	if err != nil {
		return plumbing.ZeroHash
	}
	hash := Hash(entry.kind, data)
	if !entry.hash.IsZero() && entry.hash != hash {
		return plumbing.ZeroHash
	}
	if s.Has(hash) {
		return hash
	}
	s.objects[hash] = entry
	s.cache.add(hash, data)
	s.onObject(entry.kind, hash, data)
	deltas := s.deltasByMissingBase[hash]
	delete(s.deltasByMissingBase, hash)
	for _, delta := range deltas {
		s.resolveEntry(delta)
	}
	return hash
}

// Has reports whether the object with the given hash is readable.
func (s *Salvage) Has(hash plumbing.Hash) bool {
	_, found := s.objects[hash]
	return found
}

// IsMissingBase reports whether the object with the given hash is missing and is the base of a delta.
func (s *Salvage) IsMissingBase(hash plumbing.Hash) bool { return len(s.deltasByMissingBase[hash]) > 0 }

// HasUnresolvedDelta reports whether the object with the given hash is stored as a delta whose base is missing.
func (s *Salvage) HasUnresolvedDelta(hash plumbing.Hash) bool {
	for _, deltas := range s.deltasByMissingBase {
		if slices.ContainsFunc(deltas, func(delta salvagedEntry) bool { return delta.hash == hash }) {
			return true
		}
	}
	return false
}

// Load returns the content of the object with the given hash, which the caller must not modify.
func (s *Salvage) Load(hash plumbing.Hash) ([]byte, error) {
	if data, found := s.cache.Get(hash); found {
		return data, nil
	}
	entry, found := s.objects[hash]
	if !found {
		return nil, plumbing.ErrObjectNotFound
	}
	data, err := s.readEntry(entry)
	if err == nil {
		s.cache.add(hash, data)
	}
	return data, err
}

func (s *Salvage) readEntry(entry salvagedEntry) ([]byte, error) {
	data, _, err := s.inflateEntry(entry)
	if err != nil || entry.base.IsZero() {
		return data, err
	}
	base, err := s.Load(entry.base)
	if err != nil {
		return nil, err
	}
	return packfile.PatchDelta(base, data)
}

// inflateEntry decompresses entry, and also returns how many bytes of entry.deflated follow the zlib stream.
func (s *Salvage) inflateEntry(entry salvagedEntry) (data []byte, remainingBytes int, err error) {
	input := bytes.NewReader(entry.deflated)
	if s.inflater, err = resetInflater(s.inflater, input); err != nil {
		return nil, 0, err
	}
	// The limit is one byte more than the size, so that the inflater reaches and verifies the checksum.
	data, err = io.ReadAll(io.LimitReader(s.inflater, entry.size+1))
	if err == nil && int64(len(data)) != entry.size {
		err = errors.New("inflated size differs from the size in the entry header")
	}
	return data, input.Len(), err
}
