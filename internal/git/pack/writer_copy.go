package pack

import (
	"bufio"
	"cmp"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

// Loader returns the content of a stored object.
type Loader func(plumbing.Hash) ([]byte, error)

// Selector returns the type of an object that is to be copied, or plumbing.InvalidObject for an object to omit.
type Selector func(plumbing.Hash) plumbing.ObjectType

// Copy writes the objects of source that selectObject selects, without decompressing them. A delta whose base is
// omitted is read with load and encoded again, so nothing of that base remains except the text that both objects
// contain.
func (w *Writer) Copy(source File, selectObject Selector, load Loader) error {
	entries, err := source.ReadEntries()
	if err != nil {
		return err
	}
	file, err := os.Open(source.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	input := bufio.NewReader(io.NewSectionReader(file, packHeaderBytes, source.Size))

	var raw []byte
	for i, entry := range entries {
		end := uint64(source.Size) - uint64(len(plumbing.ZeroHash))
		if i+1 < len(entries) {
			end = entries[i+1].Offset
		}
		size := int(end - entry.Offset)
		if size > 0 {
			raw = slices.Grow(raw[:0], size)[:size]
			_, err = io.ReadFull(input, raw)
		}
		// The CRC is verified because the new pack would give damaged bytes a valid checksum.
		if size <= 0 || err != nil || crc32.ChecksumIEEE(raw) != entry.CRC32 {
			return fmt.Errorf("%s %w at object %s", source.Path, ErrDamaged, entry.Hash)
		}
		kind := selectObject(entry.Hash)
		if kind == plumbing.InvalidObject || !w.prepareObject(entry.Hash) {
			continue
		}
		if w.copyEntry(kind, raw, entries[:i+1]) {
			continue
		}
		if err := w.AddStored(kind, entry.Hash, load); err != nil {
			return err
		}
	}
	return w.err
}

// copyEntry writes raw, the encoded form of the last of entries, and reports whether it could. It cannot write a delta
// whose base is not in the current pack or is already at MaxDepth.
func (w *Writer) copyEntry(kind plumbing.ObjectType, raw []byte, entries []*idxfile.Entry) bool {
	entry := entries[len(entries)-1]
	entryKind, size, distance, body := splitEntry(raw)
	base := int32(noBase)
	if entryKind.IsDelta() {
		i, found := slices.BinarySearchFunc(entries, entry.Offset-distance, func(e *idxfile.Entry, offset uint64) int {
			return cmp.Compare(e.Offset, offset)
		})
		if entryKind == plumbing.REFDeltaObject || !found {
			return false
		}
		base, found = w.indexByHash[entries[i].Hash]
		if !found || w.objects[base].depth == MaxDepth {
			return false
		}
	}
	w.startEntry(kind, base, size)
	w.entry = append(w.entry, body...)
	w.endEntry(kind, entry.Hash, base)
	return true
}

// AddStored writes an object whose content it reads by calling load with hash.
func (w *Writer) AddStored(kind plumbing.ObjectType, hash plumbing.Hash, load Loader) error {
	data, err := load(hash)
	if err != nil {
		return err
	}
	switch kind {
	case plumbing.CommitObject:
		w.AddCommit(hash, data)
	case plumbing.TreeObject:
		w.AddTree(hash, data)
	default:
		// The blob that was written last is the closest in history, so it is the best new base.
		series := w.NewSeries()
		if err := series.Resume(w.lastBlob, load); err != nil {
			return err
		}
		series.Add(hash, data)
	}
	return w.err
}
