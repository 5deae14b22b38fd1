package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// maxConcurrentPages is the number of pages that an import writes concurrently. Small pages mostly wait for disk I/O.
const maxConcurrentPages = 8

var errPageAfterFooter = errors.New("the page comes after </mediawiki> and has no <siteinfo> of its own, " +
	"so it may be from another wiki; to import it, pass the URL of its wiki's main page with --wiki")

// ImportOptions configures [Manager.Import].
type ImportOptions struct {
	// Titles selects the pages to import. If it is empty, all pages are imported.
	Titles []string
	// License is the URL of the wiki's license. It is written into new repositories.
	License string
	// MainPageURL is the URL of the wiki's main page. It overrides the <base> element of the export.
	MainPageURL string
	// OnPageSkipped, if not nil, is called with the title of each <page> element that Titles excludes.
	// It runs on the goroutine that called Import.
	OnPageSkipped func(title string)
}

// applyTitleFilter reports whether Titles selects title, and calls OnPageSkipped if it does not.
func (o ImportOptions) applyTitleFilter(title string) bool {
	if len(o.Titles) == 0 || slices.ContainsFunc(o.Titles, func(selected string) bool { return wiki.IsSameTitle(selected, title) }) {
		return true
	}
	if o.OnPageSkipped != nil {
		o.OnPageSkipped(title)
	}
	return false
}

// ImportResult is the result for one page of an export, or for a part of the export that was skipped.
type ImportResult struct {
	wiki.PageKey
	payload.Progress
	// PossiblyHiddenCount counts the revisions whose text is in the mirror and may be hidden on the wiki. If it is not zero,
	// the import has made the mirror private.
	PossiblyHiddenCount int
	// Err is set if nothing was stored. Only Title is valid then, and it may be empty.
	Err error
}

// Import merges the pages of export into their mirrors. It calls report for each page, possibly concurrently, and may
// call it more than once for a page that occurs more than once.
//
// An error that affects only one page is passed to report. Import itself returns an error if the export cannot be read
// further or the data directory cannot be written. Every page that was reported before then is completely stored.
func (m *Manager) Import(ctx context.Context, export io.Reader, opts ImportOptions, report func(ImportResult)) error {
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(maxConcurrentPages)
	reader := dump.NewReader(export)
	i := &importer{
		Manager:    m,
		reader:     reader,
		opts:       opts,
		report:     report,
		writers:    writers,
		readAhead:  semaphore.NewWeighted(maxReadAheadSize),
		lastWrites: map[wiki.PageKey]<-chan struct{}{},
		fragments:  newFragmentSpool(m.dir.TempDir, reader.TakeFreeBuffer),
		journal:    &textJournal{tempDir: m.dir.TempDir},
	}
	defer i.journal.close()
	defer i.fragments.close()
	readErr := i.readPages(ctx)
	// The fragments before a read error are complete, so they are stored too.
	flushErr := i.flushFragments(ctx)
	writeErr := writers.Wait()
	if errors.Is(readErr, dump.ErrCorrupt) {
		// Wait has cancelled ctx. Ignoring cancellation also keeps an interrupt from leaving corrupt text committed.
		readErr = i.eraseUnverifiedTexts(context.WithoutCancel(ctx), readErr)
	}
	return cmp.Or(writeErr, readErr, flushErr)
}

// importer holds the state of one import. One goroutine reads the export, and each page is written by a goroutine of
// its own.
type importer struct {
	*Manager
	reader  *dump.Reader
	opts    ImportOptions
	report  func(ImportResult)
	writers *errgroup.Group
	// readAhead limits the bytes that have been read and not yet written, over all pages.
	readAhead *semaphore.Weighted
	// lastWrites has, for each page that has had a writer, a channel that is closed when its most recent writer ends.
	lastWrites map[wiki.PageKey]<-chan struct{}
	fragments  *fragmentSpool
	journal    *textJournal
	// hasSeenSiteInfo is set once the export has had a <siteinfo> element.
	hasSeenSiteInfo bool
}

