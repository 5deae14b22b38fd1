package journal

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

const (
	// maxJobRuns and jobRunRetention bound the log of job runs.
	maxJobRuns      = 200_000
	jobRunRetention = 7 * 24 * time.Hour
	// jobRunPageSize is the number of rows that ListJobRuns reads in one query.
	jobRunPageSize = 100
)

// JobRun is one attempt of a job. Its JSON is stored data, and contains none of the job's parameters except its title.
type JobRun struct {
	// Time is when the attempt ended.
	Time    time.Time `json:"time"`
	Rule    string    `json:"rule"`
	Wiki    string    `json:"wiki,omitempty"`
	Type    string    `json:"type"`
	Title   string    `json:"title,omitempty"`
	Outcome string    `json:"outcome"`
	Attempt int       `json:"attempt"`
	// DurationMillis is how long the attempt took.
	DurationMillis int64  `json:"duration_ms"`
	Error          string `json:"error,omitempty"`
}

// appendJobRuns stores runs as one row, and deletes the oldest rows beyond maxJobRuns.
func appendJobRuns(tx *db.Tx, runs []JobRun) {
	if len(runs) == 0 {
		return
	}
	encoded, err := json.Marshal(runs)
	tx.Fail(err)
	var totalCount int64
	tx.ScanRow(`SELECT COALESCE(MAX(total_count), 0) FROM job_runs`, nil, &totalCount)
	totalCount += int64(len(runs))
	tx.Exec(`INSERT INTO job_runs VALUES ($1, $2, $3)`, totalCount, db.NowMillis(), s2.EncodeSnappy(nil, encoded))
	tx.Exec(`DELETE FROM job_runs WHERE total_count <= $1`, totalCount-maxJobRuns)
}

// ListJobRuns returns the runs that were stored at or after since, the latest first.
func (j *Journal) ListJobRuns(ctx context.Context, since time.Time) iter.Seq2[JobRun, error] {
	return func(yield func(JobRun, error) bool) {
		for before := int64(math.MaxInt64); before > 0; {
			var runs []JobRun
			var err error
			if runs, before, err = j.readJobRuns(ctx, since, before); err != nil {
				yield(JobRun{}, err)
				return
			}
			for _, run := range runs {
				if !yield(run, nil) {
					return
				}
			}
		}
	}
}

// readJobRuns reads one page of the rows whose total_count is below before. next is zero after the last page.
func (j *Journal) readJobRuns(ctx context.Context, since time.Time, before int64) (runs []JobRun, next int64, _ error) {
	type row struct {
		totalCount int64
		compressed []byte
	}
	rows, err := j.db.Readers.SelectAll(ctx, func(r *row) []any { return []any{&r.totalCount, &r.compressed} },
		`SELECT total_count, runs FROM job_runs WHERE total_count < $1 AND stored_at >= $2 ORDER BY total_count DESC LIMIT $3`,
		before, db.ToMillis(since), jobRunPageSize)
	if err != nil {
		return nil, 0, err
	}
	for _, r := range rows {
		var rowRuns []JobRun
		encoded, err := s2.Decode(nil, r.compressed)
		if err == nil {
			err = json.Unmarshal(encoded, &rowRuns)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("the log of job runs is damaged: %w", err)
		}
		slices.Reverse(rowRuns)
		runs = append(runs, rowRuns...)
		next = r.totalCount
	}
	return runs, next, nil
}
