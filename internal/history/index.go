// Package history answers queries about a page's revisions from its repository: who wrote each word, what an edit
// changed, when a phrase appeared and disappeared, and which works were cited.
//
// Start with [Indexer], which builds and caches the [Index] that a [History] reads.
package history

import (
	"context"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history/blame"
	"github.com/wikiflow/wikiflow/internal/history/words"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// maxRevertedEdits is the maximum number of edits that a revert undoes, as in MediaWiki. Restoring an older text is not
// a revert.
const maxRevertedEdits = 15

// Index is the result of one pass over a repository's commits. It is extended incrementally, and depends only on those
// commits.
type Index struct {
	Revisions []Revision
	OriginLog blame.OriginLog
	// ScannedCount is the number of revisions whose citations are counted. Counting is optional, because it is the
	// slowest part of indexing and only the service needs it.
	ScannedCount int
}

// Revision is the index entry of one commit.
type Revision struct {
	wiki.Edit
	Commit hash
	// Blob is zero if the text is hidden or missing. Size and the counts are then zero too.
	Blob hash
	Size int
	blame.WordCounts
	CitationsAdded, CitationsRemoved int
	// Restores is the ID of the revision that this revision reverts to, or zero. The revisions between the two have
	// Reverted set.
	Restores int64
	Reverted bool
}

// hash is a plumbing.Hash that gob encodes as one byte string instead of twenty integers.
type hash plumbing.Hash

func (h hash) MarshalBinary() ([]byte, error)     { return h[:], nil }
func (h *hash) UnmarshalBinary(data []byte) error { copy(h[:], data); return nil }

func (r Revision) hasText() bool { return r.Blob != hash{} }

// Head returns the last indexed commit, or the zero hash.
func (idx *Index) Head() plumbing.Hash {
	if len(idx.Revisions) == 0 {
		return plumbing.ZeroHash
	}
	return plumbing.Hash(idx.Revisions[len(idx.Revisions)-1].Commit)
}

func (idx *Index) listBlobs() []plumbing.Hash {
	blobs := make([]plumbing.Hash, len(idx.Revisions))
	for i := range idx.Revisions {
		blobs[i] = plumbing.Hash(idx.Revisions[i].Blob)
	}
	return blobs
}

// findTextBefore returns the index of the last revision before end that has a text, or -1.
func (idx *Index) findTextBefore(end int) int {
	i := end - 1
	for i >= 0 && !idx.Revisions[i].hasText() {
		i--
	}
	return i
}

// loadText returns the text of the revision at revisionIndex, or nil if revisionIndex is negative.
func (idx *Index) loadText(mirror *repo.Repo, revisionIndex int) ([]byte, error) {
	if revisionIndex < 0 {
		return nil, nil
	}
	return mirror.Load(plumbing.Hash(idx.Revisions[revisionIndex].Blob))
}

// traceCommits appends the commits of log to the index and traces their words, until shouldContinue returns false.
func (idx *Index) traceCommits(
	ctx context.Context, mirror *repo.Repo, tracer *blame.Tracer, log repo.Log, shouldContinue func() bool,
) error {
	splitter := words.NewSplitter()
	lastText, err := idx.loadText(mirror, idx.findTextBefore(len(idx.Revisions)))
	if err != nil {
		return err
	}
	tracer.Resume(idx.OriginLog, splitter.Append(nil, lastText))
	lastIndexByBlob := make(map[hash]int, len(idx.Revisions)+len(log))
	for i := range idx.Revisions {
		lastIndexByBlob[idx.Revisions[i].Blob] = i
	}
	initialCount := len(idx.Revisions)
	// skipTo appends the commits before log[end] that forEachText has skipped because they have no text.
	skipTo := func(end int) {
		for _, commit := range log[len(idx.Revisions)-initialCount : end] {
			tracer.Skip()
			idx.Revisions = append(idx.Revisions, Revision{Edit: commit.Edit, Commit: hash(commit.Hash)})
		}
	}
	type splitText struct {
		size  int
		words []words.Word
	}
	var buffer []words.Word
	split := func(text []byte) splitText {
		buffer = splitter.Append(buffer[:0], text)
		return splitText{len(text), append([]words.Word(nil), buffer...)}
	}
	stopped := false
	err = forEachText(ctx, mirror, listMainBlobs(log), split, func(i int, text splitText) bool {
		skipTo(i)
		revision := Revision{Edit: log[i].Edit, Commit: hash(log[i].Hash), Blob: hash(log[i].GetMainBlob()), Size: text.size}
		duplicateIndex, isDuplicate := lastIndexByBlob[revision.Blob]
		if !isDuplicate {
			duplicateIndex = -1
		} else if text.size > 0 { // Blanking a page a second time is not a revert.
			revision.Restores = idx.markReverted(duplicateIndex)
		}
		revision.WordCounts = tracer.Add(text.words, duplicateIndex)
		lastIndexByBlob[revision.Blob] = len(idx.Revisions)
		idx.Revisions = append(idx.Revisions, revision)
		stopped = !shouldContinue()
		return !stopped
	})
	if err == nil && !stopped {
		skipTo(len(log))
	}
	idx.OriginLog = tracer.OriginLog
	return err
}

// markReverted marks the revisions after restoredIndex as reverted, and returns the ID of the restored revision. If
// restoring it is not a revert, markReverted changes nothing and returns zero.
func (idx *Index) markReverted(restoredIndex int) int64 {
	undone := idx.Revisions[restoredIndex+1:]
	if len(undone) == 0 || len(undone) > maxRevertedEdits {
		return 0
	}
	for i := range undone {
		undone[i].Reverted = true
	}
	return idx.Revisions[restoredIndex].ID
}
