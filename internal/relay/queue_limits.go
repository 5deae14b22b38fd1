package relay

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// queueLimits are the message count and total size above which a queue rejects messages. Zero means no limit.
type queueLimits struct{ maxLength, maxBytes int }

// getMaxMessageCount returns how many messages of bodySize bytes the queue can hold.
func (l queueLimits) getMaxMessageCount(bodySize int) int {
	count := math.MaxInt
	if l.maxLength > 0 {
		count = l.maxLength
	}
	if l.maxBytes > 0 {
		count = min(count, l.maxBytes/max(bodySize, 1))
	}
	return count
}

// inequivalentArgumentPattern matches RabbitMQ's error for a conflicting declaration. It captures the argument's name,
// current value and type.
var inequivalentArgumentPattern = regexp.MustCompile(
	`inequivalent arg '([\w-]+)' .* but current is (?:the value )?'(.*?)'(?: of type '(\w+)')?$`)

// maxDeclareAttempts exceeds the number of arguments that RabbitMQ compares before x-overflow.
const maxDeclareAttempts = 16

// probeQueueLimits returns the limits in the arguments of the queue name, or zero limits if the broker does not reveal
// them.
//
// AMQP has no query for a queue's arguments. But RabbitMQ rejects a conflicting declaration with the name and current
// value of the first argument that differs, so each attempt reveals one argument. It compares x-overflow after the
// limits. The invalid value of x-overflow ensures that the declaration never creates a queue.
func probeQueueLimits(connection *amqp.Connection, name string) (queueLimits, error) {
	durable := true
	autoDelete := false
	arguments := amqp.Table{"x-overflow": "wikiflow-reads-the-limits"}
	for range maxDeclareAttempts {
		channel, err := connection.Channel()
		if err != nil {
			return queueLimits{}, err
		}
		_, err = channel.QueueDeclare(name, durable, autoDelete, false, false, arguments)
		if err == nil {
			return queueLimits{}, channel.Close()
		}
		rejection, ok := errors.AsType[*amqp.Error](err)
		if !ok || !rejection.Server || !rejection.Recover {
			return queueLimits{}, err // The connection has failed.
		}
		match := inequivalentArgumentPattern.FindStringSubmatch(rejection.Reason)
		if match == nil {
			break // The queue has no x-overflow, or the user lacks the configure permission.
		}
		argument, value, valueType := match[1], match[2], match[3]
		switch {
		case argument == "x-overflow":
			if !strings.HasPrefix(value, "reject-publish") {
				return queueLimits{}, nil
			}
			maxLength, _ := arguments["x-max-length"].(int64)
			maxBytes, _ := arguments["x-max-length-bytes"].(int64)
			return queueLimits{maxLength: int(maxLength), maxBytes: int(maxBytes)}, nil
		case argument == "durable":
			durable = false
		case argument == "auto_delete":
			autoDelete = true
		case valueType == "longstr":
			arguments[argument] = value
		default:
			arguments[argument], _ = strconv.ParseInt(value, 10, 64) // If parsing fails, the broker rejects the value again.
		}
	}
	return queueLimits{}, nil
}
