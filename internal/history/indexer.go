package history

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history/blame"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// indexCacheSize is the number of indexes kept in memory, so that repeated requests for a page do not read its file
// again.
const indexCacheSize = 16

// ErrIndexOutdated means that a mirror's index does not include its last commit, or lacks the requested citation
// counts.
var ErrIndexOutdated = errors.New("the history index is not up to date")

// Indexer maintains an index file in each mirror whose history has been requested. It is safe for concurrent use.
type Indexer struct {
	// ChunkDuration limits how long one call of Advance locks a mirror, which blocks its syncs.
	ChunkDuration time.Duration

	dir     *datadir.Dir
	mirrors *mirror.Manager
	// cache needs no invalidation, because Open checks each entry against the head of the repository.
	cache *lru.Cache[wiki.PageKey, *Index]

	mu       sync.Mutex
	progress map[wiki.PageKey]Progress
}

// Progress counts indexed revisions. If citations are requested too, tracing a revision's words and scanning its
// citations each count as half.
type Progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// NewIndexer returns an Indexer for the mirrors in dir.
func NewIndexer(dir *datadir.Dir, mirrors *mirror.Manager) *Indexer {
	indexer := &Indexer{ChunkDuration: 5 * time.Second, dir: dir, mirrors: mirrors, progress: map[wiki.PageKey]Progress{}}
	indexer.cache, _ = lru.New[wiki.PageKey, *Index](indexCacheSize) // New fails only if the size is not positive.
	return indexer
}

func (indexer *Indexer) getIndexPath(key wiki.PageKey) string {
	return repo.GetHistoryIndexPath(indexer.dir.GetRepoPath(key))
}

// Advance indexes the next chunk of a mirror, and reports whether the index is then complete.
// It is safe to run it twice, or to kill the process while it runs.
func (indexer *Indexer) Advance(ctx context.Context, request payload.IndexRequest) (done bool, err error) {
	err = indexer.mirrors.WithRepository(ctx, request.PageKey, func(mirror *repo.Repo) (err error) {
		done, err = indexer.indexChunk(ctx, mirror, request)
		return err
	})
	if done || err != nil {
		indexer.setProgress(request.PageKey, Progress{})
	}
	return done, err
}

// indexChunk implements Advance. The caller holds the mirror's lock.
func (indexer *Indexer) indexChunk(ctx context.Context, mirror *repo.Repo, request payload.IndexRequest) (done bool, err error) {
	key := request.PageKey
	index, tracer, log, err := resumeIndex(mirror, indexer.getIndexPath(key))
	if err != nil {
		return false, err
	}
	if len(log) == 0 && index.hasRequestedCitations(request) {
		return true, nil
	}
	total := len(index.Revisions) + len(log)
	// An index that has citation counts keeps them up to date, even if request does not need them.
	includeCitations := request.Citations || index.ScannedCount > 0
	deadline := time.Now().Add(indexer.ChunkDuration)
	shouldContinue := func() bool {
		progress := Progress{Done: len(index.Revisions), Total: total}
		if includeCitations {
			progress.Done = (progress.Done + index.ScannedCount) / 2
		}
		indexer.setProgress(key, progress)
		return time.Now().Before(deadline)
	}
	if len(log) > 0 {
		if err := index.traceCommits(ctx, mirror, tracer, log, shouldContinue); err != nil {
			return false, err
		}
	}
	isTraced := len(index.Revisions) == total
	if includeCitations && isTraced {
		if err := index.countCitations(ctx, mirror, shouldContinue); err != nil {
			return false, err
		}
	}
	if err := index.save(indexer.getIndexPath(key), indexer.dir.TempDir, tracer); err != nil {
		return false, err
	}
	if !isTraced || !index.hasRequestedCitations(request) {
		return false, nil
	}
	indexer.cache.Add(key, index)
	return true, nil
}

