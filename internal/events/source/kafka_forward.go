package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// maxProduceBytes limits the records of one produce call. It is below Kafka's default for message.max.bytes.
	maxProduceBytes = 900_000
	// recordOverheadBytes estimates the size of a record's framing and headers.
	recordOverheadBytes = 80
	// idHeader is the record header with the event's ID, by which consumers detect an event that was forwarded twice.
	idHeader = "wikiflow-id"
)

// NewForwardTask returns a task that produces each event to the Kafka topic Event.Topic. The caller must call closeClient
// when the task is no longer used.
func NewForwardTask(cluster Cluster) (_ rule.Task, closeClient func(), err error) {
	client, err := cluster.newClient(kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(maxFrameBytes),
		kgo.AllowIdempotentProduceCancellation(), kgo.MetadataMinAge(minBackoff))
	if err != nil {
		return rule.Task{}, nil, err
	}
	forwardEvents := func(ctx context.Context, events []event.Event) []error {
		errs := make([]error, len(events))
		for start := 0; start < len(events); {
			end := start + countEventsToProduce(events[start:])
			produceEvents(ctx, client, events[start:end], errs[start:end])
			start = end
		}
		return errs
	}
	return rule.Task{BatchSize: maxBatchEvents, Run: forwardEvents}, client.Close, nil
}

// countEventsToProduce returns how many leading events fit into maxProduceBytes, and at least 1. A broker rejects an
// oversized batch entirely, even if it would accept each of its records.
func countEventsToProduce(events []event.Event) int {
	size := len(events[0].Data)
	count := 1
	for count < len(events) && size+len(events[count].Data) < maxProduceBytes {
		size += len(events[count].Data) + recordOverheadBytes
		count++
	}
	return count
}

// produceEvents writes events to Kafka, and stores the error of events[i] in errs[i].
func produceEvents(ctx context.Context, client *kgo.Client, events []event.Event, errs []error) {
	records := make([]*kgo.Record, len(events))
	indexByRecord := make(map[*kgo.Record]int, len(events))
	for i, e := range events {
		records[i] = &kgo.Record{Topic: e.Topic, Value: e.Data, Headers: []kgo.RecordHeader{{Key: idHeader, Value: []byte(e.ID)}}}
		indexByRecord[records[i]] = i
	}
	for _, result := range client.ProduceSync(ctx, records...) {
		i := indexByRecord[result.Record]
		if isRecordRejection(result.Err) {
			errs[i] = fmt.Errorf("the Kafka broker rejected the event for topic %s: %w", events[i].Topic, result.Err)
		} else if result.Err != nil {
			errs[i] = retry.TransientError{Cause: fmt.Errorf("cannot produce to any Kafka broker: %w", result.Err), IsOutage: true}
		}
	}
}

// isRecordRejection reports whether err concerns only one record or its topic. Such an error is not an outage, because it
// must not block the other topics.
func isRecordRejection(err error) bool {
	kafkaErr, ok := errors.AsType[*kerr.Error](err)
	if !ok || kafkaErr == kerr.SaslAuthenticationFailed {
		return false
	}
	return !kafkaErr.Retriable || kafkaErr == kerr.UnknownTopicOrPartition
}
