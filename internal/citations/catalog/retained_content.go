package catalog

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// recentChangeRetention is how long a visibility change also applies to new deltas. Such deltas can come from a
// response that was received before the change, or from a replica of the wiki that lags behind it.
const recentChangeRetention = 10 * time.Minute

// getRetainedLists returns the fields of h that are retained, keyed by the value of the column kind.
func (h *HiddenContent) getRetainedLists() map[string]*[]int64 {
	return map[string]*[]int64{"editor": &h.Editors, "text": &h.Texts, "page": &h.SuppressedPages}
}

// retainHiddenContent stores h for applyRetainedContent.
func retainHiddenContent(tx *db.Tx, h HiddenContent) {
	for kind, ids := range h.getRetainedLists() {
		for _, id := range *ids {
			tx.ExecPrepared(`INSERT INTO recent_hidings VALUES ($1, $2, $3, $4)
				ON CONFLICT (wiki, id, kind) DO UPDATE SET reported_at = $4`,
				h.Wiki, id, kind, db.NowMillis())
		}
	}
}

// applyRetainedContent applies the recent visibility changes to the pages and deltas that u has just saved.
func applyRetainedContent(tx *db.Tx, u CitationUpdate) {
	if len(u.RestoredPages) > 0 {
		tx.Exec(`DELETE FROM recent_hidings WHERE wiki = $1 AND kind = 'page' AND id IN (`+db.JoinIntegers(u.RestoredPages)+`)`, u.Wiki)
	}
	var exists bool
	tx.ScanRow(`SELECT EXISTS (SELECT 1 FROM recent_hidings WHERE wiki = $1)`, []any{u.Wiki}, &exists)
	if !exists {
		return
	}
	var pageIDs, revisions []int64
	for _, p := range u.Pages {
		pageIDs = append(pageIDs, p.PageID)
		revisions = append(revisions, p.Last.ID, p.FirstRevision)
	}
	for _, d := range u.Deltas {
		revisions = append(revisions, d.Revision)
	}
	h := HiddenContent{Wiki: u.Wiki}
	for kind, ids := range h.getRetainedLists() {
		candidates := revisions
		if ids == &h.SuppressedPages {
			candidates = pageIDs
		}
		*ids = tx.SelectIntegers(`SELECT id FROM recent_hidings
			WHERE wiki = $1 AND kind = $2 AND reported_at > $3 AND id IN (`+db.JoinIntegers(candidates)+`)`,
			u.Wiki, kind, db.NowMillis()-recentChangeRetention.Milliseconds())
	}
	if !h.isEmpty() {
		applyHiddenContent(tx, h)
	}
}

// DeleteExpiredRows deletes the visibility changes that are older than recentChangeRetention.
func (c *Catalog) DeleteExpiredRows(ctx context.Context) error {
	return c.db.Exec(ctx, `DELETE FROM recent_hidings WHERE reported_at < $1`, db.NowMillis()-recentChangeRetention.Milliseconds())
}
