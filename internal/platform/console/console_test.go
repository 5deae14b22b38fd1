package console_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/console"
)

func TestShowProgress_PrintsLinesWithoutTerminal(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var stdout, stderr strings.Builder
		snapshots := make(chan console.Progress)
		getProgress := func(context.Context) (console.Progress, error) { return <-snapshots, nil }
		stop := console.New(&stdout, &stderr).ShowProgress(t.Context(), "Finch", console.Revisions, getProgress)
		for _, snapshot := range []console.Progress{{Detail: "listing"}, {Done: 1000, Total: 15180}, {Done: 4125, Total: 15180}} {
			snapshots <- snapshot
		}
		stop()
		require.Equal(t, "Finch: listing\nFinch: 1,000 of 15,180 revisions\nFinch: 4,125 of 15,180 revisions, 1,000/s\n", stderr.String())
		require.Empty(t, stdout.String())
	})
}

func TestConsole_ReplacesControlCharacters(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	c := console.New(&out, &out)
	const title = "a\x1b[2Jb\nc\u009bd"
	c.PrintResult("%s", title)
	c.PrintNotice("%s", title)
	c.NewLogger(slog.LevelInfo).Info(title)
	require.Equal(t, strings.Repeat("a [2Jb c d\n", 3), out.String())
}

func TestPrintJSON_PrintsOneDeterministicLinePerValue(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	c := console.New(&out, &out)
	c.PrintJSON[string]()
	c.PrintJSON(map[string]string{"b": "<ref>", "a": "\xff"}, nil)
	require.Equal(t, "{\"a\":\"\ufffd\",\"b\":\"<ref>\"}\nnull\n", out.String()) //nolint:testifylint // The exact bytes matter.
}

func TestEscapeCSVCell_PreventsEvaluation(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"=1+1", " @SUM(A1)", "-Ril-", "+a", "007", "1e5", "3/4", "TRUE", "'s-Hertogenbosch"} {
		require.Equal(t, "'"+text, console.EscapeCSVCell(text))
	}
	for _, text := range []string{"Finch", "4chan", "a=b", "192.0.2.1", ""} {
		require.Equal(t, text, console.EscapeCSVCell(text))
	}
}
