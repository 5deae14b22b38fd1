//go:build services

package bench

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
)

var timburrBinary = flag.String("timburr", "", "the path of a timburr binary, which is the baseline for jobs and purges")

// countingServer is a fake job endpoint or cache that counts its requests.
type countingServer struct {
	URL string
	// getLatency returns the simulated processing time of the nth request.
	getLatency func(n int64) time.Duration
	count      atomic.Int64
	// busyNanoseconds is the total processing time of all requests.
	busyNanoseconds atomic.Int64
}

func startCountingServer(b *testing.B, getLatency func(n int64) time.Duration) *countingServer {
	m := &countingServer{getLatency: getLatency}
	var startedCount, excess atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if latency := getLatency(startedCount.Add(1)); latency > 0 {
			// time.Sleep overshoots by about a millisecond, so later sleeps are shortened by a share of the accumulated
			// excess.
			elapsed := measureDuration(func() { time.Sleep(latency - time.Duration(excess.Load()/100)) })
			excess.Add(int64(elapsed - latency))
			m.busyNanoseconds.Add(int64(elapsed))
		}
		m.count.Add(1)
		_, _ = io.WriteString(w, jobSuccessResponse)
	}))
	b.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// measureRate returns the requests per second. It measures for eight seconds, or until 90% of total requests have
// arrived, because concurrency drops at the end of a backlog.
func (m *countingServer) measureRate(b *testing.B, total int) float64 {
	harness.WaitUntil(b, "the first request has arrived", func() bool { return m.count.Load() > 0 })
	time.Sleep(2 * m.getLatency(100)) // Skip the warm-up, during which no slot is occupied by a slow job yet.
	start := time.Now()
	before := m.count.Load()
	harness.WaitUntil(b, "the measurement period ends", func() bool {
		return time.Since(start) > 8*time.Second || m.count.Load() > int64(total)*9/10
	})
	return float64(m.count.Load()-before) / time.Since(start).Seconds()
}

