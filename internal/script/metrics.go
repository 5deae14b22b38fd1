package script

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

// maxSeriesCount prevents a script that creates a metric for each message from exhausting the memory.
const maxSeriesCount = 10_000

// Metrics is a prometheus.Collector of the metrics that scripts create. The zero value is ready to use.
type Metrics struct {
	mu      sync.Mutex
	series  []*series
	indexes map[protocol.MetricName]int
}

// series is one metric with one set of labels.
type series struct {
	metric prometheus.Metric
	update func(amount float64)
	// markCount is the number of calls of meter:mark(). Other kinds of metrics do not use it.
	markCount atomic.Int64
}

// Describe implements prometheus.Collector. It sends nothing, because the metrics are not known in advance.
func (*Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(output chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.series {
		output <- s.metric
	}
}

// findOrCreateSeries returns the index of the series for name, which it creates if necessary.
func (m *Metrics) findOrCreateSeries(name protocol.MetricName) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if index, found := m.indexes[name]; found {
		return index, nil
	}
	if len(m.series) == maxSeriesCount {
		return 0, fmt.Errorf("cannot create the metric: the scripts have reached the limit of %d metrics", maxSeriesCount)
	}
	if m.indexes == nil {
		m.indexes = map[protocol.MetricName]int{}
	}
	m.indexes[name] = len(m.series)
	m.series = append(m.series, newSeries(name))
	return m.indexes[name], nil
}

func newSeries(name protocol.MetricName) *series {
	s := &series{}
	opts := prometheus.Opts{
		Name:        "wikiflow_script_" + string(name.Kind),
		Help:        "Defined by a Lua script.",
		ConstLabels: prometheus.Labels{"module": name.Module, "name": name.Name},
	}
	switch name.Kind {
	case protocol.Counter:
		gauge := prometheus.NewGauge(prometheus.GaugeOpts(opts))
		s.metric, s.update = gauge, gauge.Add
	case protocol.Meter:
		s.metric = prometheus.NewCounterFunc(prometheus.CounterOpts(opts), func() float64 { return float64(s.markCount.Load()) })
		s.update = func(amount float64) { s.markCount.Add(int64(amount)) }
	default:
		summary := prometheus.NewSummary(prometheus.SummaryOpts{
			Name: opts.Name, Help: opts.Help, ConstLabels: opts.ConstLabels, Objectives: map[float64]float64{0.5: 0.05, 0.99: 0.001},
		})
		s.metric, s.update = summary, summary.Observe
	}
	return s
}

func (m *Metrics) applyUpdates(updates []protocol.MetricUpdate) {
	if len(updates) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, update := range updates {
		m.series[update.MetricIndex].update(update.Amount)
	}
}

func (m *Metrics) countMarks(index int) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.series[index].markCount.Load()
}
