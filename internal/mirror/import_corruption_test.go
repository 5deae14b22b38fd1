package mirror_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func newCorruptiblePage() wikitest.Page {
	return wikitest.NewPage(1, "Finch", "one", "intact marker", "three")
}

func (f *fixture) exportCorrupted(page wikitest.Page) string {
	return strings.Replace(wikitest.Export(f.wiki.MainPageURL(), page), "intact marker", "broken marker", 1)
}

func (f *fixture) importFile(content []byte) error {
	path := filepath.Join(f.t.TempDir(), "dump")
	require.NoError(f.t, os.WriteFile(path, content, 0o600))
	file, err := os.Open(path)
	require.NoError(f.t, err)
	defer file.Close()
	source, err := dump.NewFile(file)
	require.NoError(f.t, err)
	export, err := source.Decompress(f.t.Context(), f.t.TempDir())
	require.NoError(f.t, err)
	return f.Import(f.t.Context(), export, mirror.ImportOptions{License: wikitest.License}, func(mirror.ImportResult) {})
}

func TestImport_ErasesCorruptTextWhenTheChecksumFails(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"gzip", "zstd"} {
		f, page := newFixture(t), newCorruptiblePage()
		// The padding places the page before zstd's last block, which the decoder returns only if the checksum matches.
		export := []byte(f.exportCorrupted(page) + strings.Repeat("<!-- padding -->", 20_000))
		var compressed bytes.Buffer
		if format == "gzip" {
			writer := gzip.NewWriter(&compressed)
			_, err := writer.Write(export)
			require.NoError(t, err)
			require.NoError(t, writer.Close())
		} else {
			encoder, err := zstd.NewWriter(nil)
			require.NoError(t, err)
			compressed.Write(encoder.EncodeAll(export, nil))
		}
		compressed.Bytes()[compressed.Len()-1] ^= 1

		err := f.importFile(compressed.Bytes())
		require.ErrorIs(t, err, dump.ErrCorrupt, format)
		require.ErrorContains(t, err, "1 text without a matching SHA-1", format)
		require.NotContains(t, gittest.ReadAllObjects(t, f.getRepoPath(1)), "broken", format)
		f.requireMirrored(loseTexts(page, 1))
		f.importPage(page)
		f.requireMirrored(page)
	}
}

func TestImport_ReplacesATextOnlyByOneThatMatchesItsHash(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newCorruptiblePage()
	require.NoError(t, f.importFile([]byte(f.exportCorrupted(page))))
	require.Len(t, f.importPage(page).Rewrites, 1)
	require.NoError(t, f.importFile([]byte(f.exportCorrupted(page))))
	f.requireMirrored(page)
	require.NotContains(t, gittest.ReadAllObjects(t, f.getRepoPath(1)), "broken")
}

func TestSync_ReplacesACorruptImportedText(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), newCorruptiblePage()
	require.NoError(t, f.importFile([]byte(f.exportCorrupted(page))))
	progress, _ := f.syncPage(page)
	require.Len(t, progress.Rewrites, 1)
	f.requireMirrored(page)
	require.NotContains(t, gittest.ReadAllObjects(t, f.getRepoPath(1)), "broken")
}

func TestSync_KeepsANormalizedImportedTextAndFetchesItOnce(t *testing.T) {
	t.Parallel()
	f, page := newFixture(t), wikitest.NewPage(1, "Finch", "one\r\ntwo", "three")
	imported := f.importPage(page)
	progress, _ := f.syncPage(page)
	require.Equal(t, imported.Head, progress.Head)
	_, fetched := f.syncPage(page)
	require.Empty(t, fetched)
}

func TestImport_ReportsEachPageAfterTheFooter(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	export := wikitest.Export(f.wiki.MainPageURL(), wikitest.NewPage(1, "A", "a"), wikitest.NewPage(2, "B", "b"), wikitest.NewPage(3, "C", "c"))
	imported, err := f.tryImport(strings.Replace(export, "</page>", "</page></mediawiki>", 1), mirror.ImportOptions{})
	require.NoError(t, err)
	require.NoError(t, imported["A"].Err)
	require.ErrorContains(t, imported["B"].Err, "comes after </mediawiki>")
	require.ErrorContains(t, imported["C"].Err, "--wiki")
}
