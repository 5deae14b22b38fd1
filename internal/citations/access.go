package citations

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// checkAnonymousAccess returns which of pageIDs an anonymous client can read, and stores the result.
func (t *Tracker) checkAnonymousAccess(ctx context.Context, s site, pageIDs []int64) (map[int64]bool, error) {
	if len(pageIDs) == 0 {
		return nil, nil
	}
	anonymous, err := t.anonymousPool.GetClient(s.client.APIURL(), t.Config.Contact)
	if err != nil {
		return nil, err
	}
	readable, err := anonymous.CheckReadAccess(ctx, pageIDs)
	if errors.Is(err, mediawiki.ErrPrivate) {
		return nil, t.WikiAccess.SetWikiPrivate(ctx, s.ID, true)
	}
	if err != nil {
		return nil, err
	}
	hidden := catalog.HiddenContent{Wiki: s.ID}
	var readableIDs []int64
	for pageID, isReadable := range readable {
		if isReadable {
			readableIDs = append(readableIDs, pageID)
		} else {
			hidden.PrivatePages = append(hidden.PrivatePages, pageID)
		}
	}
	// Update the pages before the wiki, so that a private page is never public between the two writes.
	err = errors.Join(t.Catalog.ApplyHiddenContent(ctx, hidden), t.Catalog.MarkPagesReadable(ctx, s.ID, readableIDs))
	if err != nil {
		return nil, err
	}
	return readable, t.WikiAccess.SetWikiPrivate(ctx, s.ID, false)
}

// updateWikiAccess sends an anonymous request to the wiki if the results of changes contradict its stored access state.
func (t *Tracker) updateWikiAccess(ctx context.Context, s site, changes []*pendingChange) {
	if s.client.HasLogin() || len(changes) == 0 {
		return // With a login, batch.loadPages has already called checkAnonymousAccess.
	}
	rejected := slices.ContainsFunc(changes, func(pending *pendingChange) bool { return errors.Is(pending.err, mediawiki.ErrPrivate) })
	err := t.callWithBreaker(s.url, func() error {
		private, err := t.WikiAccess.IsWikiPrivate(ctx, s.ID)
		if err != nil || private == rejected {
			return err
		}
		return t.queryWikiAccess(ctx, s)
	})
	if err != nil && !isUnavailable(err) {
		slog.Warn("cannot record whether the wiki is private; retrying at its next event or check", "wiki", s.ID, "error", err)
	}
}

// queryWikiAccess stores whether the wiki rejects an anonymous request.
func (t *Tracker) queryWikiAccess(ctx context.Context, s site) error {
	anonymous, err := t.anonymousPool.GetClient(s.client.APIURL(), t.Config.Contact)
	if err != nil {
		return err
	}
	private, err := anonymous.IsWikiPrivate(ctx)
	if err != nil {
		return err
	}
	return t.WikiAccess.SetWikiPrivate(ctx, s.ID, private)
}

// withSite calls requests with the configured wiki that has id. It does not call requests if there is no such wiki.
func (t *Tracker) withSite(ctx context.Context, id wiki.ID, requests func(site) error) error {
	var openErr error
	for _, wikiURL := range t.listWikiURLs(id.Hostname()) {
		s, err := t.openSite(ctx, wikiURL)
		if err != nil {
			openErr = errors.Join(openErr, err)
			continue
		}
		if s.ID == id {
			return t.callWithBreaker(wikiURL, func() error { return requests(s) })
		}
	}
	// A private wiki does not reveal its ID. No public wiki on the host has id, so assume that the private one does.
	if errors.Is(openErr, mediawiki.ErrPrivate) {
		return errors.Join(openErr, t.WikiAccess.SetWikiPrivate(ctx, id, true))
	}
	return openErr
}
