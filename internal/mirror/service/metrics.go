package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
)

// mirrorCountCollector reads the store at each scrape, so its counts cover all processes.
type mirrorCountCollector struct{ catalog *catalog.Catalog }

var mirrorsMetric = prometheus.NewDesc("wikiflow_mirrors", "Mirrors in each state.", []string{"state"}, nil)

func (mirrorCountCollector) Describe(out chan<- *prometheus.Desc) { out <- mirrorsMetric }

func (c mirrorCountCollector) Collect(out chan<- prometheus.Metric) {
	counts, err := c.catalog.CountMirrors(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(mirrorsMetric, err)
		return
	}
	for state, count := range counts {
		out <- prometheus.MustNewConstMetric(mirrorsMetric, prometheus.GaugeValue, float64(count), string(state))
	}
}
