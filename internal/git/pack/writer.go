// Package pack writes and reads the git packs of a page's history, and salvages objects from damaged packs. Start with
// [Writer] and [Series].
//
// A general-purpose packer must search for similar objects. Here the order of the revisions is known, so each text is
// stored as a delta against a recent one, and one comparison is nearly always enough.
package pack

import (
	"bufio"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

const (
	// MaxDepth is the maximum length of a delta chain. It equals git's default.
	MaxDepth = 50
	// maxObjectsPerPack bounds the writer's memory use for a long history.
	maxObjectsPerPack = 40_000

	// packHeaderBytes is the size of a pack's signature, version and object count.
	packHeaderBytes = 12
	// noBase is the base index of an object that is not a delta.
	noBase = -1

	writeBufferBytes = 32 << 10
)

// writtenObject is an entry of the pack being written.
type writtenObject struct {
	hash   plumbing.Hash
	crc    uint32
	offset int64
	// base is the index of the delta's base in Writer.objects, or noBase.
	base  int32
	depth uint8
	// isAnchor is set for the first blob after a chain that has reached MaxDepth; see Series.
	isAnchor bool
}

// Writer writes objects to packs in a temporary directory. Like a bufio.Writer, it retains its first error, which Err
// and Finish return. It is not safe for concurrent use.
type Writer struct {
	tempDir        string
	maxObjects     int
	completedPacks []File
	err            error

	// These fields describe the current pack. file is nil if no pack is open.
	file        *os.File
	output      *bufio.Writer
	offset      int64
	objects     []writtenObject
	indexByHash map[plumbing.Hash]int32

	lastBlob plumbing.Hash
	baseTree baseCandidate

	// The encoder and the buffers are reused between objects.
	encoder      deltaEncoder
	entry, delta []byte
}

// NewWriter returns a writer that creates its packs in tempDir.
func NewWriter(tempDir string) *Writer {
	return &Writer{tempDir: tempDir, maxObjects: maxObjectsPerPack, indexByHash: map[plumbing.Hash]int32{}}
}

// Err returns the first error of any write.
func (w *Writer) Err() error { return w.err }

// AddCommit writes a commit.
func (w *Writer) AddCommit(hash plumbing.Hash, data []byte) {
	w.AddUndeltified(plumbing.CommitObject, hash, data)
}

// AddUndeltified writes an object of any type with its full content.
func (w *Writer) AddUndeltified(kind plumbing.ObjectType, hash plumbing.Hash, data []byte) {
	if w.prepareObject(hash) {
		w.writeUndeltified(kind, hash, data)
	}
}

// AddTree writes a tree. A page's trees usually differ in only one hash, so each is a delta against the last tree that
// was stored in full. This keeps the chains short and fast to read.
func (w *Writer) AddTree(hash plumbing.Hash, data []byte) {
	if !w.prepareObject(hash) {
		return
	}
	if base, ok := w.indexByHash[w.baseTree.hash]; ok {
		w.delta = w.encoder.encode(w.delta[:0], w.baseTree.data, data)
		if isDeltaEfficient(w.delta, data) {
			w.writeDelta(plumbing.TreeObject, hash, base, w.delta)
			return
		}
	}
	w.baseTree.set(hash, data)
	w.writeUndeltified(plumbing.TreeObject, hash, data)
}

// isDeltaEfficient reports whether delta saves enough space, compared with fullContent, to justify a longer delta chain.
func isDeltaEfficient(delta, fullContent []byte) bool {
	return len(delta) < len(fullContent)*3/4
}

// prepareObject ensures that a pack with room for the object with the given hash is open. It returns false if the current pack already
// has the object, or after an error. It may start a new pack, so the caller must look up a base afterwards.
func (w *Writer) prepareObject(hash plumbing.Hash) bool {
	if _, ok := w.indexByHash[hash]; ok {
		return false
	}
	if w.err == nil && len(w.objects) == w.maxObjects {
		w.err = w.closePack()
	}
	if w.err == nil && w.file == nil {
		w.err = w.openPack()
	}
	return w.err == nil
}

func (w *Writer) writeUndeltified(kind plumbing.ObjectType, hash plumbing.Hash, data []byte) {
	w.startEntry(kind, noBase, int64(len(data)))
	w.entry = appendDeflated(w.entry, data)
	w.endEntry(kind, hash, noBase)
}

func (w *Writer) writeDelta(kind plumbing.ObjectType, hash plumbing.Hash, base int32, delta []byte) {
	w.startEntry(kind, base, int64(len(delta)))
	w.entry = appendDeflated(w.entry, delta)
	w.endEntry(kind, hash, base)
}

// startEntry resets w.entry to the header of an entry whose inflated content has size bytes.
func (w *Writer) startEntry(kind plumbing.ObjectType, base int32, size int64) {
	if base == noBase {
		w.entry = appendHeader(w.entry[:0], kind, size)
		return
	}
	w.entry = appendHeader(w.entry[:0], plumbing.OFSDeltaObject, size)
	w.entry = appendDistance(w.entry, w.offset-w.objects[base].offset)
}

// endEntry writes w.entry to the pack, and records the object for the index.
func (w *Writer) endEntry(kind plumbing.ObjectType, hash plumbing.Hash, base int32) {
	entry := writtenObject{hash: hash, crc: crc32.ChecksumIEEE(w.entry), offset: w.offset, base: base}
	if base != noBase {
		entry.depth = w.objects[base].depth + 1
	}
	if kind == plumbing.BlobObject {
		last, ok := w.indexByHash[w.lastBlob]
		entry.isAnchor = ok && w.objects[last].depth == MaxDepth && entry.depth < MaxDepth
		w.lastBlob = hash
	}
	w.indexByHash[hash] = int32(len(w.objects))
	w.objects = append(w.objects, entry)
	w.offset += int64(len(w.entry))
	_, w.err = w.output.Write(w.entry)
}

func (w *Writer) openPack() (err error) {
	if w.file, err = os.CreateTemp(w.tempDir, "*"+packSuffix); err != nil {
		return err
	}
	w.output = bufio.NewWriterSize(w.file, writeBufferBytes)
	w.offset = packHeaderBytes
	// The header contains the object count, so writeHeaderAndChecksum fills it in.
	_, err = w.output.Write(make([]byte, packHeaderBytes))
	return err
}

// writeHeaderAndChecksum completes the current pack in file, and returns its checksum.
func (w *Writer) writeHeaderAndChecksum(file *os.File) (checksum plumbing.Hash, err error) {
	if err := w.output.Flush(); err != nil {
		return checksum, err
	}
	header := binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(w.objects)))
	if _, err := file.WriteAt(header, 0); err != nil {
		return checksum, err
	}
	digest := sha1.New()
	if _, err := io.Copy(digest, io.NewSectionReader(file, 0, w.offset)); err != nil {
		return checksum, err
	}
	_, err = file.Write(digest.Sum(checksum[:0]))
	return checksum, err
}

