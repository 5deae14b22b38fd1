package service

import (
	"context"
	"errors"
	"fmt"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Foreground is the [Service] of a command. It runs each sync and waits for it, because there may be
// no process that dispatches the queue. It is safe for concurrent use.
type Foreground struct {
	*Service
	// RunSync runs the sync workflow of page and returns its result.
	RunSync func(ctx context.Context, page mediawiki.ResolvedPage) (payload.Progress, error)
	// Notify shows the user a message that is neither a result nor an error.
	Notify func(format string, args ...any)
}

// PublishAndWait is like [Service.Publish], but waits for the push. It returns the updated mirror.
func (f *Foreground) PublishAndWait(ctx context.Context, m catalog.Mirror, published bool) (catalog.Mirror, error) {
	needsPush, err := f.Manager.SetPublished(ctx, m, published)
	if err != nil {
		return catalog.Mirror{}, err
	}
	if needsPush {
		if _, err := f.syncAndPush(ctx, m.PageKey); err != nil {
			return catalog.Mirror{}, err
		}
	}
	return f.catalog.GetMirror(ctx, m.PageKey)
}

// syncAndPush syncs the existing mirror key with its stored API URL, and pushes it.
func (f *Foreground) syncAndPush(ctx context.Context, key wiki.PageKey) (payload.Progress, error) {
	m, err := f.catalog.GetMirror(ctx, key)
	if err != nil {
		return payload.Progress{}, err
	}
	target := m.SyncTarget
	target.Contact = f.Config.Contact
	target.Push = true
	target.Background = false
	return f.RunSync(ctx, mediawiki.ResolvedPage{SyncTarget: target})
}

// UpdateRemoteAfterImport removes from the remote repository, if there is one, the content that an export hides or may hide.
// If that takes a sync, it updates result.Head and result.Commits.
func (f *Foreground) UpdateRemoteAfterImport(ctx context.Context, result *mirror.ImportResult) error {
	if result.PossiblyHiddenCount == 0 && len(result.Rewrites) == 0 {
		return nil
	}
	m, err := f.catalog.GetMirror(ctx, result.PageKey)
	if err != nil && !errors.Is(err, db.ErrNotFound) {
		return fmt.Errorf("check for a remote repository that may contain hidden content: %w", err)
	}
	if err != nil || !f.hasRemote(m) {
		return nil
	}
	if result.PossiblyHiddenCount > 0 {
		// A sync without an API URL only pushes, so an unavailable wiki cannot keep the repository public.
		pushOnly := wiki.SyncTarget{PageKey: result.PageKey, Title: result.Title, Push: true}
		if _, err := f.RunSync(ctx, mediawiki.ResolvedPage{SyncTarget: pushOnly}); err != nil {
			return err
		}
	}
	if len(result.Rewrites) == 0 {
		return nil
	}
	progress, err := f.syncAndPush(ctx, result.PageKey)
	if err != nil {
		return err
	}
	result.Head, result.Commits = progress.Head, progress.Commits
	return nil
}

// ListMirrors returns all mirrors. One whose command was killed during a sync is returned as failed,
// although its stored state is still syncing.
func (f *Foreground) ListMirrors(ctx context.Context) ([]catalog.Mirror, error) {
	mirrors, err := f.catalog.ListMirrors(ctx)
	if err != nil {
		return nil, err
	}
	// With a shared store, the sync may be running on another node.
	if _, hasLeader := f.Dir.GetLeader(); hasLeader || f.Dir.DB.IsShared() {
		return mirrors, nil
	}
	for i, m := range mirrors {
		if m.State == catalog.Syncing && m.SubmittedAt.IsZero() {
			mirrors[i].State = catalog.Failed
			mirrors[i].Detail = "interrupted"
		}
	}
	return mirrors, nil
}
