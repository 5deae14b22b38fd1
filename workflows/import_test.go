package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/workflows"
)

func TestImport_ContinuesAfterFailedFile(t *testing.T) {
	t.Parallel()
	env := newEnvironment()
	registerActivity(env, workflows.ImportFile, func(file workflows.ExportFile) (workflows.ImportProgress, error) {
		if file.Name == "bad.xml" {
			return workflows.ImportProgress{}, temporal.NewNonRetryableApplicationError("unreadable", "Permanent", nil)
		}
		return workflows.ImportProgress{Pages: 10 + file.Index}, nil
	})
	env.ExecuteWorkflow(workflows.Import, workflows.ImportInput{Files: []string{"a.xml", "bad.xml", "c.xml"}})
	var result workflows.ImportProgress
	require.NoError(t, env.GetWorkflowResult(&result))
	require.Equal(t, workflows.ImportProgress{Files: 3, Pages: 22, Errors: []string{"bad.xml: unreadable"}}, result)
}
