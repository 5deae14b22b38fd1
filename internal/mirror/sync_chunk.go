package mirror

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// maxSmallSyncTexts is the number of texts to fetch above which a sync's requests get bulk priority, so that shorter syncs go first.
const maxSmallSyncTexts = 200

// SyncChunk fetches and commits the next chunk of the revision list that progress names, and finishes the sync after
// the last chunk. It calls report with the number of revisions that are committed so far.
//
// A rewrite is built on the draft branch, and replaces main only when it is complete. If a request to the wiki fails
// after at least one revision, the chunk ends early without an error.
func (m *Manager) SyncChunk(
	ctx context.Context, target wiki.SyncTarget, progress payload.Progress, report func(done int),
) (payload.Progress, error) {
	client, err := m.wikis.GetClient(target.API, target.Contact)
	if err != nil {
		return progress, err
	}
	s, err := m.openSessionWithMain(ctx, target.PageKey)
	if err != nil {
		return progress, err
	}
	defer s.close()
	if formatHead(s.main.Head()) != progress.Head {
		// An import may have hidden content that the saved revision list still shows as visible.
		return progress, ErrOutdated
	}
	list, err := m.loadRevisionList(ctx, s.key, progress.RevisionListID)
	if err != nil {
		return progress, err
	}
	draft, err := s.readLog(repo.Draft)
	if err != nil {
		return progress, err
	}

	// The chunk continues after the commits of main that match the list, or after those of the draft if it has more.
	base := list.findMatchingPrefix(s.main, list.Recovered)
	isRewrite := len(base) < len(s.main)
	if draftPrefix := list.findMatchingPrefix(draft, nil); isRewrite && len(draftPrefix) > len(base) {
		base = draftPrefix
	}
	target.Title = progress.Title
	update, err := s.repo.NewUpdate(target.Page, draft, s.main)
	if err != nil {
		return progress, err
	}
	defer update.Discard()
	writer := chunkWriter{
		client: client,
		pageID: target.PageID,
		update: update,
		texts:  list.buildTextIndex(s.main, draft),
		report: s.newProgressReporter(ctx, progress.Total, report),
	}
	newLog, err := writer.writeCommits(ctx, base, list.Revisions[len(base)-list.Kept:], m.ChunkDuration)
	if err != nil {
		return progress, translateChangedError(err)
	}

	// Keep the fetched revisions even if the sync is being cancelled.
	ctx = context.WithoutCancel(ctx)
	progress.Done = len(newLog)
	if isRewrite && progress.Done < progress.Total {
		s.cacheLog(repo.Draft, newLog)
		return progress, s.repo.SetRef(repo.Draft, draft.Head(), newLog.Head())
	}
	progress.Added += len(newLog) - len(s.main)
	if isRewrite {
		progress.Added += len(diffHistories(s.main, newLog).removed)
	}
	if err := s.updateMain(ctx, newLog); err != nil {
		return progress, err
	}
	if progress.Done == progress.Total {
		err = s.finishSync(ctx, target, &progress)
	} else {
		err = s.recordProgress(ctx, &progress, true)
	}
	return progress, err
}

// chunkWriter writes the commits for one chunk of a revision list.
type chunkWriter struct {
	client *mediawiki.Client
	pageID int64
	update *repo.Update
	texts  textIndex
	report func(done int)

	fetcher *textFetcher
}

// writeCommits appends a commit to base for each of revisions, in order, and returns the resulting log.
// It stops at the first revision whose text it could not request within duration.
func (w *chunkWriter) writeCommits(
	ctx context.Context, base repo.Log, revisions []wiki.Revision, duration time.Duration,
) (repo.Log, error) {
	if err := w.update.StartAfter(base); err != nil {
		return nil, err
	}
	revisionsToFetch := w.texts.selectRevisionsToFetch(revisions)
	if len(revisionsToFetch) > maxSmallSyncTexts {
		ctx = coordination.WithPriority(ctx, coordination.Bulk)
	}
	w.fetcher = startTextFetcher(ctx, w.client, w.pageID, revisionsToFetch, duration)
	defer w.fetcher.stop()

	log := slices.Clip(base) // base may be a prefix of a cached log, which append must not overwrite.
	for _, revision := range revisions {
		fetched, err := w.fetchSlots(ctx, revision)
		if err != nil {
			if len(log) == len(base) || errors.Is(err, mediawiki.ErrHistoryChanged) {
				return nil, err
			}
			// Keep the commits so far. If err is a persistent failure, the next chunk returns it.
			break
		}
		commit, err := w.commitRevision(revision, fetched)
		if err != nil {
			return nil, err
		}
		log = append(log, commit)
		w.report(len(log))
	}
	return log, w.update.Finish()
}

// fetchSlots returns the slots of listed with their texts from the wiki, or nil if all of its texts are already stored.
func (w *chunkWriter) fetchSlots(ctx context.Context, listed wiki.Revision) ([]wiki.Slot, error) {
	if w.fetcher.isNext(listed.ID) {
		return w.fetcher.receiveSlots()
	}
	if len(w.texts.selectRevisionsToFetch([]wiki.Revision{listed})) == 0 {
		return nil, nil
	}
	// The text was to come from an earlier revision with the same hash, but the wiki has lost that copy.
	fetched, err := w.client.FetchTexts(ctx, w.pageID, []wiki.Revision{listed})
	return fetched[listed.ID], err
}

// commitRevision writes the commit for listed. Each text comes from the repository if it is stored, and otherwise from fetched.
func (w *chunkWriter) commitRevision(listed wiki.Revision, fetched []wiki.Slot) (repo.Commit, error) {
	revision := repo.Revision{Edit: listed.Edit}
	if len(listed.Slots) == 0 {
		stored := w.texts.getStoredRevision(listed)
		revision.Files = stored.Files
		revision.Missing = stored.Missing || len(stored.Files) == 0
	}
	for _, slot := range listed.Slots {
		name := repo.GetFileName(slot)
		if blob, isStored := w.texts.findBlob(listed, slot); isStored {
			file := repo.File{Name: name, Blob: blob}
			w.update.ReuseText(file)
			revision.Files = append(revision.Files, file)
			continue
		}
		index := slices.IndexFunc(fetched, func(other wiki.Slot) bool { return other.Role == slot.Role && !other.Missing })
		if index < 0 {
			revision.Missing = true
			continue
		}
		file, err := w.update.AddText(name, fetched[index].Text)
		if err != nil {
			return repo.Commit{}, err
		}
		w.texts.addBlob(slot, file.Blob)
		revision.Files = append(revision.Files, file)
	}
	return w.update.Commit(revision)
}