// closePack completes the current pack and its index, and syncs both to disk.
func (w *Writer) closePack() error {
	file := w.file
	defer file.Close()
	w.file = nil
	w.completedPacks = append(w.completedPacks, File{Path: file.Name(), ObjectCount: len(w.objects)})
	pack := &w.completedPacks[len(w.completedPacks)-1]

	var err error
	if pack.checksum, err = w.writeHeaderAndChecksum(file); err != nil {
		return err
	}
	if err := errors.Join(file.Chmod(fileMode), file.Sync()); err != nil {
		return err
	}

	var index idxfile.Writer
	_ = index.OnHeader(uint32(len(w.objects))) // OnHeader only allocates, and never fails.
	for _, entry := range w.objects {
		index.Add(entry.hash, uint64(entry.offset), entry.crc)
	}
	w.objects = w.objects[:0]
	clear(w.indexByHash)
	return pack.writeIndex(&index)
}

// Finish completes the packs, moves them into directory, and returns them. directory is a repository's pack directory.
func (w *Writer) Finish(directory string) ([]File, error) {
	if w.err == nil && w.file != nil {
		w.err = w.closePack()
	}
	if w.err != nil {
		return nil, w.err
	}
	var installed []File
	for len(w.completedPacks) > 0 {
		pack, err := w.completedPacks[0].moveTo(directory)
		if err != nil {
			w.err = err
			return installed, err
		}
		installed = append(installed, pack)
		w.completedPacks = w.completedPacks[1:]
	}
	return installed, nil
}

// Discard deletes the packs that Finish has not moved. It is safe to call after Finish.
func (w *Writer) Discard() {
	if w.file != nil {
		_ = w.file.Close()
		w.completedPacks = append(w.completedPacks, File{Path: w.file.Name()})
	}
	for _, pack := range w.completedPacks {
		_ = pack.Remove() // The temporary directory is deleted when the process exits.
	}
	w.file = nil
	w.completedPacks = nil
}
