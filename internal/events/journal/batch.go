package journal

import (
	"context"
	"database/sql"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// Partition is a part of a rule's journal that is read independently of the others. Its SQL name is lane.
type Partition struct{ Rule, Name string }

// Append stores events and the report of their source in one transaction. With durable, it waits for the disk. Without
// it, a power failure can undo the transaction, and the source then reads the events again.
func (j *Journal) Append(ctx context.Context, report SourceReport, eventsByPartition map[Partition][]event.Event, durable bool) error {
	encoded := make(map[Partition][]byte, len(eventsByPartition))
	for partition, events := range eventsByPartition {
		encoded[partition] = encodeBatch(events)
	}
	write := j.db.Write
	if durable && len(eventsByPartition) > 0 {
		write = j.db.WriteDurably
	}
	return write(ctx, func(tx *db.Tx) {
		for partition, events := range eventsByPartition {
			insertBatch(tx, partition, events, encoded[partition])
		}
		saveSourceReport(tx, report)
	})
}

// Enqueue appends events that have no source.
func (j *Journal) Enqueue(ctx context.Context, rule string, events ...event.Event) error {
	return j.db.Write(ctx, func(tx *db.Tx) { AppendEvents(tx, rule, events) })
}

// AppendEvents is Enqueue within tx, for events that must be stored together with other rows.
func AppendEvents(tx *db.Tx, rule string, events []event.Event) {
	insertBatch(tx, Partition{Rule: rule}, events, encodeBatch(events))
}

// Park durably adds events that are not in the journal to a rule's parked events.
func (j *Journal) Park(ctx context.Context, rule string, events []event.Event, reason string) error {
	return j.db.WriteDurably(ctx, func(tx *db.Tx) {
		tx.Exec(`INSERT INTO rules (name) VALUES ($1) ON CONFLICT DO NOTHING`, rule)
		for _, e := range events {
			saveDeferredEvent(tx, rule, event.Deferred{Event: e, Error: reason, DueAt: time.Now(), Parked: true})
		}
	})
}

func insertBatch(tx *db.Tx, partition Partition, events []event.Event, encoded []byte) {
	id, size := allocateEventNumber(tx), 0
	for _, e := range events {
		size += len(e.Data)
	}
	doneBitmap := make([]byte, (len(events)+7)/8)
	tx.Exec(`INSERT INTO batches VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		id, partition.Rule, events[0].ReceivedAt.UnixMilli(), len(events), size, doneBitmap, db.SanitizeText(partition.Name))
	tx.Exec(`INSERT INTO batch_events VALUES ($1, $2)`, id, encoded)
	tx.Exec(`INSERT INTO rules (name, backlog, backlog_bytes) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET backlog = rules.backlog + $2, backlog_bytes = rules.backlog_bytes + $3`,
		partition.Rule, len(events), size)
}

// allocateEventNumber locks the counter until tx ends, so numbers are committed in ascending order.
func allocateEventNumber(tx *db.Tx) (n int64) {
	tx.ScanRow(`UPDATE identity SET last_event = last_event + 1 RETURNING last_event`, nil, &n)
	return n
}

// Batch contains the events that one call of Append added to one partition.
type Batch struct {
	ID     int64
	Events []event.Event
	// done is a bitmap of the events whose results are committed.
	done []byte
}

// IsDone reports whether the result of Events[index] had been committed when the batch was read.
func (b Batch) IsDone(index int) bool { return b.done[index/8]&(1<<(index%8)) != 0 }

// readAheadBytes is the total size of events after which ReadBatches stops.
const readAheadBytes = 1 << 20

// PartitionState describes a partition. Last is the ID of its last batch.
type PartitionState struct {
	Name                string
	Last, Events, Bytes int64
}

// ListPartitionsAfter returns Name and Last of the rule's partitions that have a batch with an ID above afterID.
func (j *Journal) ListPartitionsAfter(ctx context.Context, rule string, afterID int64) ([]PartitionState, error) {
	// The concatenation prevents SQLite from scanning the index by lane.
	return j.db.Readers.SelectAll(ctx, func(p *PartitionState) []any { return []any{&p.Name, &p.Last} },
		`SELECT lane || '', MAX(id) FROM batches WHERE rule = $1 AND id > $2 GROUP BY 1`, rule, afterID)
}

// ListPartitionSizes returns Name, Events and Bytes of each of the rule's partitions.
func (j *Journal) ListPartitionSizes(ctx context.Context, rule string) ([]PartitionState, error) {
	return j.db.Readers.SelectAll(ctx, func(p *PartitionState) []any { return []any{&p.Name, &p.Events, &p.Bytes} },
		`SELECT lane, CAST(SUM(remaining) AS BIGINT), CAST(SUM(bytes) AS BIGINT) FROM batches WHERE rule = $1 GROUP BY lane`, rule)
}

// ReadBatches returns the next batches of partition whose IDs are above afterID.
func (j *Journal) ReadBatches(ctx context.Context, partition Partition, afterID int64) (batches []Batch, err error) {
	rows, err := j.db.Readers.QueryContext(ctx, `SELECT id, bytes, done, events FROM batches JOIN batch_events USING (id)
		WHERE rule = $1 AND lane = $2 AND id > $3 ORDER BY id LIMIT 1024`, partition.Rule, partition.Name, afterID)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	totalBytes := 0
	for totalBytes < readAheadBytes && rows.Next() {
		var b Batch
		var size int
		var stored sql.RawBytes
		if err := rows.Scan(&b.ID, &size, &b.done, &stored); err != nil {
			return nil, err
		}
		if b.Events, err = decodeBatch(stored); err != nil {
			return nil, err
		}
		batches = append(batches, b)
		totalBytes += size
	}
	return batches, rows.Err()
}

// ResultBatch is the results of some of a rule's events.
type ResultBatch struct {
	// Taken has the indexes of the events that leave the journal, by batch ID.
	Taken map[int64][]int
	// Released has the numbers of the deferred events that have succeeded.
	Released []int64
	// Deferred has the events to defer or park. An event with a Number is already stored, and is updated.
	Deferred       []event.Deferred
	Done, Failures int
	LastSuccessAt  time.Time
}

// CommitResults stores results and effects in one transaction. It sets the Number of each event in results.Deferred.
func (j *Journal) CommitResults(ctx context.Context, rule string, results ResultBatch, effects TaskEffects) error {
	return j.db.Write(ctx, func(tx *db.Tx) {
		saveEffects(tx, rule, effects)
		for i, deferred := range results.Deferred {
			results.Deferred[i].Number = saveDeferredEvent(tx, rule, deferred)
		}
		if len(results.Released) > 0 {
			// An event is parked here if its workflow was cancelled while it ran. That workflow must not stay listed as failed.
			whereClause := ` WHERE id IN (` + db.JoinIntegers(results.Released) + `)`
			requestWorkflowChecks(tx, whereClause+` AND parked`)
			tx.Exec(`DELETE FROM held_events` + whereClause)
		}
		var eventCount, byteCount int
		for id, indexes := range results.Taken {
			doneCount, freedBytes := markDone(tx, id, indexes)
			eventCount += doneCount
			byteCount += freedBytes
		}
		var rate movingRate
		tx.ScanRow(`UPDATE rules SET backlog = backlog - $2, backlog_bytes = backlog_bytes - $3, done = done + $4, failures = failures + $5
			WHERE name = $1 RETURNING rate, rate_at`,
			[]any{rule, eventCount, byteCount, results.Done, results.Failures}, &rate.perSecond, &rate.updatedAt)
		if results.Done > 0 {
			tx.Exec(`UPDATE rules SET rate = $2, rate_at = $3, worked_at = $4, waiting_for = '', waiting_since = 0, waiting_until = 0
				WHERE name = $1`,
				rule, rate.getCurrent()+float64(results.Done)/rateWindow.Seconds(), db.NowMillis(), db.ToMillis(results.LastSuccessAt))
		}
	})
}

// markDone marks events of a batch as done, and deletes the batch with its last event. It returns how many events were
// not yet done, and how many bytes the deletion has freed.
func markDone(tx *db.Tx, id int64, indexes []int) (doneCount, freedBytes int) {
	var b Batch
	var remaining int
	if !tx.ScanRow(`SELECT remaining, bytes, done FROM batches WHERE id = $1`, []any{id}, &remaining, &freedBytes, &b.done) {
		return 0, 0 // Another process has finished the batch, which can happen after an eviction.
	}
	for _, index := range indexes {
		if !b.IsDone(index) {
			b.done[index/8] |= 1 << (index % 8)
			doneCount++
		}
	}
	if doneCount < remaining {
		tx.Exec(`UPDATE batches SET remaining = $2, done = $3 WHERE id = $1`, id, remaining-doneCount, b.done)
		return doneCount, 0
	}
	tx.Exec(`DELETE FROM batches WHERE id = $1`, id)
	tx.Exec(`DELETE FROM batch_events WHERE id = $1`, id)
	return doneCount, freedBytes
}
