package dump_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func readFileContent(t *testing.T, content []byte) ([]parsedPage, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "export")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	exportFile, err := dump.NewFile(file)
	require.NoError(t, err)
	xml, err := exportFile.Decompress(t.Context(), t.TempDir())
	if err != nil {
		return nil, err
	}
	return readPages(xml)
}

func compress(t *testing.T, format string, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	var writer io.WriteCloser
	var err error
	switch format {
	case "gzip":
		writer = gzip.NewWriter(&out)
	case "xz":
		writer, err = xz.NewWriter(&out)
	case "zstd":
		writer, err = zstd.NewWriter(&out)
	default:
		return data
	}
	require.NoError(t, err)
	_, err = writer.Write(data)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return out.Bytes()
}

func TestFile_DecodesTextAfterDecompression(t *testing.T) {
	t.Parallel()
	export := wikitest.Export(mainPageURL, wikitest.NewPage(1, "鳥", "é🐦"))
	for _, textEncoding := range []encoding.Encoding{
		unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		encoded, err := textEncoding.NewEncoder().Bytes([]byte(export))
		require.NoError(t, err)
		for _, format := range []string{"plain", "gzip", "xz", "zstd"} {
			pages, err := readFileContent(t, compress(t, format, encoded))
			require.NoError(t, err, "%s, %s", textEncoding, format)
			require.Equal(t, "é🐦", string(pages[0].revisions[0].Slots[0].Text))
		}
	}
}

func TestFile_RejectsADecompressionWindowOverTheLimit(t *testing.T) {
	t.Parallel()
	// The first block header follows the stream header of 12 bytes. Its fields are size, flags, filter ID, property
	// size, window size, padding and CRC.
	xzFile := compress(t, "xz", []byte("<mediawiki/>"))
	blockHeader := xzFile[12:24]
	blockHeader[4] = 39 // This value encodes a window of 3 GiB.
	binary.LittleEndian.PutUint32(blockHeader[8:], crc32.ChecksumIEEE(blockHeader[:8]))

	for format, content := range map[string][]byte{
		"xz":   xzFile,
		"lzma": []byte("\x5d\x00\x00\x00\xc0\xff\xff\xff\xff\xff\xff\xff\xff\x00\x00\x00\x00\x00"),
		"zstd": []byte("\x28\xb5\x2f\xfd\x00\xb0\x01\x00\x00"), // This frame has a window of 4 GiB and an empty block.
	} {
		_, err := readFileContent(t, content)
		require.ErrorContains(t, err, "the decompression window exceeds the limit of 2.0 GiB", format)
	}
}
