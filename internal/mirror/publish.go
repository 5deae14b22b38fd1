package mirror

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
)

// SetPublished sets or clears the published flag of the mirror row. needsPush is set if the caller must run a sync with
// a push, which creates the remote repository or updates its visibility.
func (m *Manager) SetPublished(ctx context.Context, row catalog.Mirror, published bool) (needsPush bool, err error) {
	if row.Blocked {
		return false, catalog.ErrBlocked
	}
	if err := m.catalog.SetPublished(ctx, row.PageKey, published); err != nil || m.forge == nil {
		return false, err
	}
	_, isPushed := GetRemote(m.forge, row)
	return published || isPushed, nil
}
