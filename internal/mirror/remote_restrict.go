package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// forcePushTimeout is how long a public remote repository may wait for the force push that erases hidden content
	// before it is made private. Making it private has a cost: GitHub deletes its stars and detaches its forks.
	forcePushTimeout = 5 * time.Second
	// restrictBatchSize is the maximum number of repositories that one call restricts. It is far above what a forge's
	// rate limit allows.
	restrictBatchSize = 200
	// restrictRetryInterval is the delay after a call in which the forge has rejected a request.
	restrictRetryInterval = 2 * time.Second
)

// GetForgeID returns the catalog.Remote.Forge of the configured forge, or "" if there is none.
func (m *Manager) GetForgeID() string {
	if m.forge == nil {
		return ""
	}
	return m.forge.PlanRepository("").Forge
}

// lockRemote serializes changes to a mirror's remote repository. It is separate from the
// mirror's lock, which a sync holds while it waits for an unavailable wiki.
func (m *Manager) lockRemote(ctx context.Context, key wiki.PageKey) (unlock func(), err error) {
	return m.dir.Coordinator.Acquire(ctx, "remote "+key.String(), 1)
}

// RestrictRemote makes a mirror's remote repository private if it is exposed, and reports whether it did so.
// It sends no request to the wiki. The mirror's next successful push makes the repository public again.
func (m *Manager) RestrictRemote(ctx context.Context, key wiki.PageKey) (restricted bool, err error) {
	if _, exposed, err := m.findExposedMirror(ctx, key); err != nil || !exposed {
		return false, err
	}
	unlock, err := m.lockRemote(ctx, key)
	if err != nil {
		return false, err
	}
	defer unlock()
	// Check again, because a push may have finished while this call waited for the lock.
	row, exposed, err := m.findExposedMirror(ctx, key)
	if err != nil || !exposed {
		return false, err
	}
	err = m.forge.MakePrivate(ctx, row.Remote.Repository)
	if errors.Is(err, forge.ErrCannotMakePrivate) {
		err = m.pushTombstoneWithoutLock(ctx, row)
	} else if err == nil {
		err = m.catalog.MarkRemotePrivate(context.WithoutCancel(ctx), key)
	}
	if err != nil {
		return false, fmt.Errorf("make %s private, because it contains content that is not public: %w", row.Remote.WebURL, err)
	}
	return true, nil
}

func (m *Manager) findExposedMirror(ctx context.Context, key wiki.PageKey) (row catalog.Mirror, exposed bool, err error) {
	row, err = m.catalog.GetMirror(ctx, key)
	if errors.Is(err, db.ErrNotFound) {
		return row, false, nil
	}
	return row, err == nil && row.Remote.IsExposed() && row.Remote.Forge == m.GetForgeID(), err
}

// pushTombstoneWithoutLock pushes a tombstone without the mirror's lock. That is safe because it reads at most the
// README of the local repository, which no sync changes.
func (m *Manager) pushTombstoneWithoutLock(ctx context.Context, row catalog.Mirror) error {
	local, err := repo.Open(m.dir.GetRepoPath(row.PageKey), m.dir.TempDir)
	if err != nil {
		return err
	}
	defer local.Close()
	p := &pusher{session: &session{Manager: m, key: row.PageKey, repo: local}, row: row, remote: row.Remote, isKnownRemote: true}
	return p.pushTombstone(ctx)
}

func (m *Manager) listOverdueRemotes(ctx context.Context, limit int) ([]wiki.PageKey, error) {
	return m.catalog.ListExposedRemotes(ctx, m.GetForgeID(), time.Now().Add(-forcePushTimeout), limit)
}

// HasOverdueRemotes reports whether RestrictOverdueRemotes has work to do.
func (m *Manager) HasOverdueRemotes(ctx context.Context) (bool, error) {
	keys, err := m.listOverdueRemotes(ctx, 1)
	return len(keys) > 0, err
}

// RestrictOverdueRemotes calls RestrictRemote for the repositories that have been exposed for longer than
// forcePushTimeout. An error for one repository is passed to reportError, and stops the others only if it is a rate
// limit.
func (m *Manager) RestrictOverdueRemotes(ctx context.Context, reportError func(error)) error {
	keys, err := m.listOverdueRemotes(ctx, restrictBatchSize)
	if err != nil {
		return err
	}
	var retryDelay time.Duration
	for _, key := range keys {
		_, err := m.RestrictRemote(ctx, key)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			continue
		}
		reportError(err)
		retryDelay = restrictRetryInterval
		if _, isRateLimit := errors.AsType[*forge.RateLimitError](err); isRateLimit {
			break // The limit applies to all repositories.
		}
	}
	return clock.Sleep(ctx, retryDelay)
}
