package relay

import (
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// maxAssumedLength is the largest length that is assumed, without evidence, for a queue with consumers and unknown
	// limits.
	maxAssumedLength = 1000
	// rejectionTTL is how long a rejection counts as evidence of a limit. It expires because a broker also rejects
	// messages when a queue's node fails.
	rejectionTTL = 24 * time.Hour
)

// capacityEstimator decides how many messages may be unconfirmed without risking their order.
//
// A full reject-publish queue rejects one message, and accepts the next if a consumer has removed one in between. A
// publisher cannot recall that next message. Therefore only the last unconfirmed message may exceed the queue's
// capacity.
type capacityEstimator struct {
	// limits are zero if unknown. AMQP does not reveal the limits that a policy sets.
	limits queueLimits
	// limitsAreConfigured is set if limits come from the configuration. limitsAreRead is set once the queue's arguments
	// need no longer be queried.
	limitsAreConfigured, limitsAreRead bool

	// maxDepth is the highest number of messages that has been observed in the queue.
	maxDepth int
	// assumedLength doubles while the consumers keep the queue empty. An empty queue gives no evidence of its limit, but shows
	// that the relay is the bottleneck.
	assumedLength int
	// maxBodyBytes is the size of the largest message so far. It is tracked only if limits.maxBytes is set.
	maxBodyBytes int
	rejectedAt   time.Time
}

func newCapacityEstimator(configuredMaxLength int) *capacityEstimator {
	isConfigured := configuredMaxLength > 0
	return &capacityEstimator{
		limits: queueLimits{maxLength: configuredMaxLength}, limitsAreConfigured: isConfigured, limitsAreRead: isConfigured,
	}
}

// countFreeSlots returns how many messages the queue in state is expected to accept. lastBurst is the number of
// messages that were published together since the previous call.
func (c *capacityEstimator) countFreeSlots(state amqp.Queue, lastBurst int) int {
	depth := state.Messages
	c.maxDepth = max(c.maxDepth, depth)
	switch {
	case c.limits != queueLimits{}:
		return c.limits.getMaxMessageCount(c.maxBodyBytes) - depth
	case time.Since(c.rejectedAt) < rejectionTTL:
		return c.maxDepth - depth
	case state.Consumers == 0:
		return math.MaxInt // Without consumers a full queue stays full, so it rejects all later messages too.
	case depth == 0:
		c.assumedLength = min(max(c.assumedLength, 2*lastBurst), maxAssumedLength)
	}
	// Beyond this depth the consumers have a backlog, so publishing faster would not increase throughput.
	return max(c.maxDepth, c.assumedLength) - depth
}

// isFull reports whether the queue in state is certain to reject the next message.
func (c *capacityEstimator) isFull(state amqp.Queue) bool {
	return !c.limitsAreConfigured && c.limits.maxLength > 0 && state.Messages >= c.limits.maxLength
}

// recordRejection records that the broker has rejected a message. wasOverestimated means that countFreeSlots had
// reported a free slot for it; the estimate is then discarded.
func (c *capacityEstimator) recordRejection(wasOverestimated bool) {
	c.rejectedAt = time.Now()
	if wasOverestimated {
		c.maxDepth, c.assumedLength = 0, 0
		if !c.limitsAreConfigured {
			c.limits = queueLimits{}
		}
	}
}
