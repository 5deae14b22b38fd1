package mirror

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wikiflow/wikiflow/internal/git/clone"
	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// maxCachedMirrors is the capacity of each cache. It exceeds the number of concurrent syncs in one worker.
	maxCachedMirrors     = 32
	defaultChunkDuration = 5 * time.Second
)

// Manager reads and writes the mirrors of one data directory. It is safe for concurrent use.
type Manager struct {
	// ChunkDuration is how long one chunk of a sync starts new text requests before it commits what it has fetched.
	ChunkDuration time.Duration
	// QueueRebuilds makes a read that finds a damaged repository queue the sync that rebuilds it. The service sets it.
	QueueRebuilds bool

	dir        *datadir.Dir
	catalog    *catalog.Catalog
	wikiAccess *access.Registry
	// wikis uses the configured logins, and anonymousWikis never does.
	wikis, anonymousWikis *mediawiki.Pool
	// forge is nil if no forge is configured.
	forge forge.Forge

	// The caches save each chunk of a long sync from reading the git log and the revision list again.
	// Each entry is validated against the repository or the store before use, so a stale one is harmless.
	logCache          *lru.Cache[logCacheKey, repo.Log]
	revisionListCache *lru.Cache[string, *revisionList]
}

type logCacheKey struct {
	wiki.PageKey
	isDraft bool
}

// NewManager returns a Manager for the mirrors in dir. remoteForge is nil if no forge is configured.
func NewManager(dir *datadir.Dir, wikiAccess *access.Registry, wikis *mediawiki.Pool, remoteForge forge.Forge) *Manager {
	// lru.New fails only for a capacity below one.
	logCache, _ := lru.New[logCacheKey, repo.Log](maxCachedMirrors)
	revisionListCache, _ := lru.New[string, *revisionList](maxCachedMirrors)
	return &Manager{
		ChunkDuration:     defaultChunkDuration,
		dir:               dir,
		catalog:           catalog.New(dir.DB),
		wikiAccess:        wikiAccess,
		wikis:             wikis,
		anonymousWikis:    wikis.WithoutCredentials(),
		forge:             remoteForge,
		logCache:          logCache,
		revisionListCache: revisionListCache,
	}
}

// GetForge returns the forge that mirrors are pushed to, or nil if none is configured.
func (m *Manager) GetForge() forge.Forge { return m.forge }

// RemoveOptions controls what [Manager.Remove] does in addition to deleting the local mirror.
type RemoveOptions struct {
	// Forge also deletes the remote repository.
	Forge bool
	// Block rejects later submissions of the page.
	Block bool
}

// Remove deletes a mirror's repository and its rows in the store.
func (m *Manager) Remove(ctx context.Context, key wiki.PageKey, opts RemoveOptions) error {
	s, err := m.lockMirror(ctx, key)
	if err != nil {
		return err
	}
	defer s.close()
	if opts.Forge {
		p, err := s.newPusher(ctx)
		if err != nil {
			return err
		}
		if err := p.deleteRemote(ctx); err != nil {
			return err
		}
		if err := m.catalog.DeleteRemote(ctx, key); err != nil {
			return err
		}
	}
	if err := s.deleteRepo(); err != nil {
		return err
	}
	return m.catalog.DeleteMirror(ctx, key, opts.Block)
}

// Checkout creates or updates a working clone of a mirror in directory. See [clone.Update].
func (m *Manager) Checkout(ctx context.Context, key wiki.PageKey, directory string) (clone.Outcome, error) {
	s, err := m.openSession(ctx, key)
	if err != nil {
		return 0, err
	}
	defer s.close()
	rewrites, err := m.catalog.ListRewrites(ctx, key)
	if err != nil {
		return 0, err
	}
	if err := s.requireLocalCopy(); err != nil {
		return 0, err
	}
	origin := clone.Mirror{Path: m.dir.GetRepoPath(key), Repo: s.repo, Rewritten: len(rewrites) > 0}
	if err := clone.Repair(directory, origin); err != nil {
		return 0, err
	}
	return clone.Update(directory, origin)
}
