//go:build services

package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

const (
	operatorToken   = "the-benchmarks-token"
	countRuleConfig = "rules: [{name: r, topic: /./, taskType: count}]\n"
)

// startOperatorService starts a service with config, and authenticates its requests as the operator.
func startOperatorService(b *testing.B, config string) (*harness.Wikiflow, *harness.Service) {
	wikiflow := harness.NewWikiflow(b).Configure("server: {token: " + operatorToken + "}\n" + config)
	service := wikiflow.StartService()
	service.Token = operatorToken
	return wikiflow, service
}

// getStatusValue returns the number at a gjson path in the service's status.
func getStatusValue(service *harness.Service, path string) int {
	return int(gjson.Get(service.Get("/api/v1/status"), path).Int())
}

// doneCountPath is the gjson path of the number of events that the rule "r" has completed.
const doneCountPath = `rules.#(name=="r").done`

// waitForStatusValue waits until the number at path is at least minValue. It fails only if the number stays unchanged
// for harness.DefaultTimeout.
func waitForStatusValue(b *testing.B, service *harness.Service, path string, minValue int) {
	lastValue := -1
	lastChange := time.Now()
	for {
		value := getStatusValue(service, path)
		if value >= minValue {
			return
		}
		if value != lastValue {
			lastValue = value
			lastChange = time.Now()
		}
		require.Less(b, time.Since(lastChange), harness.DefaultTimeout, "%s is stuck at %d", path, lastValue)
		time.Sleep(20 * time.Millisecond)
	}
}

func reportRate(b *testing.B, eventCount int, elapsed time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(eventCount)/elapsed.Seconds(), "events/s")
}

// BenchmarkEventsFromKafka processes a backlog from a broker that runs on the same cores. The time includes startup.
func BenchmarkEventsFromKafka(b *testing.B) {
	const eventCount = 300_000
	kafka := eventtest.StartKafka(b, nil)
	kafka.Produce("t", eventtest.NewNumberedEvents("t", 0, eventCount)...)
	reportRate(b, eventCount, measureDuration(func() {
		_, service := startOperatorService(b, countRuleConfig+"kafka: {brokerList: '"+kafka.Brokers+"'}")
		waitForStatusValue(b, service, doneCountPath, eventCount)
	}))
}

// BenchmarkEventsFromStream reads a stream with a rule that matches half of the events, and separately with the mirror
// rule, which looks up the page of each edit.
func BenchmarkEventsFromStream(b *testing.B) {
	const eventCount = 300_000
	b.Run("match", func(b *testing.B) {
		stream := eventtest.StartStream(b)
		stream.Add(eventtest.NewNumberedEvents("t", 0, eventCount)...)
		reportRate(b, eventCount, measureDuration(func() {
			const ruleConfig = "rules: [{name: r, topic: t, taskType: count, match: {meta.domain: '/\\.org$/', odd: true}}]\n"
			_, service := startOperatorService(b, ruleConfig+"eventStreams: [{url: '"+stream.URL+"'}]")
			waitForStatusValue(b, service, doneCountPath, eventCount/2)
		}))
	})
	b.Run("mirror", func(b *testing.B) {
		stream := eventtest.StartStream(b)
		wiki := wikitest.New("https://wiki.example.org", wikitest.Options{})
		for i := range eventCount {
			edit := eventtest.NewEditEvent(wiki, wikitest.NewPage(1, fmt.Sprint("Page ", i), ""))
			stream.Add(strings.Replace(edit, `"namespace"`, fmt.Sprintf(`"comment":"%700s","namespace"`, ""), 1))
		}
		reportRate(b, eventCount, measureDuration(func() {
			_, service := startOperatorService(b, "eventStreams: [{url: '"+stream.URL+"'}]")
			waitForStatusValue(b, service, "sources.0.unmatched", eventCount)
		}))
	})
}

