package catalog

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// queueLookupSQL makes the lookup of DOI $1 due at $2, unless it is already scheduled.
const queueLookupSQL = `INSERT INTO works (doi, due_at) VALUES ($1, $2) ON CONFLICT (doi) DO UPDATE SET due_at = $2 WHERE works.due_at = 0`

// These values of due_at are in the past, so they only set the priority of a lookup.
const (
	dueAtForNewCitation     = 1
	dueAtForIndexedCitation = 2
)

// DueWork is a DOI whose lookup is due, with the result of its previous lookup.
type DueWork struct {
	DOI string
	cite.Work
}

// ListDueWorks returns up to limit due lookups, the most overdue first.
func (c *Catalog) ListDueWorks(ctx context.Context, limit int) ([]DueWork, error) {
	return c.db.Readers.SelectAll(ctx, func(w *DueWork) []any { return []any{&w.DOI, db.AsJSON(&w.Work)} },
		`SELECT doi, work FROM works WHERE due_at > 0 AND due_at <= $1 ORDER BY due_at LIMIT $2`, db.NowMillis(), limit)
}

// SaveWorks stores the results of lookups. If a page currently cites a work, its next lookup is due after getTTL(work).
func (c *Catalog) SaveWorks(ctx context.Context, works []DueWork, getTTL func(DueWork) time.Duration) error {
	return c.db.Write(ctx, func(tx *db.Tx) {
		for _, work := range works {
			tx.ExecPrepared(`UPDATE works SET work = $2, retracted = $3,
				due_at = COALESCE((SELECT CAST($4 AS BIGINT) FROM citations WHERE id = $1 AND type = 'doi' LIMIT 1), 0)
				WHERE doi = $1`, work.DOI, db.AsJSON(&work.Work), work.Retracted, db.NowMillis()+getTTL(work).Milliseconds())
		}
	})
}

// PostponeWorks makes the lookups of dois due after delay, and leaves their results unchanged.
func (c *Catalog) PostponeWorks(ctx context.Context, dois []string, delay time.Duration) error {
	if len(dois) == 0 {
		return nil
	}
	placeholders, args := db.BindTexts(dois, db.NowMillis()+delay.Milliseconds())
	return c.db.Exec(ctx, `UPDATE works SET due_at = $1 WHERE doi IN (`+placeholders+`)`, args...)
}
