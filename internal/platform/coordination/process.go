package coordination

import (
	"context"
	"errors"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// A process that misses maxMissedHeartbeats consecutive heartbeats is evicted: it loses its leases and its workflows.
const (
	heartbeatInterval   = 3 * time.Second
	maxMissedHeartbeats = 5
	processLifetime     = maxMissedHeartbeats * heartbeatInterval
)

// ErrEvicted means that other processes have taken over this one's leases. The process must exit.
var ErrEvicted = errors.New("this process could not reach the store for too long, and other processes have taken over its work; restart it")

// Evicted returns a channel that is closed when this process detects its eviction.
func (c *Coordinator) Evicted() <-chan struct{} { return c.evicted }

// heartbeat is a row of the processes table. Each heartbeat of a process changes expiresAt.
type heartbeat struct {
	process   string
	expiresAt int64
}

// keepAlive sends this process's heartbeats until ctx ends, and evicts the processes whose heartbeats have stopped.
//
// It counts consecutive observations of an unchanged heartbeat instead of comparing times.
// Thus neither an outage of the store nor clock skew causes the eviction of a live process.
func (c *Coordinator) keepAlive(ctx context.Context) {
	var observationCounts map[heartbeat]int
	var errorLogger retry.ErrorLogger
	for clock.Sleep(ctx, heartbeatInterval) == nil {
		var err error
		observationCounts, err = c.runHeartbeat(ctx, observationCounts)
		if errors.Is(err, ErrEvicted) {
			close(c.evicted)
			return
		}
		errorLogger.Log(ctx, err, "cannot renew this process's leases")
		c.retryReleases(ctx)
	}
}

// runHeartbeat returns how often each process's current heartbeat has been observed. An error resets the counts.
func (c *Coordinator) runHeartbeat(ctx context.Context, previousCounts map[heartbeat]int) (map[heartbeat]int, error) {
	if c.db.IsShared() {
		defer time.AfterFunc(2*heartbeatInterval, c.db.ResetConnections).Stop()
	}
	_, err := c.db.Heartbeats.SelectOne(ctx, db.OneColumn[string], `UPDATE processes SET expires_at = $2 WHERE id = $1 RETURNING id`,
		c.process, db.NowMillis()+processLifetime.Milliseconds())
	if errors.Is(err, db.ErrNotFound) {
		return nil, ErrEvicted
	}
	if err != nil {
		return nil, err
	}
	columns := func(h *heartbeat) []any { return []any{&h.process, &h.expiresAt} }
	heartbeats, err := c.db.Heartbeats.SelectAll(ctx, columns, `SELECT id, expires_at FROM processes`)
	if err != nil {
		return nil, err
	}
	counts := make(map[heartbeat]int, len(heartbeats))
	for _, h := range heartbeats {
		counts[h] = previousCounts[h] + 1
		if counts[h] <= maxMissedHeartbeats {
			continue
		}
		if err := c.evict(ctx, h); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// evict removes a process unless it has sent a heartbeat after last.
// It does not use DB.Write, because the unresponsive process may hold the write lock.
func (c *Coordinator) evict(ctx context.Context, last heartbeat) error {
	_, err := c.db.Heartbeats.ExecContext(ctx, `DELETE FROM processes WHERE id = $1 AND expires_at = $2`, last.process, last.expiresAt)
	if err != nil {
		return err
	}
	_, err = c.db.Heartbeats.ExecContext(ctx, `DELETE FROM leases WHERE process = $1 AND process NOT IN (SELECT id FROM processes)`,
		last.process)
	return err
}

// RemoveProcess releases the leases of a process that is known to have exited, without waiting for its eviction. Its
// workflows become unowned.
func (c *Coordinator) RemoveProcess(ctx context.Context, process string) error {
	if err := c.db.Exec(ctx, `DELETE FROM leases WHERE process = $1`, process); err != nil {
		return err
	}
	return c.db.Exec(ctx, `DELETE FROM processes WHERE id = $1`, process)
}

// AddWorkflowOwner records that this process waits for workflow. A workflow that a command has started continues only
// while it has an owner.
func (c *Coordinator) AddWorkflowOwner(ctx context.Context, workflow string) error {
	return c.db.Exec(ctx, `INSERT INTO claims VALUES ($1, $2) ON CONFLICT DO NOTHING`, workflow, c.process)
}

// HasOtherWorkflowOwner reports whether another live process waits for workflow.
func (c *Coordinator) HasOtherWorkflowOwner(ctx context.Context, workflow string) (hasOwner bool, err error) {
	err = c.db.Primary.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM claims JOIN processes ON id = process
		WHERE workflow = $1 AND process <> $2 AND expires_at > $3)`, workflow, c.process, db.NowMillis()).Scan(&hasOwner)
	return hasOwner, err
}

// RemoveWorkflowOwner removes this process, and any process that has exited, from the owners of workflow.
func (c *Coordinator) RemoveWorkflowOwner(ctx context.Context, workflow string) error {
	return c.db.Exec(ctx, `DELETE FROM claims WHERE workflow = $1
		AND (process = $2 OR process NOT IN (SELECT id FROM processes))`, workflow, c.process)
}

// ListUnownedWorkflows returns the workflows whose owners have all exited.
func (c *Coordinator) ListUnownedWorkflows(ctx context.Context) ([]string, error) {
	return c.db.Primary.SelectAll(ctx, db.OneColumn[string], `SELECT workflow FROM claims LEFT JOIN processes ON id = process
		GROUP BY workflow HAVING COUNT(id) = 0`)
}
