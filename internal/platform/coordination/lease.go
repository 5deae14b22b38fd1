package coordination

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// A waiter polls for a lease at a fiftieth of the time that it has waited, within these limits. A standby process thus
// polls rarely.
const (
	minLeasePollInterval = 10 * time.Millisecond
	maxLeasePollInterval = 500 * time.Millisecond
)

type lease struct {
	name   string
	ticket int64
}

// localQueue orders this process's waiters for one lease name, so that they do not poll the store for each other.
type localQueue struct {
	PrioritySemaphore
	referenceCount int
}

// Acquire waits for one of the slotCount slots of the lease called name. Waiters in this process are ordered by the
// Priority in ctx, and processes by their time of arrival. The slot is held until release is called or the process is
// evicted.
func (c *Coordinator) Acquire(ctx context.Context, name string, slotCount int) (release func(), err error) {
	releaseLocal, err := c.acquireLocalSlot(ctx, name, slotCount)
	if err != nil {
		return nil, err
	}
	held := lease{name: name}
	release = sync.OnceFunc(func() {
		c.release(context.WithoutCancel(ctx), held)
		releaseLocal()
	})
	// Incrementing the counter locks it, so tickets are committed in ascending order.
	err = c.db.Write(ctx, func(tx *db.Tx) {
		tx.ScanRow(`UPDATE identity SET last_ticket = last_ticket + 1 RETURNING last_ticket`, nil, &held.ticket)
		tx.Exec(`INSERT INTO leases VALUES ($1, $2, $3)`, name, held.ticket, c.process)
	})
	if err != nil {
		release() // The commit may have succeeded despite the error.
		return nil, fmt.Errorf("acquire the lease %q: %w", name, err)
	}
	if err := c.waitForSlot(ctx, held, slotCount); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// waitForSlot returns when fewer than slotCount leases of the same name precede held.
func (c *Coordinator) waitForSlot(ctx context.Context, held lease, slotCount int) error {
	start := time.Now()
	for {
		var precedingCount int
		err := c.db.Primary.QueryRowContext(ctx, `SELECT COUNT(*) FROM leases JOIN processes ON id = process
			WHERE name = $1 AND ticket < $2`, held.name, held.ticket).Scan(&precedingCount)
		if err != nil || precedingCount < slotCount {
			return err
		}
		if err := clock.Sleep(ctx, min(max(minLeasePollInterval, time.Since(start)/50), maxLeasePollInterval)); err != nil {
			return err
		}
	}
}

// IsLeased reports whether a live process holds or awaits the lease called name.
func (c *Coordinator) IsLeased(ctx context.Context, name string) (bool, error) {
	return c.db.Readers.SelectOne(ctx, db.OneColumn[bool], `SELECT EXISTS (SELECT 1 FROM leases JOIN processes ON id = process
		WHERE name = $1 AND expires_at > $2)`, name, db.NowMillis())
}

func (c *Coordinator) acquireLocalSlot(ctx context.Context, name string, slotCount int) (releaseLocal func(), err error) {
	c.mu.Lock()
	queue := c.queues[name]
	if queue == nil {
		queue = &localQueue{}
		c.queues[name] = queue
	}
	queue.referenceCount++
	c.mu.Unlock()
	dropReference := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		queue.referenceCount--
		if queue.referenceCount == 0 {
			delete(c.queues, name)
		}
	}
	releaseSlot, err := queue.Acquire(ctx, slotCount)
	if err != nil {
		dropReference()
		return nil, err
	}
	return func() { releaseSlot(); dropReference() }, nil
}

// release deletes a lease. If that fails, the next heartbeat retries it, because the lease would block others for as
// long as this process lives.
func (c *Coordinator) release(ctx context.Context, held lease) {
	if held.ticket == 0 {
		return
	}
	err := c.db.Exec(ctx, `DELETE FROM leases WHERE name = $1 AND ticket = $2 AND process = $3`, held.name, held.ticket, c.process)
	if err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.unreleased = append(c.unreleased, held)
	}
}

func (c *Coordinator) retryReleases(ctx context.Context) {
	c.mu.Lock()
	pending := c.unreleased
	c.unreleased = nil
	c.mu.Unlock()
	for _, held := range pending {
		c.release(ctx, held)
	}
}
