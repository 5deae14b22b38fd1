//go:build services

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func TestMirror_RenamesSubdirectoriesAfterASwapOfTitles(t *testing.T) {
	t.Parallel()
	first := wikitest.NewPage(1, "Newt", "first")
	second := wikitest.NewPage(2, "Toad", "second")
	wiki := wikitest.Start(t, wikitest.Options{}, first, second)
	wikiflow := harness.NewWikiflow(t)
	parent := t.TempDir()
	list := harness.WriteTempFile(t, "pages.txt", wiki.PageURL("Newt")+"\n"+wiki.PageURL("Toad"))
	wikiflow.Run("mirror", "--from", list, "-o", parent)
	require.NoError(t, os.WriteFile(filepath.Join(parent, "Newt", "page.wiki"), []byte("a local change"), 0o600))

	first.Title, second.Title = second.Title, first.Title
	wiki.Put(first)
	wiki.Put(second)
	run := wikiflow.RunFailing("mirror", "--from", list, "-o", parent)
	require.Contains(t, run.Err.String(), filepath.Join(parent, "Toad")+" has local changes (page.wiki)")
	gittest.RequireMirrorOf(t, filepath.Join(parent, "Newt"), second)
	text, err := os.ReadFile(filepath.Join(parent, "Toad", "page.wiki"))
	require.NoError(t, err)
	require.Equal(t, "a local change", string(text))
	entries, err := os.ReadDir(parent)
	require.NoError(t, err)
	require.Len(t, entries, 2)
}

func TestCLI_DoesNotInterpretPathAsURL(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t)
	directory := t.TempDir()
	page := wikitest.NewPage(1, "Finch [bird]", "PMID 1", "PMID 2")
	export := harness.WriteTempFile(t, "Finch.xml", wikitest.Export(mainPageURL, page))
	wikiflow.Run("import", export, "-o", filepath.Join(directory, "finch"))
	require.NoError(t, os.Rename(export, filepath.Join(directory, "Finch.xml")))
	runInDirectory := func(args ...string) (string, error) {
		command := wikiflow.NewCommand(args...)
		command.Dir = directory
		output, err := command.CombinedOutput()
		return string(output), err
	}

	expectedDeltas := wikiflow.Run("citations", "history", "Finch [bird]", "--json").Out.String()
	for _, path := range []string{"./finch", "finch", "finch/page.wiki"} {
		deltas, err := runInDirectory("citations", "history", path, "--json")
		require.NoError(t, err, deltas)
		require.Equal(t, expectedDeltas, deltas)
	}
	for _, c := range []struct {
		args     []string
		expected string
	}{
		{[]string{"mirror", "Finch.xml"}, "use wikiflow import"},
		{[]string{"mirror", "--from", "Finch.xml"}, "use wikiflow import"},
		{[]string{"mirror", "./finch"}, "this is a directory"},
		{[]string{"citations", "history", "./absent"}, "no such file"},
	} {
		output, err := runInDirectory(c.args...)
		require.Error(t, err)
		require.Contains(t, output, c.expected)
	}
}
