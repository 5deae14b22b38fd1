// Package dedupe skips a job or a purge if an equivalent one has succeeded since it was requested. Start with
// [Cache.Do].
package dedupe

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"sync"
	"time"
)

const (
	// generationSize limits memory: the cache keeps two generations of records. An evicted record only causes a
	// repeated request.
	generationSize = 500_000
	// inFlightTimeout is how long an operation waits for the result of a running operation that would make it a
	// duplicate.
	inFlightTimeout = 250 * time.Millisecond
)

// Key identifies a set of equivalent operations.
type Key [16]byte

// NewKey hashes parts. The function must not change, because keys are stored.
func NewKey(parts ...string) Key {
	var buffer [256]byte
	text := buffer[:0]
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return Key(sum[:])
}

// Condition defines when an operation is a duplicate, and what its success records for later operations.
type Condition struct {
	Key Key
	// The operation is a duplicate if Key has a record whose time is later than After.
	After time.Time
	// RecordTime is the time in the record that a success creates. The record expires after TTL.
	RecordTime time.Time
	TTL        time.Duration
}

// record is the success of an operation. Its times are Unix milliseconds.
type record struct{ time, expiresAt int64 }

// operation is a call of Cache.Do whose work is running.
type operation struct {
	conditions []Condition
	ended      chan struct{}
}

// Cache holds the records of recent successes. The zero value is empty, and it is safe for concurrent use.
type Cache struct {
	mu            sync.Mutex
	recent, older map[Key]record
	inFlight      map[Key]*operation
	// logOffset is the offset up to which LoadRecords has read.
	logOffset int64
}

// ErrDuplicate means that an operation need not run. ErrUndecided means that this depends on an operation that is still
// running.
var (
	ErrDuplicate = errors.New("an equivalent operation has already succeeded")
	ErrUndecided = errors.New("an equivalent operation is running")
)

// Do runs work unless one of conditions makes it a duplicate, and records its success. With force it always runs work.
func (cache *Cache) Do(ctx context.Context, conditions []Condition, force bool, work func() error) error {
	own := &operation{conditions, make(chan struct{})}
	start := time.Now()
	for {
		other, err := cache.begin(own, force)
		if err != nil {
			return err
		}
		if other == nil {
			break
		}
		select {
		case <-other.ended:
		case <-time.After(inFlightTimeout - time.Since(start)):
			return ErrUndecided
		case <-ctx.Done():
			return ErrUndecided
		}
	}
	succeeded := false
	defer func() { cache.end(own, succeeded) }()
	err := work()
	succeeded = err == nil
	return err
}

// begin registers own as running, unless it is a duplicate or must wait for the returned operation.
func (cache *Cache) begin(own *operation, force bool) (other *operation, _ error) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if !force {
		for _, c := range own.conditions {
			if cache.covers(c) {
				return nil, ErrDuplicate
			}
			if running := cache.inFlight[c.Key]; running != nil && running.getRecordTime(c.Key) > c.After.UnixMilli() {
				other = running
			}
		}
	}
	if other != nil {
		return other, nil
	}
	if cache.inFlight == nil {
		cache.inFlight = map[Key]*operation{}
	}
	for _, c := range own.conditions {
		cache.inFlight[c.Key] = own
	}
	return nil, nil
}

func (o *operation) getRecordTime(key Key) int64 {
	for _, c := range o.conditions {
		if c.Key == key {
			return c.RecordTime.UnixMilli()
		}
	}
	return 0
}

func (cache *Cache) end(own *operation, succeeded bool) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	for _, c := range own.conditions {
		if succeeded {
			cache.put(c.Key, c.newRecord())
		}
		if cache.inFlight[c.Key] == own {
			delete(cache.inFlight, c.Key)
		}
	}
	close(own.ended)
}

// Covers reports whether a recorded success makes an operation with condition c a duplicate.
func (cache *Cache) Covers(c Condition) bool {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	return cache.covers(c)
}

func (cache *Cache) covers(c Condition) bool {
	existing, ok := cache.lookUp(c.Key)
	return ok && existing.time > c.After.UnixMilli()
}

func (cache *Cache) lookUp(key Key) (record, bool) {
	existing, ok := cache.recent[key]
	if !ok {
		existing, ok = cache.older[key]
	}
	return existing, ok && existing.expiresAt > time.Now().UnixMilli()
}

// Record records a success for each of conditions.
func (cache *Cache) Record(conditions ...Condition) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	for _, c := range conditions {
		cache.put(c.Key, c.newRecord())
	}
}

func (c Condition) newRecord() record {
	return record{c.RecordTime.UnixMilli(), time.Now().Add(c.TTL).UnixMilli()}
}

func (cache *Cache) put(key Key, latest record) {
	if existing, ok := cache.lookUp(key); ok {
		latest.time = max(latest.time, existing.time)
	}
	if cache.recent == nil || len(cache.recent) >= generationSize {
		cache.older, cache.recent = cache.recent, map[Key]record{}
	}
	cache.recent[key] = latest
}

// recordSize is the size of an encoded record: its key and two big-endian times.
const recordSize = len(Key{}) + 16

// Encode returns the records that a success with conditions creates. The encoding is stored data.
func Encode(conditions []Condition) []byte {
	stored := make([]byte, 0, len(conditions)*recordSize)
	for _, c := range conditions {
		encoded := c.newRecord()
		stored = append(stored, c.Key[:]...)
		stored = binary.BigEndian.AppendUint64(stored, uint64(encoded.time))
		stored = binary.BigEndian.AppendUint64(stored, uint64(encoded.expiresAt))
	}
	return stored
}

// Log stores the encoded records of each rule. journal.Journal implements it.
type Log interface {
	ReadDedupeRecords(ctx context.Context, rule string, offset int64) (records []byte, end int64, _ error)
}

// LoadRecords adds the records that have been appended to log since the last call.
func (cache *Cache) LoadRecords(ctx context.Context, log Log, rule string) error {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	stored, end, err := log.ReadDedupeRecords(ctx, rule, cache.logOffset)
	if err != nil {
		return err
	}
	cache.logOffset = end
	now := time.Now().UnixMilli()
	for ; len(stored) >= recordSize; stored = stored[recordSize:] {
		times := stored[len(Key{}):]
		existing := record{time: int64(binary.BigEndian.Uint64(times)), expiresAt: int64(binary.BigEndian.Uint64(times[8:]))}
		if existing.expiresAt > now {
			cache.put(Key(stored), existing)
		}
	}
	return nil
}
