package dump

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is an export file or a pipe, possibly compressed. It counts the bytes that are read, for progress reports.
type File struct {
	file *os.File
	// size is zero for a pipe.
	size      int64
	bytesRead atomic.Int64
}

// NewFile wraps an open file, which the caller must close.
func NewFile(file *os.File) (*File, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("is a directory; specify the export files in it")
	}
	f := &File{file: file}
	if info.Mode().IsRegular() {
		f.size = info.Size()
	}
	return f, nil
}

// BytesRead returns the number of bytes that have been read, before decompression. It is safe for concurrent use.
func (f *File) BytesRead() int64 { return f.bytesRead.Load() }

// Read implements io.Reader.
func (f *File) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	f.bytesRead.Add(int64(n))
	return n, err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	f.bytesRead.Add(int64(n))
	return n, err
}

// Decompress returns a reader of the XML in UTF-8. It detects the compression format from the first bytes, not from the
// file's name. Its goroutines end and its temporary files are deleted when ctx is cancelled. A 7z archive on a pipe is
// first copied to tempDir, because its index is at its end.
func (f *File) Decompress(ctx context.Context, tempDir string) (io.Reader, error) {
	compressed := io.Reader(f)
	if f.size == 0 {
		compressed = newCancelableReader(ctx, f)
	}
	xml, err := f.newDecompressor(ctx, bufio.NewReaderSize(compressed, maxReadBytes), tempDir)
	switch {
	case err == nil:
		return decodeText(xml), nil
	case errors.Is(err, errZip), errors.Is(err, ErrNotExport):
		return nil, err
	case isEncrypted(err):
		return nil, errEncrypted
	case errors.Is(err, errWindowTooLarge), errors.Is(err, errCompressedMember):
		return nil, fmt.Errorf("cannot be decompressed: %w", err)
	}
	return nil, fmt.Errorf("is corrupt or truncated, and cannot be decompressed: %w", err)
}

// decodeText converts text that starts with a byte order mark to UTF-8, and passes other text through unchanged.
func decodeText(text io.Reader) io.Reader {
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop))
}

// newCancelableReader returns a reader of pipe whose blocked Read returns when ctx is cancelled.
func newCancelableReader(ctx context.Context, pipe io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.CopyBuffer(writer, pipe, make([]byte, maxReadBytes))
		writer.CloseWithError(err)
	}()
	return reader
}

var errZip = errors.New("is a zip archive; extract it, or pipe it in with: unzip -p FILE | wikiflow import -")

// The magic numbers with which each format starts.
const (
	gzipMagic     = "\x1f\x8b"
	bzip2Magic    = "BZh"
	xzMagic       = "\xfd7zXZ\x00"
	lzmaMagic     = "\x5d\x00\x00"
	zstdMagic     = "\x28\xb5\x2f\xfd"
	sevenZipMagic = "7z\xbc\xaf\x27\x1c"
	zipMagic      = "PK\x03\x04"
	// zstdSkippableMagic starts a skippable frame, which pzstd writes first.
	zstdSkippableMagic = "\x50\x2a\x4d\x18"

	maxMagicBytes = 6
)

func (f *File) newDecompressor(ctx context.Context, in *bufio.Reader, tempDir string) (io.Reader, error) {
	magic, _ := in.Peek(maxMagicBytes) // Reader rejects a shorter file.
	startsWith := func(prefix string) bool { return bytes.HasPrefix(magic, []byte(prefix)) }
	switch {
	case startsWith(gzipMagic):
		return markCorruption(gzip.NewReader(in))
	case startsWith(bzip2Magic):
		return newBzip2Reader(ctx, in), nil // Each block is verified before it is returned, so no output is corrupt.
	case startsWith(xzMagic):
		return markCorruption(newXZReader(in))
	case startsWith(lzmaMagic):
		return markCorruption(newLZMAReader(in))
	case startsWith(zstdMagic), startsWith(zstdSkippableMagic):
		return markCorruption(newZstdReader(in))
	case startsWith(sevenZipMagic):
		return markCorruption(f.open7z(ctx, in, tempDir))
	case startsWith(zipMagic):
		return nil, errZip
	}
	return in, nil
}

func (f *File) open7z(ctx context.Context, in io.Reader, tempDir string) (io.Reader, error) {
	if f.size > 0 {
		return newArchiveReader(f, f.size)
	}
	tempFile, err := os.CreateTemp(tempDir, "*.7z")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		_ = tempFile.Close()
		_ = os.Remove(tempFile.Name())
	})
	size, err := io.Copy(tempFile, in)
	if err != nil {
		return nil, err
	}
	return newArchiveReader(tempFile, size)
}
