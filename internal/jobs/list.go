package jobs

import (
	"context"
	"iter"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
)

// Entry is an attempt of a job, or a job that is waiting. For a waiting job, Time is when it was received, and Attempt
// is the number of its failed attempts.
type Entry struct {
	journal.JobRun
	// ID is the number of a waiting job, and WorkflowID the ID of its RetryEvent workflow if it has one.
	ID         int64  `json:"id,omitzero"`
	WorkflowID string `json:"workflow_id,omitempty"`
	// DueAt is when a delayed job runs.
	DueAt time.Time `json:"due_at,omitzero"`
}

// Filter selects entries. An empty field selects all.
type Filter struct {
	Type, Title, Outcome string
	// Since applies to attempts only.
	Since time.Time
}

func (f Filter) matches(entry Entry) bool {
	return (f.Type == "" || f.Type == entry.Type) &&
		(f.Title == "" || event.FormatTitle(f.Title) == entry.Title) &&
		(f.Outcome == "" || f.Outcome == entry.Outcome) &&
		(entry.ID != 0 || !entry.Time.Before(f.Since))
}

// List returns the waiting jobs that match filter, and then the recent attempts, the latest first.
func List(ctx context.Context, eventJournal *journal.Journal, filter Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		yieldIfMatching := func(entry Entry, err error) bool {
			if err != nil {
				yield(Entry{}, err)
				return false
			}
			return !filter.matches(entry) || yield(entry, nil)
		}
		for e, err := range eventJournal.ListWaitingEvents(ctx) {
			j := parseJob(e.Event)
			isJob := j.jobType != "" && j.database != ""
			if (isJob || err != nil) && !yieldIfMatching(newWaitingEntry(e, j), err) {
				return
			}
		}
		for run, err := range eventJournal.ListJobRuns(ctx, filter.Since) {
			if !yieldIfMatching(Entry{JobRun: run}, err) {
				return
			}
		}
	}
}

func newWaitingEntry(e event.Deferred, j job) Entry {
	entry := Entry{JobRun: j.describe(e.Rule), ID: e.Number, WorkflowID: e.WorkflowID}
	entry.Time = e.ReceivedAt
	entry.Attempt = e.Attempts
	entry.Error = event.TruncateText(e.Error)
	entry.Outcome = retryingOutcome
	if e.Attempts == 0 {
		entry.Outcome = delayedOutcome
		entry.DueAt = e.DueAt
	}
	return entry
}

// describe returns a run that has the fields which identify the job.
func (j job) describe(ruleName string) journal.JobRun {
	return journal.JobRun{
		Rule:  ruleName,
		Wiki:  event.TruncateText(j.domain),
		Type:  event.TruncateText(j.jobType),
		Title: event.FormatTitle(j.title),
	}
}
