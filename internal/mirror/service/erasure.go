package service

import (
	"context"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// An unfinished erasure is retried after a quarter of its age, within these limits.
const (
	minErasureRetryDelay = 2 * time.Second
	maxErasureRetryDelay = 10 * time.Minute
)

// retryErasures queues a full sync of each mirror whose hidden content is not yet erased locally and on the forge.
// Its state is in the store, so the retries continue after a failed sync, a paused rule or a restart.
func (s *Service) retryErasures(ctx context.Context) error {
	erasures, err := s.catalog.ListUnfinishedErasures(ctx, s.Manager.GetForgeID())
	if err != nil {
		return err
	}
	for _, erasure := range erasures {
		delay := retry.GetOutageDelay(erasure.PendingSince, minErasureRetryDelay, maxErasureRetryDelay)
		if time.Since(erasure.PendingSince) < minErasureRetryDelay || time.Since(erasure.LastAttemptAt) < delay {
			continue
		}
		if err := s.catalog.QueueBackgroundSync(ctx, erasure.PageKey, true); err != nil {
			return err
		}
	}
	return nil
}

// RestrictOverdueRemotes makes private the remote repositories whose force push is overdue, and raises an alert for each failure.
func (s *Service) RestrictOverdueRemotes(ctx context.Context) error {
	return s.Manager.RestrictOverdueRemotes(ctx, func(err error) { s.Alerts.Raise(alert.SyncFailed, err.Error()) })
}
