package mediawiki

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// MaxBatchRevisions is the number of revisions that the API returns with text in one request, without the
	// apihighlimits right.
	MaxBatchRevisions = 50
	// maxBatchBytes is below the default of 8 MiB at which a wiki truncates its result.
	maxBatchBytes = 7 << 20
)

// Concurrency returns the maximum number of concurrent requests to the wiki.
func (c *Client) Concurrency() int { return c.policy.concurrency }

// TakeNextBatch returns the longest prefix of revisions whose texts fit in one response.
func TakeNextBatch(revisions []wiki.Revision) []wiki.Revision {
	return takeBatch(revisions, func(revision wiki.Revision) (size int) {
		for _, slot := range revision.Slots {
			size += slot.Size
		}
		return size
	})
}

// SplitIntoBatches groups revisionIDs so that the texts of each group fit in one response. sizes holds sizes in bytes
// by revision ID, and may be incomplete.
func SplitIntoBatches(revisionIDs []int64, sizes map[int64]int) (batches [][]int64) {
	for len(revisionIDs) > 0 {
		batch := takeBatch(revisionIDs, func(id int64) int { return sizes[id] })
		batches = append(batches, batch)
		revisionIDs = revisionIDs[len(batch):]
	}
	return batches
}

// takeBatch returns the longest prefix of revisions within MaxBatchRevisions and maxBatchBytes. It always includes the
// first revision.
func takeBatch[T any](revisions []T, getSize func(T) int) []T {
	totalSize := 0
	for i, revision := range revisions {
		totalSize += getSize(revision)
		if i == MaxBatchRevisions || i > 0 && totalSize > maxBatchBytes {
			return revisions[:i]
		}
	}
	return revisions
}

// FetchTexts returns the slots of the revisions in batch with their texts, by revision ID. It returns ErrHistoryChanged
// if a revision has been hidden, deleted or moved to another page since it was listed. The slots of a revision that
// exceeds the wiki's result size limit are Missing.
func (c *Client) FetchTexts(ctx context.Context, pageID int64, batch []wiki.Revision) (map[int64][]wiki.Slot, error) {
	texts := make(map[int64][]wiki.Slot, len(batch))
	ids := make([]int64, len(batch))
	for i := range batch {
		ids[i] = batch[i].ID
	}
	err := c.forEachRevision(ctx, ids, "ids|content|contentmodel", func(page apiPage, fetched apiRevision) error {
		revision := fetched.toRevision()
		if page.ID != pageID || revision.Hidden.Has(wiki.HiddenText) {
			return ErrHistoryChanged
		}
		texts[revision.ID] = revision.Slots
		return c.checkTextPresent(revision)
	})
	if err == nil && len(texts) < len(batch) {
		err = ErrHistoryChanged
	}
	return texts, err
}

// checkTextPresent returns an error if revision, which was requested with its text, has a slot with neither a text nor the Missing flag.
func (c *Client) checkTextPresent(revision wiki.Revision) error {
	if slices.ContainsFunc(revision.Slots, func(s wiki.Slot) bool { return s.Text == nil && !s.Missing }) {
		return fmt.Errorf("%s omits the text of revision %d without a reason; the configured account may lack the right to read it",
			c.apiURL.Host, revision.ID)
	}
	return nil
}

// FetchPageIDs returns the ID of the page that each of revisionIDs belongs to, by revision ID. It omits deleted revisions.
func (c *Client) FetchPageIDs(ctx context.Context, revisionIDs []int64) (map[int64]int64, error) {
	pageIDs := map[int64]int64{}
	err := c.forEachRevision(ctx, revisionIDs, "ids", func(page apiPage, revision apiRevision) error {
		pageIDs[revision.ID] = page.ID
		return nil
	})
	return pageIDs, err
}

func joinIDs(ids []int64) string {
	formatted := make([]string, len(ids))
	for i, id := range ids {
		formatted[i] = strconv.FormatInt(id, 10)
	}
	return strings.Join(formatted, "|")
}
