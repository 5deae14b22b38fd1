package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// defaultStreamInactivityTimeout is longer than the interval between Wikimedia's canary events.
	defaultStreamInactivityTimeout = 20 * time.Minute
	defaultIntakeInactivityTimeout = 24 * time.Hour
	defaultTopicKey                = "meta.stream"

	defaultMetadataRefreshInterval = 10 * time.Second
	minMetadataRefreshInterval     = 100 * time.Millisecond
	maxMetadataRefreshInterval     = time.Hour
)

// EventStream configures a connection to a server-sent events endpoint that is compatible with Wikimedia's EventStreams.
type EventStream struct {
	// URL selects one or more streams. It is required.
	URL string `yaml:"url"`
	// InactivityTimeout is the time without an event after which an alert is raised. The default is 20m.
	InactivityTimeout Duration `yaml:"silentAfter"`
}

func (s *EventStream) applyDefaultsAndValidate(previousStreams []EventStream) error {
	s.InactivityTimeout.setDefault(defaultStreamInactivityTimeout)
	parsed, err := wiki.ParseURL(s.URL)
	if err != nil || parsed.User != nil {
		return errors.New("url must be an HTTP or HTTPS URL without credentials, " +
			"such as https://stream.wikimedia.org/v2/stream/recentchange")
	}
	s.URL = parsed.String()
	if slices.ContainsFunc(previousStreams, func(other EventStream) bool { return other.URL == s.URL }) {
		return errors.New("url is already used by another entry")
	}
	return nil
}

// Kafka configures the cluster that rules consume from, and that the intake forwards events to.
type Kafka struct {
	// BrokerList is a comma-separated list of host:port pairs. If it is empty, Kafka is disabled.
	BrokerList string `yaml:"brokerList"`
	// TLS enables TLS if it is not nil, even if all its fields are empty.
	TLS *KafkaTLS `yaml:"tls"`
	// SASL enables authentication if it is not nil.
	SASL *KafkaSASL `yaml:"sasl"`
}

// KafkaTLS configures TLS for the connections to the brokers.
type KafkaTLS struct {
	// CAFile contains the root certificates for verifying the brokers. The default is the system's roots.
	CAFile string `yaml:"caFile"`
	// CertFile and KeyFile contain a client certificate and its private key. By default, no certificate is sent.
	CertFile string `yaml:"certFile"`
	KeyFile  string `yaml:"keyFile"`
}

// KafkaSASL holds the credentials for SASL authentication. It requires a mechanism, a user name and a password.
type KafkaSASL struct {
	// Mechanism is plain, scram-sha-256 or scram-sha-512. Validation converts it to lower case.
	Mechanism string `yaml:"mechanism"`
	Username  string `yaml:"username"`
	Password  Secret `yaml:"password"`
	// PasswordEnv names an environment variable that overrides Password.
	PasswordEnv string `yaml:"passwordEnv"`
}

// ListBrokers returns the addresses in BrokerList.
func (k Kafka) ListBrokers() []string {
	return strings.Fields(strings.ReplaceAll(k.BrokerList, ",", " "))
}

// IsEnabled reports whether at least one broker is configured.
func (k Kafka) IsEnabled() bool { return len(k.ListBrokers()) > 0 }

func (k *Kafka) applyDefaultsAndValidate() error {
	switch {
	case !k.IsEnabled() && (k.TLS != nil || k.SASL != nil):
		return errors.New("brokerList is required if tls or sasl is set")
	case strings.Contains(k.BrokerList, "/"):
		return errors.New("brokerList must be a comma-separated list of host:port pairs")
	case k.TLS != nil && (k.TLS.CertFile == "") != (k.TLS.KeyFile == ""):
		return errors.New("tls.certFile and keyFile must be set together")
	case k.SASL == nil:
		return nil
	}
	return prefixError("sasl", k.SASL.applyDefaultsAndValidate())
}

var saslMechanisms = []string{"plain", "scram-sha-256", "scram-sha-512"}

