package catalog

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// CitationFilter selects deltas or citations. The zero value selects those of all public pages.
type CitationFilter struct {
	// IncludePrivate includes the content that anonymous clients may not read.
	IncludePrivate bool
	Identifier     cite.Identifier
	// Pages restricts the result to these pages, unless it is nil. One title may have belonged to several pages.
	Pages     []wiki.PageKey
	Retracted bool
}

// buildWhereClause returns SQL that refers to the delta or citation as c, and to its page as p. isPublic is the
// condition that applies to an anonymous client.
func (f CitationFilter) buildWhereClause(isPublic string) (condition string, args []any) {
	conditions := []string{"TRUE"}
	if !f.IncludePrivate {
		conditions = append(conditions, isPublic)
	}
	if f.Retracted {
		conditions = append(conditions, "c.type = 'doi' AND c.id IN (SELECT doi FROM works WHERE retracted)")
	}
	if f.Identifier.ID != "" {
		conditions = append(conditions, "c.id = $1 AND c.type = $2")
		args = []any{f.Identifier.ID, f.Identifier.Type}
	}
	if f.Pages != nil {
		ids := make([]int64, len(f.Pages))
		pages := []string{"FALSE"}
		for i, key := range f.Pages {
			ids[i] = key.PageID
			args = append(args, db.SanitizeText(string(key.Wiki)))
			pages = append(pages, fmt.Sprintf("c.page_id = %d AND c.wiki = $%d", key.PageID, len(args)))
		}
		conditions = append(conditions, "c.page_id IN ("+db.JoinIntegers(ids)+") AND ("+strings.Join(pages, " OR ")+")")
	}
	return " WHERE " + strings.Join(conditions, " AND "), args
}

// These SQL fragments join a delta or citation c to its page p and its work w. CROSS JOIN prevents SQLite from using
// the pages as the outer loop.
const (
	joinPageAndWork = ` c CROSS JOIN citing_pages p LEFT JOIN works w ON w.doi = c.id AND c.type = 'doi'`
	andPageMatches  = ` AND p.wiki = c.wiki AND p.page_id = c.page_id`
)

// FindCitingPages returns up to 100 of the wiki's tracked pages whose current or last title is in titles.
func (c *Catalog) FindCitingPages(ctx context.Context, id wiki.ID, titles []string) ([]wiki.PageKey, error) {
	placeholders, args := db.BindTexts(titles, db.SanitizeText(string(id)))
	return c.db.Readers.SelectAll(ctx, func(key *wiki.PageKey) []any { return []any{&key.Wiki, &key.PageID} },
		`SELECT wiki, page_id FROM citing_pages
		WHERE title IN (`+placeholders+`) AND wiki || '' = $1 ORDER BY page_id DESC LIMIT 100`, args...)
}

// DeltaWithWork is a delta with its page's current title, and with the result of its Crossref lookup, if there is one.
type DeltaWithWork struct {
	cite.Delta
	Work *cite.Work `json:"work,omitzero"`
}

// ListDeltasAfter returns up to limit deltas with after < Number <= upTo, in ascending order.
func (c *Catalog) ListDeltasAfter(ctx context.Context, filter CitationFilter, after, upTo int64, limit int) ([]DeltaWithWork, error) {
	return c.listDeltas(ctx, filter, after, upTo, "ASC", limit)
}

// ListDeltasBefore returns up to limit deltas with Number < before, in descending order.
func (c *Catalog) ListDeltasBefore(ctx context.Context, filter CitationFilter, before int64, limit int) ([]DeltaWithWork, error) {
	return c.listDeltas(ctx, filter, 0, before-1, "DESC", limit)
}

func (c *Catalog) listDeltas(
	ctx context.Context, filter CitationFilter, after, upTo int64, order string, limit int,
) ([]DeltaWithWork, error) {
	where, args := filter.buildWhereClause(deltaIsPublic)
	return c.db.Readers.SelectAll(ctx, func(d *DeltaWithWork) []any {
		return []any{
			&d.Number, &d.UUID, &d.Action, &d.Type, &d.ID, &d.Written, &d.Wiki, &d.PageID, &d.Title,
			&d.Cause, &d.Revision, db.ScanMillis(&d.Time), &d.Editor, db.AsJSON(&d.Work),
		}
	}, `SELECT c.number, c.uuid, c.action, c.type, c.id, c.written, c.wiki, c.page_id, p.title,
		c.cause, c.revision, c.made_at, c.editor, w.work
		FROM deltas`+joinPageAndWork+where+andPageMatches+`
		AND c.number > `+strconv.FormatInt(after, 10)+` AND c.number <= `+strconv.FormatInt(upTo, 10)+`
		ORDER BY c.number `+order+` LIMIT `+strconv.Itoa(limit), args...)
}

