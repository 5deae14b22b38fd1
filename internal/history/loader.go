package history

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// maxIndexJobs limits the index updates that API callers can have pending. Each mirror has at most one.
	maxIndexJobs = 32
	// indexWaitTimeout is how long a request waits for an index update before the caller has to poll.
	indexWaitTimeout = time.Second
	// indexErrorTTL is how long the error of an index update is cached, so that callers cannot repeat a failing update without limit.
	indexErrorTTL = time.Minute
)

// ErrTooManyIndexJobs is returned when an index is outdated and maxIndexJobs other updates are pending.
var ErrTooManyIndexJobs = errors.New("the service is indexing too many histories")

// Workflows runs the workflow that updates an index. worker.Runtime implements it.
type Workflows interface {
	// IndexHistory updates a mirror's history index, and waits for the update to finish.
	IndexHistory(ctx context.Context, request payload.IndexRequest) error
}

// Loader opens histories, and starts a workflow to update the index of one that is outdated. It is safe for concurrent use.
type Loader struct {
	Indexer   *Indexer
	workflows Workflows

	mu   sync.Mutex
	jobs map[wiki.PageKey]*indexJob
}

// NewLoader returns a loader of the histories that indexer maintains.
func NewLoader(indexer *Indexer, workflows Workflows) *Loader {
	return &Loader{Indexer: indexer, workflows: workflows, jobs: map[wiki.PageKey]*indexJob{}}
}

// indexJob is one update of a history index. err is valid after done is closed.
type indexJob struct {
	done chan struct{}
	err  error
}

// TryOpen opens the history of m for an API request, with its citation counts. If the history index is outdated, it starts an update,
// and returns ErrIndexOutdated unless that finishes within indexWaitTimeout.
func (l *Loader) TryOpen(ctx context.Context, m catalog.Mirror) (*History, error) {
	if !l.Indexer.mirrors.HasLocalCopy(m) && !l.Indexer.mirrors.CanFetchFromForge(m) {
		return nil, mirror.ErrOnAnotherNode
	}
	request := payload.IndexRequest{PageKey: m.PageKey, Citations: true}
	job := l.getIndexJob(m.PageKey)
	if job == nil {
		h, err := l.Indexer.Open(m, request.Citations)
		if !errors.Is(err, ErrIndexOutdated) {
			return h, err
		}
		if job, err = l.startIndexJob(request); err != nil {
			return nil, err
		}
	}
	select {
	case <-job.done:
		if job.err != nil {
			return nil, job.err
		}
		return l.Indexer.Open(m, request.Citations)
	case <-time.After(indexWaitTimeout):
		return nil, ErrIndexOutdated
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Open opens the history of m for a command. If the index is outdated, it waits for the update however long that takes.
func (l *Loader) Open(ctx context.Context, m catalog.Mirror) (*History, error) {
	// The loop repeats if a sync adds commits during the update.
	for {
		h, err := l.Indexer.Open(m, false)
		if !errors.Is(err, ErrIndexOutdated) {
			return h, err
		}
		if err := l.workflows.IndexHistory(ctx, payload.IndexRequest{PageKey: m.PageKey}); err != nil {
			return nil, err
		}
		if m, err = catalog.New(l.Indexer.dir.DB).GetMirror(ctx, m.PageKey); err != nil {
			return nil, err
		}
	}
}

// getIndexJob returns the running or recently failed job of the mirror key, or nil.
func (l *Loader) getIndexJob(key wiki.PageKey) *indexJob {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.jobs[key]
}

func (l *Loader) deleteIndexJob(key wiki.PageKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.jobs, key)
}

// startIndexJob starts a job for request, or returns the one that a concurrent caller has started.
func (l *Loader) startIndexJob(request payload.IndexRequest) (*indexJob, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if job := l.jobs[request.PageKey]; job != nil {
		return job, nil
	}
	if len(l.jobs) == maxIndexJobs {
		return nil, ErrTooManyIndexJobs
	}
	job := &indexJob{done: make(chan struct{})}
	l.jobs[request.PageKey] = job
	go func() {
		defer close(job.done)
		// Several callers share the job, so it must outlive the context of the first. It ends when the worker stops.
		job.err = l.workflows.IndexHistory(context.Background(), request)
		if job.err != nil {
			time.AfterFunc(indexErrorTTL, func() { l.deleteIndexJob(request.PageKey) })
			return
		}
		l.deleteIndexJob(request.PageKey)
	}()
	return job, nil
}
