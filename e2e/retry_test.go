//go:build services

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
)

const failedQuery = `ExecutionStatus="Failed"`

// retryFixture is a service with the rules "jobs" and "purge", whose endpoints respond with errors while isBroken is set.
type retryFixture struct {
	t        *testing.T
	wikiflow *harness.Wikiflow
	service  *harness.Service
	temporal harness.Temporal
	endpoint *jobtest.Endpoint
	cache    *jobtest.Server
	intake   string
	isBroken atomic.Bool
}

func newRetryFixture(t *testing.T, retrySettings string) *retryFixture {
	t.Parallel()
	f := &retryFixture{t: t, endpoint: jobtest.StartEndpoint(t), cache: jobtest.StartCache(t), intake: harness.FindFreeAddress(t)}
	f.isBroken.Store(true)
	failWhileBroken := func(status int) func(http.ResponseWriter, jobtest.Request) bool {
		return func(w http.ResponseWriter, _ jobtest.Request) bool {
			isBroken := f.isBroken.Load()
			if isBroken {
				http.Error(w, "Deadlock found", status)
			}
			return isBroken
		}
	}
	f.endpoint.Intercept(failWhileBroken(http.StatusInternalServerError))
	f.cache.Intercept(failWhileBroken(http.StatusConflict)) // A cache's HTTP 500 counts as an outage.
	f.wikiflow = harness.NewWikiflow(t).Configure(fmt.Sprintf(`
options: {listen: '%s'}
jobRunner: {endpoint: %s}
purge: {entries: [{host: w.example, method: PURGE, uris: ['%s#url#']}]}
rules: [{name: jobs, topic: /job/, retry: {%s}}, {name: purge, topic: /purge/, taskType: purge, retry: {%[4]s}}]`,
		f.intake, f.endpoint.URL, f.cache.URL, retrySettings))
	return f
}

func (f *retryFixture) startWithDevelopmentServer() {
	// Temporal deletes a run only after this interval, which is 30 seconds by default.
	f.temporal = harness.StartTemporal(f.t, "--dynamic-config-value", `history.transferProcessorUpdateAckInterval="200ms"`)
	f.service = f.wikiflow.StartService("--temporal", f.temporal.Address)
	// A query fails until the server has loaded the search attributes that the service has added.
	harness.WaitUntil(f.t, "the search attributes exist", func() bool { return f.temporal.Succeeds("workflow", "count", "--query", `Rule="x"`) })
}

func (f *retryFixture) postJob(number int, title string) {
	require.True(f.t, harness.PostEvents(f.intake, jobtest.Job{Number: number, Title: title}.String()))
}

// waitForWorkflows waits until query matches count runs, and returns their workflow IDs.
func (f *retryFixture) waitForWorkflows(query string, count int) (workflowIDs []string) {
	f.t.Helper()
	harness.WaitUntil(f.t, fmt.Sprint(count, " runs match ", query), func() bool {
		workflowIDs = nil
		for _, id := range gjson.Get(f.temporal.Run("workflow", "list", "--query", query, "-o", "json"), "#.execution.workflowId").Array() {
			workflowIDs = append(workflowIDs, id.Str)
		}
		return len(workflowIDs) == count
	})
	slices.Sort(workflowIDs)
	return workflowIDs
}

func (f *retryFixture) reset(workflowID, resetType string) {
	f.temporal.Run("workflow", "reset", "-w", workflowID, "--type", resetType, "--reason", "repaired")
}

func TestRetryEvent_TemporalCLIFindsAndResetsFailures(t *testing.T) {
	f := newRetryFixture(t, "attempts: 2, delay: 100ms")
	f.startWithDevelopmentServer()
	for i, title := range []string{"Sea_otter", "Finch", "Wren"} {
		f.postJob(i, title)
	}
	require.True(t, harness.PostEvents(f.intake, jobtest.NewPurgeEvent("https://w.example/wiki/Heron", time.Now())))
	f.waitForWorkflows(failedQuery, 4)

	jobID := f.waitForWorkflows(failedQuery+` AND Title="Sea otter" AND Rule="jobs"`, 1)[0]
	description := f.temporal.Run("workflow", "describe", "-w", jobID)
	require.Regexp(t, `attempt 2 of 2: .*Deadlock found`, description)
	require.Contains(t, f.temporal.Run("workflow", "show", "-w", jobID, "--detailed"), "ExecuteJob")
	require.Contains(t, f.wikiflow.Run("parked", "show", filepath.Base(jobID)).Out.String(), "Sea_otter")
	purgeID := f.waitForWorkflows(failedQuery+` AND Title="Heron" AND Wiki="w.example"`, 1)[0]
	require.Contains(t, f.temporal.Run("workflow", "show", "-w", purgeID, "--detailed"), "PurgeURL")
	f.wikiflow.Run("parked", "drop", filepath.Base(f.waitForWorkflows(`Title="Wren"`, 1)[0]))
	f.waitForWorkflows(failedQuery, 3)

	f.isBroken.Store(false)
	f.reset(jobID, "FirstWorkflowTask")
	f.reset(purgeID, "LastWorkflowTask")
	f.waitForWorkflows(`WorkflowType="RetryEvent" AND ExecutionStatus="Completed"`, 2)
	f.waitForWorkflows(failedQuery, 1)
	f.temporal.Run("workflow", "reset", "--query", failedQuery, "--type", "FirstWorkflowTask", "--reason", "repaired", "--yes")
	f.waitForWorkflows(failedQuery, 0)
	f.reset(jobID, "FirstWorkflowTask") // The job is done, so this runs nothing.
	f.waitForWorkflows(`WorkflowType="RetryEvent" AND ExecutionStatus="Completed"`, 4)

	runCounts, _ := countJobRuns(f.endpoint)
	require.Equal(t, map[int64]int{0: 3, 1: 3, 2: 2}, runCounts)
	require.Len(t, f.cache.ListRequests(), 3)
	status := f.wikiflow.GetRuleStatus("jobs")
	require.Equal(t, []int64{2, 0, 0}, []int64{status.Done, status.Parked, status.Backlog})
}

