package mediawiki

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"strconv"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// pageRevisionProperties is the rvprop value for a PageRevision.
const pageRevisionProperties = "ids|timestamp|user|content|contentmodel"

// PageRevision is a revision with its text, and with the current ID, title and namespace of its page.
type PageRevision struct {
	wiki.Revision
	ParentID  int64
	PageID    int64
	Title     string
	Namespace int
}

func (c *Client) toPageRevision(page apiPage, r apiRevision) (PageRevision, error) {
	converted := PageRevision{Revision: r.toRevision(), ParentID: r.ParentID, PageID: page.ID, Title: page.Title, Namespace: page.Namespace}
	return converted, c.checkTextPresent(converted.Revision)
}

// FetchPageRevisions calls visit for each of revisionIDs, which may belong to different pages.
// It omits revisions that the wiki does not return.
func (c *Client) FetchPageRevisions(ctx context.Context, revisionIDs []int64, visit func(PageRevision)) error {
	return c.forEachRevision(ctx, revisionIDs, pageRevisionProperties, func(page apiPage, r apiRevision) error {
		revision, err := c.toPageRevision(page, r)
		if err != nil {
			return err
		}
		visit(revision)
		return nil
	})
}

// HistoryRange is a time range in a page's history.
type HistoryRange struct {
	PageID int64
	// Title identifies the page if PageID is zero.
	Title string
	// From and To are inclusive Unix times. If To is zero, the range runs backward from From to the first revision.
	From, To int64
}

// backwardBatchSize is small because a caller that iterates backward usually needs only the first revision.
const backwardBatchSize = 3

func (h HistoryRange) buildParams() url.Values {
	params := url.Values{
		"prop": {"revisions"}, "rvprop": {pageRevisionProperties}, "rvslots": {"*"}, "continue": {""},
		"rvstart": {formatTimestamp(h.From)}, "rvlimit": {strconv.Itoa(backwardBatchSize)},
	}
	if h.To != 0 {
		params.Set("rvdir", "newer")
		params.Set("rvend", formatTimestamp(h.To))
		params.Set("rvlimit", strconv.Itoa(MaxBatchRevisions))
	}
	if h.PageID != 0 {
		params.Set("pageids", strconv.FormatInt(h.PageID, 10))
	} else {
		params.Set("titles", h.Title)
	}
	return params
}

// IterateRevisions yields the revisions in historyRange, and none if the page does not exist.
// It requests the next batch only when the caller has consumed the previous one.
func (c *Client) IterateRevisions(ctx context.Context, historyRange HistoryRange) iter.Seq2[PageRevision, error] {
	baseParams := historyRange.buildParams()
	return func(yield func(PageRevision, error) bool) {
		params := baseParams
		for {
			page, result, err := c.queryPageWithText(ctx, historyRange.PageID, params)
			if err != nil {
				if !errors.Is(err, ErrPageNotFound) {
					yield(PageRevision{}, err)
				}
				return
			}
			for _, r := range page.Revisions {
				if revision, err := c.toPageRevision(page, r); !yield(revision, err) || err != nil {
					return
				}
			}
			token := result.Continue["rvcontinue"]
			if token == "" {
				return
			}
			if token == params.Get("rvcontinue") {
				yield(PageRevision{}, c.newInvalidResultError(errRepeatedContinuation))
				return
			}
			params = addContinuation(baseParams, result)
		}
	}
}
