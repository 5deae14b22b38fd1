package mirror

import (
	"context"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/pack"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// A stored text whose SHA-1 differs from the wiki's is not necessarily corrupt, because a wiki normalizes the texts
// that it exports. It counts as corrupt only if another text for the same revision does match the wiki's SHA-1.

// isCorrection reports whether text must replace the blob stored: the two differ, and text matches sha1, the wiki's
// hash.
func isCorrection(stored plumbing.Hash, text []byte, sha1 string) bool {
	// Some old revisions have the SHA-1 of the empty text although their text is not empty, so an empty text never
	// replaces one.
	return len(text) > 0 && sha1 != "" && pack.Hash(plumbing.BlobObject, text) != stored && dump.MatchesSHA1(text, sha1)
}

// blobChecksum pairs a blob with the SHA-1 that the wiki lists for its text.
type blobChecksum struct {
	blob plumbing.Hash
	sha1 string
}

// findCorruptTexts sets list.CorruptTexts. It has to read every stored text, so it skips a mirror that is already
// verified.
func (s *session) findCorruptTexts(ctx context.Context, client *mediawiki.Client, list *revisionList) error {
	if len(s.main) == 0 {
		return nil
	}
	if row, err := s.catalog.GetMirror(ctx, s.key); err != nil || row.Verified {
		return err
	}
	texts := list.buildTextIndex(s.main)
	mismatches, err := s.listHashMismatches(ctx, texts, list.Revisions)
	if err != nil {
		return err
	}
	list.CorruptTexts = map[int64][]plumbing.Hash{}
	for len(mismatches) > 0 {
		batch := mediawiki.TakeNextBatch(mismatches)
		fetched, err := client.FetchTexts(ctx, s.key.PageID, batch)
		if err != nil {
			return translateChangedError(err)
		}
		mismatches = mismatches[len(batch):]
		for _, revision := range batch {
			for _, slot := range revision.Slots {
				blob, isStored := texts.findOwnBlob(revision, slot)
				isCorrectText := func(other wiki.Slot) bool {
					return other.Role == slot.Role && isCorrection(blob, other.Text, slot.SHA1)
				}
				if isStored && slices.ContainsFunc(fetched[revision.ID], isCorrectText) {
					list.CorruptTexts[revision.ID] = append(list.CorruptTexts[revision.ID], blob)
				}
			}
		}
	}
	return nil
}

// listHashMismatches returns the elements of revisions that have a stored text whose SHA-1 differs from the listed one.
func (s *session) listHashMismatches(ctx context.Context, texts textIndex, revisions []wiki.Revision) ([]wiki.Revision, error) {
	var mismatches []wiki.Revision
	verified := map[blobChecksum]bool{}
	for _, revision := range revisions {
		for _, slot := range revision.Slots {
			blob, isStored := texts.findOwnBlob(revision, slot)
			checksum := blobChecksum{blob: blob, sha1: slot.SHA1}
			if !isStored || slot.SHA1 == "" || slot.SHA1 == wiki.EmptyTextSHA1 || verified[checksum] {
				continue
			}
			text, err := s.repo.Load(blob)
			if err != nil {
				return nil, err
			}
			if !dump.MatchesSHA1(text, slot.SHA1) {
				mismatches = append(mismatches, revision)
				break
			}
			verified[checksum] = true
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return mismatches, nil
}

// correctTexts returns stored with each corrupt text replaced by the corresponding text of exported.
func (p *pageImport) correctTexts(stored repo.Revision, exported dump.Revision) (_ repo.Revision, isCorrected bool, err error) {
	if stored.Time != max(exported.Time, 0) {
		return stored, false, nil // A reinstalled wiki has reused the revision ID for another edit.
	}
	for i, slot := range exported.Slots {
		name := repo.GetFileName(slot)
		index := slices.IndexFunc(stored.Files, func(file repo.File) bool { return file.Name == name })
		if index < 0 || !isCorrection(stored.Files[index].Blob, slot.Text, exported.SHA1s[i]) {
			continue
		}
		isCorrected = true
		stored.Files = slices.Clone(stored.Files) // The slice may belong to a cached log.
		if stored.Files[index], err = p.addText(name, slot.Text); err != nil {
			return stored, false, err
		}
	}
	return stored, isCorrected, nil
}
