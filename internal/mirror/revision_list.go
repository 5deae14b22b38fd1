package mirror

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// revisionList is the history that a sync must produce. It is saved in the store between chunks, so that any worker
// can write the next chunk. The encoding is gob, so the names of the exported fields are stored data.
type revisionList struct {
	// Kept is the number of commits on main that precede Revisions. It is zero in a full sync.
	Kept      int
	Revisions []wiki.Revision
	// Recovered has the IDs of the revisions that must be committed again because the wiki has a better text:
	// their stored text is missing, is a false blank, or is in CorruptTexts.
	Recovered map[int64]bool
	// CorruptTexts has the stored blobs that the wiki's texts must replace, by revision ID.
	CorruptTexts map[int64][]plumbing.Hash
}

// saveRevisionList stores and caches list under a new random ID, which it returns.
func (m *Manager) saveRevisionList(ctx context.Context, key wiki.PageKey, list *revisionList) (string, error) {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(list); err != nil {
		return "", err
	}
	id := rand.Text()
	m.revisionListCache.Add(id, list)
	return id, m.catalog.SaveRevisionList(ctx, key, id, data.Bytes())
}

// loadRevisionList returns the list with the given id. It returns ErrOutdated if the list has been deleted or replaced,
// or if another release wrote it in an incompatible format.
func (m *Manager) loadRevisionList(ctx context.Context, key wiki.PageKey, id string) (*revisionList, error) {
	if list, isCached := m.revisionListCache.Get(id); isCached && m.catalog.CheckRevisionList(ctx, key, id) == nil {
		return list, nil
	}
	data, err := m.catalog.GetRevisionList(ctx, key, id)
	if errors.Is(err, db.ErrNotFound) {
		return nil, ErrOutdated
	}
	if err != nil {
		return nil, err
	}
	list := &revisionList{}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(list); err != nil {
		return nil, ErrOutdated
	}
	m.revisionListCache.Add(id, list)
	return list, nil
}

// findMatchingPrefix returns the longest prefix of log that matches the list and contains no revision in excludedIDs.
func (l *revisionList) findMatchingPrefix(log repo.Log, excludedIDs map[int64]bool) repo.Log {
	for i, commit := range log[min(l.Kept, len(log)):] {
		if i == len(l.Revisions) || excludedIDs[commit.ID] || !matchesListedRevision(commit.Revision, l.Revisions[i]) {
			return log[:l.Kept+i]
		}
	}
	return log
}

// matchesListedRevision reports whether stored has the metadata and the slots of listed. It does not compare texts.
func matchesListedRevision(stored repo.Revision, listed wiki.Revision) bool {
	switch {
	case !isSameEdit(stored.Edit, repo.Revision{Edit: listed.Edit}.Canonicalize().Edit):
		return false
	case stored.Missing:
		return true // A revision list does not show whether a missing text is available again.
	case len(listed.Slots) == 0:
		return true // The text is hidden in both, or the wiki has lost a text that the mirror keeps.
	case len(stored.Files) != len(listed.Slots):
		return false
	}
	for _, slot := range listed.Slots {
		name := repo.GetFileName(slot)
		if !slices.ContainsFunc(stored.Files, func(file repo.File) bool { return file.Name == name }) {
			return false
		}
	}
	return true
}

// isSameEdit compares a and b except for User, so that renaming a user does not rewrite every page that they have edited.
func isSameEdit(a, b wiki.Edit) bool {
	a.User = b.User
	return a == b
}
