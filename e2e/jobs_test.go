//go:build services

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
)

// buildLayeredPurgeConfig returns a configuration that purges host's pages from the cache at backendURL, and then from
// the one at frontendURL.
func buildLayeredPurgeConfig(host, backendURL, frontendURL string) string {
	return fmt.Sprintf(`purge:
  layerDelay: 100
  entries:
  - {host: '%s', method: PURGE, uris: ['%s#url#']}
  - {host: '%[1]s', method: PURGE, uris: ['%[3]s#url#'], layer: 1}
`, host, backendURL, frontendURL)
}

func TestPurge_InvalidatesNginxAndVarnish(t *testing.T) {
	t.Parallel()
	origin := jobtest.StartCache(t)
	intake := harness.FindFreeAddress(t)
	backendURL := harness.StartNginx(t, origin.URL)
	frontendURL := harness.StartVarnish(t, backendURL)
	wikiflow := harness.NewWikiflow(t).Configure(buildLayeredPurgeConfig("w.example", backendURL, frontendURL) +
		"options: {listen: '" + intake + "'}\nrules: [{name: purge, topic: cdn-url-purges, taskType: purge}]")
	const page = "/wiki/%E4%BC%8A_(a)?b=c&d"
	dryRunOutput := wikiflow.Run("purge", "--dry-run", "https://w.example"+page).Out.String()
	require.Equal(t, "PURGE "+backendURL+page+"\nPURGE "+frontendURL+page+"  (layer 1)\n", dryRunOutput)
	require.Contains(t, wikiflow.Run("doctor").Out.String(), "for w.example: responds (not cached)")
	changeOrigin := func(text string) {
		stale := harness.FetchBody(t, frontendURL+page)
		origin.SetResponse(http.StatusOK, text)
		require.Equal(t, stale, harness.FetchBody(t, frontendURL+page))
	}
	changeOrigin("purged by the command")
	wikiflow.Run("purge", "https://w.example"+page)
	require.Equal(t, "purged by the command", harness.FetchBody(t, frontendURL+page))

	changeOrigin("purged by an event")
	wikiflow.StartService()
	require.True(t, harness.PostEvents(intake,
		jobtest.NewPurgeEvent("https://w.example"+page, time.Now()), jobtest.NewPurgeEvent("https://w.example/uncached", time.Time{})))
	harness.WaitUntil(t, "the page is fresh", func() bool { return harness.FetchBody(t, frontendURL+page) == "purged by an event" })
	harness.WaitUntil(t, "both purges are counted", func() bool {
		return strings.Contains(wikiflow.Run("status").Out.String(), "1 not cached, 1 purged")
	})
}

// countJobRuns returns the number of requests for each job number, and the total number of repeated requests.
func countJobRuns(endpoint *jobtest.Endpoint) (runCounts map[int64]int, duplicateCount int) {
	runCounts = map[int64]int{}
	for _, r := range endpoint.ListRequests() {
		if n := gjson.Get(r.Body, "params.n"); n.Exists() {
			if runCounts[n.Int()] > 0 {
				duplicateCount++
			}
			runCounts[n.Int()]++
		}
	}
	return runCounts, duplicateCount
}

func TestJobs_SurviveShutdownsAndCrashes(t *testing.T) {
	t.Parallel()
	const jobCount, atMostOnceCount = 3000, 50
	endpoint := jobtest.StartEndpoint(t)
	kafka := eventtest.StartKafka(t, nil)
	endpoint.Intercept(func(http.ResponseWriter, jobtest.Request) bool {
		time.Sleep(5 * time.Millisecond) // This simulates the job's run time.
		return false
	})
	byType := map[string][]string{}
	for n := range jobCount {
		jobType := "refreshLinks"
		if n%(jobCount/atMostOnceCount) == 0 {
			jobType = "PublishStashedFile" // This type of job must run at most once.
		}
		byType[jobType] = append(byType[jobType], jobtest.Job{Number: n, Type: jobType}.String())
	}
	kafka.Produce("mediawiki.job.refreshLinks", byType["refreshLinks"]...)
	wikiflow := harness.NewWikiflow(t).Configure(fmt.Sprintf(`
kafka: {brokerList: '%s'}
options: {groupIDPrefix: timburr-, metadataWatchRefreshInterval: 100}
jobRunner: {endpoint: %s}
rules: [{name: basic, topic: '/^mediawiki\.job\./'}]`, kafka.Brokers, endpoint.URL))
	require.Contains(t, wikiflow.Run("doctor").Out.String(), "timburr-basic 1")
	runJobs := func(minRunCount int) *harness.Process {
		before := len(endpoint.ListRequests())
		service := wikiflow.StartServiceAsync()
		harness.WaitUntil(t, "more jobs have run", func() bool { return len(endpoint.ListRequests()) > before+minRunCount })
		return service
	}
	runJobs(200).Stop()
	runJobs(200).Stop()
	_, duplicateCount := countJobRuns(endpoint)
	require.Zero(t, duplicateCount, "a graceful shutdown must not repeat jobs")

	kafka.Produce("mediawiki.job.PublishStashedFile", byType["PublishStashedFile"]...)
	for range 3 {
		runJobs(20).Kill()
	}
	wikiflow.StartServiceAsync()
	harness.WaitUntil(t, "all jobs are done or parked", func() bool {
		r := wikiflow.GetRuleStatus("basic")
		return r.Done+r.Parked >= jobCount && r.Backlog == 0
	})
	runCounts, _ := countJobRuns(endpoint)
	parked := wikiflow.Run("parked", "list", "--json").Out.String()
	require.Equal(t, strings.Count(parked, "\n"), strings.Count(parked, "outcome is unknown"))
	require.GreaterOrEqual(t, len(runCounts)+strings.Count(parked, "\n"), jobCount)
	for n := range int64(jobCount) {
		if n%(jobCount/atMostOnceCount) == 0 {
			require.LessOrEqual(t, runCounts[n], 1, "job %d must not repeat", n)
		} else {
			require.Positive(t, runCounts[n], n)
		}
	}
}

