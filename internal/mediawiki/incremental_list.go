package mediawiki

import (
	"context"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ListRevisionsSince lists the revisions of the page pageID from the Unix time since on, in one request.
// It returns ErrHistoryChanged if that response does not reach the page's latest revision.
func (c *Client) ListRevisionsSince(ctx context.Context, pageID, since int64) (RevisionList, error) {
	params := buildListParams(pageID, forward)
	params.Set("rvstart", formatTimestamp(since))
	page, result, err := c.queryPage(ctx, pageID, params)
	if err != nil {
		return RevisionList{}, err
	}
	list := RevisionList{Title: page.Title}
	for _, listed := range page.Revisions {
		list.Revisions = append(list.Revisions, listed.toRevision())
	}
	slices.SortFunc(list.Revisions, compareRevisions)
	hasLatest := slices.ContainsFunc(list.Revisions, func(r wiki.Revision) bool { return r.ID == page.LatestRevisionID })
	if len(result.Continue) > 0 || !hasLatest {
		return RevisionList{}, ErrHistoryChanged
	}
	return list, nil
}

func formatTimestamp(unixSeconds int64) string {
	return time.Unix(unixSeconds, 0).UTC().Format(time.RFC3339)
}
