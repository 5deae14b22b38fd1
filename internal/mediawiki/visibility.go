package mediawiki

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// IsWikiPrivate reports whether the wiki rejects all of this client's reads, and not only those of some pages.
func (c *Client) IsWikiPrivate(ctx context.Context) (bool, error) {
	_, err := c.query(ctx, url.Values{"meta": {"siteinfo"}})
	if errors.Is(err, ErrPrivate) {
		return true, nil
	}
	return false, err
}

// IsDeletionLogged reports whether the public deletion log explains why a page is missing.
// It does not if the page was suppressed, or if the log entry's title is hidden.
func (c *Client) IsDeletionLogged(ctx context.Context, pageID int64, title string) (bool, error) {
	result, err := c.queryDeletionLog(ctx, title, "ids|title|type")
	if err != nil {
		return false, err
	}
	// The newest entry comes first. A page that was restored after its last logged deletion has been suppressed since.
	for _, entry := range result.Query.LogEvents {
		if entry.LogPageID != pageID || entry.ActionHidden {
			continue
		}
		if strings.HasPrefix(entry.Action, "delete") || entry.Action == "restore" {
			return entry.Action != "restore", nil
		}
	}
	return false, nil
}

// FindDeletedPageID returns the ID that the page title had when the log entry logID deleted it, or zero if the entry is not visible.
func (c *Client) FindDeletedPageID(ctx context.Context, title string, logID int64) (int64, error) {
	result, err := c.queryDeletionLog(ctx, title, "ids|title")
	if err != nil {
		return 0, err
	}
	for _, entry := range result.Query.LogEvents {
		if entry.LogID == logID {
			return entry.LogPageID, nil
		}
	}
	return 0, nil
}

func (c *Client) queryDeletionLog(ctx context.Context, title, properties string) (apiResult, error) {
	return c.query(ctx, url.Values{
		"list": {string(LogEvents)}, "letype": {"delete"}, "letitle": {title}, "leprop": {properties}, "lelimit": {"max"},
	})
}

// FetchVisibilityFlags returns the visibility flags of revisionIDs, by revision ID. It omits deleted revisions.
func (c *Client) FetchVisibilityFlags(ctx context.Context, revisionIDs []int64) (map[int64]wiki.VisibilityFlags, error) {
	flags := map[int64]wiki.VisibilityFlags{}
	err := c.forEachRevision(ctx, revisionIDs, metadataProperties, func(_ apiPage, revision apiRevision) error {
		flags[revision.ID] = revision.toRevision().Hidden
		return nil
	})
	return flags, err
}

// CheckReadAccess reports, by page ID, whether the client may read each of pageIDs. It omits pages that do not exist.
func (c *Client) CheckReadAccess(ctx context.Context, pageIDs []int64) (map[int64]bool, error) {
	isReadable := map[int64]bool{}
	for batch := range slices.Chunk(pageIDs, MaxBatchRevisions) {
		result, err := c.query(ctx, url.Values{"pageids": {joinIDs(batch)}, "prop": {"info"}, "intestactions": {"read"}})
		if err != nil {
			return nil, err
		}
		for _, page := range result.Query.Pages {
			if !page.Missing {
				isReadable[page.ID] = !page.isReadDenied()
			}
		}
	}
	return isReadable, nil
}

// ListDeletedRevisions returns the visibility flags of the deleted revisions of title, by revision ID. The result is
// empty before MediaWiki 1.35, which lists them only to administrators.
func (c *Client) ListDeletedRevisions(ctx context.Context, title string) (map[int64]wiki.VisibilityFlags, error) {
	flags := map[int64]wiki.VisibilityFlags{}
	params := url.Values{
		"titles": {title}, "prop": {"deletedrevisions"}, "drvprop": {"ids|user|sha1"}, "drvlimit": {"max"}, "continue": {""},
	}
	err := c.queryAll(ctx, params, func(result apiResult) {
		for _, page := range result.Query.Pages {
			for _, revision := range page.DeletedRevisions {
				flags[revision.ID] = revision.toRevision().Hidden
			}
		}
	})
	if hasAPIErrorCode(err, "permissiondenied", "drvpermissiondenied") {
		return flags, nil
	}
	return flags, err
}

// ListLogEntries returns the public log entries from start to end, inclusive, oldest first.
func (c *Client) ListLogEntries(ctx context.Context, start, end time.Time) (entries []Change, err error) {
	params := url.Values{
		"list": {string(LogEvents)}, "leprop": {"ids|title|type|user|timestamp"}, "lelimit": {"max"}, "continue": {""},
		"ledir": {"newer"}, "lestart": {formatTimestamp(start.Unix())}, "leend": {formatTimestamp(end.Unix())},
	}
	err = c.queryAll(ctx, params, func(result apiResult) { entries = append(entries, result.Query.LogEvents...) })
	return entries, err
}
