//go:build services

package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

func TestScript_MatchesLua51(t *testing.T) {
	t.Parallel()
	lua := harness.RequireProgram(t, "lua5.1", "install the Debian package lua5.1")
	wikiflow := harness.NewWikiflow(t).Configure("scripts: {timeLimit: 5m}")
	for path, minResultCount := range map[string]int{"../internal/script/testdata/language.lua": 1, "testdata/differential.lua": 15_000} {
		output, err := exec.CommandContext(t.Context(), lua, path).Output()
		require.NoError(t, err, path)
		expected := strings.Split("HTTP 200: "+string(output), "|")
		actual := strings.Split(wikiflow.Run("script", "test", path, "--http", path).Out.String(), "|")
		require.GreaterOrEqual(t, len(expected), minResultCount, path)
		for i := range min(len(expected), len(actual)) {
			require.Equal(t, expected[i], actual[i], path)
		}
		require.Len(t, actual, len(expected), path)
	}
}

func TestScript_OutputGoesToTheLog(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t)
	wikiflow.Stdin = strings.NewReader("message")
	run := wikiflow.Run("script", "test", harness.WriteTempFile(t, "words.lua", `local next_word = ("red green"):gmatch("%a+")
print(next_word(), next_word())
io.write('a', 1 / 4) io.stderr:write('b\nc') log.debug('hidden')`))
	require.Regexp(t, `^red green .*\na0\.25b .*\nc .*\n$`, run.Err.String())
}
