package mediawiki

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strconv"
)

// A wiki truncates a result at $wgAPIMaxResultSize, and returns a continuation token for the first revision that does
// not fit. A revision that exceeds the limit by itself is never returned, so its text is reported as missing.

// revisionVisitor receives a revision with its page. An error ends the iteration.
type revisionVisitor func(apiPage, apiRevision) error

// forEachRevision calls visit for each of revisionIDs that the wiki has, in no particular order. properties is the
// rvprop value.
func (c *Client) forEachRevision(ctx context.Context, revisionIDs []int64, properties string, visit revisionVisitor) error {
	for batch := range slices.Chunk(revisionIDs, MaxBatchRevisions) {
		oversizedIDs, err := c.visitRevisions(ctx, batch, properties, visit)
		if err == nil && len(oversizedIDs) > 0 {
			oversizedIDs, err = c.visitRevisions(ctx, oversizedIDs, metadataProperties, func(page apiPage, revision apiRevision) error {
				return visit(page, c.markTextMissing(revision))
			})
		}
		if err != nil {
			return err
		}
		if len(oversizedIDs) > 0 {
			return fmt.Errorf("the metadata of revision %d exceeds the API result size limit of %s; raise $wgAPIMaxResultSize there",
				oversizedIDs[0], c.apiURL.Host)
		}
	}
	return nil
}

// visitRevisions requests revisionIDs until the result is complete, and returns those that fit in no result.
func (c *Client) visitRevisions(
	ctx context.Context, revisionIDs []int64, properties string, visit revisionVisitor,
) (oversizedIDs []int64, _ error) {
	// The wiki adds revisions to a result in order of their IDs.
	pendingIDs := slices.Compact(slices.Sorted(slices.Values(revisionIDs)))
	for len(pendingIDs) > 0 {
		params := url.Values{"revids": {joinIDs(pendingIDs)}, "prop": {"revisions"}, "rvprop": {properties}, "rvslots": {"*"}}
		result, err := c.query(ctx, params)
		if err != nil {
			return nil, err
		}
		requestedCount := len(pendingIDs)
		for _, page := range result.Query.Pages {
			for _, revision := range page.Revisions {
				if err := visit(page, revision); err != nil {
					return nil, err
				}
				pendingIDs = slices.DeleteFunc(pendingIDs, func(id int64) bool { return id == revision.ID })
			}
		}
		if len(result.Continue) == 0 {
			break
		}
		if len(pendingIDs) < requestedCount {
			continue
		}

		// The token names the revision that does not fit. The pending revisions before it do not exist.
		token := result.Continue["rvcontinue"]
		blockedIndex := slices.IndexFunc(pendingIDs, func(id int64) bool { return strconv.FormatInt(id, 10) == token })
		if blockedIndex < 0 {
			return nil, c.newInvalidResultError(fmt.Errorf("its API returned no revision and the continuation token %.50q", token))
		}
		blockedIDs := pendingIDs[blockedIndex : blockedIndex+1]
		if len(result.Query.Pages) > 1 {
			// The other pages' titles count against the limit, so the revision may fit in a request of its own.
			if blockedIDs, err = c.visitRevisions(ctx, blockedIDs, properties, visit); err != nil {
				return nil, err
			}
		}
		oversizedIDs = append(oversizedIDs, blockedIDs...)
		pendingIDs = pendingIDs[blockedIndex+1:]
	}
	return oversizedIDs, nil
}

// queryPageWithText is queryPage for params that request text. If the first revision exceeds the size limit, it returns
// only that revision, with its text marked as missing.
func (c *Client) queryPageWithText(ctx context.Context, pageID int64, params url.Values) (apiPage, apiResult, error) {
	page, result, err := c.queryPage(ctx, pageID, params)
	if err != nil || len(page.Revisions) > 0 || len(result.Continue) == 0 {
		return page, result, err
	}
	params = maps.Clone(params)
	params.Set("rvprop", metadataProperties)
	params.Set("rvlimit", "1")
	page, result, err = c.queryPage(ctx, pageID, params)
	for i, revision := range page.Revisions {
		page.Revisions[i] = c.markTextMissing(revision)
	}
	return page, result, err
}

// markTextMissing flags each slot of a revision that exceeds the size limit.
func (c *Client) markTextMissing(revision apiRevision) apiRevision {
	c.sizeLimitWarning.Do(func() {
		slog.Warn(fmt.Sprintf("revision %d exceeds the API result size limit of %s, so its text is missing; "+
			"raise $wgAPIMaxResultSize there, or import an export of the page",
			revision.ID, c.apiURL.Host))
	})
	revision.TextMissing = true
	for role, slot := range revision.Slots {
		slot.TextMissing = true
		revision.Slots[role] = slot
	}
	return revision
}
