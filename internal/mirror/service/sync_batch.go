package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ErrDuplicatePage is returned by [SyncBatch.SyncURL] for a page that the batch has already synced through another URL.
var ErrDuplicatePage = errors.New("the page was already synced by this command")

// SyncOptions are the options of a [SyncBatch].
type SyncOptions struct {
	// Contact overrides the contact of the configuration, unless it is empty.
	Contact string
	// KeepRedirects mirrors a redirect page itself instead of its target.
	KeepRedirects bool
	// Push pushes each mirror to the forge, even if [Service.ShouldPush] does not require it.
	Push bool
}

// SyncBatch syncs the page URLs of one command, and each page at most once. It is safe for concurrent use.
type SyncBatch struct {
	foreground *Foreground
	opts       SyncOptions

	syncedPages   sync.Map // The keys are of type wiki.PageKey.
	contactNotice sync.Once
}

// NewSyncBatch returns an empty batch. It fails if opts.Push is set and the configuration has no usable forge.
func (f *Foreground) NewSyncBatch(opts SyncOptions) (*SyncBatch, error) {
	if opts.Push {
		if f.Manager.GetForge() == nil {
			return nil, mirror.ErrNoForge
		}
		if err := f.Config.CheckForgeCredentials(); err != nil {
			return nil, err
		}
	}
	opts.Contact = strings.TrimSpace(cmp.Or(opts.Contact, f.Config.Contact))
	return &SyncBatch{foreground: f, opts: opts}, nil
}

// SyncURL creates or updates the mirror of the page at rawURL, and returns the mirror's key with the result of the sync.
func (b *SyncBatch) SyncURL(ctx context.Context, rawURL string) (wiki.PageKey, payload.Progress, error) {
	page, err := b.resolveURL(ctx, rawURL)
	if err != nil {
		return wiki.PageKey{}, payload.Progress{}, err
	}
	// The loop repeats if the wiki has moved the revisions to another page ID.
	for {
		if _, isDuplicate := b.syncedPages.LoadOrStore(page.PageKey, nil); isDuplicate {
			return page.PageKey, payload.Progress{}, ErrDuplicatePage
		}
		page.Push = page.Push || b.shouldPush(ctx, page)
		progress, err := b.foreground.RunSync(ctx, page)
		if err != nil || progress.Withdrawn == "" {
			return page.PageKey, progress, err
		}
		if progress.MovedTo == 0 {
			return page.PageKey, progress, errors.New(progress.Withdrawn + ", and its mirror is kept")
		}
		b.foreground.Notify("%s: page ID %d no longer exists; its revisions now belong to page ID %d",
			page.Title, page.PageID, progress.MovedTo)
		page.PageID = progress.MovedTo
	}
}

func (b *SyncBatch) shouldPush(ctx context.Context, page mediawiki.ResolvedPage) bool {
	if b.opts.Push {
		return true
	}
	m, err := b.foreground.catalog.GetMirror(ctx, page.PageKey)
	if err != nil {
		m = catalog.Mirror{} // The page has no mirror yet. The sync reports any other error of the store.
	}
	return b.foreground.ShouldPush(m, PushConditions{MayBePublic: !page.LoggedIn})
}

// resolveURL looks up the page at rawURL on its wiki, and returns its sync target.
func (b *SyncBatch) resolveURL(ctx context.Context, rawURL string) (mediawiki.ResolvedPage, error) {
	f := b.foreground
	pageURL, err := mediawiki.ParsePageURL(rawURL)
	if err != nil {
		return mediawiki.ResolvedPage{}, err
	}
	if mediawiki.IsLimitedByMissingContact(pageURL, b.opts.Contact) {
		b.contactNotice.Do(func() {
			f.Notify("Without your own contact address, Wikimedia allows 10 requests a minute. " +
				"For 200, give it with --contact, or as contact: in the configuration file.")
		})
	}

	page, err := f.Wikis.Resolve(ctx, pageURL, b.opts.Contact, !b.opts.KeepRedirects)
	stored, isMissingUpstream := f.Manager.FindMirrorOfMissingPage(ctx, pageURL, page.Page, err)
	switch {
	case isMissingUpstream:
		// The sync of the existing mirror finds its revisions under another page ID, or withdraws the mirror.
		page.Page = stored.Page
		page.API = cmp.Or(page.API, stored.API)
		page.Contact = b.opts.Contact
	case errors.Is(err, mediawiki.ErrBrokenRedirect):
		return page, fmt.Errorf("%w; --no-follow mirrors the redirect itself", err)
	case err != nil:
		return page, err
	}
	if page.RedirectedFrom != "" {
		f.Notify("%s redirects to %s; mirroring that page (--no-follow keeps the redirect)", page.RedirectedFrom, page.Title)
	}
	return page, nil
}

// ReadOptions are the options of [Foreground.FindReadableMirror].
type ReadOptions struct {
	// Contact overrides the contact of the configuration, unless it is empty.
	Contact string
	// ForceSync syncs the mirror even if it can be read as it is.
	ForceSync bool
	// CheckURL, if not nil, can reject a URL before it is requested.
	CheckURL func(rawURL string) error
}

// FindReadableMirror is like [Service.FindMirror], for a command that reads the mirror's history. It first syncs a mirror
// that has no commits or whose last sync failed, and creates the mirror if name is the URL of a page that has none.
func (f *Foreground) FindReadableMirror(ctx context.Context, name string, opts ReadOptions) (_ catalog.Mirror, wasSynced bool, _ error) {
	_, err := mediawiki.ParsePageURL(name)
	isURL := err == nil
	m, err := f.FindMirror(ctx, name)
	if isNewPage := isURL && IsNotFound(err); err != nil && !isNewPage {
		return catalog.Mirror{}, false, err
	}
	// After a failed sync, the mirror lacks revisions that the wiki is known to have.
	if !opts.ForceSync && m.Commits > 0 && m.State != catalog.Failed {
		return m, false, nil
	}

	rawURL := name
	if !isURL || m.Commits > 0 {
		rawURL = m.URL()
	}
	if opts.CheckURL != nil {
		if err := opts.CheckURL(rawURL); err != nil {
			return catalog.Mirror{}, false, err
		}
	}
	batch, err := f.NewSyncBatch(SyncOptions{Contact: opts.Contact})
	if err != nil {
		return catalog.Mirror{}, false, err
	}
	key, _, err := batch.SyncURL(ctx, rawURL)
	if err != nil {
		return catalog.Mirror{}, false, err
	}
	m, err = f.catalog.GetMirror(ctx, key)
	return m, true, err
}

// NotifyIfPossiblyOutdated reports when m was last compared with its wiki, unless that was within maxSyncAge.
// lastEditTime is the timestamp of its last revision. It sends no request, so it cannot know whether newer revisions exist.
func (f *Foreground) NotifyIfPossiblyOutdated(m catalog.Mirror, lastEditTime time.Time) {
	var syncStatus string
	switch {
	case m.State == catalog.Withdrawn:
		syncStatus = "the mirror is withdrawn, because " + m.Detail
	case m.ReconciledAt.IsZero():
		syncStatus = "the mirror has never completed a sync"
	case m.State == catalog.Current && time.Since(m.ReconciledAt) < maxSyncAge:
		return
	default:
		syncStatus = "the mirror's last full sync was " + humanize.Time(m.ReconciledAt)
	}
	f.Notify("%s: %s; its last revision is from %s, and --sync checks the wiki for changes",
		m.Title, syncStatus, lastEditTime.UTC().Format(time.DateOnly))
}
