package worker

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/client"
)

// sdkMetricLabels are the SDK's tags that become labels. The SDK varies a metric's tags, but Prometheus requires a
// fixed set, so an absent tag has an empty value.
var sdkMetricLabels = [...]string{
	"activity_type", "failure_reason", "operation", "poller_type", "task_queue", "worker_type", "workflow_type",
}

// sdkMetrics is a client.MetricsHandler that exports the SDK's metrics to Prometheus.
type sdkMetrics struct {
	registerer  prometheus.Registerer
	collectors  *sync.Map // of prometheus.Collector, by metric name
	labelValues [len(sdkMetricLabels)]string
}

func newSDKMetrics(registerer prometheus.Registerer) sdkMetrics {
	return sdkMetrics{registerer: registerer, collectors: &sync.Map{}}
}

func (m sdkMetrics) WithTags(tags map[string]string) client.MetricsHandler {
	for i, label := range sdkMetricLabels {
		if value, ok := tags[label]; ok {
			m.labelValues[i] = value
		}
	}
	return m
}

func (m sdkMetrics) Counter(name string) client.MetricsCounter {
	vector := m.getVector(name+"_total", func(name string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: sdkMetricHelp}, sdkMetricLabels[:])
	})
	return sdkCounter{vector.WithLabelValues(m.labelValues[:]...)}
}

func (m sdkMetrics) Gauge(name string) client.MetricsGauge {
	vector := m.getVector(name, func(name string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: sdkMetricHelp}, sdkMetricLabels[:])
	})
	return sdkGauge{vector.WithLabelValues(m.labelValues[:]...)}
}

func (m sdkMetrics) Timer(name string) client.MetricsTimer {
	vector := m.getVector(name+"_seconds", func(name string) *prometheus.SummaryVec {
		return prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: name, Help: sdkMetricHelp}, sdkMetricLabels[:])
	})
	return sdkTimer{vector.WithLabelValues(m.labelValues[:]...)}
}

const sdkMetricHelp = "A metric of Temporal's Go SDK."

// getVector returns the metric with the given name, and creates and registers it on first use.
func (m sdkMetrics) getVector[T prometheus.Collector](name string, create func(name string) T) T {
	stored, isLoaded := m.collectors.Load(name)
	if !isLoaded {
		stored, isLoaded = m.collectors.LoadOrStore(name, create(name))
	}
	vector := stored.(T)
	if !isLoaded {
		m.registerer.MustRegister(vector)
	}
	return vector
}

type sdkCounter struct{ counter prometheus.Counter }

func (c sdkCounter) Inc(delta int64) { c.counter.Add(float64(delta)) }

type sdkGauge struct{ gauge prometheus.Gauge }

func (g sdkGauge) Update(value float64) { g.gauge.Set(value) }

type sdkTimer struct{ observer prometheus.Observer }

func (t sdkTimer) Record(duration time.Duration) { t.observer.Observe(duration.Seconds()) }
