package coordination

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// A node is a data directory that uses a shared store. Its processes hold leases whose names are one of these prefixes
// and the node's ID.
const (
	memberLeasePrefix     = "disk "
	activeLeasePrefix     = "serving "
	standaloneLeasePrefix = "solitary "
)

// JoinCluster registers this process's node as a member until Close. A node that cannot share work with others passes
// the reason as standaloneReason. JoinCluster returns an error if there are two members and either has such a reason.
func (c *Coordinator) JoinCluster(ctx context.Context, standaloneReason string) error {
	// The leases are acquired before the query, so that of two nodes that join concurrently at least one sees the
	// other.
	_, err := c.Acquire(ctx, memberLeasePrefix+c.db.NodeID, math.MaxInt)
	if err == nil && standaloneReason != "" {
		_, err = c.Acquire(ctx, standaloneLeasePrefix+c.db.NodeID+" "+standaloneReason, math.MaxInt)
	}
	if err != nil {
		return err
	}
	isOwn := func(name string) bool { return strings.HasPrefix(name, c.db.NodeID) }
	nodeIDs, err := c.ListLeases(ctx, memberLeasePrefix)
	if err != nil || len(slices.DeleteFunc(nodeIDs, isOwn)) == 0 {
		return err
	}
	if standaloneReason != "" {
		return errors.New("another data directory is using this store, and this one cannot share the work: " + standaloneReason)
	}
	others, err := c.ListLeases(ctx, standaloneLeasePrefix)
	others = slices.DeleteFunc(others, isOwn)
	if len(others) > 0 {
		_, reason, _ := strings.Cut(others[0], " ")
		return fmt.Errorf("another data directory is using this store, and that one cannot share the work: %s", reason)
	}
	return err
}

// RegisterActiveNode records that this process executes the service's activities for its node, until stop is called.
func (c *Coordinator) RegisterActiveNode(ctx context.Context) (stop func(), err error) {
	return c.Acquire(ctx, activeLeasePrefix+c.db.NodeID, math.MaxInt)
}

// ListActiveNodes returns the IDs of the nodes for which a live process has called RegisterActiveNode.
func (c *Coordinator) ListActiveNodes(ctx context.Context) ([]string, error) {
	return c.ListLeases(ctx, activeLeasePrefix)
}

// ListLeases returns the names of live processes' leases that start with prefix, without that prefix.
func (c *Coordinator) ListLeases(ctx context.Context, prefix string) ([]string, error) {
	names, err := c.db.Readers.SelectAll(ctx, db.OneColumn[string], `SELECT DISTINCT name FROM leases JOIN processes ON id = process
		WHERE name LIKE $1 AND expires_at > $2`, prefix+"%", db.NowMillis())
	for i := range names {
		names[i] = names[i][len(prefix):]
	}
	return names, err
}
