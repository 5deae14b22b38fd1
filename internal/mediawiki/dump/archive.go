package dump

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"regexp"

	"github.com/bodgit/sevenzip"
	"github.com/ulikunitz/xz/lzma"
)

// sniffBytes is the length of the prefix of an archive member that is searched for the start of an export.
const sniffBytes = 16 << 10

var (
	exportStartPattern = regexp.MustCompile(`<(\w+:)?mediawiki[\s>]|^\s*<(\w+:)?page[\s>]`)
	// uploadPathPattern matches the files that a wiki's users have uploaded, in a WikiTeam archive. Such a file may
	// itself be an export.
	uploadPathPattern = regexp.MustCompile(`(^|/)images(_mismatch)?/`)
	// compressedExportNamePattern matches a member that must be extracted before it can be imported.
	compressedExportNamePattern = regexp.MustCompile(`(?i)\.xml[^/]*\.(gz|bz2|xz|lzma|zst|7z|zip)$`)

	errCompressedMember = errors.New("the archive contains a compressed export")
	errEncrypted        = errors.New("is an encrypted 7z archive; pipe it in with: 7z x -so FILE | wikiflow import -")
)

func isEncrypted(err error) bool {
	readErr, isReadError := errors.AsType[*sevenzip.ReadError](err)
	return isReadError && readErr.Encrypted
}

// archiveReader concatenates the exports in a 7z archive, and ignores its other members.
// It opens them in order, so that a solid archive is decompressed once.
type archiveReader struct {
	remaining []*sevenzip.File
	current   io.Reader
	// compressedExports has the names of the members that were skipped because they are compressed.
	compressedExports []string
}

func newArchiveReader(compressed io.ReaderAt, size int64) (io.Reader, error) {
	archive, err := sevenzip.NewReader(compressed, size)
	if err != nil {
		return nil, err
	}
	reader := &archiveReader{remaining: archive.File}
	if err = reader.openNextExport(); errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w: it is a 7z archive, and none of its files is an uncompressed export", ErrNotExport)
	}
	return reader, err
}

func (a *archiveReader) Read(p []byte) (int, error) {
	n, err := a.current.Read(p)
	if errors.Is(err, io.EOF) {
		err = a.openNextExport()
	}
	return n, err
}

// openNextExport returns io.EOF if no remaining member is an export.
func (a *archiveReader) openNextExport() error {
	for len(a.remaining) > 0 {
		file := a.remaining[0]
		a.remaining = a.remaining[1:]
		if file.UncompressedSize == 0 || uploadPathPattern.MatchString(file.Name) {
			continue
		}
		content, err := file.Open()
		if err != nil {
			return err
		}
		member := bufio.NewReaderSize(decodeText(&memberReader{file: file, content: content}), sniffBytes)
		prefix, err := member.Peek(sniffBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if exportStartPattern.Match(prefix) {
			a.current = member
			return nil
		}
		if compressedExportNamePattern.MatchString(file.Name) {
			a.compressedExports = append(a.compressedExports, file.Name)
		}
		// The library does not release the decompressor of a member until the member has been read to its end.
		if _, err := io.Copy(io.Discard, member); err != nil {
			return err
		}
	}
	if len(a.compressedExports) > 0 {
		return fmt.Errorf("%w; extract and import %q", errCompressedMember, a.compressedExports)
	}
	return io.EOF
}

// memberReader closes an archive member at its end, and verifies its checksum, which the library does not.
type memberReader struct {
	file    *sevenzip.File
	content io.ReadCloser
	crc     uint32
}

func (m *memberReader) Read(p []byte) (int, error) {
	n, err := m.content.Read(p)
	m.crc = crc32.Update(m.crc, crc32.IEEETable, p[:n])
	if errors.Is(err, io.EOF) {
		_ = m.content.Close() // The member is read-only, so an error loses no data.
		if m.file.CRC32 != 0 && m.crc != m.file.CRC32 {
			err = fmt.Errorf("the checksum of %q does not match", m.file.Name)
		}
	}
	return n, err
}

// lzma2MethodID identifies the LZMA2 method in a 7z archive.
const lzma2MethodID = 0x21

// init replaces the library's LZMA2 decompressor, which allocates any window size that an archive declares, up to 4 GiB.
// Its other decompressors have limits of at most maxWindowBytes.
func init() {
	sevenzip.RegisterDecompressor([]byte{lzma2MethodID}, newLZMA2Coder)
}

// newLZMA2Coder implements sevenzip.Decompressor.
func newLZMA2Coder(properties []byte, size uint64, inputs []io.ReadCloser) (io.ReadCloser, error) {
	if len(inputs) != 1 || len(properties) != 1 {
		return nil, errors.New("invalid LZMA2 coder")
	}
	windowSize, err := lzma.DecodeDictCap(properties[0])
	if err != nil {
		return nil, err
	}
	// A window need not be larger than the data.
	windowSize = max(int64(min(uint64(windowSize), size)), lzma.MinDictCap)
	if windowSize > maxWindowBytes {
		return nil, errWindowTooLarge
	}
	decoder, err := lzma.Reader2Config{DictCap: int(windowSize)}.NewReader2(inputs[0])
	return struct {
		io.Reader
		io.Closer
	}{decoder, inputs[0]}, err
}
