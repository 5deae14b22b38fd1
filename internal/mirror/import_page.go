package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// maxPageRevisions limits the size of the index that an import keeps in memory for one page. Wikipedia's longest
// histories have about two million revisions.
const maxPageRevisions = 5_000_000

// errInvalidPage marks an error that affects only one page of an export. Its text is the subject of the message that
// wraps it.
var errInvalidPage = errors.New("the export's page")

// pageImport merges one page of an export into its mirror.
//
// An export may be older than the mirror, so an import only adds data: revisions, visibility flags, and texts that were
// missing or corrupt.
type pageImport struct {
	*session
	update  *repo.Update
	journal *textJournal
	// indexByID maps the ID of each revision on main to its index.
	indexByID map[int64]int
	// amended has the new value of each revision on main that the export changes.
	amended map[int64]repo.Revision
	// removedIDs has the revisions that a rewrite has removed. An import must not restore them.
	removedIDs map[int64]bool
	// newRevisions has the export's revisions that are not on main.
	newRevisions revisionSpool
	// hasFilledText is set if the export supplies a text that the mirror was missing.
	hasFilledText bool
	// ambiguousIDs has the revisions whose text the export omits without showing whether the wiki has hidden it.
	ambiguousIDs map[int64]bool
	// maxTextSizes has the size of the largest text that was added under each file name.
	maxTextSizes map[string]int
}

// beginImport locks and verifies the mirror of page. The caller must close the result.
func (i *importer) beginImport(ctx context.Context, page wiki.Page) (_ *pageImport, err error) {
	s, err := i.openSessionWithMain(ctx, page.PageKey)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err := s.requireLocalCopy(); err != nil {
		return nil, err
	}
	if err := s.repairWithoutWiki(ctx, s.verifyRepo()); err != nil {
		return nil, err
	}
	p := &pageImport{
		session:      s,
		journal:      i.journal,
		indexByID:    s.main.IndexByID(),
		amended:      map[int64]repo.Revision{},
		removedIDs:   map[int64]bool{},
		newRevisions: revisionSpool{tempDir: i.dir.TempDir},
		ambiguousIDs: map[int64]bool{},
		maxTextSizes: map[string]int{},
	}
	if len(s.main) > 0 {
		removed, err := i.catalog.ListRemovedRevisions(ctx, s.key)
		if err != nil {
			return nil, err
		}
		for _, id := range removed {
			p.removedIDs[id] = true
		}
		// The draft branch could contain text that this export hides.
		if err := s.repo.DeleteDraft(); err != nil {
			return nil, err
		}
	}
	p.update, err = s.repo.NewUpdate(page, s.main)
	return p, err
}

func (p *pageImport) close() {
	p.update.Discard()
	p.newRevisions.close()
	p.session.close()
}

// addRevision processes one revision of the export. Revisions may arrive in any order. It writes no text that the
// mirror already has, hides or has removed.
func (p *pageImport) addRevision(exported dump.Revision) error {
	if exported.MayBeHidden {
		p.ambiguousIDs[exported.ID] = true
	}
	if i, isStored := p.indexByID[exported.ID]; isStored {
		return p.amendRevision(p.getAmendedRevision(i), exported)
	}
	if p.removedIDs[exported.ID] {
		return nil
	}
	if len(p.newRevisions.index) == maxPageRevisions {
		return fmt.Errorf("%w exceeds the limit of %s revisions", errInvalidPage, humanize.Comma(maxPageRevisions))
	}
	revision := repo.Revision{Edit: exported.Edit}
	if err := p.addTexts(&revision, exported); err != nil {
		return err
	}
	return p.newRevisions.add(revision)
}

// amendRevision records the visibility flags and the texts that exported adds to stored.
func (p *pageImport) amendRevision(stored repo.Revision, exported dump.Revision) error {
	stored, isCorrected, err := p.correctTexts(stored, exported)
	if err != nil {
		return err
	}
	revision := repo.Revision{Edit: exported.Edit}
	hasTextForBlank := slices.ContainsFunc(exported.Slots, func(slot wiki.Slot) bool {
		return len(slot.Text) > 0 && isStoredBlank(stored, slot)
	})
	if stored.Missing || hasTextForBlank {
		if err := p.addTexts(&revision, exported); err != nil {
			return err
		}
	}
	if merged, changed := mergeRevisions(stored, revision); changed || isCorrected {
		p.amended[merged.ID] = merged
		p.hasFilledText = p.hasFilledText || len(revision.Files) > 0
	}
	return nil
}

