package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// IsUnavailable reports whether err means that the store's database server is unavailable.
// It is false for the same failure on any other connection, such as a relay's.
func IsUnavailable(err error) bool {
	_, unavailable := errors.AsType[unavailableError](err)
	return unavailable || errors.Is(err, driver.ErrBadConn)
}

// unavailableError is a transient failure of one of the store's connections.
type unavailableError struct{ error }

func (e unavailableError) Unwrap() error { return e.error }

// transientClasses are the SQLSTATE prefixes for connection failures, conflicts, exhausted resources and shutdowns.
var transientClasses = []string{"08", "25P03", "40", "53", "57"}

func isTransient(err error) bool {
	if response, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.ContainsFunc(transientClasses, func(class string) bool { return strings.HasPrefix(response.Code, class) })
	}
	_, isConnectError := errors.AsType[*pgconn.ConnectError](err)
	_, isNetworkError := errors.AsType[*net.OpError](err)
	return isConnectError || isNetworkError || pgconn.SafeToRetry(err) ||
		errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.ErrUnexpectedEOF)
}

func wrapTransient(err error) error {
	if err != nil && isTransient(err) {
		return retry.TransientError{Cause: unavailableError{err}, IsOutage: true}
	}
	return err
}

// postgresConnector is pgx's driver, with wrapTransient applied to its errors. They are wrapped here, because a caller
// cannot distinguish a failure of the store's connection from a failure of any other connection.
type postgresConnector struct{ driver.Connector }

func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, wrapTransient(err)
	}
	return postgresConn{conn.(*stdlib.Conn)}, nil
}

type postgresConn struct{ *stdlib.Conn }

func (c postgresConn) Ping(ctx context.Context) error { return wrapTransient(c.Conn.Ping(ctx)) }

func (c postgresConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.Conn.ExecContext(ctx, query, args)
	return result, wrapTransient(err)
}

func (c postgresConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return wrapRows(c.Conn.QueryContext(ctx, query, args))
}

func (c postgresConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	statement, err := c.Conn.PrepareContext(ctx, query)
	if err != nil {
		return nil, wrapTransient(err)
	}
	return postgresStmt{statement.(*stdlib.Stmt)}, nil
}

func (c postgresConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	tx, err := c.Conn.BeginTx(ctx, options)
	if err != nil {
		return nil, wrapTransient(err)
	}
	return postgresTx{tx}, nil
}

type postgresTx struct{ driver.Tx }

func (t postgresTx) Commit() error { return wrapTransient(t.Tx.Commit()) }

type postgresStmt struct{ *stdlib.Stmt }

func (s postgresStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	result, err := s.Stmt.ExecContext(ctx, args)
	return result, wrapTransient(err)
}

func (s postgresStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return wrapRows(s.Stmt.QueryContext(ctx, args))
}

type postgresRows struct{ *stdlib.Rows }

func wrapRows(rows driver.Rows, err error) (driver.Rows, error) {
	if err != nil {
		return nil, wrapTransient(err)
	}
	return postgresRows{rows.(*stdlib.Rows)}, nil
}

func (r postgresRows) Next(values []driver.Value) error { return wrapTransient(r.Rows.Next(values)) }

func (r postgresRows) Close() error { return wrapTransient(r.Rows.Close()) }
