package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

// These constants limit the messages that have been published but not yet confirmed.
const (
	maxUnconfirmedMessages = 4096
	maxUnconfirmedBytes    = 16 << 20
)

const (
	// serialMessageCount is the number of messages that are published one at a time, between two queries of the depth, to a
	// queue that may be full.
	serialMessageCount = 32
	// The depth of a full queue is polled for up to fullQueueTimeout. The relay then publishes anyway, so that the rejection
	// is reported as an error.
	fullQueuePollInterval = 2 * time.Millisecond
	fullQueueTimeout      = time.Second
	// closeTimeout is how long the connection may take to receive its last confirmations and to close.
	closeTimeout = time.Second
)

// queue is a connection that publishes to one AMQP queue, and tracks the publisher confirmations.
type queue struct {
	name       string
	connection *amqp.Connection
	channel    *amqp.Channel
	confirms   chan amqp.Confirmation
	returns    chan amqp.Return
	closed     chan *amqp.Error
	socket     *bufferedConn
	// stopCloseOnCancel unregisters the function that closes socket when the context ends.
	stopCloseOnCancel func() bool

	capacity *capacityEstimator
	// credit is the number of messages that may be published before the next query of the queue's depth, and window is the
	// number that may be unconfirmed at the same time.
	credit, window int
	// burst is the number of messages that have been published without waiting for a confirmation since that query.
	burst int

	unconfirmed      []publishedMessage
	unconfirmedBytes int
	confirmedCount   int64
	// body is a buffer that is reused for each message.
	body []byte
}

type publishedMessage struct {
	rowID int64
	size  int
}

// openQueue connects to the broker, and verifies that the queue exists. The connection is closed when ctx ends.
func openQueue(ctx context.Context, settings config.Relay, estimator *capacityEstimator) (_ *queue, err error) {
	q := &queue{name: settings.Queue, capacity: estimator, stopCloseOnCancel: func() bool { return false }}
	dial := func(network, address string) (net.Conn, error) {
		socket, err := amqp.DefaultDial(connectTimeout)(network, address)
		if err != nil {
			return nil, err
		}
		// Only closing the socket interrupts a write to a broker that blocks its publishers.
		q.stopCloseOnCancel = context.AfterFunc(ctx, func() {
			time.AfterFunc(closeTimeout, func() { _ = socket.Close() })
		})
		q.socket = newBufferedConn(socket)
		return q.socket, nil
	}
	q.connection, err = amqp.DialConfig(string(settings.AMQPURL), amqp.Config{Dial: dial})
	if err != nil {
		q.stopCloseOnCancel()
		return nil, q.wrapError(err)
	}
	if err := q.openChannel(); err != nil {
		q.close()
		return nil, q.wrapError(err)
	}
	return q, nil
}

// openChannel opens a channel in confirm mode.
func (q *queue) openChannel() (err error) {
	q.channel, err = q.connection.Channel()
	if err != nil {
		return err
	}
	q.closed = q.channel.NotifyClose(make(chan *amqp.Error, 1))
	q.returns = q.channel.NotifyReturn(make(chan amqp.Return, maxUnconfirmedMessages+1))
	q.confirms = q.channel.NotifyPublish(make(chan amqp.Confirmation, maxUnconfirmedMessages+1))
	if _, err := q.queryState(); err != nil {
		return err
	}
	return q.channel.Confirm(false)
}

// queryState returns the queue's depth and consumer count. It fails if the queue does not exist.
func (q *queue) queryState() (amqp.Queue, error) {
	return q.channel.QueueDeclarePassive(q.name, false, false, false, false, nil)
}

func (q *queue) close() {
	q.stopCloseOnCancel()
	_ = q.connection.CloseDeadline(time.Now().Add(closeTimeout)) // The cursor depends only on confirmed messages.
}

// wrapError adds context to an error of the AMQP client. A missing queue, denied access and a failed precondition are permanent.
func (q *queue) wrapError(err error) error {
	if amqpErr, ok := errors.AsType[*amqp.Error](err); ok {
		// RabbitMQ also responds with NotFound while the queue's home node is unavailable, which is transient.
		if amqpErr.Code == amqp.NotFound && !strings.Contains(amqpErr.Reason, "home node") {
			return newPermanentError("the broker has no queue named %q; create it first", q.name)
		}
		if amqpErr.Code == amqp.AccessRefused || amqpErr.Code == amqp.PreconditionFailed {
			return newPermanentError("the broker rejected the request: %s", amqpErr.Reason)
		}
	}
	return fmt.Errorf("AMQP broker: %w", err)
}

