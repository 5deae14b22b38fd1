//go:build services

package bench

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func startMirrorService(b *testing.B, wiki *wikitest.Wiki, extraConfig string) *harness.Service {
	config := "wikis: [{url: " + wiki.URL + "}]\nserver: {submissionsPerMinute: 10000}\n" + extraConfig
	return harness.NewWikiflow(b).Configure(config).StartService("--temporal-ui-port", harness.FindFreePort(b))
}

func timeSubmission(service *harness.Service, address string) time.Duration {
	return measureDuration(func() { service.WaitForState(service.SubmitPage(address).ID, "current") })
}

// BenchmarkShortPageBehindLongOnes times the sync of a page of 20 revisions on an idle service, and while five pages of
// 30,000 revisions are syncing. The wiki's latency is 100 ms per request.
func BenchmarkShortPageBehindLongOnes(b *testing.B) {
	wiki := wikitest.Start(b, wikitest.Options{Delay: 100 * time.Millisecond})
	for id := range int64(15) {
		wiki.Put(wikitest.Generate(id+1, fmt.Sprint("P", id), []int{20, 20, 30_000}[id/5], 5000))
	}
	service := startMirrorService(b, wiki, "")
	var idleTime, busyTime time.Duration
	for id := range 5 {
		idleTime = max(idleTime, timeSubmission(service, wiki.PageURL(fmt.Sprint("P", id))))
	}
	var long harness.Result
	for id := 10; id < 15; id++ {
		long = service.SubmitPage(wiki.PageURL(fmt.Sprint("P", id)))
	}
	for id := 5; id < 10; id++ {
		// Two short pages are submitted while the long pages' revisions are being listed, and three while their texts are being fetched.
		if id == 7 {
			harness.WaitUntil(b, "text is being fetched", func() bool { return service.GetMirror(long.ID).Exists })
		}
		busyTime = max(busyTime, timeSubmission(service, wiki.PageURL(fmt.Sprint("P", id))))
	}
	require.Equal(b, "syncing", service.GetMirror(long.ID).State)
	reportComparison(b, busyTime.Seconds(), idleTime.Seconds(), "s", "alone")
}

// generateLoad sends randomly chosen raw HTTP requests on connectionCount connections for duration, and returns the
// sorted latencies.
func generateLoad(
	b *testing.B, address string, connectionCount int, duration time.Duration, requests ...string,
) (latencies []time.Duration) {
	var mu sync.Mutex
	var clients sync.WaitGroup
	for range connectionCount {
		connection, err := new(net.Dialer).DialContext(b.Context(), "tcp", address)
		require.NoError(b, err)
		clients.Go(func() {
			defer connection.Close()
			responses := bufio.NewReader(connection)
			for end := time.Now().Add(duration); time.Now().Before(end); {
				sent := time.Now()
				_, _ = io.WriteString(connection, requests[rand.N(len(requests))]) // If the write fails, so does ReadResponse.
				response, err := http.ReadResponse(responses, nil)
				if err != nil || response.StatusCode >= 300 {
					b.Errorf("request failed: response %v, error %v", response, err)
					return
				}
				_ = response.Body.Close() // Close discards the rest of the body.
				mu.Lock()
				latencies = append(latencies, time.Since(sent))
				mu.Unlock()
			}
		})
	}
	clients.Wait()
	slices.Sort(latencies)
	return latencies
}

func reportP99(b *testing.B, sortedLatencies []time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(sortedLatencies[len(sortedLatencies)*99/100].Seconds()*1000, "ms-p99")
}

// BenchmarkStatusReads requests a mirror's status on 32 connections, from a client on the same cores.
func BenchmarkStatusReads(b *testing.B) {
	wiki := wikitest.Start(b, wikitest.Options{}, wikitest.Generate(1, "Finch", 20, 5000))
	service := startMirrorService(b, wiki, "")
	m := service.WaitForState(service.SubmitPage(wiki.PageURL("Finch")).ID, "current")
	const duration = 5 * time.Second
	latencies := generateLoad(b, strings.TrimPrefix(service.URL, "http://"), 32, duration,
		"GET /api/v1/mirrors/"+m.ID+" HTTP/1.1\r\nHost: bench\r\n\r\n")
	reportP99(b, latencies)
	b.ReportMetric(float64(len(latencies))/duration.Seconds(), "reads/s")
}

func getMetric(b *testing.B, service *harness.Service, name string) float64 {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + ` (.+)$`).FindStringSubmatch(service.Get("/metrics"))
	require.NotNil(b, match, name)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(b, err)
	return value
}

// BenchmarkIdle measures the CPU and memory usage of a service with a stream, an intake and a rule during one idle
// minute after a sync.
func BenchmarkIdle(b *testing.B) {
	wiki := wikitest.Start(b, wikitest.Options{}, wikitest.Generate(1, "Finch", 20, 5000))
	address := harness.FindFreeAddress(b)
	service := startMirrorService(b, wiki, "options: {listen: '"+address+"'}\neventStreams: [{url: '"+eventtest.StartStream(b).URL+"'}]")
	timeSubmission(service, wiki.PageURL("Finch"))
	require.True(b, harness.PostEvents(address, eventtest.NewNumberedEvent("t", 0)))
	before := getMetric(b, service, "process_cpu_seconds_total")
	time.Sleep(time.Minute)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((getMetric(b, service, "process_cpu_seconds_total")-before)/time.Minute.Seconds()*100, "%-cpu")
	b.ReportMetric(getMetric(b, service, "process_resident_memory_bytes")/1e6, "MB")
}
