//go:build services

package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

// BenchmarkScripts processes a Kafka backlog with the example script, including startup, and then requests the script's
// HTTP endpoint on 32 connections.
func BenchmarkScripts(b *testing.B) {
	const eventCount, duration = 300_000, 5 * time.Second
	kafka := eventtest.StartKafka(b, nil)
	kafka.Produce("test", eventtest.NewNumberedEvents("test", 0, eventCount)...)
	var service *harness.Service
	reportRate(b, eventCount, measureDuration(func() {
		_, service = startOperatorService(b, harness.BuildExampleScriptsConfig(b)+"kafka: {brokerList: '"+kafka.Brokers+"'}")
		waitForStatusValue(b, service, `rules.#(name=="count").done`, eventCount)
	}))
	require.EqualValues(b, eventCount, gjson.Get(service.Get("/scripts/?t=test"), "messages").Int())
	latencies := generateLoad(b, strings.TrimPrefix(service.URL, "http://"), 32, duration,
		"GET /scripts/?t=test HTTP/1.1\r\nHost: bench\r\n\r\n")
	reportP99(b, latencies)
	b.ReportMetric(float64(len(latencies))/duration.Seconds(), "requests/s")
}
