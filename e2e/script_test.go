//go:build services

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

func TestScript_ExampleCountsExactlyAcrossCrashes(t *testing.T) {
	t.Parallel()
	const roundCount, eventsPerRound = 5, 8000
	kafka := eventtest.StartKafka(t, nil)
	intake := harness.FindFreeAddress(t)
	wikiflow := harness.NewWikiflow(t).Configure(harness.BuildExampleScriptsConfig(t) +
		"kafka: {brokerList: '" + kafka.Brokers + "'}\noptions: {listen: '" + intake + "'}")
	kafka.Produce("test", "not JSON")
	var service *harness.Service
	getCount := func() int { return int(gjson.Get(service.Get("/scripts/?t=test"), "messages").Int()) }
	for round := range roundCount {
		kafka.Produce("test", eventtest.NewNumberedEvents("test", round*eventsPerRound, (round+1)*eventsPerRound)...)
		service = wikiflow.StartService()
		before := getCount()
		for events := range slices.Chunk(eventtest.NewNumberedEvents("test", 0, 500), 50) {
			require.True(t, harness.PostEvents(intake, events...))
		}
		harness.WaitUntil(t, "the count increases", func() bool { return getCount() > before })
		if round < roundCount-1 {
			service.Kill()
		}
	}
	const expectedCount = roundCount*(eventsPerRound+500) + 1
	harness.WaitUntil(t, "all messages are counted", func() bool {
		return getCount() >= expectedCount && wikiflow.GetRuleStatus("count").Backlog+wikiflow.GetRuleStatus("intake").Backlog == 0
	})
	require.Equal(t, expectedCount, getCount())
	scriptLogs := harness.ReadAllFiles(t, filepath.Join(wikiflow.DataDirectory, "scripts", "count"))
	require.GreaterOrEqual(t, strings.Count(scriptLogs, "\n"), expectedCount)
}

func TestScript_TestCommandPrintsResultsAndErrors(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t)
	wikiflow.Stdin = strings.NewReader(eventtest.NewNumberedEvent("a", 1) + "\r\n\r\nplain\n" + `{"meta":{"stream":"../a"}}`)
	run := wikiflow.RunFailing("script", "test", "../deploy/scripts/count.lua",
		"--http", "../deploy/scripts/report.lua", "--request", "/?t=a")
	require.Regexp(t, `^value a:message_size = 1\nvalue test:message_size = 1\n(file .*\n){2}HTTP 200: {"messages":1,"topic":"a"}\n$`,
		run.Out.String())
	require.Regexp(t, `line 4: count\.lua:7: .* is outside the script's directory`, run.Err.String())
}

func TestScript_SyntaxErrorFailsOnlyCommandsThatLoadIt(t *testing.T) {
	t.Parallel()
	script := harness.WriteTempFile(t, "broken.lua", "x = 1\nx = = 2")
	wikiflow := harness.NewWikiflow(t).Configure("rules: [{name: r, topic: t, taskType: lua, script: '" + script + "'}]")
	for _, command := range [][]string{{"serve", "--listen", "127.0.0.1:0"}, {"config", "check"}, {"doctor"}} {
		require.Contains(t, wikiflow.RunFailing(command...).Err.String(), "broken.lua:2:")
	}
	require.Zero(t, wikiflow.GetRuleStatus("r").Backlog)
}