// loadLimits probes the queue's limits, unless they are configured or an earlier session has probed them.
func (q *queue) loadLimits() error {
	if q.capacity.limitsAreRead {
		return nil
	}
	limits, err := probeQueueLimits(q.connection, q.name)
	if err != nil {
		return q.wrapError(err)
	}
	q.capacity.limits = limits
	q.capacity.limitsAreRead = true
	return nil
}

// renewCredit queries the queue's depth until at least one message may be published.
func (q *queue) renewCredit(ctx context.Context) error {
	startedAt := time.Now()
	for q.credit == 0 {
		state, err := q.queryState()
		if err != nil {
			return cmp.Or(q.getCloseError(), q.wrapError(err))
		}
		// The depth may not include the unconfirmed messages yet.
		freeSlots := q.capacity.countFreeSlots(state, q.burst) - len(q.unconfirmed)
		switch {
		case freeSlots > 0:
			q.credit = min(freeSlots, maxUnconfirmedMessages)
			q.window = maxUnconfirmedMessages
		case len(q.unconfirmed) > 0:
			err = q.receiveConfirms(0)
		case q.capacity.isFull(state) && time.Since(startedAt) < fullQueueTimeout:
			err = clock.Sleep(ctx, fullQueuePollInterval)
		default:
			q.credit = serialMessageCount
			q.window = 1
		}
		if err != nil {
			return err
		}
	}
	q.burst = 0
	return nil
}

// flush waits for all confirmations. It discards the remaining credit, because the queue's state may change before the next
// message.
func (q *queue) flush() error {
	q.credit = 0
	return q.receiveConfirms(0)
}

// publish sends the message for r, and waits until the window has space for another one.
func (q *queue) publish(ctx context.Context, r row) error {
	q.body = r.appendBody(q.body[:0])
	if len(q.body) > q.capacity.maxBodyBytes && q.capacity.limits.maxBytes > 0 {
		q.capacity.maxBodyBytes = len(q.body)
		q.credit = 0 // It was computed for smaller messages.
	}
	if q.credit == 0 {
		if err := q.renewCredit(ctx); err != nil {
			return err
		}
	}
	q.credit--
	if q.window > 1 || q.burst == 0 {
		q.burst++
	}
	q.unconfirmed = append(q.unconfirmed, publishedMessage{rowID: r.id, size: len(q.body)})
	q.unconfirmedBytes += len(q.body)
	// Without the mandatory flag, the broker would confirm and drop a message for a deleted queue.
	const mandatory, immediate = true, false
	err := q.channel.Publish("", q.name, mandatory, immediate, amqp.Publishing{
		ContentType: "application/json", DeliveryMode: amqp.Persistent, MessageId: strconv.FormatInt(r.id, 10), Body: q.body,
	})
	if err != nil {
		return cmp.Or(q.getCloseError(), q.wrapError(err))
	}
	return q.receiveConfirms(q.window - 1)
}

// receiveConfirms processes the confirmations that have arrived, and waits for more until at most maxUnconfirmed messages and
// maxUnconfirmedBytes are unconfirmed.
func (q *queue) receiveConfirms(maxUnconfirmed int) error {
	if maxUnconfirmed == 0 {
		q.socket.flush()
	}
	for len(q.confirms) > 0 || len(q.unconfirmed) > maxUnconfirmed || q.unconfirmedBytes > maxUnconfirmedBytes {
		confirm, isOpen := <-q.confirms
		switch {
		case len(q.returns) > 0: // The broker returns an unroutable message before it confirms it.
			return newPermanentError("the queue %q has been deleted", q.name)
		case !isOpen:
			return cmp.Or(q.getCloseError(), errors.New("the broker has closed the connection"))
		case !confirm.Ack:
			q.capacity.recordRejection(q.window > 1)
			return fmt.Errorf("the queue %q rejected a message; it may be full", q.name)
		}
		q.unconfirmedBytes -= q.unconfirmed[0].size
		q.unconfirmed = q.unconfirmed[1:]
		q.confirmedCount++
	}
	return nil
}

// getCloseError returns the error that has closed the channel, or nil if the channel is open.
func (q *queue) getCloseError() error {
	select {
	case cause := <-q.closed:
		return q.wrapError(cmp.Or(cause, amqp.ErrClosed))
	default:
		return nil
	}
}

// getFirstUnconfirmedID returns the row ID of the oldest unconfirmed message, or defaultID if all are confirmed.
func (q *queue) getFirstUnconfirmedID(defaultID int64) int64 {
	if len(q.unconfirmed) > 0 {
		return q.unconfirmed[0].rowID
	}
	return defaultID
}