// addTexts stores the texts of exported, records them in the journal, and appends their files to revision.
func (p *pageImport) addTexts(revision *repo.Revision, exported dump.Revision) error {
	for i, slot := range exported.Slots {
		if slot.Missing {
			revision.Missing = true
			continue
		}
		file, err := p.addText(repo.GetFileName(slot), slot.Text)
		if err != nil {
			return err
		}
		if len(slot.Text) > 0 {
			if err := p.journal.add(p.key, journalEntry{revisionID: exported.ID, file: file, sha1: exported.SHA1s[i]}); err != nil {
				return err
			}
		}
		revision.Files = append(revision.Files, file)
	}
	return nil
}

func (p *pageImport) addText(name string, text []byte) (repo.File, error) {
	if err := p.checkFileLimits(name, len(text)); err != nil {
		return repo.File{}, err
	}
	return p.update.AddText(name, text)
}

// checkFileLimits applies the slot count and text size limits of one revision to all files in the page's history,
// because the pack writer keeps the recent texts of each file in memory.
func (p *pageImport) checkFileLimits(name string, textSize int) error {
	p.maxTextSizes[name] = max(p.maxTextSizes[name], textSize)
	if len(p.maxTextSizes) > dump.MaxSlotCount {
		return fmt.Errorf("%w exceeds the limit of %d combinations of slot and content model", errInvalidPage, dump.MaxSlotCount)
	}
	totalSize := 0
	for _, size := range p.maxTextSizes {
		totalSize += size
	}
	if totalSize > dump.MaxTextBytes {
		return fmt.Errorf("%w exceeds the limit of %s for the largest texts of its slots together",
			errInvalidPage, humanize.IBytes(dump.MaxTextBytes))
	}
	return nil
}

// hidesStoredContent reports whether the export hides, or may hide, any content that main contains.
func (p *pageImport) hidesStoredContent() bool {
	for i, commit := range p.main {
		if p.getAmendedRevision(i).Hidden != commit.Hidden || p.mayExposeHiddenText(commit.Revision) {
			return true
		}
	}
	return false
}

func (p *pageImport) mayExposeHiddenText(revision repo.Revision) bool {
	return p.ambiguousIDs[revision.ID] && len(revision.Files) > 0
}

// discardNewRevisions makes finishImport write only the changes to stored revisions.
func (p *pageImport) discardNewRevisions() { p.newRevisions.index = nil }

// getAmendedRevision returns the revision at index i of main, with the export's changes applied.
func (p *pageImport) getAmendedRevision(i int) repo.Revision {
	if amended, ok := p.amended[p.main[i].ID]; ok {
		return amended
	}
	return p.main[i].Revision
}

// mergeRevisions returns revision with the visibility flags of other added, and with the texts of other that it lacks.
// Both must have the same revision ID.
func mergeRevisions(revision, other repo.Revision) (merged repo.Revision, changed bool) {
	merged = revision
	merged.Hidden |= other.Hidden
	if revision.Missing && len(other.Files) > 0 && (other.IsComplete() || len(other.Files) > len(revision.Files)) {
		merged.Files = other.Files
		merged.Missing = other.Missing
		changed = true
	}
	// A different timestamp means that a reinstalled wiki has reused the revision ID for another edit.
	if max(revision.Time, 0) == max(other.Time, 0) {
		files, replaced := replaceBlanks(merged.Files, other)
		merged.Files = files
		changed = changed || replaced
	}
	return merged, changed || merged.Hidden != revision.Hidden
}

// finishImport commits the new and amended revisions, updates main, and records the mirror under title in the catalog.
func (p *pageImport) finishImport(ctx context.Context, title string) (ImportResult, error) {
	if len(p.main) == 0 && len(p.newRevisions.index) == 0 {
		return ImportResult{}, fmt.Errorf("%w has no revisions", errInvalidPage)
	}
	previousCount := len(p.main)
	summary, newLog, err := p.commitRevisions()
	if err != nil {
		return ImportResult{}, err
	}
	if err := p.update.Finish(); err != nil {
		return ImportResult{}, err
	}
	result := ImportResult{Title: title}
	if result.PossiblyHiddenCount, err = p.restrictAccess(ctx, newLog); err != nil {
		return ImportResult{}, err
	}
	if previousCount > 0 {
		err = p.updateMain(ctx, newLog)
	} else {
		err = p.createMain(summary.head)
	}
	if err != nil {
		return ImportResult{}, err
	}
	if len(p.main) > 0 {
		if result.Rewrites, err = p.finalizeRewrites(ctx); err != nil {
			return ImportResult{}, err
		}
	}
	summary.copyTo(&result.Progress)
	result.Total = summary.commitCount
	result.Done = summary.commitCount
	result.Added = summary.commitCount - previousCount
	return result, p.catalog.RecordImport(ctx, wiki.Page{PageKey: p.key, Title: title}, summary.toContents())
}

