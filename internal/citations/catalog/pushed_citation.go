package catalog

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// hashCitation hashes every field that a push reveals about a citation. The row remains after the content is hidden, so
// it must not contain those fields in plain text.
func hashCitation(d cite.Delta) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s\n%d\n%s\n%s", d.Wiki, d.PageID, d.Title, d.Identifier)))
}

// RecordPush records that the receiver has accepted d.
func (c *Catalog) RecordPush(ctx context.Context, d cite.Delta) error {
	if d.Action == cite.Add {
		return c.db.Exec(ctx, `INSERT INTO pushed_citations VALUES ($1) ON CONFLICT DO NOTHING`, hashCitation(d))
	}
	return c.db.Exec(ctx, `DELETE FROM pushed_citations WHERE hash = $1`, hashCitation(d))
}

// WasAdditionPushed reports whether the receiver has accepted the addition that removal reverses, under the same title.
func (c *Catalog) WasAdditionPushed(ctx context.Context, removal cite.Delta) (bool, error) {
	return c.db.Readers.SelectOne(ctx, db.OneColumn[bool],
		`SELECT EXISTS (SELECT 1 FROM pushed_citations WHERE hash = $1)`, hashCitation(removal))
}