// measureThroughput processes a Kafka backlog of events with wikiflow, and then with timburr if -timburr is set. Both use
// config, with SERVER_URL replaced by the URL of a countingServer. It returns wikiflow's requests per second.
func measureThroughput(
	b *testing.B, eventsByTopic map[string][]string, requestCount int, getLatency func(int64) time.Duration, config string,
) float64 {
	kafka := eventtest.StartKafka(b, nil)
	for topic, events := range eventsByTopic {
		kafka.Produce(topic, events...)
	}
	buildConfig := func(group string, m *countingServer) string {
		return fmt.Sprintf("kafka: {brokerList: '%s'}\noptions: {groupIDPrefix: %s, listen: '%s', metadataWatchRefreshInterval: 10000}\n",
			kafka.Brokers, group, harness.FindFreeAddress(b)) + strings.ReplaceAll(config, "SERVER_URL", m.URL)
	}
	wikiflowServer := startCountingServer(b, getLatency)
	service := harness.NewWikiflow(b).Configure(buildConfig("wikiflow-", wikiflowServer)).StartServiceAsync()
	wikiflowRate := wikiflowServer.measureRate(b, requestCount)
	service.Stop()
	if busyNanoseconds := wikiflowServer.busyNanoseconds.Load(); busyNanoseconds > 0 {
		b.ReportMetric(float64(busyNanoseconds/wikiflowServer.count.Load())/1e6, "ms-mean-latency")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(wikiflowRate, "requests/s-wikiflow")
	if *timburrBinary != "" {
		timburrServer := startCountingServer(b, getLatency)
		// A graceful shutdown closes the rules' consumers in sequence, which takes over a minute with 30 rules.
		defer startTimburr(b, buildConfig("timburr-", timburrServer), os.Kill)()
		reportComparison(b, wikiflowRate, timburrServer.measureRate(b, requestCount), "requests/s", "timburr")
	}
	return wikiflowRate
}

func newConstantLatency(d time.Duration) func(int64) time.Duration {
	return func(int64) time.Duration { return d }
}

// BenchmarkJobs runs jobs that each have an ID, a SHA-1 and a root job, all of which wikiflow records for deduplication.
// timburr ignores a rule's concurrency and runs one job at a time per rule, so the two programs have the same effective
// concurrency only in the cases where it is 1. Each rule has its own topic.
func BenchmarkJobs(b *testing.B) {
	const latency = 20 * time.Millisecond
	getSkewedLatency := func(n int64) time.Duration {
		if n%100 == 0 {
			return 2 * time.Second
		}
		return latency
	}
	for _, c := range []struct {
		name                             string
		jobCount, ruleCount, concurrency int
		getLatency                       func(int64) time.Duration
		meanLatency                      time.Duration
	}{
		{"instant", 150_000, 1, 30, newConstantLatency(0), 0},
		{"instant-concurrency-1", 150_000, 1, 1, newConstantLatency(0), 0},
		{"20ms", 20_000, 1, 30, newConstantLatency(latency), latency},
		{"20ms-concurrency-1", 20_000, 1, 1, newConstantLatency(latency), latency},
		{"20ms-30-rules", 20_000, 30, 1, newConstantLatency(latency), latency},
		{"one-in-a-hundred-2s", 20_000, 1, 30, getSkewedLatency, 39800 * time.Microsecond},
	} {
		b.Run(c.name, func(b *testing.B) {
			eventsByTopic := map[string][]string{}
			now := time.Now()
			for n := range c.jobCount {
				job := jobtest.Job{Number: n, CreatedAt: now, SHA1: fmt.Sprintf("%040x", n), RootSignature: fmt.Sprintf("%040x", n/300), RootCreatedAt: now}
				topic := fmt.Sprint("jobs-", n%c.ruleCount)
				eventsByTopic[topic] = append(eventsByTopic[topic], job.String())
			}
			var rules []string
			for topic := range eventsByTopic {
				rules = append(rules, fmt.Sprintf("{name: %s, topic: %[1]s, concurrency: %d}", topic, c.concurrency))
			}
			config := "jobRunner: {endpoint: SERVER_URL}\nrules: [" + strings.Join(rules, ", ") + "]"
			rate := measureThroughput(b, eventsByTopic, c.jobCount, c.getLatency, config)
			if c.meanLatency > 0 {
				b.ReportMetric(100*rate*c.meanLatency.Seconds()/float64(c.ruleCount*c.concurrency), "%-of-max")
			}
		})
	}
}

// BenchmarkPurges purges distinct pages, with one request per event, and with the 14 requests per event of a wiki that
// has three language variants and a mobile site. timburr processes one event at a time and sends its requests in
// parallel, whereas wikiflow processes events concurrently and sends each one's requests in sequence. Both therefore
// have the same limit on concurrent requests when concurrency equals requestsPerEvent.
func BenchmarkPurges(b *testing.B) {
	const (
		singleURLEntry = "uris: ['SERVER_URL#url#']"
		variantsEntry  = "variants: [zh, zh-hans, zh-hant], uris: ['SERVER_URL#url##variants#', 'SERVER_URL#url##variants#mobile']"
	)
	for _, c := range []struct {
		name, entry                   string
		requestsPerEvent, concurrency int
	}{
		{"1-per-event", singleURLEntry, 1, 30},
		{"1-per-event-concurrency-1", singleURLEntry, 1, 1},
		{"14-per-event", variantsEntry, 14, 30},
		{"14-per-event-concurrency-14", variantsEntry, 14, 14},
	} {
		b.Run(c.name, func(b *testing.B) {
			const requestCount = 200_000
			events := make([]string, requestCount/c.requestsPerEvent)
			for n := range events {
				events[n] = jobtest.NewPurgeEvent(fmt.Sprint("https://w.example/wiki/Page_", n), time.Now())
			}
			config := fmt.Sprintf(`purge: {expiry: 86400000, entries: [{host: w.example, method: PURGE, headers: {host: w.example}, %s}]}
rules: [{name: r, topic: purges, taskType: purge, concurrency: %d}]`, c.entry, c.concurrency)
			measureThroughput(b, map[string][]string{"purges": events}, requestCount, newConstantLatency(0), config)
		})
	}
}

var outageDuration = flag.Duration("outage", 10*time.Minute, "the total duration of the outage in BenchmarkOutage")

// BenchmarkOutage posts a job and a purge ten times per second while the wiki and the cache return HTTP 423, then 502,
// then 503. It fails if an event is lost.
func BenchmarkOutage(b *testing.B) {
	endpoint := jobtest.StartEndpoint(b)
	cache := jobtest.StartCache(b)
	intake := harness.FindFreeAddress(b)
	wikiflow := harness.NewWikiflow(b).Configure(fmt.Sprintf(`
options: {listen: '%s'}
jobRunner: {endpoint: %s}
purge: {entries: [{host: w.example, uris: ['%s#url#']}]}
rules: [{name: jobs, topic: /job/}, {name: purge, topic: /purge/, taskType: purge}]`, intake, endpoint.URL, cache.URL))
	var status, deliveredCount atomic.Int64
	var seen sync.Map
	respond := func(w http.ResponseWriter, r jobtest.Request) bool {
		failure := int(status.Load())
		// While the wiki is read-only (423), the cache drops its connections. Only purges have no body.
		if failure == http.StatusLocked && r.Body == "" {
			panic(http.ErrAbortHandler)
		}
		if failure != 0 {
			w.WriteHeader(failure)
			return true
		}
		if _, isDuplicate := seen.LoadOrStore(r.URI+r.Body, nil); !isDuplicate && r.Body != "{}" {
			deliveredCount.Add(1)
		}
		return false
	}
	endpoint.Intercept(respond)
	cache.Intercept(respond)
	service := wikiflow.StartService()
	sentCount := 0
	for _, failure := range []int64{0, http.StatusLocked, http.StatusBadGateway, http.StatusServiceUnavailable} {
		status.Store(failure)
		for start := time.Now(); time.Since(start) < *outageDuration/3 && (failure != 0 || sentCount < 20); sentCount++ {
			job := jobtest.Job{Number: sentCount}
			if sentCount%10 == 0 {
				job.Type = "PublishStashedFile" // This type of job must run at most once.
			}
			require.True(b, harness.PostEvents(intake, job.String(), jobtest.NewPurgeEvent(fmt.Sprint("//w.example/", sentCount), time.Now())))
			time.Sleep(100 * time.Millisecond)
		}
		if failure == http.StatusBadGateway {
			service.Kill()
			service = wikiflow.StartService()
		}
	}
	status.Store(0)
	b.ReportMetric(measureDuration(func() {
		harness.WaitUntil(b, "all events are delivered or parked", func() bool {
			return deliveredCount.Load()+wikiflow.GetRuleStatus("jobs").Parked == int64(2*sentCount)
		})
	}).Seconds(), "s-to-catch-up")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(2*sentCount), "events")
	b.ReportMetric(float64(wikiflow.GetRuleStatus("jobs").Parked), "parked")
}