func TestRetryEvent_CancellationParksAndResetRetriesEarly(t *testing.T) {
	f := newRetryFixture(t, "delay: 1h")
	f.startWithDevelopmentServer()
	f.postJob(0, "Finch")
	workflowID := f.waitForWorkflows(`Title="Finch"`, 1)[0]
	waitForAttempt := func(number int) {
		harness.WaitUntil(t, "the failed attempt is shown", func() bool {
			return strings.Contains(f.temporal.Run("workflow", "describe", "-w", workflowID), fmt.Sprintf("attempt %d of 5: ", number))
		})
	}
	waitForAttempt(1)
	require.Regexp(t, `refreshLinks +Finch +retrying in `+workflowID+` +1 .*Deadlock found\n.* failed +1 `,
		f.wikiflow.Run("jobs", "list", "--since", "1h").Out.String())
	metrics := f.service.Get("/metrics")
	require.Contains(t, metrics, `wikiflow_job_duration_seconds_count{outcome="failed",rule="jobs",type="refreshLinks"} 1`)
	require.Regexp(t, `temporal_request_total{.*operation="StartWorkflowExecution"`, metrics)
	f.reset(workflowID, "FirstWorkflowTask")
	waitForAttempt(2)

	f.temporal.Run("workflow", "cancel", "-w", workflowID)
	f.waitForWorkflows(failedQuery, 1)
	require.EqualValues(t, 1, f.wikiflow.GetRuleStatus("jobs").Parked)

	f.isBroken.Store(false)
	f.reset(workflowID, "FirstWorkflowTask")
	f.waitForWorkflows(`Title="Finch" AND ExecutionStatus="Completed"`, 1)
	require.Len(t, f.endpoint.ListRequests(), 3)
}

func TestRetryEvent_SurvivesTheLossOfTemporalsDatabase(t *testing.T) {
	f := newRetryFixture(t, "attempts: 1000, delay: 1s, factor: 1")
	service := f.wikiflow.StartService()
	f.postJob(0, "Finch")
	harness.WaitUntil(t, "the job has been retried", func() bool { return len(f.endpoint.ListRequests()) > 1 })
	service.Kill()
	require.Regexp(t, `an event has failed; retrying.*Finch.*Deadlock found`, service.Err.String())
	files, err := filepath.Glob(filepath.Join(f.wikiflow.DataDirectory, "state", "temporal.db*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		require.NoError(t, os.Remove(file))
	}

	f.isBroken.Store(false)
	f.wikiflow.StartService()
	harness.WaitUntil(t, "the job is done", func() bool { return f.wikiflow.GetRuleStatus("jobs").Done == 1 })
}

func TestService_ReportsUndecodableWorkflowInput(t *testing.T) {
	f := newRetryFixture(t, "")
	f.startWithDevelopmentServer()
	f.waitForWorkflows(`WorkflowId="rule/jobs"`, 1)
	require.False(t, f.temporal.Succeeds("workflow", "update", "execute", "-w", "rule/jobs", "--name", "retry", "--input", `{"ids":"7"}`))
	harness.WaitUntil(t, "the error is logged", func() bool { return strings.Contains(f.service.Err.String(), "cannot decode") })
	require.Contains(t, f.service.Get("/metrics"), `{kind="workflow_error"} 1`)
}

func TestRetryEvent_FollowsChangesOfTheRule(t *testing.T) {
	f := newRetryFixture(t, "attempts: 1")
	f.startWithDevelopmentServer()
	f.postJob(0, "Finch")
	require.True(t, harness.PostEvents(f.intake, jobtest.NewPurgeEvent("https://w.example/wiki/Heron", time.Now())))
	workflowIDs := f.waitForWorkflows(failedQuery, 2)
	f.service.Stop()

	f.wikiflow.Configure(fmt.Sprintf("options: {listen: '%s'}\njobRunner: {endpoint: %s}\n", f.intake, f.endpoint.URL)+
		"rules: [{name: jobs, topic: /job/, retry: {attempts: 2, delay: 100ms}}]").StartService("--temporal", f.temporal.Address)
	f.reset(workflowIDs[0], "FirstWorkflowTask")
	harness.WaitUntil(t, "the job has had two more attempts", func() bool { return len(f.endpoint.ListRequests()) == 3 })
	f.wikiflow.Run("parked", "drop", filepath.Base(workflowIDs[1]))
	f.waitForWorkflows(`Title="Heron"`, 0)
}
