package pack

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/klauspost/compress/zlib"
)

// maxEntryHeaderBytes is the maximum size of an entry's header, including the distance to its base.
const maxEntryHeaderBytes = 20

// ErrUnsupportedStorage is returned for an object that Reader cannot read: one that is in no pack, or is a reference delta.
// Git writes loose objects and reference deltas, but Writer does not.
var ErrUnsupportedStorage = errors.New("object is in no pack, or is stored as a reference delta")

// Reader reads objects from packs. For a full history it is several times faster than go-git, which hashes each object
// that it caches. It is not safe for concurrent use.
type Reader struct {
	packs []packHandle
	cache *objectCache[entryLocation]

	input    *bufio.Reader
	inflater io.ReadCloser
}

type packHandle struct {
	*os.File
	index *idxfile.MemoryIndex
}

// entryLocation identifies an entry by its pack and its offset in that pack.
type entryLocation struct {
	file   *os.File
	offset int64
}

// OpenReader opens packs, and reads their indexes into memory.
func OpenReader(packs []File) (*Reader, error) {
	r := &Reader{input: bufio.NewReaderSize(nil, 1024), cache: newObjectCache[entryLocation]()}
	for _, p := range packs {
		opened, err := p.open()
		if err != nil {
			r.Close()
			return nil, ClassifyReadError(p.Path, err)
		}
		r.packs = append(r.packs, opened)
	}
	return r, nil
}

func (f File) open() (packHandle, error) {
	index, err := f.readIndex()
	if err != nil {
		return packHandle{}, err
	}
	file, err := os.Open(f.Path)
	return packHandle{File: file, index: index}, err
}

// Close closes the pack files.
func (r *Reader) Close() {
	for _, p := range r.packs {
		_ = p.Close() // The file is read-only.
	}
}

// Has reports whether the index of any pack lists the object with the given hash.
func (r *Reader) Has(hash plumbing.Hash) bool {
	for _, p := range r.packs {
		if found, _ := p.index.Contains(hash); found { // Contains never fails.
			return true
		}
	}
	return false
}

// Load returns the content of the object with the given hash, which the caller must not modify.
func (r *Reader) Load(hash plumbing.Hash) ([]byte, error) {
	for _, p := range r.packs {
		if offset, err := p.index.FindOffset(hash); err == nil {
			return r.loadEntry(entryLocation{p.File, offset})
		}
	}
	return nil, ErrUnsupportedStorage
}

func (r *Reader) loadEntry(location entryLocation) ([]byte, error) {
	if data, ok := r.cache.Get(location); ok {
		return data, nil
	}
	data, distance, err := r.inflateEntry(location)
	if err != nil {
		return nil, err
	}
	if distance > 0 {
		base, err := r.loadEntry(entryLocation{location.file, location.offset - distance})
		if err != nil {
			return nil, err
		}
		if data, err = packfile.PatchDelta(base, data); err != nil {
			return nil, location.wrapReadError(err)
		}
	}
	r.cache.add(location, data)
	return data, nil
}

// inflateEntry decompresses the entry at location. For a delta it also returns the distance to the base, and otherwise
// zero.
func (r *Reader) inflateEntry(location entryLocation) (data []byte, distance int64, err error) {
	r.input.Reset(io.NewSectionReader(location.file, location.offset, math.MaxInt64))
	// Peek cannot reach the end of an intact pack, because the trailing checksum is also 20 bytes long.
	header, err := r.input.Peek(maxEntryHeaderBytes)
	if err != nil {
		return nil, 0, location.wrapReadError(err)
	}
	kind, size, baseDistance, body := splitEntry(header)
	if kind == plumbing.REFDeltaObject {
		return nil, 0, ErrUnsupportedStorage
	}
	hasBase := baseDistance != 0
	if body == nil || baseDistance > uint64(location.offset) || hasBase != kind.IsDelta() {
		return nil, 0, location.wrapReadError(errors.New("invalid entry header"))
	}
	_, _ = r.input.Discard(len(header) - len(body)) // Discarding peeked bytes cannot fail.
	if r.inflater, err = resetInflater(r.inflater, r.input); err != nil {
		return nil, 0, location.wrapReadError(err)
	}
	// Reading to the end verifies the zlib checksum. That does not cover size, so size is only a capacity hint.
	output := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), maxCacheBytes)+bytes.MinRead))
	if _, err := output.ReadFrom(r.inflater); err != nil {
		return nil, 0, location.wrapReadError(err)
	}
	return output.Bytes(), int64(baseDistance), nil
}

// resetInflater returns a zlib reader of input. It reuses inflater, which may be nil.
func resetInflater(inflater io.ReadCloser, input io.Reader) (io.ReadCloser, error) {
	if inflater == nil {
		return zlib.NewReader(input)
	}
	return inflater, inflater.(zlib.Resetter).Reset(input, nil)
}

func (location entryLocation) wrapReadError(cause error) error {
	return ClassifyReadError(location.file.Name(), fmt.Errorf("at byte %d: %w", location.offset, cause))
}
