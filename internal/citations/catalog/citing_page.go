package catalog

import (
	"context"
	"errors"
	"fmt"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// CitingPage is the tracking state of one page. Its times are Unix seconds.
type CitingPage struct {
	wiki.PageKey
	Title string
	// MovedTo is the page's title while it is outside the tracked namespaces. Title is then its last title inside them.
	MovedTo string
	// Public is set if the page can be read without logging in.
	Public bool
	// Withheld is set while Cited may come from a hidden text, or while the page is missing for an unknown reason.
	// Suppressed is set while the wiki hides the whole page. Either flag makes the page's citations and deltas private.
	Withheld, Suppressed bool
	// EditorsRedacted is set once a stream has removed the user name from an event of the page. Its deltas then have no
	// editors.
	EditorsRedacted bool
	// FirstRevision is the revision at which tracking started, and Since is its time. FirstRevision is zero if the page
	// has been tracked since its creation, or if the revision is unknown.
	FirstRevision, Since int64
	// Last is the last applied revision. Only its ID and time are stored.
	Last wiki.Edit
	// Cited contains the citations of the last revision whose text was readable.
	Cited cite.Set
	// Absent is set while the page is deleted or outside the tracked namespaces.
	Absent bool
	// PresenceChangeCount counts the changes of Absent, and PresenceChangedAt is the time of the last one.
	PresenceChangeCount, PresenceChangedAt int64
	// Unindexed, if set when the page is saved, makes IndexCitations index all of Cited. ListCitingPages does not load
	// it.
	Unindexed bool

	// version is the optimistic lock that detects concurrent updates.
	version int64
}

// ListCitingPages returns the tracked pages among pageIDs.
func (c *Catalog) ListCitingPages(ctx context.Context, id wiki.ID, pageIDs []int64) ([]CitingPage, error) {
	return c.db.Readers.SelectAll(ctx, func(p *CitingPage) []any {
		return []any{
			&p.Wiki, &p.PageID, &p.Title, &p.Public, &p.Since, &p.Last.ID, &p.Last.Time,
			&p.Absent, &p.PresenceChangeCount, &p.PresenceChangedAt, &p.version, db.AsJSON(&p.Cited),
			&p.Withheld, &p.Suppressed, &p.EditorsRedacted, &p.FirstRevision, &p.MovedTo,
		}
	}, `SELECT wiki, page_id, title, public, since, revision, revised_at, gone, turn, turned_at, version, identifiers,
		withheld, suppressed, editors_redacted, first_revision, moved_to
		FROM citing_pages WHERE wiki = $1 AND page_id IN (`+db.JoinIntegers(pageIDs)+`)`, id)
}

// FilterLastRevisions returns the elements of revisions that are the last applied revision of their page.
func (c *Catalog) FilterLastRevisions(ctx context.Context, id wiki.ID, revisions []int64) ([]int64, error) {
	// The concatenation prevents SQLite from using the primary key, which would scan all of the wiki's pages.
	return c.db.Readers.SelectAll(ctx, db.OneColumn[int64],
		`SELECT revision FROM citing_pages WHERE revision IN (`+db.JoinIntegers(revisions)+`) AND wiki || '' = $1`, id)
}

// DeferredEdit is the earliest edit of a title whose event could not be applied. Tracking of a new page starts before
// that edit, even if the event of a later edit is processed first.
type DeferredEdit struct {
	Title    string
	Revision int64
}

// ListDeferredEdits returns the deferred edit of each of titles that has one.
func (c *Catalog) ListDeferredEdits(ctx context.Context, id wiki.ID, titles []string) ([]DeferredEdit, error) {
	placeholders, args := db.BindTexts(titles, id)
	return c.db.Readers.SelectAll(ctx, func(e *DeferredEdit) []any { return []any{&e.Title, &e.Revision} },
		`SELECT title, revision FROM awaited_edits WHERE wiki = $1 AND title IN (`+placeholders+`)`, args...)
}

// CitationUpdate is the result of a batch of one wiki's events.
type CitationUpdate struct {
	Wiki   wiki.ID
	Pages  []CitingPage
	Deltas []cite.Delta
	// ReleasedPages are no longer withheld.
	ReleasedPages []int64
	// RedactedPages have had EditorsRedacted set by this update.
	RedactedPages []int64
	// RestoredPages may lack some of the revisions that they had before their deletion.
	RestoredPages []int64
	// DeferredEdits could not be applied.
	DeferredEdits []DeferredEdit
	// ResolvedTitles no longer have a deferred edit.
	ResolvedTitles []string
	// DOIsToLookUp are queued for a Crossref lookup.
	DOIsToLookUp []string
	// Pushes are appended to the journal of PushRule.
	PushRule string
	Pushes   []event.Event
}

// ErrConcurrentUpdate means that a page was changed by another writer after it was read.
var ErrConcurrentUpdate = errors.New("the page was updated concurrently")

// SaveCitations stores u atomically, and assigns the numbers of its deltas.
func (c *Catalog) SaveCitations(ctx context.Context, u CitationUpdate) error {
	return c.db.Write(ctx, func(tx *db.Tx) {
		// This statement locks the counter, so that deltas become visible in the order of their numbers.
		var lastNumber int64
		tx.ScanRow(`UPDATE identity SET last_delta = last_delta + $1 RETURNING last_delta`, []any{len(u.Deltas)}, &lastNumber)
		for _, p := range u.Pages {
			savePage(tx, p)
		}
		for i, d := range u.Deltas {
			d.Number = lastNumber - int64(len(u.Deltas)-1-i)
			saveDelta(tx, d)
		}
		for _, doi := range u.DOIsToLookUp {
			tx.ExecPrepared(queueLookupSQL, doi, dueAtForNewCitation)
		}
		eraseHiddenAdditions(tx, u.Wiki, u.ReleasedPages)
		for _, pageID := range u.RedactedPages {
			if tx.ExecPrepared(`UPDATE deltas SET editor = '' WHERE page_id = $2 AND wiki = $1 AND editor <> ''`, u.Wiki, pageID) > 0 {
				tx.RequestWALTruncation()
			}
		}
		for _, pageID := range u.RestoredPages {
			tx.ExecPrepared(`UPDATE deltas SET check_at = 1 WHERE page_id = $2 AND wiki = $1`, u.Wiki, pageID)
			tx.ExecPrepared(`UPDATE citing_pages SET check_at = 1 WHERE page_id = $2 AND wiki = $1`, u.Wiki, pageID)
		}
		applyRetainedContent(tx, u)
		for _, title := range u.ResolvedTitles {
			tx.ExecPrepared(`DELETE FROM awaited_edits WHERE wiki = $1 AND title = $2`, u.Wiki, db.SanitizeText(title))
		}
		for _, e := range u.DeferredEdits {
			tx.ExecPrepared(`INSERT INTO awaited_edits VALUES ($1, $2, $3)
				ON CONFLICT (wiki, title) DO UPDATE SET revision = $3 WHERE awaited_edits.revision > $3`,
				u.Wiki, db.SanitizeText(e.Title), e.Revision)
		}
		if len(u.Pushes) > 0 {
			journal.AppendEvents(tx, u.PushRule, u.Pushes)
		}
	})
}

const (
	insertCitationSQL = `INSERT INTO citations VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`
	deleteCitationSQL = `DELETE FROM citations WHERE id = $1 AND type = $2 AND wiki = $3 AND page_id = $4`
)

func savePage(tx *db.Tx, p CitingPage) {
	changedCount := tx.ExecPrepared(`INSERT INTO citing_pages
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)
		ON CONFLICT (wiki, page_id) DO UPDATE SET
		title = $3, public = $4, revision = $6, revised_at = $7, gone = $8, turn = $9, turned_at = $10, version = $11, identifiers = $12,
		unindexed = citing_pages.unindexed OR $13, withheld = $14, suppressed = $15, editors_redacted = $16, check_at = $18, moved_to = $19
		WHERE citing_pages.version + 1 = $11`,
		p.Wiki, p.PageID, db.SanitizeText(p.Title), p.Public, p.Since, p.Last.ID, p.Last.Time,
		p.Absent, p.PresenceChangeCount, p.PresenceChangedAt, p.version+1, db.AsJSON(&p.Cited), p.Unindexed,
		p.Withheld, p.Suppressed, p.EditorsRedacted, p.FirstRevision, p.getFirstCheckTime(), db.SanitizeText(p.MovedTo))
	if changedCount == 0 {
		tx.Fail(fmt.Errorf("save citations of page %s at version %d: %w", p.PageKey, p.version, ErrConcurrentUpdate))
	}
}

func saveDelta(tx *db.Tx, d cite.Delta) {
	checkAt := db.NowMillis() + firstCheckDelay.Milliseconds()
	tx.ExecPrepared(`INSERT INTO deltas VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, FALSE, 0)`,
		d.Number, d.UUID, d.Action, d.Type, d.ID, d.Written, d.Wiki, d.PageID,
		d.Cause, d.Revision, d.Time.UnixMilli(), db.SanitizeText(d.Editor), d.LogID, checkAt)
	if d.Action == cite.Add {
		tx.ExecPrepared(insertCitationSQL, d.ID, d.Type, d.Wiki, d.PageID, d.Number)
	} else {
		tx.ExecPrepared(deleteCitationSQL, d.ID, d.Type, d.Wiki, d.PageID)
	}
}
