package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/wikiflow/wikiflow/internal/config"
)

// Cluster holds the client options for connecting to a Kafka cluster.
type Cluster struct{ options []kgo.Opt }

// NewCluster validates settings and reads the TLS files that they name. It does not connect.
func NewCluster(settings config.Kafka) (Cluster, error) {
	options := []kgo.Opt{kgo.SeedBrokers(settings.ListBrokers()...), kgo.ClientID("wikiflow"), kgo.DisableClientMetrics()}
	if settings.TLS != nil {
		tlsConfig, err := loadTLSConfig(*settings.TLS)
		if err != nil {
			return Cluster{}, fmt.Errorf("kafka.tls.%w", err)
		}
		options = append(options, kgo.DialTLSConfig(tlsConfig))
	}
	if sasl := settings.SASL; sasl != nil {
		credentials := scram.Auth{User: sasl.Username, Pass: string(sasl.Password)}
		switch sasl.Mechanism {
		case "scram-sha-256":
			options = append(options, kgo.SASL(credentials.AsSha256Mechanism()))
		case "scram-sha-512":
			options = append(options, kgo.SASL(credentials.AsSha512Mechanism()))
		default:
			options = append(options, kgo.SASL(plain.Auth{User: credentials.User, Pass: credentials.Pass}.AsMechanism()))
		}
	}
	if err := kgo.ValidateOpts(options...); err != nil {
		return Cluster{}, fmt.Errorf("kafka.brokerList: %w", err)
	}
	return Cluster{options}, nil
}

func (c Cluster) newClient(extraOptions ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(extraOptions, c.options...)...)
}

// loadTLSConfig reads the certificates and the key that files names. An error starts with the name of the configuration
// key.
func loadTLSConfig(files config.KafkaTLS) (*tls.Config, error) {
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	if files.CAFile != "" {
		roots, err := os.ReadFile(files.CAFile)
		if err != nil {
			return nil, fmt.Errorf("caFile: %w", err)
		}
		tlsConfig.RootCAs = x509.NewCertPool()
		if !tlsConfig.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("caFile: %s contains no PEM certificate", files.CAFile)
		}
	}
	if files.CertFile != "" {
		certificate, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("certFile: %w", err)
		}
		tlsConfig.Certificates = []tls.Certificate{certificate}
	}
	return tlsConfig, nil
}

// ListTopics returns the cluster's topics, except internal ones. It also verifies that every broker is reachable and
// accepts the credentials.
func (c Cluster) ListTopics(ctx context.Context) (topics []string, _ error) {
	client, err := c.newClient()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil {
		return nil, fmt.Errorf("no Kafka broker is reachable: %w", err)
	}
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	// Records are exchanged with the address that a broker advertises, which often resolves only inside the broker's
	// container.
	for _, broker := range metadata.Brokers {
		if _, err := client.Broker(int(broker.NodeID)).Request(ctx, kmsg.NewPtrApiVersionsRequest()); err != nil {
			return nil, fmt.Errorf("cannot reach the Kafka broker at its advertised address %s:%d: %w", broker.Host, broker.Port, err)
		}
	}
	for _, topic := range metadata.Topics {
		if topic.Topic != nil && !topic.IsInternal {
			topics = append(topics, *topic.Topic)
		}
	}
	return topics, nil
}
