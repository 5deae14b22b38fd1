//go:build services

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

const mainPageURL = "https://wiki.example.org/wiki/Main_Page"

var compressionCommands = [][]string{
	{"cat"}, {"gzip", "-c"}, {"bzip2", "-1c"}, {"xz", "-c"}, {"xz", "-c", "--format=lzma"}, {"zstd", "-c", "--long=31"}, {"7z"},
}

// compressFile compresses file with an external command, and returns the compressed bytes.
func compressFile(t *testing.T, file string, command ...string) string {
	t.Helper()
	program := harness.RequireProgram(t, command[0], "install the Debian packages gzip, bzip2, xz-utils, zstd and p7zip-full")
	if command[0] == "7z" {
		archive := filepath.Join(t.TempDir(), "export.7z")
		require.NoError(t, exec.CommandContext(t.Context(), program, "a", archive, file).Run())
		program, command, file = "cat", []string{"cat"}, archive
	}
	compressed, err := exec.CommandContext(t.Context(), program, append(command[1:], file)...).Output()
	require.NoError(t, err)
	return string(compressed)
}

func TestImport_ReadsEveryCompressionFormatFromFileAndPipe(t *testing.T) {
	t.Parallel()
	small := wikitest.NewPage(2, "Small", "a", "b")
	large := wikitest.Generate(1, "Large", 300, 20_000)
	exportPath := harness.WriteTempFile(t, "export.xml", wikitest.Export(mainPageURL, small, large))
	expected := harness.NewWikiflow(t).Run("import", exportPath, "--json").ParseResults()
	gittest.RequireMirrorOf(t, expected[0].Repo, large)

	for _, command := range compressionCommands {
		t.Run(strings.Join(command, " "), func(t *testing.T) {
			t.Parallel()
			compressed := compressFile(t, exportPath, command...)
			for _, name := range []string{harness.WriteTempFile(t, "any name", compressed), "-"} {
				wikiflow := harness.NewWikiflow(t)
				wikiflow.Stdin = strings.NewReader(compressed)
				actual := wikiflow.Run("import", name, "--json").ParseResults()
				require.Equal(t, []string{expected[0].Head, expected[1].Head}, []string{actual[0].Head, actual[1].Head})
			}
		})
	}
}

func TestImport_KeepsRecoverablePagesOfTruncatedFile(t *testing.T) {
	t.Parallel()
	pages := make([]wikitest.Page, 120)
	for i := range pages {
		pages[i] = wikitest.Generate(int64(i+1), fmt.Sprint("Page ", i), 3, 20_000)
	}
	exportPath := harness.WriteTempFile(t, "export.xml", wikitest.Export(mainPageURL, pages...))
	for _, command := range compressionCommands {
		compressed := compressFile(t, exportPath, command...)
		truncatedPath := harness.WriteTempFile(t, "cut", compressed[:len(compressed)*3/4])
		run := harness.NewWikiflow(t).RunFailing("import", truncatedPath, "--json")
		if command[0] == "7z" { // The index of a 7z archive is at its end, so nothing can be recovered.
			require.Contains(t, run.Err.String(), "is corrupt or truncated")
			continue
		}
		decompress := exec.CommandContext(t.Context(), command[0], append(command[1:], "-d", truncatedPath)...)
		if command[0] == "cat" {
			decompress.Args = []string{"cat", truncatedPath}
		}
		recovered, _ := decompress.Output()
		require.Regexp(t, `is truncated inside the page "Page \d+".*; \d+ complete pages kept\n$`, run.Err.String(), command)
		require.GreaterOrEqual(t, len(run.ParseResults()), max(80, strings.Count(string(recovered), "</page>")), command)
	}
}

func TestImport_MergesFilesAndContinuesFromWiki(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	other := wikitest.NewPage(2, "Other", "a")
	wiki := wikitest.Start(t, wikitest.Options{}, page)
	later := page
	later.Revisions = page.Revisions[200:390]
	wikiflow := harness.NewWikiflow(t)
	outputDirectory := filepath.Join(t.TempDir(), "finch")

	run := wikiflow.Run("import", "--page", "finch", "--license", wikitest.License, "-o", outputDirectory,
		harness.WriteTempFile(t, "2.xml", wikitest.Export(wiki.MainPageURL(), later, other)),
		harness.WriteTempFile(t, "1.xml", wikitest.Export(wiki.MainPageURL(), page.TruncateHistory(200))))
	require.Equal(t, "Finch: 390 commits (390 new) in "+outputDirectory+"\n", run.Out.String())
	require.Empty(t, run.Err.String())

	synced := wikiflow.Run("mirror", wiki.PageURL("Finch"), "-o", outputDirectory, "--json").ParseResult()
	require.LessOrEqual(t, len(wiki.TakeStats().Texts), 10)
	require.Equal(t, harness.NewWikiflow(t).Run("mirror", wiki.PageURL("Finch"), "--json").ParseResult().Head, synced.Head)
	gittest.RequireMirrorOf(t, outputDirectory, page)
}

func TestImport_InterruptStopsBlockedPipeRead(t *testing.T) {
	t.Parallel()
	export := wikitest.Export(mainPageURL, wikitest.NewPage(1, "Done", "a"), wikitest.NewPage(2, "Begun", "b"))
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	_, err = writer.WriteString(export[:strings.LastIndex(export, "</page>")])
	require.NoError(t, err)
	wikiflow := harness.NewWikiflow(t)
	wikiflow.Stdin = reader
	process := wikiflow.Start("import", "-")
	harness.WaitUntil(t, "the first page is stored", func() bool {
		return len(wikiflow.Run("mirrors", "list", "--json").ParseResults()) > 0
	})
	require.NoError(t, process.Process.Signal(os.Interrupt))
	require.Equal(t, 130, process.WaitForExit())
	require.Equal(t, "Done", wikiflow.Run("mirrors", "list", "--json").ParseResult().Title)
}
