package mirror

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// MaxReplicationLag is how long after an event the wiki's API may still return the state from before it.
// If the API returns that state any later, the change is assumed to have been reverted.
const MaxReplicationLag = 5 * time.Minute

// withholdMirror makes the mirror private until a full sync that started at listedAt or later has finished.
func (s *session) withholdMirror(ctx context.Context, listedAt time.Time) error {
	return s.catalog.RecordVisibilityChanges(ctx, catalog.PendingVisibilityChange{PageKey: s.key, Revision: catalog.WholePage, ReportedAt: listedAt})
}

// withholdIfHidden calls withholdMirror if list hides or omits content that main contains.
func (s *session) withholdIfHidden(ctx context.Context, list *revisionList, listedAt time.Time) error {
	unmatchedCommits := s.main[len(list.findMatchingPrefix(s.main, nil)):]
	if len(unmatchedCommits) == 0 {
		return nil
	}
	listedFlags := make(map[int64]wiki.VisibilityFlags, len(list.Revisions))
	for _, revision := range list.Revisions {
		listedFlags[revision.ID] = revision.Hidden
	}
	for _, commit := range unmatchedCommits {
		if flags, isListed := listedFlags[commit.ID]; !isListed || flags&^commit.Hidden != 0 {
			return s.withholdMirror(ctx, listedAt)
		}
	}
	return nil
}

// resolveVisibilityChanges deletes the pending visibility changes that need no further sync. The old objects must already be pruned.
// listedAt is the start time of the full sync that produced main, or zero after an incremental sync.
func (s *session) resolveVisibilityChanges(ctx context.Context, listedAt time.Time) error {
	pending, err := s.catalog.ListPendingVisibilityChanges(ctx, s.key)
	if err != nil || len(pending) == 0 {
		return err
	}
	indexByID := s.main.IndexByID()
	lastRevision := summarizeLog(s.main).lastRevision
	var resolved []catalog.PendingVisibilityChange
	for _, change := range pending {
		var commit *repo.Commit
		if index, isStored := indexByID[change.Revision]; isStored {
			commit = &s.main[index]
		}
		if isResolved(change, commit, lastRevision, listedAt) {
			resolved = append(resolved, change)
		}
	}
	return s.catalog.ResolveVisibilityChanges(ctx, resolved)
}

// isResolved reports whether change needs no further sync. commit is the commit of change.Revision, or nil if main has none.
// lastRevision is the highest revision ID on main.
func isResolved(change catalog.PendingVisibilityChange, commit *repo.Commit, lastRevision int64, listedAt time.Time) bool {
	switch {
	case commit != nil && change.Flags != 0 && commit.Hidden&change.Flags == change.Flags:
		return true // The commit already hides everything that was reported.
	case listedAt.Before(change.ReportedAt):
		return false // No full sync has started since the report.
	case change.Flags == 0:
		return true
	case commit == nil && change.Revision != catalog.WholePage && change.Revision < lastRevision:
		return true // The page does not have the revision. Only a higher ID could still arrive from a lagging replica.
	}
	return listedAt.Sub(change.ChangedAt) > MaxReplicationLag
}
