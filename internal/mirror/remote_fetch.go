package mirror

import (
	"context"
	"errors"
	"os"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/git/repo"
)

// The values of the fullHistory parameter of withFetchedRepo.
const (
	fetchFullHistory = true
	fetchHeadOnly    = false
)

// restoreFromForge fetches the mirror from the forge if this node has no copy, or if another worker has pushed newer commits.
// With a forge, the local repository is thus only a cache. The fetched history is unverified until the sync has compared
// it with the wiki.
func (s *session) restoreFromForge(ctx context.Context) error {
	p, err := s.newPusher(ctx)
	if err != nil {
		return err
	}
	if len(s.main) > 0 && formatHead(p.localHead) == p.row.Head {
		return nil
	}
	connection, err := s.forge.Connect(ctx, p.remote.Repository)
	if err != nil {
		return err
	}
	defer connection.Close()
	remoteHead, err := connection.GetHead(ctx)
	if err != nil {
		return ignoreNoRepository(err)
	}
	if isEmptyRemote(remoteHead) || s.main.Contains(remoteHead) {
		return nil
	}
	if remoteHead.String() != p.remote.Head {
		// Check the head commit first, to avoid fetching the full history of an unrelated repository.
		if err := p.checkIdentity(ctx, connection); err != nil {
			return err
		}
	}
	return s.withFetchedRepo(ctx, connection, fetchFullHistory, func(fetched *repo.Repo) error {
		log, err := s.repo.CopyHistoryFrom(fetched)
		if err != nil {
			return err
		}
		if err := s.catalog.MarkUnverified(ctx, s.key); err != nil {
			return err
		}
		return s.setMainRef(log)
	})
}

// checkIdentity returns an error unless the head commit of the remote repository is a revision of this page.
func (p *pusher) checkIdentity(ctx context.Context, connection *forge.Connection) error {
	return p.withFetchedRepo(ctx, connection, fetchHeadOnly, func(fetched *repo.Repo) error {
		remoteReadme, err := fetched.ReadReadme()
		if err != nil {
			return err
		}
		// If the page's ID has changed, its README still names the old ID, but equals the local README.
		localReadme, _ := p.repo.ReadReadme()
		if remoteReadme != localReadme && !repo.IsReadmeOfPage(remoteReadme, p.key) {
			return connection.NewUnrelatedRepositoryError()
		}
		return nil
	})
}

// withFetchedRepo fetches the remote repository into a temporary directory, calls callback with it, and deletes the directory.
func (s *session) withFetchedRepo(
	ctx context.Context, connection *forge.Connection, fullHistory bool, callback func(*repo.Repo) error,
) error {
	tempDir, err := os.MkdirTemp(s.dir.TempDir, "fetched")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	if err := connection.Fetch(ctx, tempDir, fullHistory); err != nil {
		return err
	}
	fetched, err := repo.Open(tempDir, s.dir.TempDir)
	if err != nil {
		return err
	}
	defer fetched.Close()
	err = callback(fetched)
	if errors.Is(err, repo.ErrForeignCommit) {
		return connection.NewUnrelatedRepositoryError()
	}
	return err
}

// isEmptyRemote reports whether a remote repository with the given head has no history of a page.
func isEmptyRemote(head plumbing.Hash) bool {
	return head.IsZero() || head == repo.TombstoneHash
}

// ignoreNoRepository returns nil if err is forge.ErrNoRepository, and otherwise err.
func ignoreNoRepository(err error) error {
	if errors.Is(err, forge.ErrNoRepository) {
		return nil
	}
	return err
}
