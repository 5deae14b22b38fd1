package mirror

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wikiflow/wikiflow/internal/git/repo"
)

// maxNamedRevisions is how many revision IDs the reason of a rewrite lists for each kind of change.
const maxNamedRevisions = 3

// historyDiff has the IDs of the revisions that a rewrite affects, by kind of change.
type historyDiff struct {
	// inserted has the new revisions that sort before the old head. Revisions appended after it are not part of the diff.
	inserted []int64
	removed  []int64
	hidden   []int64
	unhidden []int64
	// recovered has the revisions that gain a text which was missing or blank.
	recovered []int64
	// changed has the revisions that differ in any other way.
	changed []int64
}

// diffHistories compares newLog with oldLog, which must not be empty.
func diffHistories(oldLog, newLog repo.Log) historyDiff {
	var diff historyDiff
	oldIndexByID, newIndexByID := oldLog.IndexByID(), newLog.IndexByID()
	for _, commit := range oldLog {
		if _, isKept := newIndexByID[commit.ID]; !isKept {
			diff.removed = append(diff.removed, commit.ID)
		}
	}
	oldHead := oldLog[len(oldLog)-1]
	for _, commit := range newLog {
		oldIndex, existed := oldIndexByID[commit.ID]
		if !existed {
			if commit.Compare(oldHead.Edit) < 0 {
				diff.inserted = append(diff.inserted, commit.ID)
			}
			continue
		}
		oldCommit := oldLog[oldIndex]
		switch {
		case commit.Hidden&^oldCommit.Hidden != 0:
			diff.hidden = append(diff.hidden, commit.ID)
		case oldCommit.Hidden&^commit.Hidden != 0:
			diff.unhidden = append(diff.unhidden, commit.ID)
		case hasRecoveredText(oldCommit.Revision, commit.Revision):
			diff.recovered = append(diff.recovered, commit.ID)
		case !isSameEdit(oldCommit.Edit, commit.Edit) || !slices.Equal(oldCommit.Files, commit.Files):
			diff.changed = append(diff.changed, commit.ID)
		}
	}
	return diff
}

func hasRecoveredText(oldRevision, newRevision repo.Revision) bool {
	_, isBlankReplaced := replaceBlanks(oldRevision.Files, newRevision)
	return isBlankReplaced || oldRevision.Missing && len(newRevision.Files) > len(oldRevision.Files)
}

// erasesContent reports whether the rewrite hides or removes content, as opposed to only adding it.
func (d historyDiff) erasesContent() bool {
	return len(d.hidden) > 0 || len(d.removed) > 0
}

// String returns the reason for the rewrite, such as "revision 7 hidden". The catalog stores this text.
func (d historyDiff) String() string {
	categories := []struct {
		label string
		ids   []int64
	}{
		{"hidden", d.hidden},
		{"no longer hidden", d.unhidden},
		{"removed from the page", d.removed},
		{"added behind the tip", d.inserted},
		{"with recovered text", d.recovered},
		{"changed", d.changed},
	}
	var reasons []string
	for _, category := range categories {
		if len(category.ids) > 0 {
			reasons = append(reasons, formatRevisionIDs(category.ids)+" "+category.label)
		}
	}
	return strings.Join(reasons, "; ")
}

// formatRevisionIDs returns a phrase such as "revision 7" or "revisions 1, 2, 3 and 4 more".
func formatRevisionIDs(ids []int64) string {
	var named []string
	for _, id := range ids[:min(len(ids), maxNamedRevisions)] {
		named = append(named, strconv.FormatInt(id, 10))
	}
	list := strings.Join(named, ", ")
	switch {
	case len(ids) == 1:
		return "revision " + list
	case len(ids) > maxNamedRevisions:
		return fmt.Sprintf("revisions %s and %d more", list, len(ids)-maxNamedRevisions)
	}
	return "revisions " + list
}
