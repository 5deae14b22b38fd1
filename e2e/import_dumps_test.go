//go:build services

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// create7z creates an archive with the 7z program. files maps each path to its content.
func create7z(t *testing.T, files map[string]string) string {
	t.Helper()
	directory := t.TempDir()
	archive := filepath.Join(t.TempDir(), "dump.7z")
	for name, content := range files {
		path := filepath.Join(directory, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	command := exec.CommandContext(t.Context(), harness.RequireProgram(t, "7z", "install the Debian package p7zip-full"), "a", archive, ".")
	command.Dir = directory
	require.NoError(t, command.Run())
	return archive
}

func listResultTitles(run *harness.Process) (titles []string) {
	for _, result := range run.ParseResults() {
		titles = append(titles, result.Title)
	}
	return titles
}

func TestImport_ReadsOnlyTheExportsInAWikiTeamArchive(t *testing.T) {
	t.Parallel()
	encoder := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	utf16Export, err := encoder.String(wikitest.Export(mainPageURL, wikitest.NewPage(2, "Toad", "é")))
	require.NoError(t, err)
	wikiflow := harness.NewWikiflow(t)
	run := wikiflow.Run("import", "--json", create7z(t, map[string]string{
		"index.html":        "<!DOCTYPE html><html><br></html>",
		"errors.log":        "",
		"pond-history.xml":  wikitest.WikiTeamExport(mainPageURL, wikitest.NewPage(1, "Newt", "a", "b")),
		"pond-titles.txt":   strings.Repeat("Newt\n", 10_000),
		"second export":     utf16Export,
		"images/Upload.xml": wikitest.Export(mainPageURL, wikitest.NewPage(3, "Uploaded by a user", "a")),
	}))
	require.Equal(t, []string{"Newt", "Toad"}, listResultTitles(run))

	run = wikiflow.RunFailing("import", create7z(t, map[string]string{"index.html": "<html></html>"}))
	require.Contains(t, run.Err.String(), "none of its files is an uncompressed export")
}

func TestImport_ReportsASkippedPageWithItsFileAndLine(t *testing.T) {
	t.Parallel()
	export := wikitest.Export(mainPageURL, wikitest.NewPage(1, "Newt", "marker"), wikitest.NewPage(2, "Toad", "a"))
	bareStream := strings.Replace(export[strings.Index(export, "<page>"):], "marker", "<br />", 1)
	file := harness.WriteTempFile(t, "stream.xml", bareStream)

	run := harness.NewWikiflow(t).RunFailing("import", file, "--wiki", mainPageURL, "--json")
	require.Equal(t, []string{"Toad"}, listResultTitles(run))
	require.Contains(t, run.Err.String(), "Newt: "+file+": skipped from line 1 to line 15 of the XML: at line 11, byte ")
}

func TestImport_MakesTheForgePrivateForAmbiguousTextWhileTheWikiIsUnavailable(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Heron", "one", "a heron wades", "three")
	wiki := wikitest.Start(t, wikitest.Options{}, page)
	github := forgetest.StartGitHub(t)
	wikiflow := newWikiflowForWiki(t, wiki, github.GetConfig(forgetest.User))
	synced := wikiflow.Run("mirror", wiki.PageURL("Heron"), "--push", "--json").ParseResult()
	name := forgetest.User + "/" + wikiflow.Run("mirrors", "list", "--json").ParseResult().ID
	require.False(t, github.GetRepository(name).GetPrivate())

	wiki.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	page.Revisions[1].TextMissing = true
	run := wikiflow.Run("import", harness.WriteTempFile(t, "dump.xml", wikitest.WikiTeamExport(wiki.MainPageURL(), page)), "--json")
	require.Contains(t, run.Err.String(), "Heron: the wiki may have hidden the text of 1 revision")
	require.Equal(t, synced.Head, run.ParseResult().Head)
	require.True(t, github.GetRepository(name).GetPrivate())

	wiki.Intercept(nil)
	require.Equal(t, synced.Head, wikiflow.Run("mirror", wiki.PageURL("Heron"), "--push", "--json").ParseResult().Head)
	require.False(t, github.GetRepository(name).GetPrivate())
}

func TestImport_FalseBlankAndHiddenTextOnARealWiki(t *testing.T) {
	t.Parallel()
	wiki := harness.StartMediaWiki(t)
	wikiflow := harness.NewWikiflow(t)
	wiki.Import(wikitest.NewPage(1, "Heron", "a heron wades", "a secret", "", "four"))
	// Without the hashes, nothing shows that the first text is missing.
	export := regexp.MustCompile(`<text [^>]*>a heron wades</text>`).ReplaceAllString(wiki.Export("Heron"), `<text bytes="0" />`)
	export = regexp.MustCompile(`<sha1>\w+</sha1>`).ReplaceAllString(export, "")
	repo := wikiflow.Run("import", harness.WriteTempFile(t, "blank.xml", export), "--json").ParseResult().Repo
	require.Empty(t, gittest.Run(t, repo, "show", "main~3:page.wiki"))

	require.Contains(t, wikiflow.Run("mirror", wiki.URL+"/wiki/Heron").Err.String(), "with recovered text")
	require.Equal(t, "a heron wades", gittest.Run(t, repo, "show", "main~3:page.wiki"))
	require.NotContains(t, wikiflow.Run("mirror", wiki.URL+"/wiki/Heron").Err.String(), "rewritten")

	wiki.PostAction("revisiondelete", url.Values{"type": {"revision"}, "ids": {getRevisionID(t, repo, "main~2")}, "hide": {"content"}})
	wikiflow.Run("import", harness.WriteTempFile(t, "hidden.xml", wiki.Export("Heron")))
	require.NotContains(t, gittest.ReadAllObjects(t, repo), "a secret")
}

// repetition is a part of a decompression bomb.
type repetition struct {
	text  string
	count int
}

// compressRepetitions writes a zstd file. Frames can be concatenated, so a repeated text is compressed once.
func compressRepetitions(t *testing.T, parts ...repetition) string {
	t.Helper()
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	require.NoError(t, err)
	var frames []byte
	for _, part := range parts {
		frames = append(frames, bytes.Repeat(encoder.EncodeAll([]byte(part.text), nil), part.count)...)
	}
	return harness.WriteTempFile(t, "bomb.xml.zst", string(frames))
}

func TestImport_RejectsDecompressionBombsWithinMemoryAndCPULimits(t *testing.T) {
	t.Parallel()
	limits := []string{"prlimit", fmt.Sprint("--data=", 1<<30), "--cpu=20"} // The limits are in bytes and seconds.
	header := strings.TrimSuffix(wikitest.Export(mainPageURL), "</mediawiki>\n") + "<page><id>1</id><title>A</title>"
	megabyte := strings.Repeat("a", 1e6)
	var slots []repetition
	for i := range 60 {
		slots = append(slots, repetition{fmt.Sprintf("<content><role>r%d</role><text>", i), 1},
			repetition{megabyte, 60}, repetition{"</text></content>", 1})
	}
	for expectedError, parts := range map[string][]repetition{
		"the nesting of elements exceeds": {{header, 1}, {strings.Repeat("<a>", 1e6), 50}},
		"a tag or an XML comment exceeds": {{header + "<revision", 1}, {strings.Repeat(` a=""`, 1e6), 10}},
		"<title> exceeds":                 {{header + "<title>", 1}, {megabyte, 60}},
		"the text of a revision exceeds":  append([]repetition{{header + "<revision>", 1}}, slots...),
	} {
		command := harness.NewWikiflow(t).NewCommand("import", compressRepetitions(t, parts...))
		command.Path = harness.RequireProgram(t, "prlimit", "install the Debian package util-linux")
		command.Args = slices.Concat(limits, command.Args)
		output, _ := command.CombinedOutput()
		require.Equal(t, 1, command.ProcessState.ExitCode(), "%s", output)
		require.Contains(t, string(output), expectedError)
	}
}

func TestImport_NamesWhatItCannotReadInA7zArchive(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t)
	export := wikitest.Export(mainPageURL, wikitest.NewPage(1, "Newt", "a"))
	run := wikiflow.RunFailing("import", "--json", create7z(t, map[string]string{"a.xml": export, "b.xml.gz": "\x1f\x8b"}))
	require.Equal(t, []string{"Newt"}, listResultTitles(run))
	require.Contains(t, run.Err.String(), `extract and import ["b.xml.gz"]`)

	for _, headerEncryption := range []string{"-mhe=off", "-mhe=on"} {
		archive := filepath.Join(t.TempDir(), "dump.7z")
		exportPath := harness.WriteTempFile(t, "a.xml", export)
		require.NoError(t, exec.CommandContext(t.Context(), "7z", "a", "-psecret", headerEncryption, archive, exportPath).Run())
		require.Contains(t, wikiflow.RunFailing("import", archive).Err.String(), "is an encrypted 7z archive")
	}
}

func TestImport_KeepsACloneUnderTheStoredTitle(t *testing.T) {
	t.Parallel()
	f := newFixture(t, fixtureListenAddress)
	output := t.TempDir()
	f.Run("mirror", f.wiki.PageURL(mirroredPage.Title))
	beforeMove := mirroredPage.Clone()
	beforeMove.Title = "Former title"
	export := wikitest.Export(f.wiki.MainPageURL(), beforeMove, wikitest.NewPage(9999, "Other", "a"))
	f.Run("import", harness.WriteTempFile(t, "old.xml", export), "-o", output)
	require.DirExists(t, filepath.Join(output, strings.ReplaceAll(mirroredPage.Title, " ", "_")))
}
