package journal

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// RuleState is the stored state that determines whether a rule runs.
type RuleState struct {
	Name   string
	Paused bool
	// WaitingFor is the error of an unavailable endpoint. The outage began at WaitingSince, and the next attempt is at
	// WaitingUntil.
	WaitingFor                 string
	WaitingSince, WaitingUntil time.Time
	// LastSuccessAt is the start of the last attempt that succeeded.
	LastSuccessAt time.Time
	// Backlog and BacklogBytes measure the events in batches. They exclude deferred events.
	Backlog, BacklogBytes int64
	// NextDue is the earliest due time of the deferred events that are not parked and do not await a retry.
	NextDue time.Time
}

// GetNextWorkTime returns when the rule can next run an event. ok is false if it is paused or has no events.
func (r RuleState) GetNextWorkTime() (at time.Time, ok bool) {
	if r.Backlog == 0 {
		at = r.NextDue
	}
	if r.WaitingUntil.After(at) {
		at = r.WaitingUntil
	}
	return at, !r.Paused && (r.Backlog > 0 || !r.NextDue.IsZero())
}

// HasDueEvents reports whether the rule can run an event now.
func (r RuleState) HasDueEvents() bool {
	at, ok := r.GetNextWorkTime()
	return ok && time.Until(at) <= 0
}

const ruleFields = `name, paused, waiting_for, waiting_since, waiting_until, worked_at, backlog, backlog_bytes,
	(SELECT MIN(due_at) FROM held_events WHERE rule = name AND parked = FALSE AND due_at < ` + awaitingRetry + `)`

func ruleColumns(r *RuleState) []any {
	return []any{
		&r.Name, &r.Paused, &r.WaitingFor, db.ScanMillis(&r.WaitingSince), db.ScanMillis(&r.WaitingUntil),
		db.ScanMillis(&r.LastSuccessAt), &r.Backlog, &r.BacklogBytes, db.ScanMillis(&r.NextDue),
	}
}

// GetRuleState returns a rule's state.
func (j *Journal) GetRuleState(ctx context.Context, name string) (RuleState, error) {
	state, err := j.db.Readers.SelectOne(ctx, ruleColumns, `SELECT `+ruleFields+` FROM rules WHERE name = $1`, name)
	if errors.Is(err, db.ErrNotFound) {
		return RuleState{Name: name}, nil
	}
	return state, err
}

// SetPaused pauses or resumes a rule. It also ends the delay before an unavailable endpoint is tried again.
func (j *Journal) SetPaused(ctx context.Context, name string, paused bool) error {
	return j.db.Exec(ctx, `INSERT INTO rules (name, paused) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET paused = $2, waiting_until = 0`, name, paused)
}

// RecordOutage records an outage of the rule's endpoint that began at since. The rule runs no event before until.
func (j *Journal) RecordOutage(ctx context.Context, name, cause string, since, until time.Time) error {
	return j.db.Exec(ctx, `UPDATE rules SET waiting_for = $2, waiting_since = $3, waiting_until = $4 WHERE name = $1`,
		name, db.SanitizeText(cause), since.UnixMilli(), until.UnixMilli())
}

// RuleCounts is a rule's state with its statistics.
type RuleCounts struct {
	RuleState
	Done, Failures int64
	// Deferred counts the events that wait for their due time, and Parked the parked ones.
	Deferred, Parked int64
	// Oldest is when the oldest event that is neither done nor parked was received.
	Oldest time.Time
	// DueSince is the earliest time at which an unfinished event became or becomes due.
	DueSince time.Time
	// Rate is the recent number of successful events per second.
	Rate float64
}

// ListRuleCounts returns the statistics of all rules that have ever had an event or been paused.
func (j *Journal) ListRuleCounts(ctx context.Context) ([]RuleCounts, error) {
	type row struct {
		RuleCounts
		movingRate
		oldestDeferred time.Time
	}
	rows, err := j.db.Readers.SelectAll(ctx, func(r *row) []any {
		return append(ruleColumns(&r.RuleState),
			&r.Done, &r.Failures, &r.perSecond, &r.updatedAt, &r.Deferred, &r.Parked,
			db.ScanMillis(&r.oldestDeferred), db.ScanMillis(&r.Oldest))
	}, `SELECT `+ruleFields+`, done, failures, rate, rate_at,
		(SELECT COUNT(*) FROM held_events WHERE rule = name AND parked = FALSE),
		(SELECT COUNT(*) FROM held_events WHERE rule = name AND parked = TRUE),
		(SELECT MIN(received_at) FROM held_events WHERE rule = name AND parked = FALSE),
		(SELECT received_at FROM batches WHERE rule = name ORDER BY id LIMIT 1)
		FROM rules ORDER BY name`)
	counts := make([]RuleCounts, len(rows))
	for i, r := range rows {
		r.Rate = r.getCurrent()
		r.DueSince = selectEarlier(r.Oldest, r.NextDue)
		if r.NextDue.UnixMilli() == groupDueAt {
			r.DueSince = selectEarlier(r.Oldest, r.oldestDeferred) // The time of a group's release is not stored.
		}
		r.Oldest = selectEarlier(r.Oldest, r.oldestDeferred)
		counts[i] = r.RuleCounts
	}
	return counts, err
}

// selectEarlier returns the earlier of a and b, ignoring a zero time.
func selectEarlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

const rateWindow = 10 * time.Second

// movingRate is an exponential moving average with the time constant rateWindow, as of updatedAt in Unix milliseconds.
type movingRate struct {
	perSecond float64
	updatedAt int64
}

func (r movingRate) getCurrent() float64 {
	return r.perSecond * math.Exp(-float64(max(db.NowMillis()-r.updatedAt, 0))/float64(rateWindow.Milliseconds()))
}