func TestIntake_AcceptsEventsWhileJobsFinishDuringShutdown(t *testing.T) {
	t.Parallel()
	endpoint := jobtest.StartEndpoint(t)
	intake := harness.FindFreeAddress(t)
	started := make(chan struct{})
	finish := make(chan struct{})
	endpoint.Intercept(func(http.ResponseWriter, jobtest.Request) bool {
		close(started)
		<-finish
		return false
	})
	wikiflow := harness.NewWikiflow(t).Configure(fmt.Sprintf(`
options: {listen: '%s'}
jobRunner: {endpoint: %s}
rules: [{name: jobs, topic: /job/}]`, intake, endpoint.URL))
	service := wikiflow.StartService()
	require.True(t, harness.PostEvents(intake, jobtest.Job{Number: 1}.String()))
	<-started
	require.NoError(t, service.Cmd.Process.Signal(syscall.SIGTERM))
	harness.WaitUntil(t, "the API has stopped listening", func() bool {
		return !harness.IsListening(t, strings.TrimPrefix(service.URL, "http://"))
	})
	acknowledged := harness.PostEvents(intake, jobtest.Job{Number: 2}.String())
	close(finish)
	service.RequireSuccess()
	require.True(t, acknowledged)
	require.EqualValues(t, 1, wikiflow.GetRuleStatus("jobs").Done)
}

func TestJobs_KafkaBacklogDoesNotStarveOtherTypes(t *testing.T) {
	t.Parallel()
	endpoint := jobtest.StartEndpoint(t)
	kafka := eventtest.StartKafka(t, nil)
	var watchlistJobCount atomic.Int64
	endpoint.Intercept(func(_ http.ResponseWriter, r jobtest.Request) bool {
		if strings.Contains(r.Body, "watchlist") {
			watchlistJobCount.Add(1)
		} else {
			time.Sleep(200 * time.Millisecond) // This simulates the job's run time.
		}
		return false
	})
	slowJobs := make([]string, 30_000)
	for n := range slowJobs {
		slowJobs[n] = jobtest.Job{Number: n}.String()
	}
	kafka.Produce("job.flood", slowJobs...)
	wikiflow := harness.NewWikiflow(t).Configure(fmt.Sprintf(`
kafka: {brokerList: '%s'}
options: {metadataWatchRefreshInterval: 100}
jobRunner: {endpoint: %s}
rules: [{name: jobs, topic: /^job/}]`, kafka.Brokers, endpoint.URL))
	wikiflow.StartService()
	harness.WaitUntil(t, "the partition is full", func() bool { return wikiflow.GetRuleStatus("jobs").Backlog >= 19_000 })
	kafka.Produce("job.watchlist", jobtest.Job{Type: "watchlist", NotBefore: time.Now().Add(2 * time.Second)}.String(),
		jobtest.Job{Number: 1, Type: "watchlist"}.String())
	harness.WaitUntil(t, "the watchlist jobs have run", func() bool { return watchlistJobCount.Load() == 2 })
	require.Less(t, wikiflow.GetRuleStatus("jobs").Backlog, int64(25_000), "the remaining jobs must stay in Kafka")
}

func TestConfigCheck_AcceptsEveryTaskType(t *testing.T) {
	t.Parallel()
	run := harness.NewWikiflow(t).Configure(buildLayeredPurgeConfig("w.example", "http://a", "http://b")+`jobRunner: {endpoint: http://wiki}
options: {listen: ':5001', logstash: x}
citations: {push: {url: http://receiver}}
rules:
  - {name: a, topic: t}
  - {name: b, topic: t, taskType: purge}
  - {name: c, topic: t, taskType: citations}
  - {name: d, topic: t, taskType: mirror}`).Run("config", "check")
	require.Contains(t, run.Out.String(), "4 rules")
	require.Equal(t, 1, strings.Count(run.Err.String(), "options.logstash has no effect"))
}
