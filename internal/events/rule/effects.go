package rule

import (
	"sync"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
)

// TaskEffects collects what a task needs to store besides its results. The effects of a Run are committed in the same
// transaction as that run's results, or in an earlier one. It is safe for concurrent use.
type TaskEffects struct {
	mu      sync.Mutex
	pending journal.TaskEffects
	// destinations are the rules to which pending forwards events.
	destinations map[*Rule]bool
}

// CountOutcome adds count to one of the outcome counters in the rule's status.
func (t *TaskEffects) CountOutcome(outcome string, count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pending.Outcomes == nil {
		t.pending.Outcomes = map[string]int{}
	}
	t.pending.Outcomes[outcome] += count
}

// AddDedupeRecords appends encoded records to the rule's deduplication log.
func (t *TaskEffects) AddDedupeRecords(records []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending.DedupeRecords = append(t.pending.DedupeRecords, records...)
}

// FinishJob lets the record of a job's start expire after a day.
func (t *TaskEffects) FinishJob(job string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending.FinishedJobs = append(t.pending.FinishedJobs, job)
}

// AddJobRun appends run to the log of recent job runs.
func (t *TaskEffects) AddJobRun(run journal.JobRun) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending.JobRuns = append(t.pending.JobRuns, run)
}

// Forward appends e to the journal of another rule.
func (t *TaskEffects) Forward(destination *Rule, e event.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.destinations == nil {
		t.pending.Forwarded = map[string][]event.Event{}
		t.destinations = map[*Rule]bool{}
	}
	t.pending.Forwarded[destination.Name] = append(t.pending.Forwarded[destination.Name], e)
	t.destinations[destination] = true
}

func (t *TaskEffects) takePending() (effects journal.TaskEffects, destinations map[*Rule]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	effects, destinations = t.pending, t.destinations
	t.pending, t.destinations = journal.TaskEffects{}, nil
	return effects, destinations
}
