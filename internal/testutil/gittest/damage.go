package gittest

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FindPackFile returns the path of the only file in gitDir's pack directory that has extension, which is ".pack" or
// ".idx".
func FindPackFile(tb testing.TB, gitDir, extension string) string {
	tb.Helper()
	paths, err := filepath.Glob(filepath.Join(gitDir, "objects", "pack", "*"+extension))
	require.NoError(tb, err)
	require.Len(tb, paths, 1)
	return paths[0]
}

// FlipBytes inverts byteCount bytes at offset in the file at path. It modifies the file in place, so its hard links are
// damaged too. A negative offset counts from the end.
func FlipBytes(tb testing.TB, path string, offset, byteCount int) {
	tb.Helper()
	content, err := os.ReadFile(path)
	require.NoError(tb, err)
	if offset < 0 {
		offset += len(content)
	}
	for i := offset; i < min(offset+byteCount, len(content)); i++ {
		content[i] ^= 0xff
	}
	require.NoError(tb, os.Chmod(path, 0o644)) // The packs that git writes are read-only.
	require.NoError(tb, os.WriteFile(path, content, 0o644))
}

// entryHeaderBytes is the number of bytes that DamageObjects leaves intact at the start of a pack entry.
const entryHeaderBytes = 8

// DamageObjects inverts byteCount bytes in the entry of each named object. gitDir must have exactly one pack.
// A name is anything that git rev-parse accepts.
func DamageObjects(tb testing.TB, gitDir string, byteCount int, names ...string) {
	tb.Helper()
	index, err := os.Open(FindPackFile(tb, gitDir, ".idx"))
	require.NoError(tb, err)
	defer index.Close()
	offsets := map[string]int{}
	for line := range strings.Lines(RunWithInput(tb, gitDir, index, "show-index")) {
		fields := strings.Fields(line)
		offsets[fields[1]], err = strconv.Atoi(fields[0])
		require.NoError(tb, err)
	}
	for hash := range strings.FieldsSeq(Run(tb, gitDir, append([]string{"rev-parse"}, names...)...)) {
		require.Contains(tb, offsets, hash)
		FlipBytes(tb, FindPackFile(tb, gitDir, ".pack"), offsets[hash]+entryHeaderBytes, byteCount)
	}
}
