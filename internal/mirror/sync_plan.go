package mirror

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ErrOutdated is returned if the wiki or the repository has changed since a sync was planned.
// No data is lost, and the caller should plan the sync again.
var ErrOutdated = errors.New("the page's history keeps changing while it is being read")

// PlanSync lists the revisions of target and compares them with its mirror. The sync is incremental if the service has
// received only edit events since the last full sync, and full otherwise. It calls report with the number of
// revisions that are listed so far.
//
// If there are commits to write, the result has a RevisionListID and must be passed to [Manager.SyncChunk].
func (m *Manager) PlanSync(ctx context.Context, target wiki.SyncTarget, report func(listedCount int)) (payload.Progress, error) {
	if target.API == "" {
		return m.planPushOnlySync(ctx, target)
	}
	client, err := m.wikis.GetClient(target.API, target.Contact)
	if err != nil {
		return payload.Progress{}, err
	}
	// Take the lock before the revision list is requested, so that the list is newer than everything in the repository.
	s, err := m.openSessionForSync(ctx, target.PageKey)
	if err != nil {
		return payload.Progress{}, err
	}
	defer s.close()
	if err := m.catalog.AddMirror(ctx, target); err != nil {
		return payload.Progress{}, err
	}
	row, progress, err := s.initProgress(ctx, target)
	if err != nil {
		return payload.Progress{}, err
	}
	if !row.Verified && row.Remote.Head == "" {
		// A new repository on this node would make the other node delete its copy, which may have text that only an export had.
		if err := s.requireLocalCopy(); err != nil {
			return payload.Progress{}, err
		}
	}

	var list *revisionList
	if s.canSyncIncrementally(target, row) {
		list, err = s.listNewRevisions(ctx, client, &target, row)
	}
	if err == nil && list == nil {
		progress.ListedAt = time.Now().UTC()
		list, err = s.listAllRevisions(ctx, client, &target, progress.ListedAt, report)
	}
	// A page that has always required a login is not withdrawn merely because this process has none.
	if isPageInaccessible(err) && (row.AnonymouslyReadable || client.HasLogin() || errors.Is(err, mediawiki.ErrPageNotFound)) {
		err = s.withdrawMirror(ctx, client, target, &progress, err)
		return progress, err
	}
	if err != nil {
		return payload.Progress{}, err
	}
	return s.savePlan(ctx, target, list, progress)
}

// savePlan saves list for the chunks of the sync, or finishes the sync if main already matches list. It returns the updated progress.
func (s *session) savePlan(
	ctx context.Context, target wiki.SyncTarget, list *revisionList, progress payload.Progress,
) (payload.Progress, error) {
	progress.Title = target.Title
	progress.Total = list.Kept + len(list.Revisions)
	progress.Done = len(list.findMatchingPrefix(s.main, list.Recovered))
	isRewrite := progress.Done < len(s.main)
	if progress.Done == progress.Total && !isRewrite {
		err := s.finishSync(ctx, target, &progress)
		return progress, err
	}
	listID, err := s.saveRevisionList(ctx, s.key, list)
	if err != nil {
		return payload.Progress{}, err
	}
	progress.RevisionListID = listID
	// A verified mirror stays verified during a rewrite. If the rewrite erases content, withholdIfHidden has made the mirror private.
	row, err := s.catalog.GetMirror(ctx, s.key)
	if err != nil {
		return payload.Progress{}, err
	}
	err = s.recordProgress(ctx, &progress, row.Verified || !isRewrite)
	return progress, err
}

// planPushOnlySync plans the sync of an imported mirror that has no API URL, and therefore can only be pushed.
func (m *Manager) planPushOnlySync(ctx context.Context, target wiki.SyncTarget) (payload.Progress, error) {
	if err := m.verifyAndRepair(ctx, target.PageKey); err != nil {
		return payload.Progress{}, err
	}
	s, err := m.openSessionWithMain(ctx, target.PageKey)
	if err != nil {
		return payload.Progress{}, err
	}
	defer s.close()
	_, progress, err := s.initProgress(ctx, target)
	progress.Total = len(s.main)
	progress.Done = len(s.main)
	summarizeLog(s.main).copyTo(&progress)
	if err != nil {
		return progress, err
	}
	return progress, s.requireLocalCopy()
}

// initProgress returns the mirror's row and the initial progress of a sync.
// It returns catalog.ErrBlocked for a submitted sync of a blocked mirror.
func (s *session) initProgress(ctx context.Context, target wiki.SyncTarget) (catalog.Mirror, payload.Progress, error) {
	progress := payload.Progress{Title: target.Title, NodeID: s.dir.DB.NodeID}
	if target.Submitted {
		// Set the cutoff before the row is read, so that any later submission causes another sync.
		progress.SubmissionCutoff = time.Now().UTC()
	}
	row, err := s.catalog.GetMirror(ctx, s.key)
	if err == nil && row.Blocked && target.Submitted {
		err = catalog.ErrBlocked
	}
	return row, progress, err
}

