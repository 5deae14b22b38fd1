package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// canSyncIncrementally reports whether the service has received only edit events since the mirror's last full sync,
// and the repository is still in the state that row records.
func (s *session) canSyncIncrementally(target wiki.SyncTarget, row catalog.Mirror) bool {
	draftHead, err := s.repo.ReadRef(repo.Draft)
	if err != nil || !draftHead.IsZero() {
		return false
	}
	isFullSyncDue := !row.ReconciledAt.After(row.ReconcileRequestedAt)
	isHeadRecorded := len(s.main) > 0 && row.Head == formatHead(s.main.Head())
	return target.Submitted && !isFullSyncDue && isHeadRecorded && row.Verified && !row.IsWithheld()
}

// listNewRevisions builds the revision list of an incremental sync, which starts at the timestamp of the last commit.
// It updates target.Title. It returns a nil list if the response shows that a full sync is needed.
func (s *session) listNewRevisions(
	ctx context.Context, client *mediawiki.Client, target *wiki.SyncTarget, row catalog.Mirror,
) (_ *revisionList, err error) {
	if row.AnonymouslyReadable && client.HasLogin() {
		// A client with a login would not detect that the page has become private.
		if client, err = s.anonymousWikis.GetClient(target.API, target.Contact); err != nil {
			return nil, err
		}
	}
	since := s.main[len(s.main)-1].Time
	recent, err := client.ListRevisionsSince(ctx, target.PageID, since)
	switch {
	case isPageInaccessible(err):
		return nil, s.withholdMirror(ctx, time.Now())
	case errors.Is(err, mediawiki.ErrHistoryChanged):
		return nil, nil
	case err != nil:
		return nil, err
	}
	list := &revisionList{
		Revisions: recent.Revisions,
		Kept:      slices.IndexFunc(s.main, func(commit repo.Commit) bool { return commit.Time == since }),
	}
	if len(list.findMatchingPrefix(s.main, nil)) < len(s.main) {
		return nil, s.withholdIfHidden(ctx, list, time.Now())
	}
	target.Title = recent.Title
	return list, s.catalog.BeginSync(ctx, *target, row.AnonymouslyReadable)
}
