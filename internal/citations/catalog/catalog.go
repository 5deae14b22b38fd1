// Package catalog stores citations: the pages that are tracked, their deltas, the index by identifier, and Crossref's results.
//
// Start with [Catalog.SaveCitations]. The conditions in visibility.go decide what anonymous clients may read.
package catalog

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Catalog reads and writes the citation tables. It is safe for concurrent use.
type Catalog struct{ db *db.DB }

// New returns the catalog in database.
func New(database *db.DB) *Catalog { return &Catalog{db: database} }

// ApplyWikiAccess implements access.Dependent. The visibility conditions query the wiki's access state directly, so
// this method only invalidates caches, or resumes the work that was deferred while the wiki was private.
func (c *Catalog) ApplyWikiAccess(tx *db.Tx, id wiki.ID, private bool) {
	if private {
		advanceVisibilityVersion(tx)
		return
	}
	tx.Exec(`UPDATE citing_pages SET check_at = 1 WHERE wiki = $1 AND NOT public AND NOT gone`, id)
	journal.WakeOrderedEvents(tx)
}

// RecheckHost implements access.Dependent. It makes one check due for each wiki on host.
func (c *Catalog) RecheckHost(ctx context.Context, host string) error {
	return c.db.Write(ctx, func(tx *db.Tx) { requestWikiChecks(tx, db.WikiOnHost, db.BuildHostArgs(host)...) })
}

// PrepareBackup makes one check due for each wiki in a backup, because a wiki can become private before the backup is restored.
func PrepareBackup(tx *db.Tx) { requestWikiChecks(tx, `TRUE`) }
