package main

import (
	"context"
	"sync"

	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
	"github.com/wikiflow/wikiflow/worker"
)

// lazyRuntime connects to Temporal on first use, so that a command that runs no workflow
// does not start the embedded server. It implements service.Workflows.
type lazyRuntime struct {
	// options may be changed until the first call of connect.
	options worker.Options
	// connect starts the runtime on its first call, and returns the same result to all callers.
	connect func() (*worker.Runtime, error)
	// stop stops the runtime, if it was started, and waits for its running activities. It is idempotent.
	stop func()
}

func newLazyRuntime(ctx context.Context, options worker.Options) *lazyRuntime {
	l := &lazyRuntime{options: options}
	var started *worker.Runtime
	l.connect = sync.OnceValues(func() (_ *worker.Runtime, err error) {
		if started, err = worker.Start(ctx, l.options); err != nil {
			l.options.OnFailure(err)
		}
		return started, err
	})
	l.stop = sync.OnceFunc(func() {
		if started != nil {
			started.Stop()
		}
	})
	return l
}

func (l *lazyRuntime) StartSync(ctx context.Context, request payload.QueuedSync, resync bool) error {
	runtime, err := l.connect()
	if err != nil {
		return err
	}
	return runtime.StartSync(ctx, request, resync)
}

func (l *lazyRuntime) CancelSync(ctx context.Context, key wiki.PageKey) (bool, error) {
	runtime, err := l.connect()
	if err != nil {
		return false, err
	}
	return runtime.CancelSync(ctx, key)
}

func (l *lazyRuntime) IndexHistory(ctx context.Context, request payload.IndexRequest) error {
	runtime, err := l.connect()
	if err != nil {
		return err
	}
	return runtime.IndexHistory(ctx, request)
}

func (l *lazyRuntime) Ping(ctx context.Context) error {
	runtime, err := l.connect()
	if err != nil {
		return err
	}
	return runtime.Ping(ctx)
}
