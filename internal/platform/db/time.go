package db

import (
	"database/sql"
	"time"
)

// NowMillis returns the current time as it is stored: in Unix milliseconds.
func NowMillis() int64 { return time.Now().UnixMilli() }

// ToMillis converts t for storage. The zero time becomes 0.
func ToMillis(t time.Time) int64 { return max(t.UnixMilli(), 0) }

// ScanMillis returns a scan destination that converts a stored time into target. It leaves target unchanged for 0 and NULL.
func ScanMillis(target *time.Time) sql.Scanner { return millisScanner{target} }

type millisScanner struct{ target *time.Time }

func (m millisScanner) Scan(value any) error {
	var stored sql.NullInt64
	err := stored.Scan(value)
	if stored.Int64 != 0 {
		*m.target = time.UnixMilli(stored.Int64).UTC()
	}
	return err
}