// listAllRevisions verifies the repository and builds the revision list of a full sync. It updates target.Title.
func (s *session) listAllRevisions(
	ctx context.Context, client *mediawiki.Client, target *wiki.SyncTarget, listedAt time.Time, report func(int),
) (*revisionList, error) {
	if err := s.verifyOrRebuild(ctx, client, *target); err != nil {
		return nil, err
	}
	history, err := client.ListRevisions(ctx, target.PageID, s.newProgressReporter(ctx, 0, report))
	if err != nil {
		return nil, err
	}
	target.Title = history.Title
	list := &revisionList{Revisions: history.Revisions}
	hadCommits := len(s.main) > 0
	if err := s.withholdIfHidden(ctx, list, listedAt); err != nil {
		return nil, err
	}
	if err := s.beginFullSync(ctx, client, *target, history.Revisions, listedAt); err != nil {
		return nil, err
	}
	if !hadCommits {
		// beginFullSync may have found commits under an earlier page ID or on the forge.
		if err := s.withholdIfHidden(ctx, list, listedAt); err != nil {
			return nil, err
		}
	}
	if list.Recovered, err = s.refetchMissingTexts(ctx, client, list); err != nil {
		return nil, err
	}
	return list, s.confirmRemovals(ctx, client, list)
}

// beginFullSync records the start of the sync in the catalog. It then takes over any existing history of the page,
// from the mirror of an earlier page ID or from the forge.
func (s *session) beginFullSync(
	ctx context.Context, client *mediawiki.Client, target wiki.SyncTarget, revisions []wiki.Revision, listedAt time.Time,
) error {
	readable, err := s.isAnonymouslyReadable(ctx, client, target)
	if err != nil {
		return err
	}
	if err := s.recordReadability(ctx, target, readable, listedAt); err != nil {
		return err
	}
	if len(s.main) == 0 {
		if err := s.adoptPredecessor(ctx, client, target.Page, revisions); err != nil {
			return err
		}
	}
	if target.Push {
		return s.restoreFromForge(ctx)
	}
	return nil
}

// isAnonymouslyReadable reports whether the wiki serves target without a login. client has already read the page.
func (s *session) isAnonymouslyReadable(ctx context.Context, client *mediawiki.Client, target wiki.SyncTarget) (bool, error) {
	if !client.HasLogin() {
		return true, nil
	}
	anonymousClient, err := s.anonymousWikis.GetClient(target.API, target.Contact)
	if err != nil {
		return false, err
	}
	isVisible, err := anonymousClient.HasPage(ctx, target.PageID)
	if mediawiki.IsUnavailable(err) || db.IsUnavailable(err) || ctx.Err() != nil {
		return false, err
	}
	// Any other error response means that the page is not readable.
	return isVisible, nil
}

// recordReadability records the start of the sync and whether the page is anonymously readable.
// It also updates the access state of the page's wiki, which affects the wiki's other mirrors.
func (s *session) recordReadability(ctx context.Context, target wiki.SyncTarget, readable bool, listedAt time.Time) error {
	row, err := s.catalog.GetMirror(ctx, s.key)
	if err != nil {
		return err
	}
	becamePrivate := row.AnonymouslyReadable && !readable
	if becamePrivate {
		if err := s.withholdMirror(ctx, listedAt); err != nil {
			return err
		}
	}
	if err := s.catalog.BeginSync(ctx, target, readable); err != nil {
		return err
	}
	switch {
	case becamePrivate:
		return s.checkWikiAccess(ctx, target)
	case readable:
		return s.wikiAccess.SetWikiPrivate(ctx, s.key.Wiki, false)
	}
	return nil
}

// confirmRemovals queries the wiki for each stored revision that list lacks. If one still belongs to the page,
// list is incomplete and must not remove any commit, so confirmRemovals returns ErrOutdated.
func (s *session) confirmRemovals(ctx context.Context, client *mediawiki.Client, list *revisionList) error {
	unlisted := s.main.IndexByID()
	for _, revision := range list.Revisions {
		delete(unlisted, revision.ID)
	}
	pageIDByRevision, err := client.FetchPageIDs(ctx, slices.Sorted(maps.Keys(unlisted)))
	if err != nil {
		return err
	}
	for _, pageID := range pageIDByRevision {
		if pageID == s.key.PageID {
			return ErrOutdated
		}
	}
	return nil
}

// finishSync finalizes rewrites and records the result of a sync whose commits are all on main.
// It also ends the sync in the catalog, unless target.Push is set: [Manager.Push] does that then.
func (s *session) finishSync(ctx context.Context, target wiki.SyncTarget, progress *payload.Progress) error {
	rewrites, err := s.finalizeRewrites(ctx)
	if err != nil {
		return err
	}
	s.revisionListCache.Remove(progress.RevisionListID)
	progress.RevisionListID = ""
	progress.Rewrites = append(progress.Rewrites, rewrites...)
	if err := s.recordProgress(ctx, progress, true); err != nil {
		return err
	}
	if isFullSync := !progress.ListedAt.IsZero(); isFullSync {
		if err := s.catalog.RecordReconciliation(ctx, s.key, progress.ListedAt); err != nil {
			return err
		}
	}
	if err := s.resolveVisibilityChanges(ctx, progress.ListedAt); err != nil {
		return err
	}
	if target.Push {
		return nil
	}
	row, err := s.catalog.GetMirror(ctx, s.key)
	if err != nil {
		return err
	}
	var detail string
	if pushedHead := row.Remote.Head; pushedHead != "" && !s.main.Contains(plumbing.NewHash(pushedHead)) {
		detail = "its copy on a forge that is not configured here still has the history from before a rewrite"
		slog.Warn(detail+"; wikiflow mirror --push with that configuration replaces it", "title", progress.Title, "copy", row.Remote.WebURL)
	}
	return s.catalog.EndSync(ctx, s.key, catalog.Current, detail, progress.SubmissionCutoff)
}

// translateChangedError returns ErrOutdated if err is mediawiki.ErrHistoryChanged, and otherwise err.
func translateChangedError(err error) error {
	if errors.Is(err, mediawiki.ErrHistoryChanged) {
		return ErrOutdated
	}
	return err
}
