package catalog

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// SaveRevisionList stores data, the encoded revision list of a running sync, under id. It replaces the mirror's
// previous list.
func (c *Catalog) SaveRevisionList(ctx context.Context, key wiki.PageKey, id string, data []byte) error {
	return c.db.Exec(ctx, `INSERT INTO listings VALUES ($1, $2, $3, $4) ON CONFLICT (wiki, page_id) DO UPDATE SET id = $3, data = $4`,
		key.Wiki, key.PageID, id, data)
}

// GetRevisionList returns the encoded revision list with the given id, or db.ErrNotFound if it has been replaced or
// deleted.
func (c *Catalog) GetRevisionList(ctx context.Context, key wiki.PageKey, id string) ([]byte, error) {
	return c.db.Primary.SelectOne(ctx, db.OneColumn[[]byte],
		`SELECT data FROM listings WHERE wiki = $1 AND page_id = $2 AND id = $3`, key.Wiki, key.PageID, id)
}

// CheckRevisionList returns the error that GetRevisionList would, without reading the data.
func (c *Catalog) CheckRevisionList(ctx context.Context, key wiki.PageKey, id string) error {
	_, err := c.db.Primary.SelectOne(ctx, db.OneColumn[string],
		`SELECT id FROM listings WHERE wiki = $1 AND page_id = $2 AND id = $3`, key.Wiki, key.PageID, id)
	return err
}

// DeleteRevisionList deletes a mirror's saved revision list.
func (c *Catalog) DeleteRevisionList(ctx context.Context, key wiki.PageKey) error {
	return c.db.Exec(ctx, `DELETE FROM listings WHERE wiki = $1 AND page_id = $2`, key.Wiki, key.PageID)
}
