package db

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// ErrNotFound is returned when a requested row does not exist.
var ErrNotFound = errors.New("not found")

// Pool is a set of connections to the store.
type Pool struct {
	*sql.DB
	// file is the SQLite file, and empty for PostgreSQL.
	file       string
	statements sync.Map // of *sql.Stmt, by query
}

func newPool(database *sql.DB, connectionCount int, file string) *Pool {
	database.SetMaxOpenConns(connectionCount)
	database.SetMaxIdleConns(connectionCount)
	return &Pool{DB: database, file: file}
}

// SelectAll executes query and returns its rows. columns returns the scan destinations within a row.
func (p *Pool) SelectAll[T any](ctx context.Context, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := p.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, p.wrapDamage(err)
	}
	defer rows.Close()
	var all []T
	var row, zero T
	destinations := columns(&row)
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return nil, err
		}
		all = append(all, row)
		row = zero
	}
	return all, p.wrapDamage(rows.Err())
}

// SelectOne returns the first row of query, or ErrNotFound. query must be a constant, because its statement is cached.
func (p *Pool) SelectOne[T any](ctx context.Context, columns func(*T) []any, query string, args ...any) (T, error) {
	var row T
	statement, err := p.getStatement(ctx, query) //nolint:sqlclosecheck // The pool caches it.
	if err != nil {
		return row, p.wrapDamage(err)
	}
	err = statement.QueryRowContext(ctx, args...).Scan(columns(&row)...)
	if errors.Is(err, sql.ErrNoRows) {
		return row, ErrNotFound
	}
	return row, p.wrapDamage(err)
}

// OneColumn is the columns argument for a query with a single column.
func OneColumn[T any](value *T) []any { return []any{value} }

// getStatement caches prepared statements, because SQLite takes longer to parse a lookup than to execute it.
func (p *Pool) getStatement(ctx context.Context, query string) (*sql.Stmt, error) {
	if cached, ok := p.statements.Load(query); ok {
		return cached.(*sql.Stmt), nil
	}
	statement, err := p.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	cached, loaded := p.statements.LoadOrStore(query, statement)
	if loaded {
		defer statement.Close() // A concurrent call has prepared it too.
	}
	return cached.(*sql.Stmt), nil
}
