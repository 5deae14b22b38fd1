package script

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// ValueStore holds the values that scripts save. It is safe for concurrent use.
type ValueStore struct{ db *db.DB }

// NewValueStore returns a ValueStore that uses database.
func NewValueStore(database *db.DB) *ValueStore { return &ValueStore{db: database} }

// Value is the data stored under a key. As in AIDP, a key can have a text and a counter independently.
type Value struct {
	Text    sql.Null[string]
	Counter sql.Null[int64]
	// ExpiresAt is the time at which Text expires, or zero if it does not expire. It does not apply to Counter.
	ExpiresAt time.Time
}

// blobPrefix is prepended to every stored key and text, because a database driver may convert an empty byte slice to NULL.
const blobPrefix = "."

func encodeBlob(text string) []byte { return []byte(blobPrefix + text) }

// GetValue returns the value of key, without its text if that has expired. It returns the zero Value if key does not exist.
func (s *ValueStore) GetValue(ctx context.Context, key string) (Value, error) {
	if !s.db.IsShared() {
		// A SQLite read does not block, and a cancelable context would start two goroutines per query.
		ctx = context.WithoutCancel(ctx)
	}
	v, err := s.db.Readers.SelectOne(ctx, func(v *Value) []any { return []any{&v.Text, &v.Counter, db.ScanMillis(&v.ExpiresAt)} },
		`SELECT content, counter, expires_at FROM script_values WHERE name = $1`, encodeBlob(key))
	v.Text.V = strings.TrimPrefix(v.Text.V, blobPrefix)
	if errors.Is(err, db.ErrNotFound) {
		err = nil
	}
	if !v.ExpiresAt.IsZero() && time.Until(v.ExpiresAt) <= 0 {
		v = Value{Counter: v.Counter}
	}
	return v, err
}

// SaveValues stores values and appends dedupeRecords to the deduplication records of ruleName, in one transaction.
// A value that has neither a text nor a counter deletes its key.
func (s *ValueStore) SaveValues(ctx context.Context, values map[string]Value, ruleName string, dedupeRecords []byte) error {
	return s.db.Write(ctx, func(tx *db.Tx) {
		for key, v := range values {
			name := encodeBlob(key)
			if !v.Text.Valid && !v.Counter.Valid {
				tx.ExecPrepared(`DELETE FROM script_values WHERE name = $1`, name)
				continue
			}
			tx.ExecPrepared(`INSERT INTO script_values VALUES ($1, $2, $3, $4)
				ON CONFLICT (name) DO UPDATE SET content = $2, counter = $3, expires_at = $4`,
				name, sql.Null[[]byte]{V: encodeBlob(v.Text.V), Valid: v.Text.Valid}, v.Counter, db.ToMillis(v.ExpiresAt))
		}
		journal.AppendDedupeRecords(tx, ruleName, dedupeRecords, 0)
	})
}

// DeleteExpiredRows deletes the keys whose text has expired and that have no counter.
func (s *ValueStore) DeleteExpiredRows(ctx context.Context) error {
	return s.db.Exec(ctx, `DELETE FROM script_values WHERE expires_at > 0 AND expires_at < $1 AND counter IS NULL`, db.NowMillis())
}
