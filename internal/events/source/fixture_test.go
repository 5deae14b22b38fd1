package source_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

// fixture is a journal with rules that are never run, so that tests can inspect the events that sources have appended.
type fixture struct {
	rule.Router
	t           *testing.T
	config      config.Config
	lastBatchID int64
	events      []event.Event
}

func newFixture(t *testing.T, settings string) *fixture {
	t.Helper()
	f := &fixture{t: t}
	var err error
	f.config, err = config.Parse(settings)
	require.NoError(t, err)
	store := storetest.Open(t)
	f.Journal = journal.New(store.DB, store.Coordinator)
	for _, settings := range f.config.Rules {
		f.Rules = append(f.Rules, rule.New(settings, rule.Task{}, f.Journal, nil))
	}
	return f
}

// startSource runs s until stop is called or the test ends.
func (f *fixture) startSource(s source.Source) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx, f.Journal) })
	stop = func() { cancel(); running.Wait() }
	f.t.Cleanup(stop)
	return stop
}

// waitForEvents waits until the first rule's journal has at least minCount events, and returns the data of all of them.
func (f *fixture) waitForEvents(minCount int) (data []string) {
	f.t.Helper()
	for {
		batches, err := f.Journal.ReadBatches(f.t.Context(), journal.Partition{Rule: f.Rules[0].Name}, f.lastBatchID)
		require.NoError(f.t, err)
		for _, batch := range batches {
			f.lastBatchID = batch.ID
			f.events = append(f.events, batch.Events...)
		}
		if len(batches) > 0 {
			continue
		}
		if len(f.events) >= minCount {
			break
		}
		<-f.Rules[0].Appended
	}
	for _, e := range f.events {
		data = append(data, string(e.Data))
	}
	return data
}

// listEventIDs returns the IDs of the events in the journal of the rule ruleName.
func (f *fixture) listEventIDs(ruleName string) (ids []string) {
	f.t.Helper()
	batches, err := f.Journal.ReadBatches(f.t.Context(), journal.Partition{Rule: ruleName}, 0)
	require.NoError(f.t, err)
	for _, batch := range batches {
		for _, e := range batch.Events {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func (f *fixture) getSourceState(s source.Source) journal.SourceState {
	f.t.Helper()
	state, err := f.Journal.GetSourceState(f.t.Context(), s.Name)
	require.NoError(f.t, err)
	return state
}
