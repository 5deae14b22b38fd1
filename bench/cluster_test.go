//go:build services

package bench

import (
	"flag"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

var soakDuration = flag.Duration("soak", 30*time.Minute, "how long BenchmarkSoak runs")

// BenchmarkCluster injects 12 faults into a cluster with 200 pages. It fails unless the mirrors, citations and jobs
// equal those of a run without faults.
func BenchmarkCluster(b *testing.B) {
	const roundCount = 12
	cluster := harness.StartCluster(b, 2, 200, 2*roundCount)
	for round := range roundCount {
		cluster.InjectFault(round, 50)
	}
	b.ReportMetric(float64(cluster.Verify()), "duplicate-jobs")
}

// BenchmarkSoak sends two edits and 20 jobs per second to a cluster. It sums each resource metric over all nodes, and
// reports the ratio of the mean in the last sixth of the run to the mean in the second sixth.
func BenchmarkSoak(b *testing.B) {
	const pageCount, periodCount = 200, 6
	seconds := int(soakDuration.Seconds())
	cluster := harness.StartCluster(b, 3, pageCount, 30+4*seconds/pageCount)
	metrics := []string{"process_resident_memory_bytes", "go_memstats_next_gc_bytes", "go_goroutines", "process_open_fds"}
	sums, sampleCounts := map[string]*[periodCount]float64{}, [periodCount]float64{}
	for _, name := range metrics {
		sums[name] = new([periodCount]float64)
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for second := range seconds {
		<-ticker.C
		cluster.EditPages(2)
		if second%10 != 0 {
			continue
		}
		period := second * periodCount / seconds
		sampleCounts[period]++
		for _, node := range cluster.Nodes {
			text := node.Get("/metrics")
			for _, name := range metrics {
				value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindStringSubmatch(text)[1], 64)
				require.NoError(b, err)
				sums[name][period] += value
			}
		}
	}
	cluster.Verify()
	b.ReportMetric(0, "ns/op")
	for name, byPeriod := range sums {
		for period := range byPeriod {
			byPeriod[period] /= sampleCounts[period]
		}
		b.Logf("%s: %.0f", name, *byPeriod)
		b.ReportMetric(byPeriod[periodCount-1]/byPeriod[1], "x-"+name)
	}
}
