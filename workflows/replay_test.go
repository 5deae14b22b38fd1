package workflows_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/wikiflow/wikiflow/workflows"
)

// listWorkflowFunctions returns the names of the workflow functions in the package's source files.
func listWorkflowFunctions(t *testing.T) (names []string) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`(?m)^func ([A-Z]\w*)\(\w+ workflow\.Context`).FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}

// A failure of this test means that an upgrade would break a running workflow.
// Keep the old code path behind workflow.GetVersion instead of recording the history again.
func TestWorkflows_ReplayRecordedHistories(t *testing.T) {
	functionsByType := map[string]any{
		workflows.MirrorType:       workflows.Mirror,
		workflows.ImportType:       workflows.Import,
		workflows.IndexHistoryType: workflows.IndexHistory,
		workflows.RuleType:         workflows.Rule,
		workflows.RetryEventType:   workflows.RetryEvent,
		workflows.MaintenanceType:  workflows.Maintenance,
		workflows.RelayType:        workflows.Relay,
	}
	require.Len(t, listWorkflowFunctions(t), len(functionsByType), "add every workflow to functionsByType")
	for typeName, function := range functionsByType {
		replayer := worker.NewWorkflowReplayer()
		replayer.RegisterWorkflowWithOptions(function, workflow.RegisterOptions{Name: typeName})
		histories, err := filepath.Glob(filepath.Join("testdata", typeName+"-*.json"))
		require.NoError(t, err)
		require.NotEmpty(t, histories, "record a history with: temporal workflow show -w ID -o json > testdata/%s-CASE.json", typeName)
		for _, file := range histories {
			require.NoError(t, replayer.ReplayWorkflowHistoryFromJSONFile(slog.New(slog.DiscardHandler), file), file)
		}
	}
}
