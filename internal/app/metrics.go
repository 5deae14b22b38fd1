package app

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
)

func newMetricDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("wikiflow_"+name, help, labels, nil)
}

var (
	backlogMetric  = newMetricDesc("rule_backlog", "Events that are neither completed nor parked.", "rule")
	oldestMetric   = newMetricDesc("rule_oldest_seconds", "Age of the oldest event in the backlog.", "rule")
	overdueMetric  = newMetricDesc("rule_overdue_seconds", "Time since the oldest due event became due.", "rule")
	parkedMetric   = newMetricDesc("rule_parked", "Parked events.", "rule")
	stateMetric    = newMetricDesc("rule_state", "1 for the current state of a rule.", "rule", "state")
	doneMetric     = newMetricDesc("rule_done_total", "Completed events.", "rule")
	failuresMetric = newMetricDesc("rule_failures_total", "Failed attempts.", "rule")
	outcomesMetric = newMetricDesc("rule_outcomes_total", "Task outcomes, such as duplicate jobs or uncached purges.", "rule", "outcome")
	eventsMetric   = newMetricDesc("source_events_total", "Events by kind: received, dropped, invalid or unmatched.", "source", "kind")
	lastSeenMetric = newMetricDesc("source_heard_timestamp_seconds", "Time of a source's last event or heartbeat.", "source")
)

// Describe implements prometheus.Collector. It describes nothing, so that registration does not read the store.
func (*Pipeline) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (p *Pipeline) Collect(out chan<- prometheus.Metric) {
	status, err := p.GetStatus(context.Background())
	if err != nil {
		out <- prometheus.NewInvalidMetric(backlogMetric, err)
		return
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	for _, r := range status.Rules {
		out <- prometheus.MustNewConstMetric(backlogMetric, gauge, float64(r.Backlog), r.Name)
		out <- prometheus.MustNewConstMetric(oldestMetric, gauge, r.OldestSeconds, r.Name)
		out <- prometheus.MustNewConstMetric(overdueMetric, gauge, r.OverdueSeconds, r.Name)
		out <- prometheus.MustNewConstMetric(parkedMetric, gauge, float64(r.Parked), r.Name)
		out <- prometheus.MustNewConstMetric(stateMetric, gauge, 1, r.Name, r.State)
		out <- prometheus.MustNewConstMetric(doneMetric, counter, float64(r.Done), r.Name)
		out <- prometheus.MustNewConstMetric(failuresMetric, counter, float64(r.Failures), r.Name)
		for outcome, count := range r.Outcomes {
			out <- prometheus.MustNewConstMetric(outcomesMetric, counter, float64(count), r.Name, outcome)
		}
	}
	for _, s := range status.Sources {
		countsByKind := map[string]int64{"received": s.Received, "dropped": s.Dropped, "invalid": s.Invalid, "unmatched": s.Unmatched}
		for kind, count := range countsByKind {
			out <- prometheus.MustNewConstMetric(eventsMetric, counter, float64(count), s.Name, kind)
		}
		out <- prometheus.MustNewConstMetric(lastSeenMetric, gauge, float64(max(s.LastSeenAt.Unix(), 0)), s.Name)
	}
}
