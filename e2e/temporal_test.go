//go:build services

package e2e

import (
	"encoding/json/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// getWorkflowID returns the ID of the workflow that mirrors page 1 of testWiki.
func getWorkflowID(testWiki *wikitest.Wiki) string {
	return "mirror/" + testWiki.GetSyncTarget(1).String()
}

// findEmbeddedTemporal returns the Temporal server that the leader of wikiflow's data directory is running.
func findEmbeddedTemporal(t *testing.T, wikiflow *harness.Wikiflow) harness.Temporal {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(wikiflow.DataDirectory, "state", "host.json"))
	require.NoError(t, err)
	var leader struct {
		Address string `json:"address"`
	}
	require.NoError(t, json.Unmarshal(data, &leader))
	require.True(t, strings.HasPrefix(leader.Address, "127.0.0.1:"), leader.Address)
	return harness.NewTemporal(t, leader.Address)
}

func waitForSignalCount(t *testing.T, server harness.Temporal, testWiki *wikitest.Wiki, expected int) {
	t.Helper()
	harness.WaitUntil(t, "the workflow has received the signals", func() bool {
		return strings.Count(server.Run("workflow", "show", "-w", getWorkflowID(testWiki)), "WorkflowExecutionSignaled") == expected
	})
}

func TestTemporal_ConcurrentRequestsShareInspectableRun(t *testing.T) {
	t.Parallel()
	for _, external := range []bool{false, true} {
		page := newFinchPage()
		testWiki := wikitest.Start(t, wikitest.Options{}, page.TruncateHistory(399))
		wikiflow := harness.NewWikiflow(t, "--json")
		var server harness.Temporal
		if external {
			server = harness.StartTemporal(t)
			wikiflow.Env = append(wikiflow.Env, "TEMPORAL_ADDRESS="+server.Address)
		}
		gate := blockTextRequest(t, testWiki, 2)
		first := wikiflow.Start("mirror", testWiki.PageURL("Finch"))
		<-gate.reached
		if !external {
			server = findEmbeddedTemporal(t, wikiflow)
		}
		testWiki.Put(page) // The first sync has already fetched its revision list.
		second := wikiflow.Start("mirror", testWiki.URL+"/?curid=1")
		waitForSignalCount(t, server, testWiki, 2)

		require.Contains(t, server.Run("workflow", "query", "-w", getWorkflowID(testWiki), "--type", "progress"), `"total":399`)
		harness.WaitUntil(t, "the visibility query finds the workflow", func() bool {
			query := `Title="Finch" AND Wiki="` + string(testWiki.GetSyncTarget(1).Wiki) + `"`
			return strings.Count(server.Run("workflow", "list", "--query", query), getWorkflowID(testWiki)) == 1
		})
		require.NotContains(t, server.Run("workflow", "show", "-w", getWorkflowID(testWiki), "--detailed"),
			"Galápagos", "page text must not be stored in Temporal")
		gate.open()
		require.Equal(t, first.RequireSuccess().ParseResult(), second.RequireSuccess().ParseResult())
		gittest.RequireMirrorOf(t, second.ParseResult().Repo, page)
	}
}

func TestTemporal_SecondCommandSurvivesExitOfFirst(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			testWiki := wikitest.Start(t, wikitest.Options{}, newFinchPage())
			wikiflow := harness.NewWikiflow(t, "--json")
			gate := blockTextRequest(t, testWiki, 2)
			first := wikiflow.Start("mirror", testWiki.PageURL("Finch"))
			<-gate.reached
			second := wikiflow.Start("mirror", testWiki.PageURL("Finch"))
			waitForSignalCount(t, findEmbeddedTemporal(t, wikiflow), testWiki, 2)
			require.NoError(t, first.Process.Signal(signal))
			first.WaitForExit()
			gate.open()
			gittest.RequireMirrorOf(t, second.RequireSuccess().ParseResult().Repo, newFinchPage())
		})
	}
}

func TestTemporal_ConcurrentCommandsShareEmbeddedServer(t *testing.T) {
	t.Parallel()
	testWiki := wikitest.Start(t, wikitest.Options{})
	wikiflow := harness.NewWikiflow(t, "--json")
	pages := map[*harness.Process]wikitest.Page{}
	for i, title := range []string{"A", "B", "C", "D", "E"} {
		page := wikitest.Generate(int64(i+1), title, 200, 2000)
		testWiki.Put(page)
		pages[wikiflow.Start("mirror", testWiki.PageURL(title))] = page
	}
	for process, page := range pages {
		gittest.RequireMirrorOf(t, process.RequireSuccess().ParseResult().Repo, page)
	}
}

func TestTemporal_DeletedDatabaseLosesNoMirror(t *testing.T) {
	t.Parallel()
	testWiki := wikitest.Start(t, wikitest.Options{}, newFinchPage())
	wikiflow := harness.NewWikiflow(t, "--json")
	before := wikiflow.Run("mirror", testWiki.PageURL("Finch")).ParseResult()
	require.NoError(t, os.Remove(filepath.Join(wikiflow.DataDirectory, "state", "temporal.db")))
	testWiki.TakeStats()
	require.Equal(t, before, wikiflow.Run("mirror", testWiki.PageURL("Finch")).ParseResult())
	require.Empty(t, testWiki.TakeStats().Texts)
}
