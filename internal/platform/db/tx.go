package db

import (
	"context"
	"database/sql"
	"errors"
)

// Tx is a write transaction. It records the first error and skips all later statements, so its callers need no error checks.
type Tx struct {
	ctx context.Context
	tx  *sql.Tx
	err error
	// statements are closed when the transaction ends.
	statements map[string]*sql.Stmt
}

// Write runs statements in one transaction, and commits it unless one fails.
// With SQLite, a power failure can undo the last commits. Transactions run one at a time on both databases.
func (d *DB) Write(ctx context.Context, statements func(*Tx)) error {
	return d.WrapDamage(d.transact(ctx, false, statements))
}

// WriteDurably is Write, and returns only when the commit is on disk.
func (d *DB) WriteDurably(ctx context.Context, statements func(*Tx)) error {
	return d.WrapDamage(d.transact(ctx, true, statements))
}

func (d *DB) transact(ctx context.Context, durable bool, statements func(*Tx)) error {
	connection, err := d.Primary.Conn(ctx)
	if err != nil {
		return err
	}
	defer connection.Close()
	// database/sql discards a connection whose transaction is cancelled.
	ctx = context.WithoutCancel(ctx)
	if durable && !d.shared {
		if _, err := connection.ExecContext(ctx, `PRAGMA synchronous = FULL`); err != nil {
			return err
		}
		defer connection.ExecContext(ctx, `PRAGMA synchronous = NORMAL`) //nolint:errcheck // FULL is only slower.
	}
	sqlTx, err := connection.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	tx := &Tx{ctx: ctx, tx: sqlTx, statements: map[string]*sql.Stmt{}}
	if d.shared {
		tx.Exec(acquireWriteLock)
	}
	if d.fence != nil {
		d.fence(tx)
	}
	if tx.err == nil {
		statements(tx)
	}
	if tx.err != nil {
		_ = sqlTx.Rollback() // tx.err is the cause.
		return tx.err
	}
	return sqlTx.Commit()
}

// Fail aborts the transaction with err, unless err is nil or a statement has already failed.
func (t *Tx) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Exec executes a statement.
func (t *Tx) Exec(query string, args ...any) {
	if t.err == nil {
		_, t.err = t.tx.ExecContext(t.ctx, query, args...)
	}
}

// ExecPrepared is Exec with a statement that is prepared once in each transaction. It returns the number of changed rows.
func (t *Tx) ExecPrepared(query string, args ...any) (changedCount int64) {
	if t.err == nil && t.statements[query] == nil {
		t.statements[query], t.err = t.tx.PrepareContext(t.ctx, query) //nolint:sqlclosecheck // The transaction closes it.
	}
	if t.err != nil {
		return 0
	}
	result, err := t.statements[query].ExecContext(t.ctx, args...)
	if err == nil {
		changedCount, err = result.RowsAffected()
	}
	t.Fail(err)
	return changedCount
}

// ScanRow scans the first row of query into destinations, and reports whether there was a row.
func (t *Tx) ScanRow(query string, args []any, destinations ...any) bool {
	if t.err != nil {
		return false
	}
	err := t.tx.QueryRowContext(t.ctx, query, args...).Scan(destinations...)
	if !errors.Is(err, sql.ErrNoRows) {
		t.Fail(err)
	}
	return err == nil
}

// SelectIntegers returns the rows of a query that has one integer column.
func (t *Tx) SelectIntegers(query string, args ...any) (values []int64) {
	if t.err != nil {
		return nil
	}
	rows, err := t.tx.QueryContext(t.ctx, query, args...)
	if err != nil {
		t.Fail(err)
		return nil
	}
	defer rows.Close()
	for t.err == nil && rows.Next() {
		var value int64
		t.Fail(rows.Scan(&value))
		values = append(values, value)
	}
	t.Fail(rows.Err())
	return values
}
