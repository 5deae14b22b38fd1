package script

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/dedupe"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const (
	maxBatchSize = 1000
	// recordTTL is longer than any downtime, so deduplication records are evicted only by newer records.
	recordTTL = 50 * 365 * 24 * time.Hour
	// inputMemoryDivisor limits the messages of one run to this fraction of the memory limit, because they are copied
	// several times.
	inputMemoryDivisor = 16
)

// consumer runs a script on a rule's events, one batch at a time.
type consumer struct {
	runner   *runner
	ruleName string
	// applied contains the deduplication records of the events whose changes have been committed.
	applied dedupe.Cache
	// foundFailure is set when the bisection of a batch has found a failing message. After that, the bisection stops at
	// the rule's deadline. Before that it continues, so that every batch makes progress.
	foundFailure bool
}

// message is an event that is passed to the script.
type message struct {
	event.Event
	id        string
	condition dedupe.Condition
	// outcome points to the event's element in the slice that consumer.processEvents returns.
	outcome *error
}

// NewTask returns the task of the rule ruleName, whose concurrency must be 1. The script's values are committed in the
// same transaction as the deduplication records of the events, so a redelivered event changes no value.
func (s *Script) NewTask(ruleName string) rule.Task {
	s.host.addDirectoryUser(s.FileDirectory())
	c := &consumer{runner: s.newRunner(false), ruleName: ruleName}
	return rule.Task{
		BatchSize: maxBatchSize,
		Raw:       true,
		Run:       c.processEvents,
		Begin:     func(ctx context.Context) error { return c.applied.LoadRecords(ctx, s.host.Journal, ruleName) },
	}
}

// processEvents applies the events that have not been applied before, and returns the outcome of each event.
func (c *consumer) processEvents(ctx context.Context, events []event.Event) []error {
	errs := make([]error, len(events))
	seenKeys := make(map[dedupe.Key]bool, len(events))
	var batch, duplicates []*message
	for i, e := range events {
		// The key includes a checksum of the data, because a recreated topic reuses offsets and therefore event IDs.
		key := dedupe.NewKey(e.ID, strconv.Itoa(int(crc32.ChecksumIEEE(e.Data))))
		condition := dedupe.Condition{Key: key, RecordTime: time.Now(), TTL: recordTTL}
		m := &message{Event: e, id: formatMessageID(e), condition: condition, outcome: &errs[i]}
		if seenKeys[key] {
			duplicates = append(duplicates, m)
			continue
		}
		seenKeys[key] = true
		if !c.applied.Covers(condition) {
			batch = append(batch, m)
		}
	}
	c.foundFailure = false
	_ = c.applyBatch(ctx, batch) // The error is already recorded in the outcomes of the messages.
	for _, m := range duplicates {
		if !c.applied.Covers(m.condition) {
			*m.outcome = rule.NewDeferError(m.Event, "it duplicates an event that failed in the same batch")
		}
	}
	return errs
}

// formatMessageID returns an ID in AIDP's format, PARTITION_OFFSET_TOPIC, if e has an offset. Otherwise it returns
// e.ID.
func formatMessageID(e event.Event) string {
	if position, ok := strings.CutPrefix(e.ID, e.Topic+"/"); ok {
		return strings.Replace(position, "/", "_", 1) + "_" + e.Topic
	}
	return e.ID
}

// applyBatch runs the script on a batch, and sets each message's outcome. It bisects a batch that fails or is too large.
// It returns an error if no further messages should be tried.
func (c *consumer) applyBatch(ctx context.Context, batch []*message) error {
	if len(batch) == 0 {
		return nil
	}
	if ctx.Err() != nil && c.foundFailure {
		return failMessages(batch, rule.DeferError{Reason: "the batch is still being bisected to find the messages that fail the script"})
	}
	if len(batch) > 1 && sumSizes(batch) > c.runner.host.MemoryLimit/inputMemoryDivisor {
		return c.applyHalves(ctx, batch)
	}
	err := c.executeBatch(context.WithoutCancel(ctx), batch)
	switch {
	case err == nil:
	case errors.As(err, new(hostError)):
		return failMessages(batch, retry.TransientError{Cause: err, IsOutage: true})
	case len(batch) > 1:
		return c.applyHalves(ctx, batch)
	default:
		c.foundFailure = true
		*batch[0].outcome = err
	}
	return nil
}

func (c *consumer) applyHalves(ctx context.Context, batch []*message) error {
	half := len(batch) / 2
	if err := c.applyBatch(ctx, batch[:half]); err != nil {
		return failMessages(batch[half:], err)
	}
	return c.applyBatch(ctx, batch[half:])
}

// failMessages sets the outcome of each message in batch to err, and returns err.
func failMessages(batch []*message, err error) error {
	for _, m := range batch {
		*m.outcome = err
	}
	return err
}

func sumSizes(batch []*message) (byteCount int64) {
	for _, m := range batch {
		byteCount += int64(len(m.Data))
	}
	return byteCount
}

// executeBatch runs the script once on batch and commits its changes. If the run succeeds, it sets an error as the
// outcome of each message that the script has rolled back.
func (c *consumer) executeBatch(ctx context.Context, batch []*message) error {
	run := protocol.Run{Messages: make([]protocol.Message, len(batch))}
	for i, m := range batch {
		run.Messages[i] = protocol.Message{ID: m.id, Topic: m.Topic, Body: string(m.Data)}
	}
	_, err := c.runner.execute(ctx, run, func(result *protocol.Result, values map[string]Value) error {
		for _, index := range result.RolledBack {
			*batch[index].outcome = fmt.Errorf("%s rolled back the message", c.runner.script.name)
		}
		conditions := make([]dedupe.Condition, 0, len(batch))
		for _, m := range batch {
			if *m.outcome == nil {
				conditions = append(conditions, m.condition)
			}
		}
		if err := c.runner.host.Values.SaveValues(ctx, values, c.ruleName, dedupe.Encode(conditions)); err != nil {
			return err
		}
		c.applied.Record(conditions...)
		return nil
	})
	return err
}
