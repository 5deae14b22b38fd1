package relay

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"
)

func newQueueWithConsumer(depth int) amqp.Queue { return amqp.Queue{Messages: depth, Consumers: 1} }

func TestCapacityEstimator_KnownLimits(t *testing.T) {
	t.Parallel()
	c := &capacityEstimator{limits: queueLimits{maxLength: 100, maxBytes: 5000}, maxBodyBytes: 10}
	require.Equal(t, 70, c.countFreeSlots(amqp.Queue{Messages: 30}, 0))
	c.maxBodyBytes = 100
	require.Equal(t, 20, c.countFreeSlots(newQueueWithConsumer(30), 0))
	c.recordRejection(false)
	require.Equal(t, 50, c.countFreeSlots(newQueueWithConsumer(0), 0))
	c.recordRejection(true)
	require.Zero(t, c.countFreeSlots(newQueueWithConsumer(0), 50), "a policy has a lower limit")

	c = newCapacityEstimator(1)
	c.recordRejection(true)
	require.Negative(t, c.countFreeSlots(newQueueWithConsumer(30), 0))
	require.Equal(t, 1, c.countFreeSlots(newQueueWithConsumer(0), 50))
}

func TestCapacityEstimator_UnknownLimits(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		c := newCapacityEstimator(0)
		require.Equal(t, math.MaxInt, c.countFreeSlots(amqp.Queue{}, 0))
		require.Equal(t, 16, c.countFreeSlots(newQueueWithConsumer(0), 8))
		require.Zero(t, c.countFreeSlots(newQueueWithConsumer(16), 16))
		require.Equal(t, maxAssumedLength, c.countFreeSlots(newQueueWithConsumer(0), 4096))
		require.Zero(t, c.countFreeSlots(newQueueWithConsumer(3000), 1))
		require.Equal(t, 2900, c.countFreeSlots(newQueueWithConsumer(100), 1))

		c.recordRejection(true)
		require.Zero(t, c.countFreeSlots(newQueueWithConsumer(20), 200))
		require.Equal(t, 20, c.countFreeSlots(amqp.Queue{}, 200))
		time.Sleep(rejectionTTL)
		require.Equal(t, 400, c.countFreeSlots(newQueueWithConsumer(0), 200))
	})
}
