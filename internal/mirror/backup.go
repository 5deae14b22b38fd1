package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// MaxMissingErrors limits BackupResult.MissingErrors. Each costs a lock, and a lost directory can affect a million mirrors.
const MaxMissingErrors = 20

// BackupResult describes a completed backup.
type BackupResult struct {
	RepositoryCount int
	// DamageErrors has one error for each damaged repository that cannot be rebuilt without its wiki or the operator.
	// Such a repository is copied unchanged, because it may hold the only copy of a text.
	DamageErrors []error
	// MissingErrors has one error for each mirror that has commits in the catalog and no repository, up to MaxMissingErrors.
	MissingErrors []error
}

// Backup copies the store, the repositories and the scripts into directory, which becomes a new data directory, and
// verifies the copy. Syncs may run concurrently. prepareStore runs on the copy of the store.
func (m *Manager) Backup(ctx context.Context, directory string, prepareStore func(*db.Tx)) (result BackupResult, err error) {
	// Copy the store first. A repository that is newer than its row is harmless, because the next sync updates the row.
	// A repository that is older than its row could restore hidden text.
	backup, err := m.dir.CopyStore(ctx, directory, prepareStore)
	if err != nil {
		return result, err
	}
	defer func() { err = cmp.Or(err, backup.Close()) }()
	for key, err := range m.dir.ListRepos() {
		if err != nil {
			return result, err
		}
		if err := m.backUpRepo(ctx, key, backup, &result); err != nil {
			return result, err
		}
	}
	if result.MissingErrors, err = m.findMissingRepos(ctx, backup); err != nil {
		return result, err
	}
	if _, err := os.Stat(m.dir.GetScriptsPath()); errors.Is(err, fs.ErrNotExist) {
		return result, nil
	}
	return result, os.CopyFS(backup.GetScriptsPath(), os.DirFS(m.dir.GetScriptsPath()))
}

// findMissingRepos returns an error for each mirror that should be on this node, but has a repository neither here nor
// in backup.
func (m *Manager) findMissingRepos(ctx context.Context, backup *datadir.Dir) (missing []error, err error) {
	keys, err := m.catalog.ListLocalRepositories(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if len(missing) == MaxMissingErrors {
			break
		}
		if _, err := os.Stat(backup.GetRepoPath(key)); err == nil {
			continue
		}
		// Take the lock, so that a mirror that is being created or removed is not reported.
		s, err := m.lockMirror(ctx, key)
		if err != nil {
			return nil, err
		}
		err = s.requireDirectory(ctx)
		s.close()
		if errors.Is(err, errMissingRepository) {
			missing = append(missing, err)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

// backUpRepo copies one repository into backup and updates result. It repairs a damaged repository if that is possible
// without the wiki.
func (m *Manager) backUpRepo(ctx context.Context, key wiki.PageKey, backup *datadir.Dir, result *BackupResult) error {
	s, err := m.openSession(ctx, key)
	if err != nil {
		return err
	}
	defer s.close()
	if s.repo.Dir() == "" {
		return nil // The mirror was removed after it was listed.
	}
	result.RepositoryCount++
	destination := backup.GetRepoPath(key)
	// In the common case only the copy is verified. The original is verified only if the copy fails, to determine which
	// is damaged.
	if s.copyRepo(destination) == nil && verifyRepoAt(destination) == nil {
		return nil
	}
	err = s.repairWithoutWiki(ctx, s.verifyRepo())
	if s.repo.IsDamaged() {
		result.DamageErrors = append(result.DamageErrors, err)
		return nil
	}
	if err != nil {
		return err
	}
	if err := s.copyRepo(destination); err != nil {
		return err
	}
	err = verifyRepoAt(destination)
	if damage, isDamage := errors.AsType[*repo.DamageError](err); isDamage {
		return fmt.Errorf("the copy of the intact repository %s failed verification; check the backup's disk: %w",
			s.repo.Dir(), damage.Cause)
	}
	return err
}

// copyRepo replaces destination with a copy of the repository, without its history index.
func (s *session) copyRepo(destination string) error {
	if err := os.RemoveAll(destination); err != nil {
		return err
	}
	if err := os.CopyFS(destination, os.DirFS(s.repo.Dir())); err != nil {
		return err
	}
	return os.RemoveAll(repo.GetHistoryIndexPath(destination))
}

func verifyRepoAt(dir string) error {
	opened, err := repo.Open(dir, "")
	if err != nil {
		return err
	}
	defer opened.Close()
	return opened.Verify(nil)
}
