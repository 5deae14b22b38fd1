package mirror

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/time/rate"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// progressWriteInterval is the minimum time between two writes of a sync's progress to the store. It suffices for a progress bar.
const progressWriteInterval = 250 * time.Millisecond

// session holds the lock and the open repository of one mirror. Syncs and imports write through it.
type session struct {
	*Manager
	key    wiki.PageKey
	repo   *repo.Repo
	unlock func()

	// main is the log of the main branch. It is nil until readMain has been called.
	main repo.Log
	// isOnAnotherNode is set if the mirror has commits and this node has no copy of them.
	isOnAnotherNode bool
}

// lockMirror acquires the lock that excludes all other writers of a mirror, in any process, and opens its repository.
func (m *Manager) lockMirror(ctx context.Context, key wiki.PageKey) (*session, error) {
	unlock, err := m.dir.Coordinator.Acquire(ctx, "mirror "+key.String(), 1)
	if err != nil {
		return nil, err
	}
	opened, err := repo.Open(m.dir.GetRepoPath(key), m.dir.TempDir)
	if err != nil {
		unlock()
		return nil, err
	}
	return &session{Manager: m, key: key, repo: opened, unlock: unlock}, nil
}

// openSession locks a mirror. If the store is shared, it also brings this node's copy up to date.
func (m *Manager) openSession(ctx context.Context, key wiki.PageKey) (*session, error) {
	s, err := m.lockMirror(ctx, key)
	if err != nil || !m.dir.DB.IsShared() {
		return s, err
	}
	if err := s.updateLocalCopy(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// openSessionWithMain opens a session and reads the main branch. If the branch is damaged, it attempts a rebuild without the wiki.
func (m *Manager) openSessionWithMain(ctx context.Context, key wiki.PageKey) (*session, error) {
	s, err := m.openSession(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := s.repairWithoutWiki(ctx, s.readMain()); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// close releases the lock. If the session has found damage, the mirror's next sync becomes a full sync.
func (s *session) close() {
	if s.repo.IsDamaged() {
		// If this fails, the next session that reads the damaged data repeats it.
		_ = s.catalog.RequireFullSync(context.Background(), s.key)
	}
	s.repo.Close()
	s.unlock()
}

// readMain sets s.main to the log of the main branch.
func (s *session) readMain() error {
	log, err := s.readLog(repo.Main)
	if err != nil {
		s.main = nil
		return err
	}
	s.main = log
	return s.repo.RequireMain(log)
}

// readLog returns the log of ref. It reads only the commits that are not in the cache.
func (s *session) readLog(ref plumbing.ReferenceName) (repo.Log, error) {
	cachedLog, _ := s.logCache.Get(logCacheKey{PageKey: s.key, isDraft: ref == repo.Draft})
	log, err := s.repo.ReadLog(ref, cachedLog)
	if err == nil {
		s.cacheLog(ref, log)
	}
	return log, err
}

// cacheLog stores log as the cached log of ref. An empty log evicts the entry.
func (s *session) cacheLog(ref plumbing.ReferenceName, log repo.Log) {
	key := logCacheKey{PageKey: s.key, isDraft: ref == repo.Draft}
	if len(log) == 0 {
		s.logCache.Remove(key)
		return
	}
	s.logCache.Add(key, log)
}

// deleteRepo deletes the repository. It first moves it to the temporary directory, so that a crash cannot leave a partial repository.
func (s *session) deleteRepo() error {
	s.repo.Close()
	tempDir, err := os.MkdirTemp(s.dir.TempDir, "removed")
	if err != nil {
		return err
	}
	if err := os.Rename(s.dir.GetRepoPath(s.key), filepath.Join(tempDir, "repo")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(tempDir)
}

// updateMain points the main branch at newLog, whose objects must already be stored.
// If that is not a fast-forward, it first records a pending rewrite.
func (s *session) updateMain(ctx context.Context, newLog repo.Log) error {
	if newLog.Extends(s.main) {
		return s.setMainRef(newLog)
	}
	diff := diffHistories(s.main, newLog)
	if diff.erasesContent() {
		if err := s.catalog.MarkRemoteOutdated(ctx, s.key); err != nil {
			return err
		}
	}
	rewrite := payload.Rewrite{Reason: diff.String(), OldHead: s.main.Head().String(), NewHead: newLog.Head().String()}
	if err := s.catalog.BeginRewrite(ctx, s.key, rewrite, s.main.CountCommonCommits(newLog), diff.removed); err != nil {
		return err
	}
	return s.setMainRef(newLog)
}

// setMainRef points the main branch at newLog without recording a rewrite.
func (s *session) setMainRef(newLog repo.Log) error {
	// The history index is derived from the old commits, so it may contain text that the rewrite erases.
	if !newLog.Extends(s.main) {
		if err := os.RemoveAll(repo.GetHistoryIndexPath(s.repo.Dir())); err != nil {
			return err
		}
	}
	if err := s.repo.SetRef(repo.Main, s.main.Head(), newLog.Head()); err != nil {
		return err
	}
	s.main = newLog
	s.cacheLog(repo.Main, newLog)
	return nil
}

// finalizeRewrites prunes the objects that main does not reference, and ends all pending rewrites, including those of
// a process that was killed. It returns the rewrites that were applied.
func (s *session) finalizeRewrites(ctx context.Context) ([]payload.Rewrite, error) {
	if err := s.repo.Prune(s.main); err != nil {
		return nil, err
	}
	s.cacheLog(repo.Draft, nil)
	rewrites, err := s.catalog.ListRewrites(ctx, s.key)
	if err != nil {
		return nil, err
	}
	var applied []payload.Rewrite
	for _, rewrite := range rewrites {
		if !rewrite.Pending {
			continue
		}
		wasApplied := !s.main.Contains(plumbing.NewHash(rewrite.OldHead))
		if err := s.catalog.EndRewrite(ctx, s.key, rewrite.Rewrite, wasApplied); err != nil {
			return nil, err
		}
		if wasApplied {
			applied = append(applied, rewrite.Rewrite)
		}
	}
	if len(applied) == 0 {
		return nil, nil
	}
	return applied, s.dir.DB.TruncateWAL(ctx)
}

// recordProgress copies the summary of main into progress, and writes both to the catalog.
// verified specifies whether every commit has been compared with the wiki.
func (s *session) recordProgress(ctx context.Context, progress *payload.Progress, verified bool) error {
	summary := summarizeLog(s.main)
	summary.copyTo(progress)
	if err := s.catalog.RecordContents(ctx, s.key, summary.toContents(), verified); err != nil {
		return err
	}
	return s.catalog.UpdateProgress(ctx, s.key, progress.Done, progress.Total)
}

// newProgressReporter returns a callback that calls report, and also writes the count to the catalog once per progressWriteInterval.
func (s *session) newProgressReporter(ctx context.Context, total int, report func(int)) func(int) {
	throttle := &rate.Sometimes{Interval: progressWriteInterval}
	throttle.Do(func() {}) // Skip the first interval, so that a short operation writes only its final count.
	return func(done int) {
		report(done)
		// A persistent error is returned by recordProgress at the end of the operation.
		throttle.Do(func() { _ = s.catalog.UpdateProgress(ctx, s.key, done, total) })
	}
}
