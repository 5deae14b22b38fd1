package catalog

import (
	"context"
	"slices"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// HiddenContent lists the content that a wiki has hidden, and that stored deltas may reveal.
type HiddenContent struct {
	Wiki wiki.ID
	// Editors are the IDs of the revisions whose user is hidden.
	Editors []int64
	// Texts are the IDs of the revisions whose text is hidden.
	Texts []int64
	// TextTitles are the page titles of Texts, where known.
	TextTitles []string
	// Performers are the IDs of the log entries whose user is hidden.
	Performers []int64
	// PerformerPages have a log entry whose user is hidden, and whose ID was not in its event.
	PerformerPages []int64
	// SuppressedPages are hidden entirely.
	SuppressedPages []int64
	// DeletedTitles have a deleted revision that is now hidden. The event does not identify the revision.
	DeletedTitles []string
	// MissingRevisions are absent from the wiki although their pages exist.
	MissingRevisions []int64
	// UnexplainedPages are absent from the wiki, which reports neither an ordinary deletion nor a suppression of them.
	UnexplainedPages []int64
	// PrivatePages require a login, on a wiki that is otherwise public.
	PrivatePages []int64
}

func (h HiddenContent) isEmpty() bool {
	revisionCount := len(h.Editors) + len(h.Texts) + len(h.MissingRevisions)
	pageCount := len(h.PerformerPages) + len(h.SuppressedPages) + len(h.DeletedTitles) + len(h.UnexplainedPages) + len(h.PrivatePages)
	return revisionCount+pageCount+len(h.Performers) == 0
}

// ApplyHiddenContent erases the content that h proves hidden, and makes private the content that may be hidden. It uses one
// transaction, and is idempotent.
func (c *Catalog) ApplyHiddenContent(ctx context.Context, h HiddenContent) error {
	if h.isEmpty() {
		return nil
	}
	var erasedCount int64
	err := c.db.Write(ctx, func(tx *db.Tx) {
		retainHiddenContent(tx, h)
		erasedCount = applyHiddenContent(tx, h)
	})
	if err != nil || erasedCount == 0 {
		return err
	}
	return c.db.TruncateWALIfRequested(ctx)
}

func applyHiddenContent(tx *db.Tx, h HiddenContent) (erasedCount int64) {
	deletedTitles, titleArgs := db.BindTexts(h.DeletedTitles, h.Wiki)
	// The concatenation makes SQLite use the index by title.
	withDeletedTitle := ` WHERE title IN (` + deletedTitles + `) AND wiki || '' = $1`
	suppressedPages := tx.SelectIntegers(`SELECT page_id FROM citing_pages`+withDeletedTitle+` AND gone`, titleArgs...)
	suppressedPages = append(suppressedPages, h.SuppressedPages...)

	restrictedCount := restrictPages(tx, h, suppressedPages) + withholdDeltas(tx, h)
	// If a page with such a title is present, either its deletion is still in the journal or the revision belongs to
	// another page. Withhold the page until a check determines which.
	restrictedCount += tx.ExecPrepared(
		`UPDATE citing_pages SET withheld = TRUE, check_at = 1, version = version + 1`+withDeletedTitle+` AND NOT gone`, titleArgs...)
	if restrictedCount > 0 {
		advanceVisibilityVersion(tx)
	}
	return eraseNames(tx, h, suppressedPages) + eraseHiddenIdentifiers(tx, h)
}

// restrictPages makes the pages that h affects private. It increments the version of each, so that a concurrent
// SaveCitations cannot undo the restriction, and schedules a check, which can release the page.
func restrictPages(tx *db.Tx, h HiddenContent, suppressedPages []int64) (changedCount int64) {
	updatePages := func(assignment, condition string) {
		changedCount += tx.ExecPrepared(`UPDATE citing_pages SET version = version + 1,
			check_at = CASE WHEN check_at = 0 OR check_at > $2 THEN $2 ELSE check_at END, `+
			assignment+` WHERE `+condition, h.Wiki, db.NowMillis()+restrictedCheckDelay.Milliseconds())
	}
	buildIDCondition := func(pageIDs []int64) string { return `wiki = $1 AND page_id IN (` + db.JoinIntegers(pageIDs) + `)` }
	updatePages(`suppressed = TRUE`, buildIDCondition(suppressedPages)+` AND NOT suppressed`)
	updatePages(`public = FALSE`, buildIDCondition(h.PrivatePages)+` AND public`)
	updatePages(`withheld = TRUE`, buildIDCondition(h.UnexplainedPages)+` AND NOT withheld`)
	// If the last revision of a page is hidden or missing, its stored citations come from a text that is not public.
	lastRevisions := db.JoinIntegers(slices.Concat(h.Texts, h.MissingRevisions))
	updatePages(`withheld = TRUE`, `revision IN (`+lastRevisions+`) AND wiki || '' = $1 AND NOT withheld AND NOT gone`)
	return changedCount
}

// nextDeltaOfCitation is a subquery for the number of the next delta with the same page and identifier as the row
// aliased "added".
const nextDeltaOfCitation = `(SELECT MIN(later.number) FROM deltas later WHERE later.id = added.id AND later.number > added.number
	AND later.type = added.type AND later.wiki = added.wiki AND later.page_id = added.page_id)`

// withholdDeltas makes private the deltas that would reveal a missing revision, or a hidden first revision.
func withholdDeltas(tx *db.Tx, h HiddenContent) (changedCount int64) {
	const withhold = `UPDATE deltas SET withheld_by = $2 WHERE withheld_by = 0 AND `
	for _, revision := range h.MissingRevisions {
		changedCount += tx.ExecPrepared(withhold+`revision = $2 AND wiki = $1`, h.Wiki, revision)
		changedCount += tx.ExecPrepared(withhold+`number IN (SELECT `+nextDeltaOfCitation+` FROM deltas added
			WHERE added.revision = $2 AND added.wiki = $1 AND added.action = 'add')`, h.Wiki, revision)
	}
	// A removal without an earlier addition reveals an identifier of the page's first tracked revision, which earlier
	// revisions may not contain.
	for _, revision := range slices.Concat(h.Texts, h.MissingRevisions) {
		changedCount += tx.ExecPrepared(withhold+`action = 'remove' AND wiki = $1
			AND page_id IN (SELECT page_id FROM citing_pages WHERE first_revision > 0 AND first_revision = $2 AND wiki || '' = $1)
			AND NOT EXISTS (SELECT 1 FROM deltas earlier WHERE earlier.id = deltas.id AND earlier.number < deltas.number
				AND earlier.type = deltas.type AND earlier.wiki = $1 AND earlier.page_id = deltas.page_id)`, h.Wiki, revision)
	}
	return changedCount
}

func eraseNames(tx *db.Tx, h HiddenContent, suppressedPages []int64) (erasedCount int64) {
	for _, condition := range []string{
		`cause = 'edit' AND revision IN (` + db.JoinIntegers(h.Editors) + `)`,
		`log_id > 0 AND log_id IN (` + db.JoinIntegers(h.Performers) + `)`,
		`cause <> 'edit' AND page_id IN (` + db.JoinIntegers(h.PerformerPages) + `)`,
		`page_id IN (` + db.JoinIntegers(suppressedPages) + `)`,
	} {
		erasedCount += tx.ExecPrepared(`UPDATE deltas SET editor = '' WHERE wiki = $1 AND editor <> '' AND `+condition, h.Wiki)
	}
	if erasedCount > 0 {
		tx.RequestWALTruncation()
	}
	return erasedCount
}

// eraseHiddenIdentifiers erases the identifiers that a hidden text added, because an identifier can contain arbitrary
// text. An identifier that the page still cites is only flagged with text_hidden, because a visible revision contains
// it too.
func eraseHiddenIdentifiers(tx *db.Tx, h HiddenContent) (erasedCount int64) {
	if len(h.Texts) == 0 {
		return 0
	}
	additions := ` WHERE wiki = $1 AND action = 'add' AND revision IN (` + db.JoinIntegers(h.Texts) + `)`
	tx.Exec(`UPDATE deltas SET text_hidden = TRUE`+additions+` AND NOT text_hidden`, h.Wiki)
	titles, args := db.BindTexts(h.TextTitles, h.Wiki)
	pageIDs := tx.SelectIntegers(`SELECT page_id FROM deltas`+additions+`
		UNION SELECT page_id FROM citing_pages WHERE title IN (`+titles+`) AND wiki || '' = $1`, args...)
	return eraseHiddenAdditions(tx, h.Wiki, pageIDs)
}

// eraseHiddenAdditions deletes each addition of pageIDs that is flagged with text_hidden and has a removal, together
// with that removal.
func eraseHiddenAdditions(tx *db.Tx, id wiki.ID, pageIDs []int64) (erasedCount int64) {
	if len(pageIDs) == 0 {
		return 0
	}
	additions := tx.SelectIntegers(`SELECT number FROM deltas
		WHERE page_id IN (`+db.JoinIntegers(pageIDs)+`) AND wiki = $1 AND text_hidden ORDER BY number`, id)
	for _, addition := range additions {
		var removal int64
		tx.ScanRow(`SELECT COALESCE(`+nextDeltaOfCitation+`, 0) FROM deltas added WHERE added.number = $1`, []any{addition}, &removal)
		if removal == 0 {
			continue
		}
		tx.ExecPrepared(`DELETE FROM works WHERE doi = (SELECT id FROM deltas WHERE number = $1)
			AND NOT EXISTS (SELECT 1 FROM citations WHERE id = doi)
			AND NOT EXISTS (SELECT 1 FROM deltas WHERE id = doi AND number NOT IN ($1, $2))`, addition, removal)
		erasedCount += tx.ExecPrepared(`DELETE FROM deltas WHERE number IN ($1, $2)`, addition, removal)
	}
	if erasedCount > 0 {
		tx.RequestWALTruncation()
		advanceVisibilityVersion(tx)
	}
	return erasedCount
}

// ListCitingWikis returns the wikis that have a tracked page.
func (c *Catalog) ListCitingWikis(ctx context.Context) ([]wiki.ID, error) {
	// The recursion does one index lookup for each wiki. DISTINCT would read every page.
	return c.db.Readers.SelectAll(ctx, db.OneColumn[wiki.ID], `WITH RECURSIVE wikis (id) AS (
			SELECT MIN(wiki) FROM citing_pages
			UNION ALL SELECT (SELECT MIN(wiki) FROM citing_pages WHERE wiki > wikis.id) FROM wikis WHERE wikis.id IS NOT NULL
		) SELECT id FROM wikis WHERE id IS NOT NULL`)
}
