package journal

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// SourceCounts are the counters of a source's events.
type SourceCounts struct {
	Received int64 `json:"received"`
	// Dropped counts canary and duplicate events, Invalid those that are not JSON or have no topic, and Unmatched those
	// that no rule selects.
	Dropped   int64 `json:"dropped"`
	Invalid   int64 `json:"invalid"`
	Unmatched int64 `json:"unmatched"`
	// LastInvalid is the error of the last invalid event.
	LastInvalid string `json:"last_invalid,omitempty"`
}

// Add adds other to c.
func (c *SourceCounts) Add(other SourceCounts) {
	c.Received += other.Received
	c.Dropped += other.Dropped
	c.Invalid += other.Invalid
	c.Unmatched += other.Unmatched
	c.LastInvalid = cmp.Or(other.LastInvalid, c.LastInvalid)
}

// SourceReport describes what a source has read since its last report. It also serves as the source's heartbeat.
type SourceReport struct {
	Name string
	// Position is where the source resumes after a restart. It is empty if it has not changed.
	Position string
	SourceCounts
}

func saveSourceReport(tx *db.Tx, r SourceReport) {
	tx.Exec(`INSERT INTO sources VALUES ($1, $2, $3, $4, $5, $6, $7, '', $8) ON CONFLICT (name) DO UPDATE SET
		position = COALESCE(NULLIF($2, ''), sources.position), received = sources.received + $3, dropped = sources.dropped + $4,
		invalid = sources.invalid + $5, unmatched = sources.unmatched + $6, heard_at = $7, problem = '',
		last_invalid = COALESCE(NULLIF($8, ''), sources.last_invalid)`,
		r.Name, r.Position, r.Received, r.Dropped, r.Invalid, r.Unmatched, db.NowMillis(), db.SanitizeText(r.LastInvalid))
}

// RecordSourceError records why a source cannot be read. Its next report clears the error.
func (j *Journal) RecordSourceError(ctx context.Context, name, message string) error {
	return j.db.Exec(ctx, `INSERT INTO sources (name, problem) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET problem = $2`,
		name, db.SanitizeText(message))
}

// SourceState is the accumulated reports of a source.
type SourceState struct {
	Name     string `json:"name"`
	Position string `json:"-"`
	SourceCounts
	LastSeenAt time.Time `json:"heard_at,omitzero"`
	LastError  string    `json:"problem,omitempty"`
}

// GetSourceState returns a source's state.
func (j *Journal) GetSourceState(ctx context.Context, name string) (SourceState, error) {
	state, err := j.db.Readers.SelectOne(ctx, func(r *SourceState) []any {
		return []any{
			&r.Position, &r.Received, &r.Dropped, &r.Invalid, &r.Unmatched, db.ScanMillis(&r.LastSeenAt), &r.LastError, &r.LastInvalid,
		}
	}, `SELECT position, received, dropped, invalid, unmatched, heard_at, problem, last_invalid FROM sources WHERE name = $1`, name)
	state.Name = name
	if errors.Is(err, db.ErrNotFound) {
		err = nil
	}
	return state, err
}
