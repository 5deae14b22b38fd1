package db

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"
)

// DamageError is returned when the SQLite file is corrupt.
type DamageError struct {
	File  string
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the store %s is damaged (%v); stop wikiflow, "+
		"and either replace the file with state/store.db of a backup or move it elsewhere, "+
		"in both cases together with its -wal and -shm files; "+
		"without it the mirrors are listed again from their repositories, as private, "+
		"and queued events, citations and script values are lost", e.File, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// WrapDamage returns a DamageError if err reports a corrupt SQLite file, and otherwise err.
func (d *DB) WrapDamage(err error) error { return d.Primary.wrapDamage(err) }

func (p *Pool) wrapDamage(err error) error {
	if err == nil {
		return nil
	}
	_, isWrapped := errors.AsType[*DamageError](err)
	code := getSQLiteCode(err) & primaryCodeMask
	if isWrapped || code != sqlitecodes.SQLITE_CORRUPT && code != sqlitecodes.SQLITE_NOTADB {
		return err
	}
	return &DamageError{File: p.file, Cause: err}
}

// primaryCodeMask reduces an extended result code of SQLite to its primary code.
const primaryCodeMask = 0xff

func getSQLiteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code()
	}
	return sqlitecodes.SQLITE_OK
}

// IsDiskFull reports whether a write to SQLite or to a file has failed for lack of space.
func IsDiskFull(err error) bool {
	code := getSQLiteCode(err)
	return code == sqlitecodes.SQLITE_FULL || code == sqlitecodes.SQLITE_IOERR_SHMSIZE ||
		errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// checkStructure returns a DamageError unless every page and record of the SQLite file is well-formed.
// integrity_check would also compare each index with its table, but takes five times as long as a backup.
func (d *DB) checkStructure(ctx context.Context) error {
	findings, err := d.Readers.SelectAll(ctx, OneColumn[string], `PRAGMA quick_check(1)`)
	if err == nil && findings[0] != "ok" {
		return &DamageError{File: d.Primary.file, Cause: errors.New(strings.Join(strings.Fields(findings[0]), " "))}
	}
	return err
}