// BenchmarkSwitching runs timburr, then wikiflow, then timburr again in the same consumer group. It fails if a job is
// lost or repeated.
func BenchmarkSwitching(b *testing.B) {
	if *timburrBinary == "" {
		b.Skip("set TIMBURR to the path of a timburr binary")
	}
	const jobsPerPhase = 100
	kafka := eventtest.StartKafka(b, nil)
	endpoint := jobtest.StartCache(b)
	config := fmt.Sprintf(`kafka: {brokerList: '%s'}
options: {groupIDPrefix: timburr-, listen: '%s', metadataWatchRefreshInterval: 1000}
jobRunner: {endpoint: %s}
rules: [{name: basic, topic: '/^mediawiki\.job\./'}]`, kafka.Brokers, harness.FindFreeAddress(b), endpoint.URL)
	for phase := range 3 {
		for n := range jobsPerPhase {
			kafka.Produce("mediawiki.job.a", jobtest.Job{Number: phase*jobsPerPhase + n}.String())
		}
		var stop func()
		if phase == 1 {
			stop = harness.NewWikiflow(b).Configure(config).StartServiceAsync().Stop
		} else {
			stop = startTimburr(b, config, os.Interrupt)
		}
		b.ReportMetric(measureDuration(func() {
			harness.WaitUntil(b, "the jobs have run", func() bool { return len(endpoint.ListRequests()) >= (phase+1)*jobsPerPhase })
		}).Seconds(), fmt.Sprint("s-phase-", phase+1))
		time.Sleep(time.Second) // Allow time for the last offset commit, and for any duplicate to arrive.
		stop()
		require.Len(b, endpoint.ListRequests(), (phase+1)*jobsPerPhase)
	}
	b.ReportMetric(0, "ns/op")
}

func startTimburr(b *testing.B, config string, stopSignal os.Signal) (stop func()) {
	process := exec.CommandContext(b.Context(), *timburrBinary)
	process.Dir = b.TempDir()
	require.NoError(b, os.Mkdir(filepath.Join(process.Dir, "conf"), 0o700))
	require.NoError(b, os.WriteFile(filepath.Join(process.Dir, "conf", "config.yml"), []byte(config), 0o600))
	require.NoError(b, process.Start())
	return func() {
		require.NoError(b, process.Process.Signal(stopSignal))
		_ = process.Wait() // The exit code is irrelevant.
	}
}
