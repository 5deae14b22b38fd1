package harness

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
)

// CrashTest sends events through a stream, Kafka and the intake to a webhook, and kills the service repeatedly during delivery.
type CrashTest struct {
	EventCount, KillCount int
	// ExternalTemporal selects an external Temporal server, which is also killed in every fourth round.
	// Otherwise the embedded server's database is deleted in those rounds.
	ExternalTemporal bool
}

// Run fails the test unless every event is delivered. It returns the number of repeated deliveries.
func (c CrashTest) Run(tb testing.TB) (duplicateCount int) {
	tb.Helper()
	stream := eventtest.StartStream(tb)
	kafka := eventtest.StartKafka(tb, nil)
	receiver := eventtest.StartReceiver(tb)
	intakeAddress := FindFreeAddress(tb)
	config := "eventStreams: [{url: '" + stream.URL + "'}]\noptions: {listen: '" + intakeAddress + "'}\n" +
		"rules: [{name: hook, topic: /./, taskType: webhook, url: '" + receiver.URL + "', retry: {delay: 200ms}}]\n"
	wikiflow := NewWikiflow(tb)

	// The first third of the events comes from the stream, and the last third from the intake. The second third
	// comes from Kafka only with an external Temporal, so that the intake is tested both with and without Kafka.
	third := c.EventCount / 3
	var temporal Temporal
	temporalFlags := NewPersistenceFlags(tb)
	if c.ExternalTemporal {
		config += "kafka: {brokerList: '" + kafka.Brokers + "'}"
		kafka.Produce("kafka", eventtest.NewNumberedEvents("kafka", third, 2*third)...)
		temporal = StartTemporal(tb, temporalFlags...)
		wikiflow.Flags = append(wikiflow.Flags, "--temporal", temporal.Address)
	} else {
		stream.Add(eventtest.NewNumberedEvents("stream", third, 2*third)...)
	}
	wikiflow.Configure(config)

	// The first delivery of every 101st event fails.
	var seenEvents sync.Map
	receiver.SetResponse(func(n int, _ []byte) int {
		if _, seen := seenEvents.LoadOrStore(n, nil); n%101 == 0 && !seen {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	countDelivered := func() int {
		distinctCount, _ := receiver.CountEvents()
		return distinctCount
	}

	var senders sync.WaitGroup
	random := rand.New(rand.NewPCG(uint64(c.EventCount), uint64(c.KillCount)))
	for round := range c.KillCount + 1 {
		service := wikiflow.StartServiceAsync()
		stream.Add(c.buildRoundEvents("stream", round, 0, third)...)
		senders.Go(func() {
			postUntilAcknowledged(tb, intakeAddress, c.buildRoundEvents("intake", round, 2*third, c.EventCount))
		})
		if round == c.KillCount {
			break
		}
		// Three kills in four happen during delivery, and the fourth during startup.
		if round%4 != 3 {
			initialCount := countDelivered()
			WaitUntil(tb, "another event is delivered", func() bool { return countDelivered() > initialCount })
		}
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		disruptTemporal := round%4 == 1
		if disruptTemporal && c.ExternalTemporal {
			temporal.Kill()
			temporal.Start(temporalFlags...)
		}
		service.Kill()
		if disruptTemporal && !c.ExternalTemporal {
			require.NoError(tb, os.Remove(filepath.Join(wikiflow.DataDirectory, "state", "temporal.db")))
		}
	}
	senders.Wait()
	WaitUntil(tb, "all events are delivered", func() bool { return countDelivered() == c.EventCount })
	WaitUntil(tb, "the backlog is empty", func() bool { return wikiflow.GetRuleStatus("hook").Backlog == 0 })
	require.Zero(tb, wikiflow.GetRuleStatus("hook").Parked)
	_, duplicateCount = receiver.CountEvents()
	return duplicateCount
}

// buildRoundEvents divides the event numbers in [start, end) evenly among the rounds, and returns the events of round.
func (c CrashTest) buildRoundEvents(topic string, round, start, end int) []string {
	roundCount := c.KillCount + 1
	return eventtest.NewNumberedEvents(topic, start+(end-start)*round/roundCount, start+(end-start)*(round+1)/roundCount)
}

// postUntilAcknowledged sends events to the intake in batches, and retries each batch until it succeeds or the test ends.
func postUntilAcknowledged(tb testing.TB, intakeAddress string, events []string) {
	for batch := range slices.Chunk(events, 10) {
		for !PostEvents(intakeAddress, batch...) && tb.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}
}
