package mirror

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// maxReadAheadCount is how many revisions the reader may be ahead of one page's writer.
	maxReadAheadCount = 16
	// maxReadAheadSize is how many bytes the reader may be ahead of all writers together.
	maxReadAheadSize = 64 << 20
	// revisionOverhead is the approximate size in bytes of a revision without its strings.
	revisionOverhead = 256
)

// errIncompletePage stops the writer of a page that was not read completely. The reader reports the underlying error.
var errIncompletePage = errors.New("the page was not read completely")

// revisionSeq yields the revisions of one page. An error is its last element.
type revisionSeq = iter.Seq2[dump.Revision, error]

// pageStream carries a page's revisions from the reader to the page's writer.
type pageStream struct {
	// page is used to create a new repository, and title is recorded in the catalog.
	page      wiki.Page
	title     string
	revisions chan dump.Revision
	// isComplete is set before revisions is closed, if the reader has reached the end of the page.
	isComplete bool
	// previousDone is closed when the page's previous writer has ended. It is nil if there was none.
	previousDone <-chan struct{}
	done         chan struct{}
}

// estimateMemorySize returns the bytes that a revision retains, up to maxReadAheadSize.
func estimateMemorySize(revision dump.Revision) int64 {
	size := revisionOverhead + len(revision.User) + len(revision.Comment)
	for _, slot := range revision.Slots {
		size += cap(slot.Text) + len(slot.Role) + len(slot.Model)
	}
	return min(int64(size), maxReadAheadSize)
}

// streamPage starts a writer for page and sends revisions to it. It does not wait for the writer to end.
func (i *importer) streamPage(ctx context.Context, page wiki.Page, title string, revisions revisionSeq) error {
	stream := &pageStream{
		page:         page,
		title:        title,
		revisions:    make(chan dump.Revision, maxReadAheadCount),
		previousDone: i.lastWrites[page.PageKey],
		done:         make(chan struct{}),
	}
	defer close(stream.revisions)
	i.lastWrites[page.PageKey] = stream.done
	i.writers.Go(func() error { return i.writePage(ctx, stream) })

	for revision, err := range revisions {
		if err != nil {
			return err
		}
		if err := i.readAhead.Acquire(ctx, estimateMemorySize(revision)); err != nil {
			return context.Cause(ctx)
		}
		stream.revisions <- revision // The writer drains the channel even after an error.
		select {
		case <-stream.done:
			return nil // The writer has failed. NextPage skips the rest of the page.
		default:
		}
	}
	stream.isComplete = true
	return nil
}

// writePage merges stream into its mirror and reports the result. It returns only errors that must stop the entire
// import.
func (i *importer) writePage(ctx context.Context, stream *pageStream) error {
	if stream.previousDone != nil {
		<-stream.previousDone // The elements of one page are merged in the order of the export.
	}
	imported, err := i.mergePage(ctx, stream)
	if err == nil || isPageError(err) {
		imported.PageKey = stream.page.PageKey
		imported.Title = stream.title
		imported.Err = err
		i.report(imported)
		err = nil
	}
	close(stream.done)
	for revision := range stream.revisions {
		i.releaseRevision(revision)
	}
	if err != nil && !errors.Is(err, errIncompletePage) {
		return fmt.Errorf("cannot be imported: page %q: %w", stream.title, err)
	}
	return nil
}

// isPageError reports whether err affects only one page or its mirror, so that the import can continue.
func isPageError(err error) bool {
	_, isDamage := errors.AsType[*DamageError](err)
	return isDamage || errors.Is(err, errInvalidPage) || errors.Is(err, repo.ErrForeignCommit)
}

func (i *importer) mergePage(ctx context.Context, stream *pageStream) (ImportResult, error) {
	p, err := i.beginImport(ctx, stream.page)
	if err != nil {
		return ImportResult{}, err
	}
	defer p.close()
	for revision := range stream.revisions {
		err := p.addRevision(revision)
		i.releaseRevision(revision)
		if err != nil {
			return ImportResult{}, err
		}
	}
	if !stream.isComplete {
		// An incomplete page adds no revisions, but any content that its valid revisions hide must still be erased.
		if !p.hidesStoredContent() {
			return ImportResult{}, errIncompletePage
		}
		p.discardNewRevisions()
	}
	// Ignore cancellation, because the branch and its row in the catalog must change together.
	return p.finishImport(context.WithoutCancel(ctx), stream.title)
}

func (i *importer) releaseRevision(revision dump.Revision) {
	i.readAhead.Release(estimateMemorySize(revision))
	i.reader.Recycle(revision)
}
