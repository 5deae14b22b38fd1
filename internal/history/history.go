package history

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history/words"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// These errors are returned for a revision whose text cannot be read.
var (
	ErrNoRevision = errors.New("the page has no such revision")
	ErrNoText     = errors.New("its text is hidden or missing")
)

// minHashPrefixLength is the minimum length of an abbreviated commit hash.
const minHashPrefixLength = 7

// History answers queries about a repository from its index. It is not safe for concurrent use.
type History struct {
	index *Index
	repo  *repo.Repo
}

// Close closes the repository.
func (h *History) Close() { h.repo.Close() }

// Attribution identifies a revision, its time and its editor.
type Attribution struct {
	Revision int64     `json:"revision"`
	Time     time.Time `json:"time"`
	// Editor is empty if the name is hidden.
	Editor string `json:"editor"`
	// Uncertain is set if the text of the previous revision is unknown, so that revision may have made the change.
	Uncertain bool `json:"uncertain,omitzero"`
}

func newAttribution(edit wiki.Edit) Attribution {
	return Attribution{Revision: edit.ID, Time: time.Unix(edit.Time, 0).UTC(), Editor: getVisibleEditor(edit)}
}

func getVisibleEditor(edit wiki.Edit) string {
	if edit.Hidden.Has(wiki.HiddenUser) {
		return ""
	}
	return edit.User
}

func (idx *Index) getAttribution(revisionIndex int) Attribution {
	attribution := newAttribution(idx.Revisions[revisionIndex].Edit)
	attribution.Uncertain = revisionIndex > 0 && !idx.Revisions[revisionIndex-1].hasText()
	return attribution
}

// Edit describes one revision in query results.
type Edit struct {
	Attribution
	Commit  string `json:"commit"`
	Summary string `json:"summary"`
	Minor   bool   `json:"minor"`
	HasText bool   `json:"has_text"`
	// Size is in bytes.
	Size             int   `json:"size"`
	WordsAdded       int   `json:"words_added"`
	WordsRemoved     int   `json:"words_removed"`
	CitationsAdded   int   `json:"citations_added,omitzero"`
	CitationsRemoved int   `json:"citations_removed,omitzero"`
	Restores         int64 `json:"restores,omitzero"`
	Reverted         bool  `json:"reverted,omitzero"`
}

func (idx *Index) describeEdit(revisionIndex int) Edit {
	r := idx.Revisions[revisionIndex]
	return Edit{
		Attribution:      idx.getAttribution(revisionIndex),
		Commit:           plumbing.Hash(r.Commit).String(),
		Summary:          r.Comment,
		Minor:            r.Minor,
		HasText:          r.hasText(),
		Size:             r.Size,
		WordsAdded:       r.WordsAdded,
		WordsRemoved:     r.WordsRemoved,
		CitationsAdded:   r.CitationsAdded,
		CitationsRemoved: r.CitationsRemoved,
		Restores:         r.Restores,
		Reverted:         r.Reverted,
	}
}

// findRevisionWithText returns the index of the revision whose ID or commit hash prefix is name, or ErrNoText if it has no text.
// An empty name selects the last revision that has a text.
func (idx *Index) findRevisionWithText(name string) (revisionIndex int, err error) {
	if name == "" {
		revisionIndex = idx.findTextBefore(len(idx.Revisions))
		if revisionIndex < 0 {
			return revisionIndex, fmt.Errorf("revision %d: %w", idx.Revisions[len(idx.Revisions)-1].ID, ErrNoText)
		}
		return revisionIndex, nil
	}
	id, _ := strconv.ParseInt(name, 10, 64) // A name that is not a number yields zero, which matches no revision.
	revisionIndex = slices.IndexFunc(idx.Revisions, func(r Revision) bool { return r.ID == id })
	if revisionIndex < 0 && len(name) >= minHashPrefixLength {
		revisionIndex = slices.IndexFunc(idx.Revisions, func(r Revision) bool {
			return strings.HasPrefix(plumbing.Hash(r.Commit).String(), strings.ToLower(name))
		})
	}
	if revisionIndex < 0 {
		return revisionIndex, fmt.Errorf("%w: %.50q; specify a revision ID, or at least %d characters of a commit hash",
			ErrNoRevision, name, minHashPrefixLength)
	}
	if !idx.Revisions[revisionIndex].hasText() {
		return revisionIndex, fmt.Errorf("revision %d: %w", idx.Revisions[revisionIndex].ID, ErrNoText)
	}
	return revisionIndex, nil
}

// Filter selects revisions. The zero value selects all.
type Filter struct {
	Editor string
	Before time.Time
}

// ListEdits returns up to limit of the revisions that match filter, newest first and starting at offset. total counts all
// matches.
func (h *History) ListEdits(filter Filter, offset, limit int) (edits []Edit, total int) {
	edits = []Edit{}
	names := wiki.ListSpellings(filter.Editor)
	for revisionIndex, r := range slices.Backward(h.index.Revisions) {
		matchesEditor := filter.Editor == "" || slices.Contains(names, getVisibleEditor(r.Edit))
		matchesTime := filter.Before.IsZero() || r.Time < filter.Before.Unix()
		if !matchesEditor || !matchesTime {
			continue
		}
		total++
		if total > offset && len(edits) < limit {
			edits = append(edits, h.index.describeEdit(revisionIndex))
		}
	}
	return edits, total
}

// Diff is the difference between two revisions.
type Diff struct {
	// From is nil if To is the first revision that has a text.
	From *Edit `json:"from,omitzero"`
	To   Edit  `json:"to"`
	// Next is the ID of the first revision after To that has a text, or zero.
	Next    int64          `json:"next,omitzero"`
	Changes []words.Change `json:"changes"`
}

// Diff compares the revisions from and to. An empty to selects the last revision that has a text, and an empty from
// selects the one before to.
func (h *History) Diff(from, to string) (diff Diff, err error) {
	idx := h.index
	toIndex, err := idx.findRevisionWithText(to)
	if err != nil {
		return diff, err
	}
	fromIndex := idx.findTextBefore(toIndex)
	if from != "" {
		if fromIndex, err = idx.findRevisionWithText(from); err != nil {
			return diff, err
		}
	}
	diff.To = idx.describeEdit(toIndex)
	if fromIndex >= 0 {
		diff.From = new(idx.describeEdit(fromIndex))
	}
	if i := slices.IndexFunc(idx.Revisions[toIndex+1:], Revision.hasText); i >= 0 {
		diff.Next = idx.Revisions[toIndex+1+i].ID
	}
	oldText, err := idx.loadText(h.repo, fromIndex)
	if err != nil {
		return diff, err
	}
	newText, err := idx.loadText(h.repo, toIndex)
	if err != nil {
		return diff, err
	}
	diff.Changes = words.Diff(oldText, newText)
	return diff, nil
}
