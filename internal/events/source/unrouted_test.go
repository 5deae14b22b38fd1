package source_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
)

// alertChannel receives each alert as "KIND: MESSAGE".
type alertChannel chan string

func (c alertChannel) Raise(kind alert.Kind, message string) { c <- string(kind) + ": " + message }

func TestRouteTask_DeadLettersOnlyUnmatchedJobsAndPurges(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `jobRunner: {endpoint: http://wiki}
rules: [{name: jobs, topic: mediawiki.job.refreshLinks, match: {database: labwiki}}]`)
	for _, test := range []struct{ topic, data, expectedError string }{
		{"mediawiki.job.refreshLinks", jobtest.Job{}.String(), ""},
		{"mediawiki.job.refreshLinks", jobtest.Job{Wiki: "other"}.String(), "no rule matches this job"},
		{"mediawiki.job.htmlCacheUpdate", "{}", "no rule matches this job"},
		{"default-topic", jobtest.Job{}.String(), "no rule matches this job"},
		{"any-name", jobtest.NewPurgeEvent("https://w.example/", time.Time{}), "no rule matches this purge"},
		{"resource_change", `{"$schema":"/resource_change/1.0.0","tags":["null_edit"]}`, ""},
		{"mediawiki.revision-create", "{}", ""},
	} {
		err := source.NewRouteTask(f.Router).Run(t.Context(), []event.Event{{Topic: test.topic, Data: []byte(test.data)}})[0]
		if test.expectedError == "" {
			require.NoError(t, err, test.topic)
		} else {
			require.ErrorAs(t, err, new(retry.PermanentError), test.topic)
			require.ErrorContains(t, err, test.expectedError)
		}
	}
}

func TestKafkaSource_DeadLettersUnmatchedJobAndReportsUnroutedTopic(t *testing.T) {
	t.Parallel()
	kafka := eventtest.StartKafka(t, nil)
	f := newFixture(t, "kafka: {brokerList: '"+kafka.Brokers+`'}
jobRunner: {endpoint: http://wiki}
rules:
  - {name: first, topic: mediawiki.job.refreshLinks, match: {database: awiki}}
  - {name: second, topic: mediawiki.job.refreshLinks, match: {database: bwiki}}
  - {name: discarded, topic: mediawiki.job.unused, taskType: count}`)
	cluster, err := source.NewCluster(f.config.Kafka)
	require.NoError(t, err)
	unrouted := jobtest.Job{Wiki: "c"}.String()
	kafka.Produce("mediawiki.job.refreshLinks", jobtest.Job{Wiki: "a"}.String(), jobtest.Job{Wiki: "b"}.String(), unrouted)
	for _, topic := range []string{"mediawiki.job.unused", "mediawiki.job.unread", "other"} {
		kafka.Produce(topic, "{}")
	}

	alerts := make(alertChannel, 10)
	stopFirst := f.startSource(source.NewKafkaSource(cluster, f.config.Options, f.Rules[0], f.Router, alerts))
	stopSecond := f.startSource(source.NewKafkaSource(cluster, f.config.Options, f.Rules[1], f.Router, alerts))
	require.Contains(t, <-alerts, "parked: the rule first has parked an event")
	<-f.Rules[1].Appended
	stopFirst()
	stopSecond()
	deadLetters, err := f.Journal.ListParked(t.Context(), journal.ParkedFilter{}, 0, 10)
	require.NoError(t, err)
	require.Len(t, deadLetters, 1)
	stored, err := f.Journal.GetDeferredEvent(t.Context(), deadLetters[0].Number)
	require.NoError(t, err)
	require.Equal(t, unrouted, string(stored.Data))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go cluster.WatchTopics(ctx, time.Millisecond, f.Rules, alerts)
	require.Contains(t, <-alerts, "unrouted_topic: no rule reads the Kafka topic mediawiki.job.unread;")
	kafka.Produce("cdn-url-purges", "{}")
	require.Contains(t, <-alerts, "the Kafka topic cdn-url-purges;")
}
