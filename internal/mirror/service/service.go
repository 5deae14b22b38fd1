// Package service has the mirror operations that the API, the commands and event rules share: submit, find, publish,
// cancel and remove. It also dispatches the sync queue, which is a table in the store.
//
// Start with [Service]. A command uses it through [Foreground], which waits for each sync instead of queuing it.
// [EventHandler] queues the syncs that wiki events make necessary.
package service

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Workflows starts and cancels the workflows of mirrors. worker.Runtime implements it.
type Workflows interface {
	// StartSync starts a sync without waiting for it. If one is already running, resync makes it run another pass.
	StartSync(ctx context.Context, request payload.QueuedSync, resync bool) error
	// CancelSync cancels the sync of the page key, and reports whether one was running.
	CancelSync(ctx context.Context, key wiki.PageKey) (bool, error)
	// Ping returns an error if the workflow engine does not respond.
	Ping(ctx context.Context) error
}

// Options are the dependencies of a Service.
type Options struct {
	Config  config.Config
	Dir     *datadir.Dir
	Manager *mirror.Manager
	// Wikis must be a guarded pool if Submit receives URLs from anonymous clients.
	Wikis *mediawiki.Pool
	// Alerts and Metrics may be nil in a command, which neither accepts submissions nor dispatches the queue.
	Alerts  *alert.Alerter
	Metrics *prometheus.Registry
}

// Service operates on the mirrors of one store. It is safe for concurrent use.
// Queued syncs start only while some process calls [Service.RunQueue].
type Service struct {
	Options
	// Workflows must be set before the service is used.
	Workflows Workflows

	catalog *catalog.Catalog
	// anonymousPool is Wikis without the configured logins.
	anonymousPool *mediawiki.Pool

	lookups     singleflight.Group
	lookupSlots *semaphore.Weighted
	// queueChanged makes RunQueue read the queue before its next poll.
	queueChanged chan struct{}
}

// New returns a service, and registers its metrics in opts.Metrics.
func New(opts Options) *Service {
	s := &Service{
		Options:       opts,
		catalog:       catalog.New(opts.Dir.DB),
		anonymousPool: opts.Wikis.WithoutCredentials(),
		lookupSlots:   semaphore.NewWeighted(maxConcurrentLookups),
		queueChanged:  make(chan struct{}, 1),
	}
	if opts.Metrics != nil {
		opts.Metrics.MustRegister(mirrorCountCollector{s.catalog})
	}
	return s
}

// CheckReadiness returns an error if the store or the workflow engine does not respond.
func (s *Service) CheckReadiness(ctx context.Context) error {
	if s.Dir.DB.Ping(ctx) != nil {
		// The cause is omitted, because anonymous clients can read this error.
		return errors.New("the store does not respond")
	}
	return s.Workflows.Ping(ctx)
}

// Publish sets the published flag of m, and queues a sync if its remote repository must be created or updated.
func (s *Service) Publish(ctx context.Context, m catalog.Mirror, published bool) error {
	needsPush, err := s.Manager.SetPublished(ctx, m, published)
	if err != nil || !needsPush {
		return err
	}
	defer s.WakeQueue()
	return s.catalog.QueueUrgentSync(ctx, m.PageKey)
}

// Cancel cancels the sync of m, and reports whether one was running. The commits that are already stored are kept.
func (s *Service) Cancel(ctx context.Context, m catalog.Mirror) (wasRunning bool, err error) {
	return s.Workflows.CancelSync(ctx, m.PageKey)
}

// Remove cancels the sync of m and deletes the mirror.
func (s *Service) Remove(ctx context.Context, m catalog.Mirror, opts mirror.RemoveOptions) error {
	if _, err := s.Cancel(ctx, m); err != nil {
		return err
	}
	return s.Manager.Remove(ctx, m.PageKey, opts)
}
