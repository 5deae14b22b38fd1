package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// With a shared store, several nodes can have a copy of a mirror, and the mirror's row records which node wrote last.
// A copy on any other node is valid only while its head equals the recorded head, because an older copy may contain
// text that a rewrite has since erased.

// ErrOnAnotherNode is returned for a mirror that this node can neither read locally nor fetch from the forge.
var ErrOnAnotherNode = errors.New("the mirror's latest commits are on another machine, and have not been pushed")

// staleCheckInterval is the delay after each repository that DeleteStaleRepositories checks. It limits the load on the store.
const staleCheckInterval = 10 * time.Millisecond

// HasLocalCopy reports whether this node has a valid copy of the mirror that row describes. It returns false if the copy cannot be checked.
func (m *Manager) HasLocalCopy(row catalog.Mirror) bool {
	isValid, _ := m.checkLocalCopy(row)
	return isValid
}

func (m *Manager) checkLocalCopy(row catalog.Mirror) (isValid bool, err error) {
	if !m.dir.DB.IsShared() {
		return true, nil
	}
	local, err := repo.Open(m.dir.GetRepoPath(row.PageKey), m.dir.TempDir)
	if err != nil {
		return false, err
	}
	defer local.Close()
	if row.NodeID == m.dir.DB.NodeID && local.Dir() != "" {
		// The last writer's copy is valid even if its ref is damaged, because it may be the only copy.
		return true, nil
	}
	head, err := local.ReadRef(repo.Main)
	if local.IsDamaged() {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return formatHead(head) == row.Head, nil
}

// CanFetchFromForge reports whether the head that row records has been pushed to the configured forge.
func (m *Manager) CanFetchFromForge(row catalog.Mirror) bool {
	if m.forge == nil {
		return false
	}
	remote, exists := GetRemote(m.forge, row)
	return exists && remote.Head == row.Head && row.Head != ""
}

// checkCopyOutdated compares this node's copy with the mirror's row, which it also returns.
// If the mirror has been removed, the row has only its PageKey set.
func (s *session) checkCopyOutdated(ctx context.Context) (row catalog.Mirror, isOutdated bool, err error) {
	row, err = s.catalog.GetMirror(ctx, s.key)
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return row, false, err
	}
	row.PageKey = s.key
	isValid, err := s.checkLocalCopy(row)
	if err != nil {
		return row, false, err
	}
	return row, !isValid, nil
}

// updateLocalCopy fetches the mirror from the forge if this node's copy is outdated. If that is not possible, it deletes the copy.
func (s *session) updateLocalCopy(ctx context.Context) error {
	row, isOutdated, err := s.checkCopyOutdated(ctx)
	if isOutdated && s.CanFetchFromForge(row) {
		if err := s.fetchRecordedHead(ctx, row); err != nil {
			return err
		}
		row, isOutdated, err = s.checkCopyOutdated(ctx)
	}
	if err != nil || !isOutdated {
		return err
	}
	s.isOnAnotherNode = row.Head != "" && row.NodeID != s.dir.DB.NodeID
	if s.repo.Dir() == "" {
		return nil
	}
	return s.resetRepo()
}

// resetRepo deletes the repository, and continues the session with an empty one.
func (s *session) resetRepo() (err error) {
	if err := s.deleteRepo(); err != nil {
		return err
	}
	s.repo, err = repo.Open(s.dir.GetRepoPath(s.key), s.dir.TempDir)
	return err
}

// fetchRecordedHead replaces main with the remote history if its head is row.Head. An equal hash authenticates the entire history.
func (s *session) fetchRecordedHead(ctx context.Context, row catalog.Mirror) error {
	connection, err := s.forge.Connect(ctx, row.Remote.Repository)
	if err != nil {
		return err
	}
	defer connection.Close()
	remoteHead, err := connection.GetHead(ctx)
	if err != nil || remoteHead.String() != row.Head {
		return ignoreNoRepository(err)
	}
	err = s.readMain()
	if s.repo.IsDamaged() {
		// The damaged copy needs no repair, because it is outdated and the forge has the current history.
		err = s.resetRepo()
	}
	if err != nil {
		return err
	}
	return s.withFetchedRepo(ctx, connection, fetchFullHistory, func(fetched *repo.Repo) error {
		log, err := s.repo.CopyHistoryFrom(fetched)
		if err != nil {
			return err
		}
		if err := s.setMainRef(log); err != nil {
			return err
		}
		return s.repo.Prune(log)
	})
}

// requireLocalCopy returns ErrOnAnotherNode if only another node has the mirror's commits.
func (s *session) requireLocalCopy() error {
	if s.isOnAnotherNode {
		return fmt.Errorf("%w; publish or push the mirror on that machine, or if its data is lost, remove the mirror and create it again",
			ErrOnAnotherNode)
	}
	return nil
}

// DeleteStaleRepositories deletes this node's copies of the mirrors that another node has changed or removed.
func (m *Manager) DeleteStaleRepositories(ctx context.Context) error {
	for key, err := range m.dir.ListRepos() {
		if err != nil {
			return fmt.Errorf("list repositories: %w", err)
		}
		if err := m.deleteIfStale(ctx, key); err != nil {
			return fmt.Errorf("check whether the repository of %s is outdated: %w", key, err)
		}
		if err := clock.Sleep(ctx, staleCheckInterval); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) deleteIfStale(ctx context.Context, key wiki.PageKey) error {
	// Nearly all copies are valid, so check without the lock first.
	if row, err := m.catalog.GetMirror(ctx, key); err == nil && m.HasLocalCopy(row) {
		return nil
	}
	s, err := m.lockMirror(ctx, key)
	if err != nil {
		return err
	}
	defer s.close()
	if _, isOutdated, err := s.checkCopyOutdated(ctx); err != nil || !isOutdated {
		return err
	}
	return s.deleteRepo()
}
