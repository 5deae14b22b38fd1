//go:build services

// Package e2e tests the built binary as users run it, against fake and real servers. It requires the build tag
// "services"; run it with "make test-services". Start with mirror_test.go.
package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func newFinchPage() wikitest.Page { return wikitest.Generate(1, "Finch", 400, 5000) }

func TestMirror_CreatesAndFastForwardsClone(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	redirect := wikitest.NewPage(2, "Finches", "#REDIRECT [[Finch]]")
	redirect.Redirect = page.Title
	wiki := wikitest.Start(t, wikitest.Options{}, page.TruncateHistory(300), redirect)
	wikiflow := harness.NewWikiflow(t)
	outputDirectory := filepath.Join(t.TempDir(), "finch")

	first := wikiflow.Run("mirror", wiki.PageURL("Finches"), "--contact", "me@example.org", "-o", outputDirectory)
	require.Equal(t, "Finch: 300 commits (300 new) in "+outputDirectory+"\n", first.Out.String())
	require.Contains(t, first.Err.String(), "Finches redirects to Finch")
	require.Contains(t, wiki.TakeStats().UserAgent, "(me@example.org)")
	oldHead := gittest.GetHead(t, outputDirectory)

	wiki.Put(page)
	require.Contains(t, wikiflow.Run("mirror", wiki.PageURL("Finch"), "-o", outputDirectory).Out.String(), "400 commits (100 new)")
	gittest.RequireMirrorOf(t, outputDirectory, page)
	gittest.Run(t, outputDirectory, "merge-base", "--is-ancestor", oldHead, "main")
	require.Contains(t, gittest.Run(t, outputDirectory, "blame", "page.wiki"), "Editor ")

	require.NoError(t, os.WriteFile(filepath.Join(outputDirectory, "page.wiki"), []byte("mine"), 0o600))
	require.Contains(t, wikiflow.RunFailing("mirror", wiki.PageURL("Finch"), "-o", outputDirectory).Err.String(),
		"has local changes (page.wiki)")
	require.Equal(t, "Finches", wikiflow.Run("mirror", wiki.PageURL("Finches"), "--no-follow", "--json").ParseResult().Title)
}

func TestMirror_ContinuesAfterFailedPageInList(t *testing.T) {
	t.Parallel()
	pages := []wikitest.Page{
		wikitest.NewPage(1, "Red meat", "a"), wikitest.NewPage(2, "Red Meat", "b"), wikitest.NewPage(3, "鳥/類", "c"),
	}
	wiki := wikitest.Start(t, wikitest.Options{Delay: 20 * time.Millisecond}, pages...)
	list := "\ufeff# pages\r\n" + strings.Join([]string{
		wiki.PageURL("Red meat"), wiki.PageURL("Dodo"), "", wiki.PageURL("Red Meat"), wiki.PageURL("鳥/類"), wiki.URL + "/?curid=3",
	}, "\r\n")
	wikiflow := harness.NewWikiflow(t)
	parentDirectory := t.TempDir()

	run := wikiflow.RunFailing("mirror", "--from", harness.WriteTempFile(t, "pages.txt", list), "-o", parentDirectory, "--json")
	require.Len(t, run.ParseResults(), 3)
	require.Regexp(t, `^wikiflow: .*/Dodo: the page does not exist.*\n$`, run.Err.String())
	require.LessOrEqual(t, wiki.TakeStats().MaxInFlight, 2)
	entries, err := os.ReadDir(parentDirectory)
	require.NoError(t, err)
	require.Len(t, entries, 3)
	gittest.RequireMirrorOf(t, filepath.Join(parentDirectory, "鳥_類"), pages[2])

	require.Contains(t, wikiflow.Run("mirrors", "list").Out.String(), "current  Red Meat\n")
	wikiflow.Run("mirrors", "remove", wiki.PageURL("Red Meat"), "鳥/類")
	require.Equal(t, "Red meat", wikiflow.Run("mirrors", "list", "--json").ParseResult().Title)
	require.Contains(t, wikiflow.RunFailing("mirrors", "remove", "Dodo").Err.String(), "there is no mirror named")
}

func TestCLI_InvalidInputPrintsOneLineAndCreatesNoRepository(t *testing.T) {
	t.Parallel()
	wiki := wikitest.Start(t, wikitest.Options{}, newFinchPage())
	nonWiki := wikitest.Start(t, wikitest.Options{})
	nonWiki.Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(out, "<html>Welcome")
		return true
	})
	wikiflow := harness.NewWikiflow(t)
	outputDirectory := filepath.Join(t.TempDir(), "out")
	for expectedError, args := range map[string][]string{
		`has no page "Dodo"`:      {"mirror", wiki.PageURL("Dodo")},
		"is a special page":       {"mirror", wiki.PageURL("Special:Random")},
		"is not a MediaWiki site": {"mirror", nonWiki.PageURL("Finch")},
		"connection refused":      {"mirror", harness.FindFreeAddress(t) + "/wiki/Finch"},
		"cannot reach Temporal":   {"mirror", wiki.PageURL("Finch"), "--temporal", harness.FindFreeAddress(t)},
		"contcat is not a setting": {
			"mirror", wiki.PageURL("Dodo"), "--config", harness.WriteTempFile(t, "config.yaml", "contcat: a"),
		},
		"is not a MediaWiki XML export":  {"import", harness.WriteTempFile(t, "page.html", "<html></html>")},
		"the export has no pages":        {"import", harness.WriteTempFile(t, "empty.xml", wikitest.Export(wiki.MainPageURL()))},
		"cannot be opened: no such file": {"import", "absent.xml"},
	} {
		run := wikiflow.RunFailing(append(args, "-o", outputDirectory)...)
		require.Contains(t, run.Err.String(), expectedError)
		require.Equal(t, 1, strings.Count(run.Err.String(), "\n"), run.Err.String())
		require.Empty(t, run.Out.String())
	}
	require.NoDirExists(t, outputDirectory)
	leftovers, err := filepath.Glob(filepath.Join(wikiflow.DataDirectory, "repos", "*", "*"))
	require.NoError(t, err)
	require.Empty(t, leftovers)
	require.Equal(t, 2, wikiflow.Start("mirror").WaitForExit())
}

func TestMirror_ShowsProgressBarOnTerminal(t *testing.T) {
	t.Parallel()
	wiki := wikitest.Start(t, wikitest.Options{Delay: 700 * time.Millisecond}, newFinchPage())
	command := harness.NewWikiflow(t).NewCommand("mirror", wiki.PageURL("Finch"))
	terminal := exec.CommandContext(t.Context(), harness.RequireProgram(t, "script", "install the Debian package bsdutils"),
		"--quiet", "--return", "--command", "stty cols 100 rows 30; "+strings.Join(command.Args, " "), os.DevNull)
	terminal.Env = append(command.Env, "TERM=xterm")
	screen, err := terminal.Output()
	require.NoError(t, err, string(screen))
	require.Regexp(t, `Finch \[=*>?-*\] ?\d+ of 400 revisions, \d+/s`, string(screen))
	require.Contains(t, string(screen), "Finch: 400 commits (400 new)")
}
