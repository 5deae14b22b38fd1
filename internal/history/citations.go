package history

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ComputeCitationDeltas returns the deltas of all edits in a page's mirror. They equal the deltas that the citation tracker
// produces for those edits.
func ComputeCitationDeltas(ctx context.Context, page wiki.Page, mirror *repo.Repo, log repo.Log) (deltas []cite.Delta, err error) {
	var before cite.Set
	err = forEachText(ctx, mirror, listMainBlobs(log), scanAsync, func(i int, getCited func() cite.Set) bool {
		edit := cite.PageChange{
			PageKey:  page.PageKey,
			Title:    page.Title,
			Cause:    cite.Edit,
			Revision: log[i].ID,
			Time:     time.Unix(log[i].Time, 0).UTC(),
			Editor:   getVisibleEditor(log[i].Edit),
		}
		after := getCited()
		deltas = append(deltas, edit.ComputeDeltas(before, after)...)
		before = after
		return true
	})
	return deltas, err
}

// scanAsync scans text in a new goroutine, so that all cores are used. The returned function waits for the result.
func scanAsync(text []byte) func() cite.Set {
	getCited := sync.OnceValue(func() cite.Set { return cite.Scan(text) })
	go getCited()
	return getCited
}

// countCitations counts the citations that each revision from ScannedCount on adds and removes, until shouldContinue
// returns false.
func (idx *Index) countCitations(ctx context.Context, mirror *repo.Repo, shouldContinue func() bool) error {
	if idx.ScannedCount == len(idx.Revisions) {
		return nil
	}
	initialCount := idx.ScannedCount
	// Start at the last text that is already scanned, to obtain the set that the next text is compared with.
	startIndex := max(idx.findTextBefore(idx.ScannedCount), 0)
	revisions := idx.Revisions[startIndex:]
	var before cite.Set
	stopped := false
	err := forEachText(ctx, mirror, idx.listBlobs()[startIndex:], scanAsync, func(i int, getCited func() cite.Set) bool {
		after := getCited()
		if startIndex+i >= initialCount && !slices.Equal(before, after) {
			revisions[i].CitationsAdded = len(after.Without(before))
			revisions[i].CitationsRemoved = len(before.Without(after))
		}
		before = after
		idx.ScannedCount = max(startIndex+i+1, initialCount)
		stopped = idx.ScannedCount > initialCount && !shouldContinue()
		return !stopped
	})
	if err == nil && !stopped {
		idx.ScannedCount = len(idx.Revisions)
	}
	return err
}
