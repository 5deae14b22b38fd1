package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/wikiflow/wikiflow/internal/config"
)

const (
	connectTimeout = 10 * time.Second
	// pageRowCount keeps each query short, because its snapshot delays vacuuming. It is not a memory limit: rows are streamed.
	pageRowCount = 10_000
)

// permanentSQLStateClasses are the SQLSTATE classes of data exceptions, invalid credentials, an unknown database, an unknown
// schema, and syntax or access errors.
var permanentSQLStateClasses = []string{"22", "28", "3D", "3F", "42"}

// table reads a log table over a dedicated connection.
type table struct {
	db *pgx.Conn
	// name and idColumn are quoted SQL identifiers.
	name, idColumn string
	pageQuery      string
	// lockOIDs are the OIDs of the table and of its ID sequence, whose locks reveal the open transactions.
	lockOIDs []uint32
}

func openTable(ctx context.Context, connConfig *pgx.ConnConfig, settings config.Relay) (_ *table, err error) {
	connConfig = connConfig.Copy()
	connConfig.ConnectTimeout = cmp.Or(connConfig.ConnectTimeout, connectTimeout)
	quote := func(parts ...string) string { return pgx.Identifier(parts).Sanitize() }
	t := &table{name: quote(strings.SplitN(settings.Table, ".", 2)...), idColumn: quote(settings.Columns.ID)}
	t.pageQuery = fmt.Sprintf(`SELECT %s::bigint, %s::timestamptz, %s::text FROM %s
		WHERE %[1]s BETWEEN $1::bigint AND $2::bigint ORDER BY %[4]s.%[1]s LIMIT %[5]d`,
		t.idColumn, quote(settings.Columns.CreatedAt), quote(settings.Columns.Data), t.name, pageRowCount)
	if t.db, err = pgx.ConnectConfig(ctx, connConfig); err != nil {
		return nil, wrapPostgresError(err)
	}
	if err := t.inspectSchema(ctx, settings.Columns.ID); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

// inspectSchema sets t.lockOIDs, and verifies that their locks reveal every transaction that has allocated an ID.
// idColumn is the unquoted column name.
func (t *table) inspectSchema(ctx context.Context, idColumn string) error {
	// Read an empty range to verify that the table and its columns exist.
	if _, err := t.readPage(ctx, 1, 0, nil); err != nil {
		return err
	}
	// The sequence is the one that the column owns, or the one in its default expression.
	const query = `SELECT $1::text::regclass::oid, pg_is_in_recovery(), COALESCE(seqrelid, 0), COALESCE(seqcache, 1)
		FROM (VALUES (1)) one
		LEFT JOIN pg_sequence ON seqrelid = pg_get_serial_sequence($1, $2)::regclass OR seqrelid IN (
			SELECT refobjid FROM pg_attribute
			JOIN pg_attrdef d ON adrelid = attrelid AND adnum = attnum
			JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
			WHERE attrelid = $1::text::regclass AND attname::text = $2)`
	var tableOID, sequenceOID uint32
	var cacheSize int64
	var isStandby bool
	if err := t.db.QueryRow(ctx, query, t.name, idColumn).Scan(&tableOID, &isStandby, &sequenceOID, &cacheSize); err != nil {
		return wrapPostgresError(err)
	}
	if isStandby {
		return newPermanentError("the database is a standby, which does not show uncommitted transactions; use the primary's URL")
	}
	if cacheSize > 1 {
		return newPermanentError("the sequence of %s caches %d IDs per session, so it allocates them out of order; "+
			"run ALTER SEQUENCE … CACHE 1", t.name, cacheSize)
	}
	t.lockOIDs = []uint32{tableOID, sequenceOID}
	return nil
}

func (t *table) close() { _ = t.db.Close(context.Background()) } // The connection has written nothing.

// wrapPostgresError adds context to err, and marks it as permanent if it has one of the permanentSQLStateClasses.
// It returns nil if err is nil.
func wrapPostgresError(err error) error {
	if err == nil {
		return nil
	}
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(permanentSQLStateClasses, pgErr.Code[:2]) {
		return newPermanentError("PostgreSQL: %s", pgErr.Message)
	}
	return fmt.Errorf("PostgreSQL: %w", err)
}

// countRows returns the number of rows whose ID is at least minID.
func (t *table) countRows(ctx context.Context, minID int64) (rowCount int64, _ error) {
	err := t.db.QueryRow(ctx, `SELECT COUNT(*) FROM `+t.name+` WHERE `+t.idColumn+` >= $1::bigint`, minID).Scan(&rowCount)
	return rowCount, wrapPostgresError(err)
}

// getMaxID returns the highest row ID. found is false if the table is empty.
func (t *table) getMaxID(ctx context.Context) (id int64, found bool, _ error) {
	var maxID pgtype.Int8
	err := t.db.QueryRow(ctx, `SELECT MAX(`+t.idColumn+`)::bigint FROM `+t.name).Scan(&maxID)
	return maxID.Int64, maxID.Valid, wrapPostgresError(err)
}

// writer is an open transaction that may have allocated an ID.
type writer struct {
	virtualTransactionID string
	// pid is the ID of the server process, or 0 for a prepared transaction.
	pid int32
}

// listWriters returns the open transactions that hold a write lock on the table or its sequence. If previous is not nil, it
// returns only those that are in previous, and all prepared transactions.
func (t *table) listWriters(ctx context.Context, previous []writer) ([]writer, error) {
	const query = `SELECT virtualtransaction, COALESCE(pid, 0) FROM pg_locks WHERE relation = ANY($1) AND mode = 'RowExclusiveLock'
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	rows, _ := t.db.Query(ctx, query, t.lockOIDs) // ForEachRow returns the error.
	var writers []writer
	var w writer
	_, err := pgx.ForEachRow(rows, []any{&w.virtualTransactionID, &w.pid}, func() error {
		if previous == nil || w.pid == 0 || slices.Contains(previous, w) {
			writers = append(writers, w)
		}
		return nil
	})
	return writers, wrapPostgresError(err)
}

// readPage calls visitRow for up to pageRowCount rows with IDs from minID through maxID, in order, until it returns false or
// an error. hasMore is true if a full page was visited.
func (t *table) readPage(ctx context.Context, minID, maxID int64, visitRow func(row) (bool, error)) (hasMore bool, _ error) {
	var batch pgx.Batch
	// Without statistics, as after a bulk load, PostgreSQL would sort all remaining rows for each page.
	batch.Queue(`SELECT set_config('enable_sort', 'off', true)`)
	batch.Queue(t.pageQuery, minID, maxID)
	results := t.db.SendBatch(ctx, &batch)
	defer results.Close()
	if _, err := results.Exec(); err != nil {
		return false, wrapPostgresError(err)
	}
	rows, _ := results.Query() // rows.Err returns the error.
	defer rows.Close()
	var r row
	rowCount := 0
	for rows.Next() {
		if err := rows.Scan(&r.id, &r.createdAt, (*pgtype.DriverBytes)(&r.payload)); err != nil {
			return false, wrapPostgresError(err)
		}
		if shouldContinue, err := visitRow(r); !shouldContinue || err != nil {
			return false, err
		}
		rowCount++
	}
	return rowCount == pageRowCount, wrapPostgresError(rows.Err())
}
