package pack

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
)

const (
	packSuffix  = ".pack"
	indexSuffix = ".idx"
	fileMode    = 0o644
)

// File is a pack on disk. Its index is in the same directory.
type File struct {
	Path        string
	ObjectCount int
	// Size is the pack's size in bytes. Only List sets it.
	Size int64

	checksum plumbing.Hash
}

// List returns the packs in directory, with their sizes and object counts.
func List(directory string) ([]File, error) {
	paths, err := ListPaths(directory)
	if err != nil {
		return nil, err
	}
	packs := make([]File, len(paths))
	for i, path := range paths {
		if packs[i], err = statPack(path); err != nil {
			return nil, ClassifyReadError(path, err)
		}
	}
	return packs, nil
}

// ListPaths returns the paths of the packs in directory. Unlike List, it does not open them.
func ListPaths(directory string) (paths []string, err error) {
	entries, err := os.ReadDir(directory)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), packSuffix) {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return paths, ClassifyReadError(directory, err)
}

// statPack reads the size and the object count of the pack at path.
func statPack(path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	var header [packHeaderBytes]byte
	if _, err := io.ReadFull(file, header[:]); err != nil {
		return File{}, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	return File{Path: path, ObjectCount: int(binary.BigEndian.Uint32(header[8:])), Size: size}, err
}

// IndexPath returns the path of the pack's index.
func (f File) IndexPath() string { return f.getPathWithSuffix(indexSuffix) }

// getPathWithSuffix returns the pack's path with suffix in place of ".pack".
func (f File) getPathWithSuffix(suffix string) string {
	return strings.TrimSuffix(f.Path, packSuffix) + suffix
}

// Remove deletes the pack, and then its index and other auxiliary files. The order matters after a crash: git ignores
// an index without a pack, but go-git fails on a pack without an index.
func (f File) Remove() error {
	for _, suffix := range []string{packSuffix, indexSuffix, ".rev", ".bitmap", ".mtimes", ".keep"} {
		if err := os.Remove(f.getPathWithSuffix(suffix)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// moveTo moves the pack into directory under git's standard name. It moves the index first, so that the pack is never
// without one.
func (f File) moveTo(directory string) (File, error) {
	moved := f
	moved.Path = filepath.Join(directory, "pack-"+f.checksum.String()+packSuffix)
	if err := os.Rename(f.IndexPath(), moved.IndexPath()); err != nil {
		return File{}, err
	}
	return moved, os.Rename(f.Path, moved.Path)
}

func (f File) writeIndex(indexWriter *idxfile.Writer) error {
	if err := indexWriter.OnFooter(f.checksum); err != nil {
		return err
	}
	index, err := indexWriter.Index()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(f.IndexPath(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	defer file.Close()
	output := bufio.NewWriter(file)
	if _, err := idxfile.NewEncoder(output).Encode(index); err != nil {
		return err
	}
	if err := output.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

func (f File) readIndex() (*idxfile.MemoryIndex, error) {
	file, err := os.Open(f.IndexPath())
	if err != nil {
		return nil, ClassifyReadError(f.IndexPath(), err)
	}
	defer file.Close()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(file).Decode(index); err != nil {
		return nil, ClassifyReadError(f.IndexPath(), err)
	}
	return index, nil
}

// ReadEntries returns the index entries of the pack's objects, sorted by offset.
func (f File) ReadEntries() ([]*idxfile.Entry, error) {
	index, err := f.readIndex()
	if err != nil {
		return nil, err
	}
	iterator, err := index.EntriesByOffset()
	if err != nil {
		return nil, err
	}
	// Count never fails. f.ObjectCount is not used, because it comes from the pack's header, which may be damaged.
	count, _ := index.Count()
	entries := make([]*idxfile.Entry, 0, count)
	for {
		entry, err := iterator.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
}
