package db

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

const connectTimeout = 10 * time.Second

// acquireWriteLock starts each transaction. Transactions then run one at a time, as in SQLite, so none can deadlock or
// read a row that another is about to change. The timeout releases the lock of a node that has lost its network.
const acquireWriteLock = `SELECT pg_advisory_xact_lock(8604424923391946615), set_config('idle_in_transaction_session_timeout', '15s', TRUE)`

// OpenPostgres opens or creates a store in the PostgreSQL database at url, and migrates it.
func OpenPostgres(ctx context.Context, url string) (*DB, error) {
	settings, err := pgx.ParseConfig(url)
	if err != nil {
		// pgx's error quotes the URL, and can redact the password only in a URL that it can parse.
		return nil, errors.New("store.url is invalid; its form is postgres://user:password@host/database")
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTimeout)
	d := &dialer{Timeout: settings.ConnectTimeout}
	d.closeConnections()
	settings.DialFunc = d.dial
	connector := postgresConnector{stdlib.GetConnector(*settings)}
	connect := func(connectionCount int) *Pool { return newPool(sql.OpenDB(connector), connectionCount, "") }
	return initialize(ctx, &DB{
		Primary: connect(readerCount), Readers: connect(readerCount), Heartbeats: connect(1), dialer: d, shared: true,
	})
}

// dialer can close all connections that it has opened. On a network that drops packets, a statement would otherwise
// block for the 15 minutes of TCP's timeout, and prevent other nodes from taking over its activity.
type dialer struct {
	net.Dialer
	mu sync.Mutex
	// generation ends when the connections that were opened during it are to be closed.
	generation    context.Context
	endGeneration context.CancelFunc
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	connection, err := d.DialContext(ctx, network, address)
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		context.AfterFunc(d.generation, func() { _ = connection.Close() })
	}
	return connection, err
}

func (d *dialer) closeConnections() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.endGeneration != nil {
		d.endGeneration()
	}
	d.generation, d.endGeneration = context.WithCancel(context.Background())
}

// ResetConnections closes the open connections to PostgreSQL, so that statements that are blocked on them fail.
func (d *DB) ResetConnections() {
	if d.dialer != nil {
		d.dialer.closeConnections()
	}
}
