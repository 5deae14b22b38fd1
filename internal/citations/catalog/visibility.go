package catalog

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// This file alone determines which citations anonymous clients and push receivers may get. Each condition lists what
// must be true for content to be public, so content in an unforeseen state is private.

// The SQL conditions for citations refer to the page as p, and to the delta as c.
const (
	// pageIsReadable holds if an anonymous client can read the page on its wiki.
	pageIsReadable = `p.public AND p.wiki NOT IN (SELECT wiki FROM closed_wikis)`
	pageIsPublic   = pageIsReadable + ` AND NOT p.withheld AND NOT p.suppressed`
	deltaIsPublic  = pageIsPublic + ` AND c.withheld_by = 0`
)

// DeltaVisibility determines whether a delta may be pushed.
type DeltaVisibility int

// The zero value is the safe default: the delta is neither sent nor dropped.
const (
	// DeltaPrivate means that the delta is not public now, but may become public.
	DeltaPrivate DeltaVisibility = iota
	// DeltaHidden means that the delta has been erased, or would reveal content that its wiki hides.
	DeltaHidden
	// DeltaPublic means that the delta may be sent.
	DeltaPublic
)

// GetDeltaVisibility returns the current visibility of d, which was queued earlier. If includePrivate is set, a page
// that requires a login counts as readable.
func (c *Catalog) GetDeltaVisibility(ctx context.Context, d cite.Delta, includePrivate bool) (DeltaVisibility, error) {
	type row struct{ readable, withheld, suppressed, stored bool }
	r, err := c.db.Readers.SelectOne(ctx, func(r *row) []any { return []any{&r.readable, &r.withheld, &r.suppressed, &r.stored} },
		`SELECT `+pageIsReadable+`, p.withheld, p.suppressed,
		EXISTS (SELECT 1 FROM deltas c WHERE c.revision = $3 AND c.uuid = $4 AND c.withheld_by = 0)
		FROM citing_pages p WHERE p.wiki = $1 AND p.page_id = $2`, d.Wiki, d.PageID, d.Revision, d.UUID)
	switch {
	case err != nil, !r.readable && !includePrivate:
		return DeltaPrivate, err
	case r.suppressed, !r.stored:
		return DeltaHidden, nil
	case r.withheld:
		return DeltaPrivate, nil
	}
	return DeltaPublic, nil
}

// ListPublicDOIs returns the elements of dois that occur in a public citation or delta.
func (c *Catalog) ListPublicDOIs(ctx context.Context, dois []string) ([]string, error) {
	placeholders, args := db.BindTexts(dois)
	const ofWork = ` c CROSS JOIN citing_pages p WHERE c.id = doi AND c.type = 'doi'` + andPageMatches + ` AND `
	return c.db.Readers.SelectAll(ctx, db.OneColumn[string], `SELECT doi FROM works WHERE doi IN (`+placeholders+`)
		AND (EXISTS (SELECT 1 FROM citations`+ofWork+pageIsPublic+`) OR EXISTS (SELECT 1 FROM deltas`+ofWork+deltaIsPublic+`))`, args...)
}

// GetVisibilityVersion returns a number that increases whenever a citation or a delta stops being public.
// A cached result is valid only for the version at which it was computed.
func (c *Catalog) GetVisibilityVersion(ctx context.Context) (int64, error) {
	return c.db.Readers.SelectOne(ctx, db.OneColumn[int64], `SELECT visibility_version FROM identity`)
}

func advanceVisibilityVersion(tx *db.Tx) {
	tx.Exec(`UPDATE identity SET visibility_version = visibility_version + 1`)
}
