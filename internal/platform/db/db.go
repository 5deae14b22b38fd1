// Package db is the connection to the store: the SQLite or PostgreSQL database that wikiflow's processes share.
// It provides transactions, queries, migrations and backups. The queries of each table are in the package that owns it.
//
// Start with [OpenSQLite] or [OpenPostgres], then [DB.Write] and [Pool.SelectAll]. All SQL must run on both databases.
package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
)

const (
	// readerCount is the number of connections in DB.Readers.
	readerCount       = 4
	busyTimeoutPragma = "busy_timeout(30000)"
)

// DB is one process's connection to the store. It is safe for concurrent use.
type DB struct {
	// ID identifies the store. A copy keeps it, so that its workflows continue.
	ID string
	// Lineage differs between a store and its copies.
	Lineage string
	// NodeID identifies this process's data directory on a shared store. It is set before the store is used.
	NodeID string

	// Primary executes all writes. With SQLite it has one connection, so a query on it waits for earlier writes.
	Primary *Pool
	// Readers executes the other queries, so that API traffic cannot delay a lease.
	Readers *Pool
	// Heartbeats is for liveness updates, which must not queue behind writers that wait for another node.
	Heartbeats *Pool

	shared bool
	dialer *dialer
	fence  func(*Tx)
}

// OpenSQLite opens or creates a store in file, and migrates it.
func OpenSQLite(ctx context.Context, file string) (*DB, error) {
	options := url.Values{
		"_pragma": {
			busyTimeoutPragma, "auto_vacuum(incremental)", "journal_mode(wal)",
			"journal_size_limit(16777216)", "synchronous(normal)", "secure_delete(on)",
		},
		// An immediate transaction waits for another process's lock. A deferred one would fail at its first write.
		"_txlock": {"immediate"},
	}
	dataSource := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(file), RawQuery: options.Encode()}
	writer, err := sql.Open("sqlite", dataSource.String())
	if err != nil {
		return nil, err
	}
	// Readers connect on demand, and so omit the pragmas that write: those would fail on a full disk.
	dataSource.RawQuery = url.Values{"_pragma": {busyTimeoutPragma}}.Encode()
	readers, err := sql.Open("sqlite", dataSource.String())
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	// With one connection, goroutines queue in the pool instead of polling SQLite's lock.
	primary := newPool(writer, 1, file)
	return initialize(ctx, &DB{Primary: primary, Heartbeats: primary, Readers: newPool(readers, readerCount, file)})
}

func initialize(ctx context.Context, d *DB) (*DB, error) {
	err := d.Write(ctx, func(tx *Tx) {
		migrate(tx)
		tx.ScanRow(`SELECT id, id || copy FROM identity`, nil, &d.ID, &d.Lineage)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the store: %w", err), d.Close())
	}
	return d, nil
}

// Close closes all connections.
func (d *DB) Close() error {
	return errors.Join(d.Readers.Close(), d.Primary.Close(), d.Heartbeats.Close())
}

// IsShared reports whether the store is in PostgreSQL, where other nodes can use it.
func (d *DB) IsShared() bool { return d.shared }

// Ping returns an error if the store does not respond to a query.
func (d *DB) Ping(ctx context.Context) error {
	_, err := d.Readers.SelectOne(ctx, OneColumn[string], `SELECT id FROM identity`)
	return err
}

// SetFence makes check run at the start of every later transaction, which check can abort with [Tx.Fail].
// It must be called before the DB is used concurrently.
func (d *DB) SetFence(check func(*Tx)) { d.fence = check }

// Exec executes one statement outside a transaction, and so without the fence.
func (d *DB) Exec(ctx context.Context, query string, args ...any) error {
	_, err := d.Primary.ExecContext(ctx, query, args...)
	return d.WrapDamage(err)
}

// ExecFenced is Exec for a statement that must not take effect after other processes have taken over this one's work.
func (d *DB) ExecFenced(ctx context.Context, query string, args ...any) error {
	if d.fence == nil {
		return d.Exec(ctx, query, args...)
	}
	return d.Write(ctx, func(tx *Tx) { tx.Exec(query, args...) })
}
