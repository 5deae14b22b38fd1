package eventtest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Kafka is an in-process fake broker that implements the Kafka protocol, with a client that produces to it.
type Kafka struct {
	// Brokers is the value for kafka.brokerList.
	Brokers string
	tb      testing.TB
	client  *kgo.Client
}

// StartKafka runs a broker until the test ends. A topic is created, with three partitions, when it is first written to.
func StartKafka(tb testing.TB, brokerOptions []kfake.Opt, clientOptions ...kgo.Opt) *Kafka {
	tb.Helper()
	brokerOptions = append(brokerOptions, kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(3))
	cluster, err := kfake.NewCluster(brokerOptions...)
	require.NoError(tb, err)
	tb.Cleanup(cluster.Close)
	k := &Kafka{Brokers: strings.Join(cluster.ListenAddrs(), ","), tb: tb}
	k.client, err = kgo.NewClient(append(clientOptions, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.AllowAutoTopicCreation(),
		kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))...)
	require.NoError(tb, err)
	tb.Cleanup(k.client.Close)
	return k
}

// Produce writes events to topic, and waits for the broker's acknowledgment.
func (k *Kafka) Produce(topic string, events ...string) {
	k.tb.Helper()
	records := make([]*kgo.Record, len(events))
	for i, data := range events {
		records[i] = &kgo.Record{Topic: topic, Value: []byte(data)}
	}
	require.NoError(k.tb, k.client.ProduceSync(k.tb.Context(), records...).FirstErr())
}

// NewNumberedEvents returns the test events with sequence numbers from start up to, but excluding, end.
func NewNumberedEvents(topic string, start, end int) []string {
	events := make([]string, 0, end-start)
	for n := start; n < end; n++ {
		events = append(events, NewNumberedEvent(topic, n))
	}
	return events
}
