package journal

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// TaskEffects is what a task stores together with its results.
type TaskEffects struct {
	Outcomes map[string]int
	// DedupeRecords are appended to the rule's deduplication log.
	DedupeRecords []byte
	// Forwarded has events for other rules, by rule name.
	Forwarded map[string][]event.Event
	// FinishedJobs are the jobs whose start records may expire.
	FinishedJobs []string
	JobRuns      []JobRun
}

const (
	// maxDedupeLogBytes is the size of a rule's deduplication log above which the oldest records are deleted.
	maxDedupeLogBytes = 32 << 20
	// recordRetention exceeds the TTL of every deduplication record in TaskEffects.
	recordRetention = 25 * time.Hour
)

func saveEffects(tx *db.Tx, rule string, effects TaskEffects) {
	for outcome, count := range effects.Outcomes {
		tx.Exec(`INSERT INTO outcomes VALUES ($1, $2, $3) ON CONFLICT (rule, outcome) DO UPDATE SET total = outcomes.total + $3`,
			rule, outcome, count)
	}
	expiresAt := db.NowMillis() + recordRetention.Milliseconds()
	AppendDedupeRecords(tx, rule, effects.DedupeRecords, expiresAt)
	appendJobRuns(tx, effects.JobRuns)
	for destination, events := range effects.Forwarded {
		AppendEvents(tx, destination, events)
	}
	// The start record cannot be deleted yet, because the job's result may be committed in a later transaction, or lost
	// in a crash.
	for _, job := range effects.FinishedJobs {
		tx.ExecPrepared(`UPDATE started_jobs SET expires_at = $3 WHERE rule = $1 AND job = $2`, rule, db.SanitizeText(job), expiresAt)
	}
}

// AppendDedupeRecords appends records to the rule's deduplication log. expiresAt is in Unix milliseconds. If it is
// zero, the records stay until the log exceeds maxDedupeLogBytes.
func AppendDedupeRecords(tx *db.Tx, rule string, records []byte, expiresAt int64) {
	if len(records) == 0 {
		return
	}
	var end int64
	tx.ScanRow(`INSERT INTO rules (name, marks_end) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET marks_end = rules.marks_end + $2 RETURNING marks_end`, []any{rule, len(records)}, &end)
	tx.Exec(`INSERT INTO marks VALUES ($1, $2, $3, $4)`, rule, end, expiresAt, records)
	tx.Exec(`DELETE FROM marks WHERE rule = $1 AND ends_at < $2`, rule, end-maxDedupeLogBytes)
}

// ReadDedupeRecords returns the rule's deduplication log from offset on, and the offset of its end.
func (j *Journal) ReadDedupeRecords(ctx context.Context, rule string, offset int64) (records []byte, end int64, _ error) {
	type part struct {
		end  int64
		data []byte
	}
	parts, err := j.db.Readers.SelectAll(ctx, func(p *part) []any { return []any{&p.end, &p.data} },
		`SELECT ends_at, data FROM marks WHERE rule = $1 AND ends_at > $2 ORDER BY ends_at`, rule, offset)
	end = offset
	for _, p := range parts {
		records = append(records, p.data...)
		end = p.end
	}
	return records, end, err
}

// GetOutcomeCounts returns the tasks' outcome counters, by rule and outcome.
func (j *Journal) GetOutcomeCounts(ctx context.Context) (map[string]map[string]int64, error) {
	type row struct {
		rule, outcome string
		total         int64
	}
	rows, err := j.db.Readers.SelectAll(ctx, func(r *row) []any { return []any{&r.rule, &r.outcome, &r.total} },
		`SELECT rule, outcome, total FROM outcomes`)
	byRule := map[string]map[string]int64{}
	for _, r := range rows {
		if byRule[r.rule] == nil {
			byRule[r.rule] = map[string]int64{}
		}
		byRule[r.rule][r.outcome] = r.total
	}
	return byRule, err
}

// RecordJobStart durably records that a job is about to be sent, and reports whether this is its first start.
func (j *Journal) RecordJobStart(ctx context.Context, rule, job, eventID string) (isFirst bool, err error) {
	err = j.db.WriteDurably(ctx, func(tx *db.Tx) {
		insertedCount := tx.ExecPrepared(`INSERT INTO started_jobs VALUES ($1, $2, $3, 0) ON CONFLICT DO NOTHING`,
			rule, db.SanitizeText(job), db.SanitizeText(eventID))
		isFirst = insertedCount > 0
	})
	return isFirst, err
}

// DeleteJobStart undoes RecordJobStart, for a job that is known not to have run.
func (j *Journal) DeleteJobStart(ctx context.Context, rule, job string) error {
	return j.db.Exec(ctx, `DELETE FROM started_jobs WHERE rule = $1 AND job = $2`, rule, db.SanitizeText(job))
}
