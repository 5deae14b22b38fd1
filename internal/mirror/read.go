package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// WithRepository locks a mirror and calls callback with its repository. If callback finds damage, the result is that of
// [Manager.RepairAfterError].
func (m *Manager) WithRepository(ctx context.Context, key wiki.PageKey, callback func(*repo.Repo) error) error {
	return m.RepairAfterError(ctx, m.withLockedRepo(ctx, key, callback))
}

func (m *Manager) withLockedRepo(ctx context.Context, key wiki.PageKey, callback func(*repo.Repo) error) error {
	s, err := m.openSession(ctx, key)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.requireLocalCopy(); err != nil {
		return err
	}
	if err := s.requireDirectory(ctx); err != nil {
		return err
	}
	err = callback(s.repo)
	if errors.Is(err, repo.ErrEmpty) {
		// An existing repository always has a main branch, so report its absence as damage.
		return cmp.Or(s.repo.RequireMain(nil), err)
	}
	return err
}

// errMissingRepository is returned for a mirror that has commits in the catalog but no repository directory.
var errMissingRepository = errors.New("its repository is missing")

func (s *session) requireDirectory(ctx context.Context) error {
	if s.repo.Dir() != "" {
		return nil
	}
	row, err := s.getMirrorOrPlaceholder(ctx, s.key)
	if err != nil || row.Commits == 0 {
		return err
	}
	return fmt.Errorf("cannot read the mirror %s: %w; restore %s from a backup, import the page again, run wikiflow mirror '%s', "+
		"or run wikiflow mirrors remove %[1]s", row.Name, errMissingRepository, s.dir.GetRepoPath(s.key), row.URL())
}
