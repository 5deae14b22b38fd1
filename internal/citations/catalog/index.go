package catalog

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// HasUnindexedPages reports whether any page awaits IndexCitations.
func (c *Catalog) HasUnindexedPages(ctx context.Context) (bool, error) {
	return c.db.Readers.SelectOne(ctx, db.OneColumn[bool], `SELECT EXISTS (SELECT 1 FROM citing_pages WHERE unindexed)`)
}

// IndexCitations adds the citations that pages had when tracking started to the index by identifier, and queues their DOIs
// for lookup. It queues the DOIs of private pages only if includePrivate is set. It indexes whole pages until it has written
// approximately rowLimit rows. It is separate from SaveCitations because it takes several times as long.
func (c *Catalog) IndexCitations(ctx context.Context, rowLimit int, includePrivate bool) error {
	return c.db.Write(ctx, func(tx *db.Tx) {
		tx.Exec(`UPDATE identity SET last_delta = last_delta`) // The row lock excludes a concurrent SaveCitations.
		for rowCount := 0; rowCount < rowLimit; {
			var p CitingPage
			const query = `SELECT wiki, page_id, public, identifiers FROM citing_pages WHERE unindexed LIMIT 1`
			if !tx.ScanRow(query, nil, &p.Wiki, &p.PageID, &p.Public, db.AsJSON(&p.Cited)) {
				return
			}
			for _, citation := range p.Cited {
				tx.ExecPrepared(insertCitationSQL, citation.ID, citation.Type, p.Wiki, p.PageID, 0)
				if citation.Type == cite.DOI && (p.Public || includePrivate) {
					tx.ExecPrepared(queueLookupSQL, citation.ID, dueAtForIndexedCitation)
				}
			}
			tx.ExecPrepared(`UPDATE citing_pages SET unindexed = FALSE WHERE wiki = $1 AND page_id = $2`, p.Wiki, p.PageID)
			rowCount += len(p.Cited) + 1
		}
	})
}

// DeleteIndexedCitations removes citations of page from the index, without producing deltas.
func (c *Catalog) DeleteIndexedCitations(ctx context.Context, page wiki.PageKey, citations cite.Set) error {
	return c.db.Write(ctx, func(tx *db.Tx) {
		for _, citation := range citations {
			tx.ExecPrepared(deleteCitationSQL, citation.ID, citation.Type, page.Wiki, page.PageID)
		}
	})
}
