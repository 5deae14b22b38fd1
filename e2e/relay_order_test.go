//go:build services

package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

// testRelayOrderInFullQueue consumes from a bounded queue while the relay publishes to it. In that situation, a later
// message could be enqueued before a rejected one is published again.
func testRelayOrderInFullQueue(e relayEnv) {
	const rowCount, overflow, reject = 150, "x-overflow", "reject-publish"
	e.broker.RunControlCommand("set_policy", "limit", "^policy", `{"max-length": 50, "overflow": "reject-publish"}`)
	for name, c := range map[string]struct {
		arguments amqp.Table
		flags     []string
		// findsLimit is true if the relay can only discover the queue's limit by reaching it.
		findsLimit bool
	}{
		"length": {arguments: amqp.Table{
			overflow: reject, "x-max-length": 50, "x-message-ttl": 600_000, "x-dead-letter-exchange": "",
		}},
		"bytes":             {arguments: amqp.Table{overflow: reject, "x-max-length-bytes": 10_000}},
		"quorum":            {arguments: amqp.Table{overflow: reject, "x-max-length": 50, "x-queue-type": "quorum"}},
		"policy_configured": {flags: []string{"--max-length", "50"}},
		"policy":            {findsLimit: true},
	} {
		e.Run(name, func(t *testing.T) {
			e := relayEnv{t, e.databaseURL, e.broker}
			wikiflow, db := e.createRelay(name, c.arguments)
			e.execSQL(db, `INSERT INTO %s (data) SELECT to_jsonb(repeat('x', n %% 7 * 20)) FROM generate_series(1, %d) n`, name, rowCount)
			channel := e.broker.OpenChannel()
			defer channel.Close()
			if c.findsLimit {
				// This consumer receives the first message and never acknowledges it.
				require.NoError(t, channel.Qos(1, 0, false))
				_, err := channel.Consume(name, "", false, false, false, false, nil)
				require.NoError(t, err)
			}
			relay := wikiflow.Start(append([]string{"relay"}, c.flags...)...)
			nextID := 1
			if c.findsLimit {
				harness.WaitUntil(t, "the queue is full", func() bool { return strings.Contains(relay.Err.String(), "may be full") })
				nextID++
			}
			// The relay cannot detect a client that polls with basic.get, so it can only preserve the order by staying
			// below the limit.
			for deadline := time.Now().Add(harness.DefaultTimeout); nextID <= rowCount; {
				message, found, err := channel.Get(name, true)
				require.NoError(t, err)
				require.True(t, time.Now().Before(deadline), "row %d has not arrived", nextID)
				if found {
					require.Equal(t, strconv.Itoa(nextID), message.MessageId)
					nextID++
				}
			}
			relay.RequireSuccess()
		})
	}
}
