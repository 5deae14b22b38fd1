package mirror

import (
	"context"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// A stored revision can lack a text in two ways. Either it is marked as missing, or it has a false blank: an empty file
// that came from an export which omitted the text without marking it as omitted.

var emptyBlob = pack.Hash(plumbing.BlobObject, nil)

// isFalseBlank reports whether blob is empty although the size or the SHA-1 of listed shows that its text is not.
func isFalseBlank(blob plumbing.Hash, listed wiki.Slot) bool {
	return blob == emptyBlob && (listed.Size > 0 || listed.SHA1 != "" && listed.SHA1 != wiki.EmptyTextSHA1)
}

// isStoredBlank reports whether stored has an empty file for slot.
func isStoredBlank(stored repo.Revision, slot wiki.Slot) bool {
	return slices.ContainsFunc(stored.Files, func(file repo.File) bool {
		return file.Blob == emptyBlob && file.Name == repo.GetFileName(slot)
	})
}

// replaceBlanks returns files with each empty file replaced by the text that other has for the same slot. It does not
// modify files.
func replaceBlanks(files []repo.File, other repo.Revision) (result []repo.File, replaced bool) {
	result = files
	for i, file := range files {
		if file.Blob != emptyBlob {
			continue
		}
		if blob, found := other.FindBlob(file.Name); found && blob != emptyBlob {
			replaced = true
			result = slices.Clone(result) // The slice may belong to a cached log.
			result[i].Blob = blob
		}
	}
	return result, replaced
}

// lacksText reports whether listed may have a text that stored lacks.
func lacksText(stored repo.Revision, listed wiki.Revision) bool {
	return slices.ContainsFunc(listed.Slots, func(slot wiki.Slot) bool {
		return stored.Missing || isStoredBlank(stored, slot) && isFalseBlank(emptyBlob, slot)
	})
}

// needsNewCommit reports whether the fetched slots would change stored, a revision that lacks a text. If the wiki
// returns what is already stored, it reports false, so that not every sync causes a rewrite.
func needsNewCommit(stored repo.Revision, fetched []wiki.Slot) bool {
	isMissing := func(slot wiki.Slot) bool { return slot.Missing }
	if stored.Missing && len(fetched) > 0 && !slices.ContainsFunc(fetched, isMissing) {
		return true
	}
	return slices.ContainsFunc(fetched, func(slot wiki.Slot) bool {
		return isStoredBlank(stored, slot) && (slot.Missing || len(slot.Text) > 0)
	})
}

// refetchMissingTexts fetches the revisions whose stored text is missing, a false blank or possibly corrupt. It sets
// list.CorruptTexts, and returns the IDs of the revisions that need a new commit.
func (s *session) refetchMissingTexts(ctx context.Context, client *mediawiki.Client, list *revisionList) (map[int64]bool, error) {
	candidates := map[int64]repo.Revision{}
	for _, commit := range s.main {
		if commit.Missing || slices.ContainsFunc(commit.Files, func(file repo.File) bool { return file.Blob == emptyBlob }) {
			candidates[commit.ID] = commit.Revision
		}
	}
	var revisionsToFetch []wiki.Revision
	for _, revision := range list.Revisions {
		if stored, found := candidates[revision.ID]; found && lacksText(stored, revision) {
			revisionsToFetch = append(revisionsToFetch, revision)
		}
	}
	if err := s.findCorruptTexts(ctx, client, list); err != nil {
		return nil, err
	}
	recovered := map[int64]bool{}
	for id := range list.CorruptTexts {
		recovered[id] = true
	}
	for len(revisionsToFetch) > 0 {
		batch := mediawiki.TakeNextBatch(revisionsToFetch)
		fetched, err := client.FetchTexts(ctx, s.key.PageID, batch)
		if err != nil {
			return nil, translateChangedError(err)
		}
		revisionsToFetch = revisionsToFetch[len(batch):]
		recoveredCount := 0
		for id, slots := range fetched {
			if needsNewCommit(candidates[id], slots) {
				recovered[id] = true
				recoveredCount++
			}
		}
		// If an entire batch was recovered, assume that the remaining texts will be too, as after the import of a stub
		// dump. Checking them here would fetch every text twice, the first time within a single activity.
		if recoveredCount == len(batch) {
			for _, revision := range revisionsToFetch {
				recovered[revision.ID] = true
			}
			break
		}
	}
	return recovered, nil
}
