package script

import (
	"context"
	"hash/maphash"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const (
	maxCachedURICount   = 4096
	maxCachedValueCount = 1024
	maxCachedTextBytes  = 4096
)

// prefetcher reads the values that a request will probably need, because a round trip between the processes costs more
// than the read itself. It is safe for concurrent use.
type prefetcher struct {
	host     *Host
	hashSeed maphash.Seed
	// keysByURIHash maps the hash of a URI to the keys that the last request for that URI has read.
	keysByURIHash *lru.Cache[uint64, []string]
	// lastReads maps a key to the result of its latest query.
	lastReads *lru.Cache[string, valueRead]
}

// valueRead is the result of one query.
type valueRead struct {
	value     protocol.Value
	startedAt time.Time
	// saveCount is the value of Host.saveCount before the query.
	saveCount int64
}

func newPrefetcher(host *Host) *prefetcher {
	// lru.New fails only for a size below 1.
	keysByURIHash, _ := lru.New[uint64, []string](maxCachedURICount)
	lastReads, _ := lru.New[string, valueRead](maxCachedValueCount)
	return &prefetcher{host: host, hashSeed: maphash.MakeSeed(), keysByURIHash: keysByURIHash, lastReads: lastReads}
}

func (p *prefetcher) recordKeys(uri string, keys []string) {
	p.keysByURIHash.Add(maphash.String(p.hashSeed, uri), keys)
}

// readValues returns the values of the keys that were last recorded for uri.
func (p *prefetcher) readValues(ctx context.Context, uri string, receivedAt time.Time) (entries []protocol.Entry) {
	keys, _ := p.keysByURIHash.Get(maphash.String(p.hashSeed, uri))
	for _, key := range keys {
		value, err := p.readValue(ctx, key, receivedAt)
		if err != nil {
			break // The script requests the value itself if it needs it.
		}
		entries = append(entries, protocol.Entry{Key: key, Value: value})
	}
	return entries
}

// readValue returns the value of key, and lets queued requests share one query. It reuses a query that started after
// receivedAt, because that query includes every change that any process had committed when the request was received. It
// does not reuse the query if this process has saved values since then, because a script could detect that run through
// its globals or files.
func (p *prefetcher) readValue(ctx context.Context, key string, receivedAt time.Time) (_ protocol.Value, err error) {
	saveCount := p.host.saveCount.Load()
	if last, found := p.lastReads.Get(key); found && last.startedAt.After(receivedAt) && last.saveCount == saveCount {
		return last.value, nil
	}
	read := valueRead{startedAt: time.Now(), saveCount: saveCount}
	read.value, err = p.host.readValue(ctx, key)
	if err == nil && len(read.value.Text) <= maxCachedTextBytes && read.value.ExpiresAt.IsZero() {
		p.lastReads.Add(key, read)
	}
	return read.value, err
}
