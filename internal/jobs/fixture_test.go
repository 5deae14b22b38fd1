package jobs_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/jobs"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
	"github.com/wikiflow/wikiflow/internal/testutil/retrytest"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

// fixture is a rule that runs jobs on a fake endpoint.
type fixture struct {
	*rule.Rule
	workflows  *retrytest.Workflows
	t          *testing.T
	wiki       *jobtest.Endpoint
	journal    *journal.Journal
	settings   config.Config
	task       rule.Task
	eventCount int
}

func newFixture(t *testing.T, runnerSettings string) *fixture {
	t.Parallel()
	f := &fixture{t: t, wiki: jobtest.StartEndpoint(t)}
	var err error
	f.settings, err = config.Parse(fmt.Sprintf("jobRunner: {endpoint: '%s', %s}\nrules: [{name: jobs, topic: /./, retry: {attempts: 2, delay: 1}}]", f.wiki.URL, runnerSettings))
	require.NoError(t, err)
	store := storetest.Open(t)
	f.journal = journal.New(store.DB, store.Coordinator)
	f.restart()
	return f
}

// restart discards the state that is only in memory.
func (f *fixture) restart() {
	if f.workflows != nil {
		f.workflows.Stop()
	}
	f.task = jobs.NewTask(f.settings.JobRunner, "jobs", f.journal, f, jobs.NewMetrics())
	f.Rule = rule.New(f.settings.Rules[0], f.task, f.journal, f)
	f.IdleTimeout = time.Millisecond
	f.workflows = retrytest.Start(f.t, f.Rule, f.journal)
}

func (*fixture) Raise(alert.Kind, string) {}

func (f *fixture) newEvent(data string) event.Event {
	f.eventCount++
	return event.Event{ID: fmt.Sprint(f.eventCount), Topic: "jobs", ReceivedAt: time.Now(), Data: []byte(data)}
}

// runTask runs the task once on a job, without the rule.
func (f *fixture) runTask(ctx context.Context, data string) error {
	return f.task.Run(ctx, []event.Event{f.newEvent(data)})[0]
}

// run delivers jobs, consumes until none is due within a minute, and returns how many requests the wiki has received.
func (f *fixture) run(data ...string) int {
	f.t.Helper()
	before := len(f.wiki.ListRequests())
	for _, job := range data {
		router := rule.Router{Journal: f.journal, Rules: []*rule.Rule{f.Rule}}
		require.NoError(f.t, router.Deliver(f.t.Context(), journal.SourceReport{}, []event.Event{f.newEvent(job)}))
	}
	for {
		result, err := f.Consume(f.t.Context())
		require.NoError(f.t, err)
		if result.Wait > 0 && result.Wait <= time.Minute {
			continue
		}
		if _, err := f.journal.GetEventInRetry(f.t.Context(), f.Name); err != nil {
			require.ErrorIs(f.t, err, db.ErrNotFound)
			return len(f.wiki.ListRequests()) - before
		}
		<-f.Appended // The event's workflow signals this when it begins an attempt.
	}
}

func (f *fixture) listParked() []event.Deferred {
	parked, err := f.journal.ListParked(f.t.Context(), journal.ParkedFilter{}, 0, 100)
	require.NoError(f.t, err)
	return parked
}
