// Package coordination lets the processes that share a store take leases, obey common rate limits, and detect each other's failure.
//
// Start with [Join], then [Coordinator.Acquire]. A process holds its leases until it releases them or stops its heartbeats.
package coordination

import (
	"context"
	"fmt"
	"sync"

	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// Coordinator is one process's membership among the users of a store. It is safe for concurrent use.
type Coordinator struct {
	db      *db.DB
	process string

	stopHeartbeats context.CancelFunc
	heartbeats     sync.WaitGroup
	evicted        chan struct{}

	mu         sync.Mutex
	queues     map[string]*localQueue
	unreleased []lease
}

// Join registers process in the store, and sends its heartbeats until Close.
// On a shared store, every transaction of database fails with ErrEvicted once the process has been evicted.
func Join(ctx context.Context, database *db.DB, process string) (*Coordinator, error) {
	err := database.Exec(ctx, `INSERT INTO processes VALUES ($1, $2)`, process, db.NowMillis()+processLifetime.Milliseconds())
	if err != nil {
		return nil, fmt.Errorf("register this process in the store: %w", err)
	}
	c := &Coordinator{db: database, process: process, queues: map[string]*localQueue{}, evicted: make(chan struct{})}
	if database.IsShared() {
		database.SetFence(c.failIfEvicted)
	}
	ctx, c.stopHeartbeats = context.WithCancel(context.WithoutCancel(ctx))
	c.heartbeats.Go(func() { c.keepAlive(ctx) })
	return c, nil
}

func (c *Coordinator) failIfEvicted(tx *db.Tx) {
	if !tx.ScanRow(`SELECT id FROM processes WHERE id = $1`, []any{c.process}, new(string)) {
		tx.Fail(retry.TransientError{Cause: ErrEvicted, IsOutage: true}) // Another process can do the work.
	}
}

// Close releases the process's leases and unregisters it. It leaves the database open.
func (c *Coordinator) Close() error {
	c.stopHeartbeats()
	c.heartbeats.Wait()
	return c.RemoveProcess(context.Background(), c.process)
}