func (i *importer) readPages(ctx context.Context) error {
	for ctx.Err() == nil {
		err := i.readPage(ctx)
		skipErr, isSkipped := errors.AsType[*dump.SkipError](err)
		switch {
		case isSkipped:
			if skipErr.Title == "" || i.opts.applyTitleFilter(skipErr.Title) {
				i.report(ImportResult{Title: skipErr.Title, Err: skipErr})
			}
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
	return context.Cause(ctx)
}

// readPage imports the next <page> element. It returns io.EOF if there is none.
func (i *importer) readPage(ctx context.Context) error {
	header, err := i.reader.NextPage()
	if err != nil || !i.opts.applyTitleFilter(header.Title) {
		return err
	}
	if header.MainPageURL == "" && i.opts.MainPageURL == "" && i.hasSeenSiteInfo {
		i.report(ImportResult{Title: header.Title, Err: errPageAfterFooter})
		return nil
	}
	i.hasSeenSiteInfo = i.hasSeenSiteInfo || header.MainPageURL != ""
	page, err := i.identifyPage(header)
	if err != nil {
		return err
	}
	// Each write to a repository has a fixed cost, so the elements of a page that occurs repeatedly are spooled and
	// written together.
	if _, isWritten := i.lastWrites[page.PageKey]; isWritten || header.IsFragment || i.fragments.contains(page.PageKey) {
		return i.spoolFragment(ctx, page)
	}
	return i.streamPage(ctx, page, page.Title, i.readRevisions(nil, nil))
}

// identifyPage determines the wiki and the license of a page. The caller prefixes an error with the export's file name.
func (i *importer) identifyPage(header dump.Page) (wiki.Page, error) {
	base := cmp.Or(i.opts.MainPageURL, header.MainPageURL)
	if base == "" {
		return wiki.Page{}, errors.New("has no <base> element that identifies its wiki; pass the URL of the wiki's main page with --wiki")
	}
	id, err := wiki.DeriveID(base)
	if err != nil {
		return wiki.Page{}, fmt.Errorf("identifies its wiki as %q, which is %w; pass the URL of the wiki's main page with --wiki",
			base, err)
	}
	return wiki.Page{Wiki: id, PageID: header.ID, Title: header.Title, License: cmp.Or(i.opts.License, id.GetKnownLicense())}, nil
}

// readRevisions yields the revisions in buffered. It then yields readErr if that is not nil, and otherwise the
// remaining revisions of the current <page> element.
func (i *importer) readRevisions(buffered []dump.Revision, readErr error) revisionSeq {
	return func(yield func(dump.Revision, error) bool) {
		for _, revision := range buffered {
			if !yield(revision, nil) {
				return
			}
		}
		for readErr == nil {
			var revision dump.Revision
			revision, readErr = i.reader.NextRevision()
			if readErr == nil && !yield(revision, nil) {
				return
			}
		}
		if !errors.Is(readErr, io.EOF) {
			yield(dump.Revision{}, readErr)
		}
	}
}

// spoolFragment adds the current <page> element to the spool. An element that is invalid or larger than maxFragmentSize
// is streamed to a writer instead, after the page's spooled fragments.
func (i *importer) spoolFragment(ctx context.Context, page wiki.Page) error {
	var buffered []dump.Revision
	var size int64
	for {
		revision, readErr := i.reader.NextRevision()
		if errors.Is(readErr, io.EOF) {
			break
		}
		if readErr == nil {
			buffered = append(buffered, revision)
			size += estimateMemorySize(revision)
		}
		if readErr != nil || size > maxFragmentSize {
			if err := i.flushPage(ctx, page.PageKey); err != nil {
				return err
			}
			return i.streamPage(ctx, page, page.Title, i.readRevisions(buffered, readErr))
		}
	}

	if err := i.fragments.add(page, buffered); err != nil {
		return fmt.Errorf("cannot be imported: page %q: %w", page.Title, err)
	}
	for _, revision := range buffered {
		i.reader.Recycle(revision)
	}
	if i.fragments.isFull() {
		return i.flushFragments(ctx)
	}
	return nil
}

// flushFragments writes each page in the spool once, and empties the spool.
func (i *importer) flushFragments(ctx context.Context) error {
	for _, key := range i.fragments.listPages() {
		if err := i.flushPage(ctx, key); err != nil {
			return err
		}
	}
	i.fragments.close()
	return nil
}

// flushPage writes the spooled fragments of a page, if it has any.
func (i *importer) flushPage(ctx context.Context, key wiki.PageKey) error {
	spooled, found := i.fragments.remove(key)
	if !found || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return i.streamPage(ctx, spooled.page, spooled.lastTitle, i.fragments.readRevisions(spooled))
}
