package citations

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// IsRecheckDue reports whether at least one revision check is due.
func (t *Tracker) IsRecheckDue(ctx context.Context) (bool, error) {
	checks, err := t.Catalog.ListDueChecks(ctx, 1)
	return len(checks) > 0, err
}

// Recheck compares one batch of stored revisions with their wiki. It detects the changes that no event reports: a
// suppression on a polled wiki, the suppression of a page that is already deleted, and a wiki that has become private.
func (t *Tracker) Recheck(ctx context.Context) error {
	checks, err := t.Catalog.ListDueChecks(ctx, mediawiki.MaxBatchRevisions)
	if err != nil || len(checks) == 0 {
		return err
	}
	id := checks[0].Wiki
	ctx = coordination.WithPriority(ctx, coordination.Background)
	err = t.withSite(ctx, id, func(s site) error { return t.checkRevisions(ctx, s, checks) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		slog.Warn("cannot check the visibility of the wiki's revisions; retrying in an hour", "wiki", id, "error", err)
	}
	revisions := make([]int64, len(checks))
	for i, check := range checks {
		revisions[i] = check.Revision
	}
	return t.Catalog.RescheduleChecks(ctx, id, revisions, err == nil)
}

// recheck is the state of one call of checkRevisions.
type recheck struct {
	site
	pages map[int64]catalog.CitingPage
	// pageIDByRevision has a key for each revision to check.
	pageIDByRevision map[int64]int64
	hidden           catalog.HiddenContent
	// visibleRevisions and confirmedPages have no content that must be withheld.
	visibleRevisions []int64
	confirmedPages   []catalog.CitingPage
	// catchUps are synthetic changes that read the revisions after a page's hidden last revision. Some revisions, such
	// as that of a protection, have no event.
	catchUps []*pendingChange
}

func (t *Tracker) checkRevisions(ctx context.Context, s site, checks []catalog.RevisionCheck) error {
	r, err := t.newRecheck(ctx, s, checks)
	if err != nil {
		return err
	}
	revisions := slices.Sorted(maps.Keys(r.pageIDByRevision))
	flagsByRevision, err := s.client.FetchVisibilityFlags(ctx, revisions)
	if errors.Is(err, mediawiki.ErrPrivate) || err == nil && s.client.HasLogin() {
		_, accessErr := t.checkAnonymousAccess(ctx, s, slices.Collect(maps.Keys(r.pages)))
		err = errors.Join(err, accessErr)
	} else if err == nil {
		err = t.WikiAccess.SetWikiPrivate(ctx, s.ID, false)
	}
	if err != nil {
		return err
	}
	missingByPage := map[int64][]int64{}
	for _, revision := range revisions {
		pageID := r.pageIDByRevision[revision]
		if flags, exists := flagsByRevision[revision]; exists {
			r.checkFlags(r.pages[pageID], revision, flags)
		} else {
			missingByPage[pageID] = append(missingByPage[pageID], revision)
		}
	}
	// Apply the hidden content found so far, even if one of these requests fails.
	err = r.checkMissingRevisions(ctx, missingByPage)
	if err == nil {
		err = t.checkPerformers(ctx, r, revisions)
	}
	err = errors.Join(err, t.Catalog.ApplyHiddenContent(ctx, r.hidden))
	if err != nil {
		return err
	}
	if len(r.catchUps) > 0 {
		// If this fails for a page, it stays withheld until its next event or check.
		newBatch(t, s, r.catchUps).run(ctx)
	}
	return t.Catalog.ReleaseCitations(ctx, s.ID, r.visibleRevisions, r.confirmedPages)
}

func (t *Tracker) newRecheck(ctx context.Context, s site, checks []catalog.RevisionCheck) (*recheck, error) {
	r := &recheck{
		site:             s,
		pages:            map[int64]catalog.CitingPage{},
		pageIDByRevision: map[int64]int64{},
		hidden:           catalog.HiddenContent{Wiki: s.ID},
	}
	for _, check := range checks {
		r.pageIDByRevision[check.Revision] = check.PageID
	}
	pages, err := t.Catalog.ListCitingPages(ctx, s.ID, slices.Collect(maps.Values(r.pageIDByRevision)))
	for _, p := range pages {
		r.pages[p.PageID] = p
		// Check the page's first revision too, except on Wikimedia's wikis, which have a low rate limit and report its
		// visibility changes in events.
		if p.FirstRevision != 0 && !wiki.IsWikimedia(s.ID.Hostname()) {
			r.pageIDByRevision[p.FirstRevision] = p.PageID
		}
	}
	return r, err
}

// maxWikiClockSkew is how far a wiki's clock is assumed to be ahead at most.
const maxWikiClockSkew = 24 * time.Hour

// checkFlags records the visibility flags of a revision of p that the wiki has returned.
func (r *recheck) checkFlags(p catalog.CitingPage, revision int64, flags wiki.VisibilityFlags) {
	addHiddenRevision(&r.hidden, revision, flags, p.Title)
	if !flags.Has(wiki.HiddenText) {
		r.visibleRevisions = append(r.visibleRevisions, revision)
		r.confirmPage(p, revision)
	} else if revision == p.Last.ID && !p.Absent {
		// A time in the future selects the page's current revision.
		latest := change.Change{Kind: change.HistoryChanged, PageID: p.PageID, Titles: []string{p.Title}, Time: time.Now().Add(maxWikiClockSkew)}
		r.catchUps = append(r.catchUps, &pendingChange{Change: latest})
	}
}

// confirmPage selects p for release if it is withheld or suppressed, and revision is its last revision.
func (r *recheck) confirmPage(p catalog.CitingPage, revision int64) {
	if revision == p.Last.ID && (p.Withheld || p.Suppressed) {
		r.confirmedPages = append(r.confirmedPages, p)
	}
}

// checkMissingRevisions classifies the revisions that the wiki does not return. Only those of an ordinary deletion stay
// public. After an error, it treats the remaining missing pages as unexplained.
func (r *recheck) checkMissingRevisions(ctx context.Context, missingByPage map[int64][]int64) error {
	pageIDs := slices.Sorted(maps.Keys(missingByPage))
	existingPages, err := r.client.CheckReadAccess(ctx, pageIDs)
	for _, pageID := range pageIDs {
		if _, exists := existingPages[pageID]; exists {
			r.hidden.MissingRevisions = append(r.hidden.MissingRevisions, missingByPage[pageID]...)
			continue
		}
		if err == nil {
			err = r.checkDeletedPage(ctx, r.pages[pageID], missingByPage[pageID])
		}
		if err != nil {
			r.hidden.UnexplainedPages = append(r.hidden.UnexplainedPages, pageID)
		}
	}
	return err
}

// checkDeletedPage determines whether p, which the wiki does not return, was deleted normally, was suppressed, or is
// unexplained.
func (r *recheck) checkDeletedPage(ctx context.Context, p catalog.CitingPage, revisions []int64) error {
	title := cmp.Or(p.MovedTo, p.Title)
	flagsByRevision, err := r.client.ListDeletedRevisions(ctx, title)
	if err != nil {
		return err
	}
	explained, hasHiddenPart := true, false
	for _, revision := range revisions {
		flags, isListed := flagsByRevision[revision]
		addHiddenRevision(&r.hidden, revision, flags, p.Title) // The revision stays hidden if the page is restored.
		explained = explained && isListed
		hasHiddenPart = hasHiddenPart || flags != 0
	}
	if hasHiddenPart {
		r.hidden.SuppressedPages = append(r.hidden.SuppressedPages, p.PageID)
		return nil
	}
	if explained {
		if explained, err = r.client.IsDeletionLogged(ctx, p.PageID, title); err != nil {
			return err
		}
	}
	if !explained {
		r.hidden.UnexplainedPages = append(r.hidden.UnexplainedPages, p.PageID)
	} else if p.Absent && slices.Contains(revisions, p.Last.ID) {
		r.confirmPage(p, p.Last.ID)
	}
	return nil
}

// maxLogTimeSkew is the maximum difference between the time of an event and the time of its log entry.
const maxLogTimeSkew = 2 * time.Second

// checkPerformers finds the deletions, restorations and moves whose log entries now hide their user.
func (t *Tracker) checkPerformers(ctx context.Context, r *recheck, revisions []int64) error {
	actions, err := t.Catalog.ListLoggedActions(ctx, r.ID, revisions)
	if err != nil {
		return err
	}
	for _, action := range actions {
		entries, err := r.client.ListLogEntries(ctx, action.Time.Add(-maxLogTimeSkew), action.Time.Add(maxLogTimeSkew))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if !entry.UserHidden {
				continue
			}
			if entry.LogID == action.LogID {
				r.hidden.Performers = append(r.hidden.Performers, action.LogID)
			} else if action.LogID == 0 && (entry.LogPageID == action.PageID || entry.ActionHidden) {
				r.hidden.PerformerPages = append(r.hidden.PerformerPages, action.PageID)
			}
		}
	}
	return nil
}
