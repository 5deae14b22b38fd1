// Package gittest runs the git program to inspect and damage repositories in tests. Start with [Run].
package gittest

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// NewCommand returns a git command that runs in dir and ignores the user's and the system's git configuration.
func NewCommand(tb testing.TB, dir string, args ...string) *exec.Cmd {
	commonArgs := []string{"-C", dir, "-c", "user.name=User", "-c", "user.email=user@example.org"}
	command := exec.CommandContext(tb.Context(), "git", append(commonArgs, args...)...)
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_SYSTEM="+os.DevNull)
	return command
}

// RunWithInput runs git in dir with input as its standard input, and returns its standard output. The test fails if git does.
func RunWithInput(tb testing.TB, dir string, input io.Reader, args ...string) string {
	tb.Helper()
	var stderr strings.Builder
	command := NewCommand(tb, dir, args...)
	command.Stdin = input
	command.Stderr = &stderr
	output, err := command.Output()
	require.NoError(tb, err, "git %s: %s%s", args, output, &stderr)
	return string(output)
}

// Run runs git in dir, and returns its standard output without the final newline. The test fails if git does.
func Run(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	return strings.TrimSuffix(RunWithInput(tb, dir, nil, args...), "\n")
}

// GetHead returns the hash of the commit that main points to.
func GetHead(tb testing.TB, dir string) string {
	tb.Helper()
	return Run(tb, dir, "rev-parse", "main")
}

// ReadAllObjects returns the content of every object in the repository, including unreachable ones.
func ReadAllObjects(tb testing.TB, dir string) string {
	tb.Helper()
	return Run(tb, dir, "cat-file", "--batch-all-objects", "--batch")
}

// RequireValid fails the test unless the repository passes git fsck, has no unreachable objects, and has no delta chain longer
// than maxDeltaDepth.
func RequireValid(tb testing.TB, dir string) {
	tb.Helper()
	require.Empty(tb, Run(tb, dir, "fsck", "--strict", "--unreachable", "--no-reflogs", "--no-progress"))
	RequireMaxDeltaDepth(tb, dir)
}

// maxDeltaDepth is git's default for pack.depth.
const maxDeltaDepth = 50

// RequireMaxDeltaDepth fails the test if a delta chain is longer than maxDeltaDepth.
func RequireMaxDeltaDepth(tb testing.TB, dir string) {
	tb.Helper()
	bases := map[string]string{}
	for line := range strings.Lines(Run(tb, dir, "cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(deltabase)")) {
		object, base, _ := strings.Cut(strings.TrimSpace(line), " ")
		bases[object] = base
	}
	for object, base := range bases {
		depth := 0
		for ; bases[base] != ""; base = bases[base] {
			depth++
		}
		require.LessOrEqual(tb, depth, maxDeltaDepth, "the delta chain of %s", object)
	}
}

// RequireMirrorOf fails the test unless the repository is valid and has one commit for each revision of page, with that
// revision's timestamp, ID and main slot text.
func RequireMirrorOf(tb testing.TB, dir string, page wikitest.Page) {
	tb.Helper()
	RequireValid(tb, dir)
	revisions := slices.SortedFunc(slices.Values(page.Revisions), func(a, b wikitest.Revision) int { return a.Compare(b.Edit) })
	const logFormat = "--format=%H %at %(trailers:key=Revision-Id,valueonly,separator=%x2C)"
	commits := strings.Split(Run(tb, dir, "log", "--reverse", logFormat, "main"), "\n")
	require.Len(tb, commits, len(revisions))
	var blobNames strings.Builder
	for i, commit := range commits {
		hash, timeAndID, _ := strings.Cut(commit, " ")
		require.Equal(tb, strconv.FormatInt(revisions[i].Time, 10)+" "+strconv.FormatInt(revisions[i].ID, 10), timeAndID)
		blobNames.WriteString(hash + ":page.wiki\n")
	}

	texts := RunWithInput(tb, dir, strings.NewReader(blobNames.String()), "cat-file", "--batch=%(objectsize)")
	// A revision with lost or hidden text inherits the previous page.wiki. expected is nil until a revision has one.
	var expected *string
	for _, revision := range revisions {
		if !revision.TextMissing && !revision.Hidden.Has(wiki.HiddenText) {
			expected = new(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(revision.Text))
		}
		var header string
		header, texts, _ = strings.Cut(texts, "\n")
		size, err := strconv.Atoi(header)
		require.Equal(tb, expected == nil, err != nil, "whether revision %d lacks page.wiki", revision.ID)
		if expected != nil {
			require.Equal(tb, *expected, texts[:size], "revision %d", revision.ID)
			texts = texts[size+1:]
		}
	}
}
