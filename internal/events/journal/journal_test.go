package journal_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestJournal_RoundTripsRandomBytes(t *testing.T) {
	t.Parallel()
	ctx, random := t.Context(), rand.NewChaCha8([32]byte{})
	a, b := openTwice(t)
	generateBytes := func(maxLength int) []byte {
		data := make([]byte, rand.New(random).IntN(maxLength))
		_, _ = random.Read(data)
		return data
	}
	var lastBatchID int64
	for round := range 30 {
		events, results := make([]event.Event, 1+round), journal.ResultBatch{Taken: map[int64][]int{}, Done: 1 + round}
		for i := range events {
			events[i] = event.Event{
				ID:         string(generateBytes(5)),
				Topic:      string(generateBytes(200)),
				Data:       generateBytes(1 << (i % 18)),
				ReceivedAt: time.UnixMilli(int64(random.Uint64() >> 22)).UTC(),
			}
		}
		report := journal.SourceReport{Name: "source", Position: strconv.Itoa(round), Received: 2}
		require.NoError(t, a.Append(ctx, report, map[journal.Partition][]event.Event{{Rule: "rule"}: events}, round%2 == 0))
		batches, err := b.ReadBatches(ctx, journal.Partition{Rule: "rule"}, lastBatchID)
		require.NoError(t, err)
		require.Equal(t, events, batches[0].Events)
		lastBatchID = batches[0].ID
		for i := range events[1:] {
			results.Taken[lastBatchID] = append(results.Taken[lastBatchID], i+1)
		}
		require.NoError(t, b.CommitResults(ctx, "rule", results, journal.TaskEffects{}))
		require.NoError(t, a.CommitResults(ctx, "rule", journal.ResultBatch{Taken: results.Taken}, journal.TaskEffects{}), "a repeated commit changes nothing")
	}
	require.NoError(t, a.Append(ctx, journal.SourceReport{Name: "source"}, nil, true))
	source, err := b.GetSourceState(ctx, "source")
	require.NoError(t, err)
	require.Equal(t, []any{"29", int64(60)}, []any{source.Position, source.Received})
	counts, err := b.ListRuleCounts(ctx)
	require.NoError(t, err)
	require.Equal(t, []int64{30, 465}, []int64{counts[0].Backlog, counts[0].Done})
	require.NoError(t, a.DeleteExpiredRows(ctx))
}

func TestJournal_DefersParksRetriesAndDrops(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	j, _ := openTwice(t)
	require.NoError(t, j.SetPaused(ctx, "rule", false))
	old := event.Event{ID: "a", ReceivedAt: time.Now().Add(-time.Hour), Data: []byte{0, 0xff}}
	dueAt := time.Now().Add(time.Hour).Truncate(time.Millisecond).UTC()
	require.NoError(t, j.CommitResults(ctx, "rule", journal.ResultBatch{Deferred: []event.Deferred{
		{Event: old, DueAt: dueAt}, {Event: old, DueAt: time.Now(), Parked: true, Error: "\x00\xff"}, {DueAt: time.Now(), Parked: true},
	}}, journal.TaskEffects{}))
	require.NoError(t, j.RecordOutage(ctx, "rule", "down", time.Now(), time.Now()))
	counts, err := j.ListRuleCounts(ctx)
	require.NoError(t, err)
	require.Equal(t, []any{int64(1), int64(2), dueAt, "down"}, []any{counts[0].Deferred, counts[0].Parked, counts[0].NextDue, counts[0].WaitingFor})

	parked, err := j.ListParked(ctx, journal.ParkedFilter{Rule: "rule"}, 0, 10)
	require.NoError(t, err)
	retried, err := j.RetryParked(ctx, journal.ParkedFilter{Numbers: []int64{parked[0].Number - 1, parked[0].Number}})
	require.NoError(t, err)
	dropped, err := j.DropParked(ctx, journal.ParkedFilter{})
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1}, []int64{retried, dropped})
	due, err := j.ListDueEventIDs(ctx, "rule", false, 10)
	require.NoError(t, err)
	require.Equal(t, []int64{parked[0].Number}, due)
	deferred, err := j.GetDeferredEvent(ctx, due[0])
	require.NoError(t, err)
	require.Equal(t, old.Data, deferred.Data)
}

func openTwice(t *testing.T) (a, b *journal.Journal) {
	t.Helper()
	first, second := storetest.OpenTwice(t)
	return journal.New(first.DB, first.Coordinator), journal.New(second.DB, second.Coordinator)
}
