package jobs

import (
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wikiflow/wikiflow/internal/events/dedupe"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// The outcomes of an attempt, followed by the two states of a job that is waiting.
const (
	succeededOutcome         = "succeeded"
	duplicateOutcome         = "duplicate"
	failedOutcome            = "failed"
	failedPermanentlyOutcome = "failed_for_good"
	unavailableOutcome       = "unavailable"

	retryingOutcome = "retrying"
	delayedOutcome  = "delayed"
)

// Outcomes are the values of Entry.Outcome.
var Outcomes = []string{
	succeededOutcome, duplicateOutcome, failedOutcome, failedPermanentlyOutcome, unavailableOutcome, retryingOutcome, delayedOutcome,
}

func getOutcome(err error) string {
	switch {
	case err == nil:
		return succeededOutcome
	case errors.Is(err, dedupe.ErrDuplicate):
		return duplicateOutcome
	case errors.Is(err, errFailedPermanently):
		return failedPermanentlyOutcome
	case retry.IsTransient(err):
		return unavailableOutcome
	default:
		return failedOutcome
	}
}

// recordRun adds an attempt that ended with err to the log of job runs and to the metrics.
func (r *runner) recordRun(e event.Event, j job, duration time.Duration, err error) {
	run := j.describe(r.ruleName)
	run.Time = time.Now().UTC().Truncate(time.Millisecond)
	run.Outcome = getOutcome(err)
	run.Attempt = e.Attempts + 1
	run.DurationMillis = duration.Milliseconds()
	if err != nil && run.Outcome != duplicateOutcome {
		run.Error = event.TruncateText(err.Error())
	}
	r.effects.AddJobRun(run)
	r.metrics.observe(run, duration)
}

// maxTypeCount limits the values of the label "type", which come from events. MediaWiki with all of Wikimedia's
// extensions has about 150 job types.
const maxTypeCount = 300

// Metrics are the counts and durations of this process's job attempts. It is safe for concurrent use.
type Metrics struct {
	*prometheus.HistogramVec

	mu    sync.Mutex
	types map[string]bool
}

// NewMetrics returns metrics that the caller must register.
func NewMetrics() *Metrics {
	options := prometheus.HistogramOpts{
		Name:    "wikiflow_job_duration_seconds",
		Help:    "The duration of job attempts.",
		Buckets: []float64{0.01, 0.1, 1, 10, 60, 600},
	}
	return &Metrics{HistogramVec: prometheus.NewHistogramVec(options, []string{"rule", "type", "outcome"}), types: map[string]bool{}}
}

func (m *Metrics) observe(run journal.JobRun, duration time.Duration) {
	m.WithLabelValues(run.Rule, m.getTypeLabel(run.Type), run.Outcome).Observe(duration.Seconds())
}

func (m *Metrics) getTypeLabel(jobType string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.types[jobType] && len(m.types) >= maxTypeCount {
		return "other"
	}
	m.types[jobType] = true
	return jobType
}
