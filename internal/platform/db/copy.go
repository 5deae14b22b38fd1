package db

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// processTables describe the running processes, so their rows are not copied.
var processTables = []string{"processes", "leases", "claims"}

var createTablePattern = regexp.MustCompile(`(?m)^CREATE TABLE (\w+)`)

func listDataTables() (tables []string) {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // Reading an embedded file cannot fail.
	for _, name := range names {
		script, _ := migrations.ReadFile(name)
		for _, match := range createTablePattern.FindAllSubmatch(script, -1) {
			if table := string(match[1]); !slices.Contains(processTables, table) {
				tables = append(tables, table)
			}
		}
	}
	return tables
}

// Backup writes a snapshot of the store to a new SQLite file, and then runs prepare on the copy.
// It returns a DamageError if the store is corrupt.
func (d *DB) Backup(ctx context.Context, file string, prepare func(*Tx)) error {
	if !d.shared { // VACUUM INTO is much faster than CopyTo.
		var check errgroup.Group
		check.Go(func() error { return d.checkStructure(ctx) })
		_, err := d.Readers.ExecContext(ctx, `VACUUM INTO $1`, file)
		if err := cmp.Or(check.Wait(), d.WrapDamage(err)); err != nil {
			return err
		}
	}
	backup, err := OpenSQLite(ctx, file)
	if err != nil {
		return err
	}
	if d.shared {
		err = d.CopyTo(ctx, backup, prepare)
	} else {
		err = backup.WriteDurably(ctx, func(tx *Tx) {
			for _, table := range processTables {
				tx.Exec(`DELETE FROM ` + table)
			}
			prepare(tx)
		})
	}
	return cmp.Or(err, backup.Close())
}

// CopyTo copies a snapshot of the store into an unused store of either kind, and runs prepare in the same transaction.
func (d *DB) CopyTo(ctx context.Context, destination *DB, prepare func(*Tx)) error {
	snapshot, err := d.Readers.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer snapshot.Rollback() //nolint:errcheck // It is read-only.
	copyID := rand.Text()
	err = destination.WriteDurably(ctx, func(tx *Tx) {
		var isUsed bool
		tx.ScanRow(`SELECT EXISTS (SELECT 1 FROM mirrors) OR EXISTS (SELECT 1 FROM rules) OR EXISTS (SELECT 1 FROM sources)
			OR EXISTS (SELECT 1 FROM script_values) OR EXISTS (SELECT 1 FROM processes WHERE expires_at > $1)`, []any{NowMillis()}, &isUsed)
		if isUsed {
			tx.Fail(errors.New("the destination store is not empty, or is in use"))
		}
		for _, table := range listDataTables() {
			tx.Exec(`DELETE FROM ` + table)
			if tx.err == nil {
				tx.err = copyTable(ctx, snapshot, tx, table)
			}
		}
		tx.Exec(`UPDATE identity SET copy = $1`, copyID)
		prepare(tx)
	})
	if err == nil {
		destination.ID, destination.Lineage = d.ID, d.ID+copyID
	}
	return err
}

func copyTable(ctx context.Context, snapshot *sql.Tx, tx *Tx, table string) error {
	rows, err := snapshot.QueryContext(ctx, `SELECT * FROM `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	cells := make([]any, len(columns))
	placeholders := make([]string, len(columns))
	for i, column := range columns {
		placeholders[i] = fmt.Sprint("$", i+1)
		switch column.DatabaseTypeName() {
		case "BOOLEAN", "BOOL":
			cells[i] = &sql.NullBool{}
		case "BYTEA":
			cells[i] = &bytesCell{}
		case "TEXT":
			cells[i] = &sql.NullString{}
		case "BIGINT", "INT8":
			cells[i] = &sql.NullInt64{}
		default:
			cells[i] = &sql.NullFloat64{}
		}
	}
	insert := `INSERT INTO ` + table + ` VALUES (` + strings.Join(placeholders, ", ") + `)`
	for tx.err == nil && rows.Next() {
		tx.Fail(rows.Scan(cells...))
		tx.ExecPrepared(insert, cells...)
	}
	if err := errors.Join(tx.err, rows.Err()); err != nil {
		return fmt.Errorf("copy %s: %w", table, err)
	}
	return nil
}

// bytesCell distinguishes an empty value from NULL. SQLite's driver returns an empty value as a nil slice, which would
// be written as NULL.
type bytesCell struct{ sql.Null[[]byte] }

func (c *bytesCell) Scan(value any) error {
	err := c.Null.Scan(value)
	if c.V == nil {
		c.V = []byte{}
	}
	return err
}
