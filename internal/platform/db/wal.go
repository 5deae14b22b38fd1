package db

import (
	"context"
	"errors"
	"fmt"
)

// walTruncationTimeout is how long a truncation waits for readers, in milliseconds. It blocks all writers meanwhile.
const walTruncationTimeout = 25

// RequestWALTruncation belongs in each transaction that erases hidden content, so that a crash cannot lose the request.
func (t *Tx) RequestWALTruncation() {
	t.Exec(`UPDATE identity SET wal_truncation_requests = wal_truncation_requests + 1`)
}

// RequestWALTruncation makes the next TruncateWALIfRequested of any process truncate the log.
func (d *DB) RequestWALTruncation(ctx context.Context) error {
	if d.shared {
		return nil
	}
	return d.Write(ctx, (*Tx).RequestWALTruncation)
}

// TruncateWAL requests a truncation of the write-ahead log, and makes the first attempt.
func (d *DB) TruncateWAL(ctx context.Context) error {
	if err := d.RequestWALTruncation(ctx); err != nil {
		return err
	}
	return d.TruncateWALIfRequested(ctx)
}

// TruncateWALIfRequested empties SQLite's write-ahead log, which contains old versions of erased rows. An open read
// transaction of any program prevents the truncation. The request then stays in the store for the next call.
func (d *DB) TruncateWALIfRequested(ctx context.Context) error {
	if d.shared {
		return nil
	}
	requestCount, err := d.Readers.SelectOne(ctx, OneColumn[int64], `SELECT wal_truncation_requests FROM identity`)
	if err != nil || requestCount == 0 {
		return err
	}
	if truncated, err := d.tryTruncateWAL(ctx); err != nil || !truncated {
		return err
	}
	return d.Exec(ctx, `UPDATE identity SET wal_truncation_requests = 0 WHERE wal_truncation_requests = $1`, requestCount)
}

func (d *DB) tryTruncateWAL(ctx context.Context) (truncated bool, err error) {
	connection, err := d.Primary.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer connection.Close()
	// The connection's timeout must be restored even if ctx ends.
	ctx = context.WithoutCancel(ctx)
	var usualTimeout int
	if err := connection.QueryRowContext(ctx, `PRAGMA busy_timeout`).Scan(&usualTimeout); err != nil {
		return false, err
	}
	setTimeout := func(milliseconds int) error {
		_, err := connection.ExecContext(ctx, fmt.Sprint(`PRAGMA busy_timeout = `, milliseconds))
		return err
	}
	if err := setTimeout(walTruncationTimeout); err != nil {
		return false, err
	}
	var busy bool
	var frameCount, checkpointedCount int64
	err = connection.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frameCount, &checkpointedCount)
	return err == nil && !busy, errors.Join(err, setTimeout(usualTimeout))
}