// createMain points the main branch of a new repository at head. It reads p.main only if there are unreferenced texts
// to prune, which happens if the export has a revision twice and hides its text once.
func (p *pageImport) createMain(head plumbing.Hash) (err error) {
	if err := p.repo.SetRef(repo.Main, plumbing.ZeroHash, head); err != nil {
		return err
	}
	if p.update.HasUnusedText() {
		p.main, err = p.readLog(repo.Main)
	}
	return err
}

// restrictAccess marks the mirror as unverified or unpublished if newLog requires that. It must run before main moves
// to newLog. It returns the number of revisions in newLog that have a text which the wiki may have hidden.
func (p *pageImport) restrictAccess(ctx context.Context, newLog repo.Log) (possiblyHiddenCount int, err error) {
	isPublished := false
	if p.hasFilledText {
		row, err := p.catalog.GetMirror(ctx, p.key)
		if err != nil && !errors.Is(err, db.ErrNotFound) {
			return 0, err
		}
		isPublished = row.Published
	}
	for _, commit := range newLog {
		// A commit does not record why its text is missing, and an earlier export may have marked the text as deleted.
		// The operator's decision to publish the mirror did not cover that text.
		i, isStored := p.indexByID[commit.ID]
		isNewlyExposed := isPublished && isStored && p.main[i].Missing && len(commit.Files) > len(p.main[i].Files)
		if isNewlyExposed || p.mayExposeHiddenText(commit.Revision) {
			possiblyHiddenCount++
		}
	}
	if len(p.main) == 0 || len(newLog) > len(p.main) || p.hasFilledText || possiblyHiddenCount > 0 {
		if err := p.catalog.MarkUnverified(ctx, p.key); err != nil {
			return 0, err
		}
	}
	if possiblyHiddenCount == 0 {
		return 0, nil
	}
	if err := p.catalog.SetPublished(ctx, p.key, false); err != nil {
		return 0, err
	}
	// The service then updates the remote repository, even if this process cannot.
	return possiblyHiddenCount, p.catalog.MarkRemoteOutdated(ctx, p.key)
}

// commitRevisions merges the new revisions with those of main in commit order, and writes the commits.
// newLog is nil if main was empty, so that a first import does not hold its history in memory.
func (p *pageImport) commitRevisions() (summary branchSummary, newLog repo.Log, err error) {
	merger := logMerger{page: p}
	for revision, err := range p.newRevisions.readSorted() {
		if err != nil {
			return branchSummary{}, nil, err
		}
		for merger.hasStored() && p.main[merger.storedIndex].Compare(revision.Edit) < 0 {
			if err := merger.appendStored(); err != nil {
				return branchSummary{}, nil, err
			}
		}
		if err := merger.commitRevision(revision); err != nil {
			return branchSummary{}, nil, err
		}
	}
	for merger.hasStored() {
		if err := merger.appendStored(); err != nil {
			return branchSummary{}, nil, err
		}
	}
	return merger.summary, merger.newLog, nil
}

// logMerger builds the history that results from an import. It reuses the commits of main up to the first new or amended
// revision, and writes a new commit for every revision from there on.
type logMerger struct {
	page *pageImport
	// storedIndex is the index of the next commit of main to append.
	storedIndex int
	// hasDiverged is set once a new commit has been written.
	hasDiverged bool
	summary     branchSummary
	newLog      repo.Log
}

func (m *logMerger) hasStored() bool { return m.storedIndex < len(m.page.main) }

// appendStored appends the next revision of main.
func (m *logMerger) appendStored() error {
	index := m.storedIndex
	m.storedIndex++
	stored := m.page.main[index]
	if _, isAmended := m.page.amended[stored.ID]; isAmended || m.hasDiverged {
		return m.commitRevision(m.page.getAmendedRevision(index))
	}
	m.summary.add(stored)
	m.newLog = append(m.newLog, stored)
	return nil
}

// commitRevision writes and appends a new commit for revision.
func (m *logMerger) commitRevision(revision repo.Revision) error {
	if !m.hasDiverged {
		m.hasDiverged = true
		if err := m.page.update.StartAfter(m.newLog); err != nil {
			return err
		}
	}
	commit, err := m.page.update.Commit(revision)
	if err != nil {
		return err
	}
	m.summary.add(commit)
	if len(m.page.main) > 0 {
		m.newLog = append(m.newLog, commit)
	}
	return nil
}