// GetLastDeltaNumber returns the highest delta number that has been assigned.
func (c *Catalog) GetLastDeltaNumber(ctx context.Context) (int64, error) {
	return c.db.Readers.SelectOne(ctx, db.OneColumn[int64], `SELECT last_delta FROM identity`)
}

// Citation is an identifier that a page currently cites.
type Citation struct {
	cite.Identifier
	wiki.PageKey
	Title string `json:"title"`
	// Since is when the citation was added. If Cause is empty, the page already had it when tracking started.
	Since    time.Time  `json:"since"`
	Cause    cite.Cause `json:"cause,omitempty"`
	Revision int64      `json:"revision,omitzero"`
	Editor   string     `json:"editor,omitempty"`
	Work     *cite.Work `json:"work,omitzero"`
}

// ListCitations returns the current citations that match filter, ordered by identifier.
func (c *Catalog) ListCitations(ctx context.Context, filter CitationFilter, offset, limit int) ([]Citation, error) {
	where, args := filter.buildWhereClause(pageIsPublic)
	return c.db.Readers.SelectAll(ctx, func(row *Citation) []any {
		return []any{
			&row.Type, &row.ID, &row.Wiki, &row.PageID, &row.Title,
			db.ScanMillis(&row.Since), &row.Cause, &row.Revision, &row.Editor, db.AsJSON(&row.Work),
		}
	}, `SELECT c.type, c.id, c.wiki, c.page_id, p.title,
		COALESCE(d.made_at, p.since * 1000), COALESCE(d.cause, ''), COALESCE(d.revision, 0), COALESCE(d.editor, ''), w.work
		FROM citations`+joinPageAndWork+` LEFT JOIN deltas d ON d.number = c.delta AND d.withheld_by = 0`+where+andPageMatches+`
		ORDER BY c.id, c.type, c.wiki, c.page_id LIMIT `+strconv.Itoa(limit)+` OFFSET `+strconv.Itoa(offset), args...)
}

// DeltaCount is the number of deltas in the time bucket that starts at Time.
type DeltaCount struct {
	Time    time.Time `json:"time"`
	Added   int64     `json:"added"`
	Removed int64     `json:"removed"`
}

// CountDeltas counts the deltas since from, in buckets of bucketSize. It omits empty buckets.
func (c *Catalog) CountDeltas(ctx context.Context, includePrivate bool, from time.Time, bucketSize time.Duration) ([]DeltaCount, error) {
	columns := func(count *DeltaCount) []any { return []any{db.ScanMillis(&count.Time), &count.Added, &count.Removed} }
	return c.db.Readers.SelectAll(ctx, columns,
		`SELECT c.made_at / $2 * $2, COUNT(*) FILTER (WHERE action = 'add'), COUNT(*) FILTER (WHERE action = 'remove')
		FROM deltas c CROSS JOIN citing_pages p
		WHERE c.made_at >= $1 AND (`+deltaIsPublic+` OR $3)`+andPageMatches+` GROUP BY 1 ORDER BY 1`,
		from.UnixMilli(), bucketSize.Milliseconds(), includePrivate)
}

// TopIdentifier is an identifier with the number of pages that it has been added to.
type TopIdentifier struct {
	cite.Identifier
	Pages int64      `json:"pages"`
	Work  *cite.Work `json:"work,omitzero"`
}

// ListTopIdentifiers returns the identifiers that edits have added to the most pages since from. It counts pages
// instead of deltas, so that an edit war does not affect the ranking.
func (c *Catalog) ListTopIdentifiers(ctx context.Context, includePrivate bool, from time.Time, limit int) ([]TopIdentifier, error) {
	columns := func(top *TopIdentifier) []any { return []any{&top.Type, &top.ID, &top.Pages, db.AsJSON(&top.Work)} }
	return c.db.Readers.SelectAll(ctx, columns,
		`SELECT type, id, pages, work FROM (
			SELECT c.type, c.id || '' AS id, COUNT(DISTINCT c.wiki || '/' || c.page_id) AS pages FROM deltas c CROSS JOIN citing_pages p
			WHERE c.made_at >= $1 AND action = 'add' AND cause = 'edit' AND (`+deltaIsPublic+` OR $2)`+andPageMatches+`
			GROUP BY 2, 1 ORDER BY pages DESC, 1, 2 LIMIT $3
		) top LEFT JOIN works ON doi = id AND type = 'doi' ORDER BY pages DESC, type, id`,
		from.UnixMilli(), includePrivate, limit)
}
