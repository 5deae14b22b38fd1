// Package source reads events from EventStreams, Kafka, polled wikis and the HTTP intake, and appends them to the journals
// of the rules.
//
// A source stores its position together with or after the events that precede it, so a crash can repeat events but cannot
// skip one.
//
// Start with [Source], which [NewStreamSources], [NewKafkaSource] and [NewPollSource] return, and with [Intake].
package source

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// A batch consists of the events that arrived while the previous batch was written, up to these limits.
	maxBatchEvents = 2000
	maxBatchBytes  = 1 << 20

	minBackoff = 250 * time.Millisecond
	maxBackoff = 30 * time.Second
)

// jsonOptions apply to all JSON in this package. They tolerate the irregularities of external data, and keep the encoding
// of stored positions and polled events stable.
var jsonOptions = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), json.MatchCaseInsensitiveNames(true),
	json.Deterministic(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true), jsontext.PreserveRawStrings(true),
)

// Source is a reader of one stream URL, Kafka consumer group or polled wiki.
type Source struct {
	// Name is the key of the stored position, so it is stable across restarts. It contains no secret.
	Name string
	// HeartbeatTimeout is the time without a report from the source after which an alert is raised.
	HeartbeatTimeout time.Duration
	// previousNames are the sources whose position this one inherits if it has none, in order of preference.
	previousNames []string
	// read reads from position until the connection ends. It is nil for the intake, to which events are pushed.
	read func(ctx context.Context, position string) error
}

// Run reads the source until ctx ends, and reconnects with exponential backoff. Only one process reads a source at a time.
func (s Source) Run(ctx context.Context, eventJournal *journal.Journal) {
	if s.read == nil {
		return
	}
	backoff := retry.NewBackoff(minBackoff, maxBackoff)
	var errorLogger retry.ErrorLogger
	for {
		startedAt := time.Now()
		err := s.readWithLease(ctx, eventJournal)
		if ctx.Err() != nil {
			return
		}
		if err == nil || time.Since(startedAt) > maxBackoff {
			backoff.Reset()
			errorLogger = retry.ErrorLogger{}
		}
		if err != nil {
			errorLogger.Log(ctx, err, "cannot read the source; retrying", "source", s.Name)
			_ = eventJournal.RecordSourceError(ctx, s.Name, err.Error()) // The error is already logged.
		}
		transient, _ := retry.AsTransient(err) // RetryAfter is zero for any other error.
		if clock.Sleep(ctx, max(backoff.NextBackOff(), transient.RetryAfter)) != nil {
			return
		}
	}
}

// readWithLease waits for the source's lease, and then reads from the stored position until the connection ends.
func (s Source) readWithLease(ctx context.Context, eventJournal *journal.Journal) error {
	release, err := eventJournal.LockSource(ctx, s.Name)
	if err != nil {
		return err
	}
	defer release()
	for _, name := range append([]string{s.Name}, s.previousNames...) {
		state, err := eventJournal.GetSourceState(ctx, name)
		if err != nil {
			return err
		}
		if state.Position != "" {
			return s.read(ctx, state.Position)
		}
	}
	return s.read(ctx, "")
}

// collectBatch returns first and the values that can be received from queue without blocking. It stops when the batch has
// reached maxBatchEvents or maxBatchBytes, as measured by getSize.
func collectBatch[T any](first T, queue <-chan T, getSize func(T) (eventCount, byteCount int)) []T {
	batch := []T{first}
	totalEvents, totalBytes := getSize(first)
	for totalEvents < maxBatchEvents && totalBytes < maxBatchBytes {
		select {
		case next, ok := <-queue:
			if !ok {
				return batch
			}
			batch = append(batch, next)
			eventCount, byteCount := getSize(next)
			totalEvents += eventCount
			totalBytes += byteCount
		default:
			return batch
		}
	}
	return batch
}