// Extend adds one chunk of a mirror's new revisions to its index. It does nothing if the mirror has no index.
func (indexer *Indexer) Extend(ctx context.Context, key wiki.PageKey) (err error) {
	if _, statErr := os.Stat(indexer.getIndexPath(key)); statErr == nil {
		_, err = indexer.Advance(ctx, payload.IndexRequest{PageKey: key})
		indexer.setProgress(key, Progress{})
	}
	return err
}

// resumeIndex returns the index at path, its tracer, and the commits of mirror that it lacks.
// If the index does not belong to the mirror's history, it starts from an empty one.
func resumeIndex(mirror *repo.Repo, path string) (index *Index, tracer *blame.Tracer, log repo.Log, err error) {
	index, tracer = loadIndex(path, true)
	log, commonCommits, err := mirror.ReadCommitsSince(index.Head(), 1)
	if len(commonCommits) == 0 {
		index, tracer = &Index{}, blame.NewTracer()
	}
	if err == nil && len(index.Revisions)+len(log) == 0 {
		err = repo.ErrEmpty
	}
	return index, tracer, log, err
}

// hasRequestedCitations reports whether the index has all citation counts, or request does not need them.
func (idx *Index) hasRequestedCitations(request payload.IndexRequest) bool {
	return !request.Citations || idx.ScannedCount == len(idx.Revisions)
}

func (indexer *Indexer) setProgress(key wiki.PageKey, progress Progress) {
	indexer.mu.Lock()
	defer indexer.mu.Unlock()
	if progress.Total == 0 {
		delete(indexer.progress, key)
		return
	}
	indexer.progress[key] = progress
}

// GetProgress returns the progress of this process in indexing the mirror with key. It is zero unless indexing is in
// progress.
func (indexer *Indexer) GetProgress(key wiki.PageKey) Progress {
	indexer.mu.Lock()
	defer indexer.mu.Unlock()
	return indexer.progress[key]
}

// Open returns the history of m, or ErrIndexOutdated. It takes no lock, so it neither waits for a sync nor blocks one.
func (indexer *Indexer) Open(m catalog.Mirror, includeCitations bool) (*History, error) {
	if !indexer.mirrors.HasLocalCopy(m) {
		return nil, ErrIndexOutdated
	}
	request := payload.IndexRequest{PageKey: m.PageKey, Citations: includeCitations}
	mirror, err := repo.Open(indexer.dir.GetRepoPath(request.PageKey), indexer.dir.TempDir)
	if err != nil {
		return nil, err
	}
	index, err := indexer.loadCurrentIndex(mirror, request)
	if err != nil {
		mirror.Close()
		indexer.cache.Remove(request.PageKey)
		return nil, err
	}
	indexer.cache.Add(request.PageKey, index)
	return &History{index: index, repo: mirror}, nil
}

// loadCurrentIndex returns the index from the cache or from its file, whichever matches the head of mirror and request.
func (indexer *Indexer) loadCurrentIndex(mirror *repo.Repo, request payload.IndexRequest) (*Index, error) {
	head, err := mirror.ReadRef(repo.Main)
	if err != nil {
		return nil, err
	}
	isCurrent := func(index *Index) bool {
		return !head.IsZero() && index.Head() == head && index.hasRequestedCitations(request)
	}
	if index, isCached := indexer.cache.Get(request.PageKey); isCached && isCurrent(index) {
		return index, nil
	}
	index, _ := loadIndex(indexer.getIndexPath(request.PageKey), false)
	if !isCurrent(index) {
		return nil, ErrIndexOutdated
	}
	return index, nil
}

// BuildInMemory indexes in memory any repository that wikiflow has created, or a clone of one. It reuses an index file, but writes none.
func BuildInMemory(ctx context.Context, mirror *repo.Repo) (*History, error) {
	index, tracer, log, err := resumeIndex(mirror, repo.GetHistoryIndexPath(mirror.Dir()))
	if err == nil {
		err = index.traceCommits(ctx, mirror, tracer, log, func() bool { return true })
	}
	return &History{index: index, repo: mirror}, err
}
