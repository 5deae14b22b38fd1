//go:build services

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
)

const jobSuccessResponse = `{"status":true,"error":null,"caught":[],"timeMs":0}`

func newJobs(jobType string, firstNumber, count int) []string {
	jobs := make([]string, count)
	for i := range jobs {
		jobs[i] = jobtest.Job{Number: firstNumber + i, Type: jobType}.String()
	}
	return jobs
}

// measureSuccessRate runs the jobs in Kafka with one rule, and returns the rate of successful requests over duration.
// runJob reports whether a job succeeds.
func measureSuccessRate(b *testing.B, kafka *eventtest.Kafka, topics string, duration time.Duration, runJob func(body []byte) bool) float64 {
	var successCount atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !runJob(body) {
			http.Error(w, "failed", http.StatusInternalServerError)
			return
		}
		successCount.Add(1)
		_, _ = io.WriteString(w, jobSuccessResponse)
	}))
	defer server.Close()
	service := harness.NewWikiflow(b).Configure(fmt.Sprintf(`
kafka: {brokerList: '%s'}
options: {groupIDPrefix: 'group-%d-'}
jobRunner: {endpoint: %s}
rules: [{name: jobs, topic: '/%s/', concurrency: 30, retry: {delay: 1s}}]`,
		kafka.Brokers, time.Now().UnixNano(), server.URL, topics)).StartServiceAsync()
	defer service.Stop()
	harness.WaitUntil(b, "a job has succeeded", func() bool { return successCount.Load() > 0 })
	before := successCount.Load()
	time.Sleep(duration)
	return float64(successCount.Load()-before) / duration.Seconds()
}

// BenchmarkRareFailures compares the rate of instant jobs when one request in 1,000 fails with the rate when none does.
func BenchmarkRareFailures(b *testing.B) {
	kafka := eventtest.StartKafka(b, nil)
	kafka.Produce("jobs", newJobs("refreshLinks", 0, 250_000)...)
	var requestCount atomic.Int64
	baseline := measureSuccessRate(b, kafka, "jobs", 6*time.Second, func([]byte) bool { return true })
	rate := measureSuccessRate(b, kafka, "jobs", 6*time.Second, func([]byte) bool { return requestCount.Add(1)%1000 != 0 })
	reportComparison(b, rate, baseline, "jobs/s", "no-failures")
}

// BenchmarkFailureFlood compares the rate of a topic's 20 ms jobs alone with their rate while the same rule runs and
// retries 100,000 jobs of another topic that all fail.
func BenchmarkFailureFlood(b *testing.B) {
	kafka := eventtest.StartKafka(b, nil)
	kafka.Produce("healthy", newJobs("refreshLinks", 0, 50_000)...)
	kafka.Produce("broken", newJobs("broken", 50_000, 100_000)...)
	var failureCount atomic.Int64
	runJob := func(body []byte) bool {
		if bytes.Contains(body, []byte(`"type":"broken"`)) {
			failureCount.Add(1)
			return false
		}
		time.Sleep(20 * time.Millisecond)
		return true
	}
	baseline := measureSuccessRate(b, kafka, "healthy", 10*time.Second, runJob)
	rate := measureSuccessRate(b, kafka, "healthy|broken", 20*time.Second, runJob)
	b.ReportMetric(float64(failureCount.Load()), "failed-attempts")
	reportComparison(b, rate, baseline, "jobs/s", "alone")
}

// BenchmarkFailureLatency measures the time from the submission of a job that fails until the temporal CLI lists its workflow.
func BenchmarkFailureLatency(b *testing.B) {
	endpoint := jobtest.StartCache(b)
	endpoint.SetResponse(http.StatusInternalServerError, "failed")
	temporal := harness.StartTemporal(b)
	intake := harness.FindFreeAddress(b)
	harness.NewWikiflow(b).Configure(fmt.Sprintf("options: {listen: '%s'}\njobRunner: {endpoint: %s}\nrules: [{name: jobs, topic: /job/}]",
		intake, endpoint.URL)).StartService("--temporal", temporal.Address)
	harness.WaitUntil(b, "the search attributes exist", func() bool { return temporal.Succeeds("workflow", "count", "--query", `Rule="x"`) })
	var durations []time.Duration
	for n := range 7 {
		title := fmt.Sprint("Page", n)
		durations = append(durations, measureDuration(func() {
			require.True(b, harness.PostEvents(intake, jobtest.Job{Number: n, Title: title}.String()))
			harness.WaitUntil(b, "the workflow is listed", func() bool {
				return strings.Contains(temporal.Run("workflow", "list", "--query", `Title="`+title+`"`), "RetryEvent")
			})
		}))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Max(durations).Seconds(), "s-max")
}
