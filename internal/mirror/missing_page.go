package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// A page that is deleted and restored can get a new page ID. Its revisions keep their IDs, so they identify the new page
// (the successor) from the old mirror, and the old mirror (the predecessor) from the new page.

const (
	// successorSampleSize is how many revisions from each end of a history findSuccessor looks up.
	successorSampleSize = 50
	// pageDeletedDetail is stored as the Detail of a withdrawn mirror.
	pageDeletedDetail = "the page has been deleted from the wiki"
)

// isPageInaccessible reports whether err means that the page is deleted or private.
func isPageInaccessible(err error) bool {
	return errors.Is(err, mediawiki.ErrPageNotFound) || errors.Is(err, mediawiki.ErrPrivate)
}

// withdrawMirror withdraws the mirror of a page that is deleted or private, as accessErr shows, and sets progress.Withdrawn.
// If the page has been restored under a new ID, it sets progress.MovedTo and, in the service, submits that page.
func (s *session) withdrawMirror(
	ctx context.Context, client *mediawiki.Client, target wiki.SyncTarget, progress *payload.Progress, accessErr error,
) error {
	// The requests below can fail, and the mirror must not stay public until they are retried.
	if err := s.withholdMirror(ctx, progress.ListedAt); err != nil {
		return err
	}
	var err error
	if errors.Is(accessErr, mediawiki.ErrPageNotFound) {
		progress.Withdrawn = pageDeletedDetail
		progress.MovedTo, err = s.findSuccessor(ctx, client)
		if err == nil && progress.MovedTo == 0 {
			err = s.checkSuppression(ctx, client)
		}
	} else {
		progress.Withdrawn = accessErr.Error()
		err = s.checkWikiAccess(ctx, target)
	}
	if err != nil {
		return err
	}
	if target.Submitted && progress.MovedTo != 0 {
		successor := target
		successor.PageID = progress.MovedTo
		if _, err := s.catalog.Submit(ctx, catalog.Submission{SyncTarget: successor}); err != nil && !errors.Is(err, catalog.ErrBlocked) {
			return err
		}
	}
	return s.catalog.Withdraw(ctx, s.key, progress.Withdrawn, progress.ListedAt, progress.SubmissionCutoff)
}

// checkSuppression makes the mirror of a deleted page undiscoverable if the deletion is not in the public log,
// because the wiki then hides the title too.
func (s *session) checkSuppression(ctx context.Context, client *mediawiki.Client) error {
	row, err := s.catalog.GetMirror(ctx, s.key)
	if err != nil {
		return err
	}
	if row.Commits == 0 || !row.AnonymouslyReadable && !row.Published {
		return nil
	}
	isLogged, err := client.IsDeletionLogged(ctx, s.key.PageID, row.Title)
	if err != nil || isLogged {
		return err
	}
	return s.catalog.RecordSuppression(ctx, s.key)
}

// checkWikiAccess is called when the page is not anonymously readable. If the wiki rejects all anonymous requests,
// it marks the wiki as private, which also makes its other mirrors and its citations private.
func (s *session) checkWikiAccess(ctx context.Context, target wiki.SyncTarget) error {
	anonymousClient, err := s.anonymousWikis.GetClient(target.API, target.Contact)
	if err != nil {
		return err
	}
	isPrivate, err := anonymousClient.IsWikiPrivate(ctx)
	if err != nil || !isPrivate {
		return err
	}
	return s.wikiAccess.SetWikiPrivate(ctx, s.key.Wiki, true)
}

// FindMirrorOfMissingPage returns the existing mirror of the page at pageURL, if lookupErr shows that the page is deleted or private.
// If the catalog cannot be read, found is false, so the caller reports lookupErr.
func (m *Manager) FindMirrorOfMissingPage(
	ctx context.Context, pageURL mediawiki.PageURL, page wiki.Page, lookupErr error,
) (row catalog.Mirror, found bool) {
	switch {
	case errors.Is(lookupErr, mediawiki.ErrPageNotFound):
		row, err := m.catalog.FindMirrorOfPage(ctx, page)
		return row, err == nil
	case errors.Is(lookupErr, mediawiki.ErrPrivate):
		// A private wiki does not reveal its wiki ID, so search all mirrors on its host.
		candidates, _ := m.catalog.ListMirrorsOnHost(ctx, pageURL.Host())
		for _, candidate := range candidates {
			if candidate.AnonymouslyReadable && pageURL.MatchesPage(candidate.PageKey, candidate.Title) {
				return candidate, true
			}
		}
	}
	return catalog.Mirror{}, false
}

// findSuccessor returns the ID of the page that now has the mirror's revisions, or zero if there is none.
// It returns ErrOutdated if they belong to the mirror's own page again.
func (s *session) findSuccessor(ctx context.Context, client *mediawiki.Client) (int64, error) {
	var revisionIDs []int64
	for i, commit := range slices.Backward(s.main) {
		if i < successorSampleSize || i >= len(s.main)-successorSampleSize {
			revisionIDs = append(revisionIDs, commit.ID)
		}
	}
	pageIDByRevision, err := client.FetchPageIDs(ctx, revisionIDs)
	for _, id := range revisionIDs {
		pageID, found := pageIDByRevision[id]
		if !found {
			continue
		}
		if pageID == s.key.PageID {
			return 0, ErrOutdated
		}
		return pageID, nil
	}
	return 0, err
}

// adoptPredecessor takes over the repository of the page's earlier ID, if there is one. The session must have no commits.
// The adopted commits keep their hashes, so existing clones stay valid.
func (s *session) adoptPredecessor(ctx context.Context, client *mediawiki.Client, page wiki.Page, revisions []wiki.Revision) error {
	candidates, err := s.catalog.ListPredecessors(ctx, page, revisions[0].ID)
	if err != nil {
		return err
	}
	for _, candidate := range candidates {
		exists, err := client.HasPage(ctx, candidate.PageID)
		if err != nil {
			return err
		}
		// A candidate whose page still exists has only been moved, and keeps its mirror.
		if exists || len(s.main) > 0 {
			continue
		}
		if err := s.adoptRepo(ctx, candidate, revisions); err != nil {
			return err
		}
	}
	return nil
}

// adoptRepo moves the repository and the rows of predecessor to this mirror, if the repository contains any of revisions.
// Otherwise an unrelated page has taken the title, and adoptRepo withdraws predecessor.
func (s *session) adoptRepo(ctx context.Context, predecessor catalog.Mirror, revisions []wiki.Revision) error {
	old, err := s.openSessionWithMain(ctx, predecessor.PageKey)
	if err != nil {
		return err
	}
	defer old.close()
	indexByID := old.main.IndexByID()
	hasCommonRevision := slices.ContainsFunc(revisions, func(revision wiki.Revision) bool {
		_, isStored := indexByID[revision.ID]
		return isStored
	})
	if !hasCommonRevision {
		return s.catalog.Withdraw(ctx, old.key, pageDeletedDetail, time.Time{}, time.Time{})
	}
	if err := s.catalog.RecordContents(ctx, s.key, summarizeLog(old.main).toContents(), false); err != nil {
		return err
	}
	old.repo.Close()
	if err := atomicfile.Move(s.dir.GetRepoPath(old.key), s.dir.GetRepoPath(s.key)); err != nil {
		return err
	}
	adopted, err := repo.Open(s.dir.GetRepoPath(s.key), s.dir.TempDir)
	if err != nil {
		return err
	}
	s.repo.Close()
	s.repo = adopted
	s.main = old.main
	s.cacheLog(repo.Main, s.main)
	return s.catalog.TransferToPage(ctx, predecessor, s.key.PageID)
}
