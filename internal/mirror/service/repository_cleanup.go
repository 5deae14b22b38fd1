package service

import (
	"context"
	"log/slog"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const repositoryCleanupInterval = time.Minute

// RunRepositoryCleanup periodically deletes this node's copies of the mirrors that other nodes have rewritten
// or removed, until ctx ends. It returns immediately if the store is not shared.
func (s *Service) RunRepositoryCleanup(ctx context.Context) {
	if !s.Dir.DB.IsShared() {
		return
	}
	for ctx.Err() == nil {
		if err := s.Manager.DeleteStaleRepositories(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot delete stale repositories; retrying", "error", err)
		}
		_ = clock.Sleep(ctx, repositoryCleanupInterval) // The loop condition checks ctx.
	}
}
