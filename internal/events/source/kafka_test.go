package source_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
)

// newKafkaFixture returns a fixture with one rule, its cluster, and a function that creates the rule's source.
func newKafkaFixture(t *testing.T, kafkaSettings string) (*fixture, source.Cluster, func() source.Source) {
	t.Helper()
	f := newFixture(t, "kafka: {"+kafkaSettings+"}\noptions: {metadataWatchRefreshInterval: 100}\n"+
		`rules: [{name: jobs, topics: ['/^job\./', a.b], excludeTopics: [job.other], taskType: count}]`)
	cluster, err := source.NewCluster(f.config.Kafka)
	require.NoError(t, err)
	return f, cluster, func() source.Source {
		return source.NewKafkaSource(cluster, f.config.Options, f.Rules[0], f.Router, nil)
	}
}

func TestKafkaSource_ReadsNewTopicsAndResumes(t *testing.T) {
	t.Parallel()
	kafka := eventtest.StartKafka(t, nil)
	f, _, newSource := newKafkaFixture(t, "brokerList: '"+kafka.Brokers+"'")
	for _, topic := range []string{"job.other", "axb", "job.first"} {
		kafka.Produce(topic, eventtest.NewNumberedEvents(topic, 0, 10)...)
	}
	stop := f.startSource(newSource())
	f.waitForEvents(10)
	kafka.Produce("a.b", `{"meta":{"domain":"canary"}}`, "not JSON")
	f.waitForEvents(11)
	stop()

	kafka.Produce("job.first", "after the stop")
	f.startSource(newSource())
	require.ElementsMatch(t, append(eventtest.NewNumberedEvents("job.first", 0, 10), "not JSON", "after the stop"), f.waitForEvents(12))
}

func TestForwardTask_PreservesBytesAndOrder(t *testing.T) {
	t.Parallel()
	kafka := eventtest.StartKafka(t, []kfake.Opt{
		kfake.SeedTopics(1, "a.b"), kfake.BrokerConfigs(map[string]string{"message.max.bytes": "1048588"}),
	})
	f, cluster, newSource := newKafkaFixture(t, "brokerList: '"+kafka.Brokers+"'")
	forwardTask, closeClient, err := source.NewForwardTask(cluster)
	require.NoError(t, err)
	defer closeClient()
	sent := slices.Insert(eventtest.NewNumberedEvents("a.b", 0, 2000), 5, strings.Join(eventtest.NewNumberedEvents("too large", 0, 5000), ""))
	events := make([]event.Event, len(sent))
	for i, data := range sent {
		events[i] = event.Event{Topic: "a.b", Data: []byte(data)}
	}
	errs := forwardTask.Run(t.Context(), events)
	require.ErrorContains(t, errs[5], "MESSAGE_TOO_LARGE")
	require.Equal(t, make([]error, 2000), slices.Delete(errs, 5, 6))
	f.startSource(newSource())
	require.Equal(t, slices.Delete(sent, 5, 6), f.waitForEvents(2000))
}

func TestKafkaSource_TLSAndSASL(t *testing.T) {
	t.Parallel()
	tlsServer := httptest.NewTLSServer(nil) // Only its certificate for the loopback address is used.
	defer tlsServer.Close()
	roots := x509.NewCertPool()
	roots.AddCert(tlsServer.Certificate())
	caFile := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tlsServer.Certificate().Raw}), 0o600))
	brokerOptions := []kfake.Opt{kfake.TLS(&tls.Config{Certificates: tlsServer.TLS.Certificates}), kfake.EnableSASL()}
	mechanisms := []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
	for _, mechanism := range mechanisms {
		brokerOptions = append(brokerOptions, kfake.Superuser(mechanism, "me", "secret"))
	}
	kafka := eventtest.StartKafka(t, brokerOptions,
		kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.SASL(plain.Auth{User: "me", Pass: "secret"}.AsMechanism()))
	kafka.Produce("a.b", "{}")
	for _, mechanism := range mechanisms {
		const settings = "brokerList: %q, tls: {caFile: %q}, sasl: {mechanism: %s, username: me, password: secret}"
		f, cluster, _ := newKafkaFixture(t, fmt.Sprintf(settings, kafka.Brokers, caFile, mechanism))
		f.config.Options.GroupIDPrefix = mechanism
		f.startSource(source.NewKafkaSource(cluster, f.config.Options, f.Rules[0], f.Router, nil))
		require.Equal(t, []string{"{}"}, f.waitForEvents(1))
	}
}
