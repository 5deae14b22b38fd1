package pack

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// maxCacheBytes limits the total size of the cached objects, which are the bases of the deltas being read.
const maxCacheBytes = 32 << 20

// objectCache keeps the most recently used objects, up to maxCacheBytes in total.
type objectCache[Key comparable] struct {
	*simplelru.LRU[Key, []byte]
	totalBytes int
}

func newObjectCache[Key comparable]() *objectCache[Key] {
	c := &objectCache[Key]{}
	onEvict := func(_ Key, data []byte) { c.totalBytes -= cap(data) }
	c.LRU, _ = simplelru.NewLRU(math.MaxInt, onEvict) // NewLRU fails only for a size below one.
	return c
}

// add caches data under key, which must not be cached already.
func (c *objectCache[Key]) add(key Key, data []byte) {
	c.Add(key, data)
	c.totalBytes += cap(data)
	for c.totalBytes > maxCacheBytes {
		c.RemoveOldest()
	}
}