// BenchmarkEventsFromIntake posts events on 64 connections, from a client on the same cores, and waits until all are
// processed.
func BenchmarkEventsFromIntake(b *testing.B) {
	for _, batchSize := range []int{1, 10} {
		b.Run(fmt.Sprint(batchSize, "-per-request"), func(b *testing.B) {
			address := harness.FindFreeAddress(b)
			eventCount := 0
			_, service := startOperatorService(b, countRuleConfig+"options: {listen: '"+address+"'}")
			requests := make([]string, 1000)
			for i := range requests {
				body := "[" + strings.Join(eventtest.NewNumberedEvents("t", i*batchSize, (i+1)*batchSize), ",") + "]"
				requests[i] = fmt.Sprintf("POST /v1/events HTTP/1.1\r\nHost: bench\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
			}
			elapsed := measureDuration(func() {
				eventCount = batchSize * len(generateLoad(b, address, 64, 5*time.Second, requests...))
				waitForStatusValue(b, service, doneCountPath, eventCount)
			})
			reportRate(b, eventCount, elapsed)
		})
	}
}

// BenchmarkEventLatency measures the time from sending an event to its arrival at a webhook. The events follow each
// other either closely, or at intervals long enough for the rule to become idle.
func BenchmarkEventLatency(b *testing.B) {
	for _, c := range []struct {
		source   string
		events   int
		interval time.Duration
	}{
		{"intake", 400, 20 * time.Millisecond},
		{"stream", 400, 20 * time.Millisecond},
		{"kafka", 400, 20 * time.Millisecond},
		{"intake", 8, 6 * time.Second},
	} {
		b.Run(fmt.Sprint(c.source, "-every-", c.interval), func(b *testing.B) {
			stream := eventtest.StartStream(b)
			kafka := eventtest.StartKafka(b, nil)
			address := harness.FindFreeAddress(b)
			receiver := eventtest.StartReceiver(b)
			config := "options: {listen: '" + address + "'}"
			send := func(data ...string) { require.True(b, harness.PostEvents(address, data...)) }
			switch c.source {
			case "stream":
				config = "eventStreams: [{url: '" + stream.URL + "'}]"
				send = stream.Add
			case "kafka":
				config = "kafka: {brokerList: '" + kafka.Brokers + "'}"
				send = func(data ...string) { kafka.Produce("t", data...) }
			}
			arrived := make(chan struct{}, 1)
			receiver.SetResponse(func(int, []byte) int {
				arrived <- struct{}{}
				return http.StatusOK
			})
			startOperatorService(b, "rules: [{name: r, topic: t, taskType: webhook, url: '"+receiver.URL+"'}]\n"+config)
			var latencies []time.Duration
			for n := range c.events + 1 {
				latencies = append(latencies, measureDuration(func() {
					send(eventtest.NewNumberedEvent("t", n))
					<-arrived
				}))
				time.Sleep(c.interval + rand.N(25*time.Millisecond))
			}
			reportP99(b, slices.Sorted(slices.Values(latencies[1:]))) // The first sample includes connecting to the source.
		})
	}
}

// BenchmarkEditToCommit measures the time from an edit event to its commit in the long history. The first edit is
// reported separately, because the history is not yet cached in memory.
func BenchmarkEditToCommit(b *testing.B) {
	const edits = 10
	page := loadLongPage(b)
	stream := eventtest.StartStream(b)
	revisionCount := len(page.Revisions) - edits
	wiki := wikitest.Start(b, wikitest.Options{Delay: 20 * time.Millisecond}, page.TruncateHistory(revisionCount))
	wikiflow := harness.NewWikiflow(b).Configure("eventStreams: [{url: '" + stream.URL + "'}]")
	wikiflow.Run("mirror", wiki.PageURL(page.Title))
	id := wikiflow.Run("mirrors", "list", "--json").ParseResult().ID
	service := wikiflow.StartService()
	var latencies []time.Duration
	for revisionCount++; revisionCount <= len(page.Revisions); revisionCount++ {
		wiki.Put(page.TruncateHistory(revisionCount))
		wiki.TakeStats()
		latencies = append(latencies, measureDuration(func() {
			stream.Add(eventtest.NewEditEvent(wiki, page.TruncateHistory(revisionCount)))
			harness.WaitUntil(b, "the edit is processed", func() bool { return service.GetMirror(id).Commits == revisionCount })
		}))
		service.WaitForState(id, "current")
		require.LessOrEqual(b, wiki.TakeStats().Requests, 2)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(latencies[0].Seconds(), "s-first")
	b.ReportMetric(slices.Max(latencies[1:]).Seconds(), "s-max-subsequent")
}

func readPeakMegabytes(b *testing.B, service *harness.Service) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", service.Cmd.Process.Pid))
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kilobytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(b, err)
	return kilobytes / 1000
}

// BenchmarkMillionBacklog queues a million events for a paused rule, processes them, and waits until the store's file
// has shrunk.
func BenchmarkMillionBacklog(b *testing.B) {
	const eventCount = 1_000_000
	address := harness.FindFreeAddress(b)
	wikiflow, service := startOperatorService(b, countRuleConfig+"options: {listen: '"+address+"'}")
	getStoreMegabytes := func() float64 {
		info, err := os.Stat(filepath.Join(wikiflow.DataDirectory, "state", "store.db"))
		require.NoError(b, err)
		return float64(info.Size()) / 1e6
	}
	wikiflow.Run("rules", "pause", "r")
	for from := 0; from < eventCount; from += 500 {
		require.True(b, harness.PostEvents(address, eventtest.NewNumberedEvents("t", from, from+500)...))
		if from == eventCount/10 {
			b.ReportMetric(readPeakMegabytes(b, service), "MB-memory-at-10%")
		}
	}
	waitForStatusValue(b, service, `rules.#(name=="r").backlog`, eventCount)
	b.ReportMetric(getStoreMegabytes(), "MB-store-full")
	wikiflow.Run("rules", "resume", "r")
	reportRate(b, eventCount, measureDuration(func() { waitForStatusValue(b, service, doneCountPath, eventCount) }))
	harness.WaitUntil(b, "the store has shrunk", func() bool { return getStoreMegabytes() < 20 })
	b.ReportMetric(getStoreMegabytes(), "MB-store-after")
	b.ReportMetric(readPeakMegabytes(b, service), "MB-memory")
}

// BenchmarkKills sends 100,000 events while the service is killed 20 times, and fails if an event is lost.
func BenchmarkKills(b *testing.B) {
	for name, external := range map[string]bool{"embedded": false, "external": true} {
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(harness.CrashTest{EventCount: 100_000, KillCount: 20, ExternalTemporal: external}.Run(b)), "duplicates")
		})
	}
}
