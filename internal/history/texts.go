package history

import (
	"context"
	"runtime"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/wikiflow/wikiflow/internal/git/repo"
)

// textCacheSize is the number of converted texts that forEachText caches, so that a repeated text, as in a revert, is
// not read again.
const textCacheSize = 32

func listMainBlobs(log repo.Log) []plumbing.Hash {
	blobs := make([]plumbing.Hash, len(log))
	for i := range log {
		blobs[i] = log[i].GetMainBlob()
	}
	return blobs
}

// forEachText reads and converts blobs in a background goroutine, and calls visit with each result in order until visit
// returns false. It skips the zero hash, which represents a hidden or missing text.
func forEachText[T any](
	ctx context.Context, mirror *repo.Repo, blobs []plumbing.Hash, convert func([]byte) T, visit func(i int, converted T) bool,
) (err error) {
	type item struct {
		i         int
		converted T
	}
	prefetched := make(chan item, 8*runtime.GOMAXPROCS(0))
	stop := make(chan struct{})
	go func() {
		defer close(prefetched)
		cache, _ := simplelru.NewLRU[plumbing.Hash, T](textCacheSize, nil) // NewLRU fails only if the size is not positive.
		for i, blob := range blobs {
			if err = ctx.Err(); err != nil {
				return
			}
			if blob.IsZero() {
				continue
			}
			converted, isCached := cache.Get(blob)
			if !isCached {
				var text []byte
				if text, err = mirror.Load(blob); err != nil {
					return
				}
				converted = convert(text)
				cache.Add(blob, converted)
			}
			select {
			case prefetched <- item{i, converted}:
			case <-stop:
				return
			}
		}
	}()
	isVisiting := true
	// Drain the channel even after stopping. The repository is not safe for concurrent use, so the goroutine must end first.
	for next := range prefetched {
		if isVisiting && !visit(next.i, next.converted) {
			isVisiting = false
			close(stop)
		}
	}
	return err
}