func (s *KafkaSASL) applyDefaultsAndValidate() error {
	s.Password.loadFromEnvironment(s.PasswordEnv)
	s.Mechanism = strings.ToLower(s.Mechanism)
	switch {
	case !slices.Contains(saslMechanisms, s.Mechanism):
		return fmt.Errorf("mechanism must be one of %s", strings.Join(saslMechanisms, ", "))
	case s.Username == "":
		return errors.New("username is required")
	case !s.Password.isConfigured(s.PasswordEnv):
		return errors.New("password or passwordEnv is required")
	}
	return nil
}

// Options configures the Kafka consumers and the intake, which is the HTTP endpoint that receives events from EventBus.
type Options struct {
	// GroupIDPrefix is prepended to a rule's name to form the ID of its consumer group. The default is no prefix.
	GroupIDPrefix string `yaml:"groupIDPrefix"`
	// MetadataWatchRefreshInterval is the interval at which consumers discover new topics. The default is 10s.
	MetadataWatchRefreshInterval Duration `yaml:"metadataWatchRefreshInterval"`

	// MetadataWatchGroupID and Logstash are accepted for compatibility with timburr, and have no effect.
	MetadataWatchGroupID Ignored `yaml:"metadataWatchGroupID"`
	Logstash             Ignored `yaml:"logstash"`

	// Listen is the host:port of the intake. If it is empty, the intake is disabled.
	Listen string `yaml:"listen"`
	// Secret must be a segment of the path of each intake request. If it is empty, requests are not authenticated.
	Secret Secret `yaml:"secret"`
	// SecretEnv names an environment variable that overrides Secret.
	SecretEnv string `yaml:"secretEnv"`
	// TopicKey is the path of the field that contains an event's topic. The default is meta.stream, unless DefaultTopic is set.
	TopicKey string `yaml:"topicKey"`
	// DefaultTopic is the topic of the events that lack the TopicKey field.
	DefaultTopic string `yaml:"defaultTopic"`
	// InactivityTimeout is the time without an intake request after which an alert is raised. The default is 24h.
	InactivityTimeout Duration `yaml:"silentAfter"`
}

// intakeSecretPattern allows only characters that need no escaping in a URL path.
var intakeSecretPattern = regexp.MustCompile(fmt.Sprintf(`^[\w-]{%d,}$`, minTokenLength))

func (o *Options) applyDefaultsAndValidate() error {
	o.Secret.loadFromEnvironment(o.SecretEnv)
	o.MetadataWatchRefreshInterval.setDefault(defaultMetadataRefreshInterval)
	o.InactivityTimeout.setDefault(defaultIntakeInactivityTimeout)
	hasIntakeSettings := o.TopicKey != "" || o.DefaultTopic != "" || o.Secret.isConfigured(o.SecretEnv)
	refreshInterval := o.MetadataWatchRefreshInterval.Duration
	switch {
	case o.Listen == "" && hasIntakeSettings:
		return errors.New("listen is required if topicKey, defaultTopic or secret is set; use an address such as 127.0.0.1:5001")
	case o.Listen != "" && !isHostPort(o.Listen):
		return errors.New("listen must be host:port, as in 127.0.0.1:5001")
	case o.Secret != "" && !intakeSecretPattern.MatchString(string(o.Secret)):
		return fmt.Errorf("secret must be at least %d letters, digits or hyphens; generate one with: openssl rand -hex 16", minTokenLength)
	case refreshInterval < minMetadataRefreshInterval || refreshInterval > maxMetadataRefreshInterval:
		return fmt.Errorf("metadataWatchRefreshInterval must be from %s to %.0fh",
			minMetadataRefreshInterval, maxMetadataRefreshInterval.Hours())
	}
	if o.DefaultTopic == "" {
		o.TopicKey = cmp.Or(o.TopicKey, defaultTopicKey)
	}
	return nil
}

// isHostPort reports whether address has the form host:port with a numeric port. The host can be empty.
func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}

// HasSources reports whether any event source is configured: an event stream, Kafka, the intake or a polled wiki.
func (c Config) HasSources() bool {
	isPolled := func(w Wiki) bool { return w.PollInterval.Duration > 0 }
	return len(c.EventStreams) > 0 || c.Kafka.IsEnabled() || c.Options.Listen != "" || slices.ContainsFunc(c.Wikis, isPolled)
}
