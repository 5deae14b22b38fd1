package mirror

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// textID identifies a text by the metadata in a revision list. Slots with equal IDs need only one download.
type textID struct {
	sha1 string
	// size is needed because some old revisions have the SHA-1 of the empty text although their text is not empty.
	size  int
	model string
}

// getTextID returns the ID of the text of slot. The ID is valid only if hasSHA1 is set.
func getTextID(slot wiki.Slot) (id textID, hasSHA1 bool) {
	return textID{sha1: slot.SHA1, size: slot.Size, model: slot.Model}, slot.SHA1 != ""
}

// textIndex maps the slots of listed revisions to the blobs that are already stored, so that each text is fetched once.
type textIndex struct {
	// storedRevisions has the stored revisions that have text, by revision ID.
	storedRevisions map[int64]repo.Revision
	blobByTextID    map[textID]plumbing.Hash
	// corruptBlobs has the blobs that must not be reused, by revision ID.
	corruptBlobs map[int64][]plumbing.Hash
}

// buildTextIndex joins the list, which has the SHA-1 of each text, with logs, which have its blob.
func (l *revisionList) buildTextIndex(logs ...repo.Log) textIndex {
	index := textIndex{storedRevisions: map[int64]repo.Revision{}, blobByTextID: map[textID]plumbing.Hash{}, corruptBlobs: l.CorruptTexts}
	for _, log := range logs {
		for _, commit := range log {
			if len(commit.Files) > 0 {
				index.storedRevisions[commit.ID] = commit.Revision
			}
		}
	}
	for _, listed := range l.Revisions {
		for _, slot := range listed.Slots {
			if blob, found := index.findOwnBlob(listed, slot); found {
				index.addBlob(slot, blob)
			}
		}
	}
	return index
}

// getStoredRevision returns the stored revision with the ID and the timestamp of listed, or the zero value.
// It compares the timestamp because a reinstalled wiki reuses revision IDs for other edits.
func (t textIndex) getStoredRevision(listed wiki.Revision) repo.Revision {
	if stored := t.storedRevisions[listed.ID]; stored.Time == max(listed.Time, 0) {
		return stored
	}
	return repo.Revision{}
}

// findOwnBlob returns the blob that the commit of listed has for slot, unless that blob is corrupt or a false blank.
func (t textIndex) findOwnBlob(listed wiki.Revision, slot wiki.Slot) (plumbing.Hash, bool) {
	blob, found := t.getStoredRevision(listed).FindBlob(repo.GetFileName(slot))
	return blob, found && !isFalseBlank(blob, slot) && !slices.Contains(t.corruptBlobs[listed.ID], blob)
}

// findBlob returns a stored blob with the text of slot, from the commit of listed or from any revision with the same textID.
func (t textIndex) findBlob(listed wiki.Revision, slot wiki.Slot) (plumbing.Hash, bool) {
	if blob, found := t.findOwnBlob(listed, slot); found {
		return blob, true
	}
	id, _ := getTextID(slot)
	blob, found := t.blobByTextID[id]
	return blob, found
}

// addBlob records that blob contains the text of slot.
func (t textIndex) addBlob(slot wiki.Slot, blob plumbing.Hash) {
	if id, hasSHA1 := getTextID(slot); hasSHA1 && !isFalseBlank(blob, slot) {
		t.blobByTextID[id] = blob
	}
}

// selectRevisionsToFetch returns the revisions that have a text which is neither stored nor part of an earlier selected revision.
func (t textIndex) selectRevisionsToFetch(revisions []wiki.Revision) []wiki.Revision {
	var selected []wiki.Revision
	isSelectedText := map[textID]bool{}
	for _, revision := range revisions {
		needsFetch := false
		for _, slot := range revision.Slots {
			id, hasSHA1 := getTextID(slot)
			if _, isStored := t.findBlob(revision, slot); !isStored && !isSelectedText[id] {
				needsFetch = true
				isSelectedText[id] = hasSHA1
			}
		}
		if needsFetch {
			selected = append(selected, revision)
		}
	}
	return selected
}
