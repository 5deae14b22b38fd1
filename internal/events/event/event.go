// Package event has the event types that sources, rules, the journal and workflows share. Start with [Event].
package event

import "time"

// MaxSize is the size limit of an event, in bytes. It exceeds the limits of Wikimedia's Kafka (10 MiB) and of EventBus
// (4 MiB).
const MaxSize = 16 << 20

// Event is one message from a source. Data is never modified, because a job's signature covers it.
type Event struct {
	// ID is the same in each delivery of the event by its source.
	ID         string    `json:"event_id"`
	Topic      string    `json:"topic"`
	ReceivedAt time.Time `json:"received_at"`
	Data       []byte    `json:"-"`
	// ProducedAt is the timestamp of a Kafka record. The journal does not store it, so only a task's Select sees it.
	ProducedAt time.Time `json:"-"`
	// Attempts is the number of failed attempts.
	Attempts int `json:"attempts"`
}

// Deferred is an event that has left the journal's batches without being done. It runs again at DueAt, or if it is
// parked, when an operator retries it. Its JSON passes through workflow history, and so omits Data.
type Deferred struct {
	Number int64  `json:"id"`
	Rule   string `json:"rule"`
	Event
	Error string `json:"error"`
	// DueAt is the time of the next attempt, or the time at which the event was parked.
	DueAt  time.Time `json:"parked_at"`
	Parked bool      `json:"-"`
	// WorkflowID is the ID of the event's RetryEvent workflow, if it has one.
	WorkflowID string `json:"workflow_id,omitempty"`
	// AwaitsRetry tells the journal to ignore DueAt, and to keep the event until its RetryEvent workflow releases it.
	AwaitsRetry bool `json:"-"`
	// RejectedAt is the time of the first transient error, if all attempts since then have had one.
	RejectedAt time.Time `json:"-"`
	// OrderKey is set by an ordered rule. Its later events with the same key wait for this one.
	OrderKey string `json:"-"`
}

// ConsumerResult is the state of a rule at the end of a consumer run.
type ConsumerResult struct {
	// Wait is the time until a deferred event is due or an unavailable endpoint is tried again. It is zero if there is
	// neither.
	Wait time.Duration `json:"wait,omitzero"`
	// RuleRemoved is set if the configuration has no such rule.
	RuleRemoved bool `json:"gone,omitzero"`
}
