package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// minTokenLength makes the operator token and the intake's secret impractical to guess.
	minTokenLength = 16

	defaultSubmissionsPerMinute = 10
	defaultQueueLimit           = 500
	defaultReconcileInterval    = 24 * time.Hour
	minReconcileInterval        = time.Second
)

// Server configures the web form and the API of wikiflow serve.
type Server struct {
	// URL is the public base URL of the service. By default, it is derived from each request.
	URL string `yaml:"url"`
	// Token authenticates the operator. If it is empty, the operator's API routes are unavailable.
	Token Secret `yaml:"token"`
	// TokenEnv names an environment variable that overrides Token.
	TokenEnv string `yaml:"tokenEnv"`
	// CORSOrigins lists the other origins whose pages can call the API. The default is none.
	CORSOrigins []string `yaml:"corsOrigins"`
	// TrustedProxies lists the IP addresses or CIDR networks whose X-Forwarded-* headers are trusted. The default is none.
	TrustedProxies []string `yaml:"trustedProxies"`
	// SubmissionsPerMinute is the submission rate limit per IPv4 address or IPv6 /64 network. The default is 10.
	SubmissionsPerMinute int `yaml:"submissionsPerMinute"`
	// QueueLimit is the maximum number of submitted pages that are queued or syncing. The default is 500.
	QueueLimit int `yaml:"queueLimit"`
	// ReconcileInterval is the interval between full syncs of each mirror. The default is 24h, and zero disables them.
	// After validation it is never nil.
	ReconcileInterval *Duration `yaml:"reconcileEvery"`
	// Examples lists the page URLs that the web form suggests.
	Examples []string `yaml:"examples"`
}

func (s *Server) applyDefaultsAndValidate() (err error) {
	s.Token.loadFromEnvironment(s.TokenEnv)
	s.SubmissionsPerMinute = cmp.Or(s.SubmissionsPerMinute, defaultSubmissionsPerMinute)
	s.QueueLimit = cmp.Or(s.QueueLimit, defaultQueueLimit)
	s.ReconcileInterval = cmp.Or(s.ReconcileInterval, &Duration{defaultReconcileInterval})
	if err := s.ReconcileInterval.checkMinimum("reconcileEvery", minReconcileInterval); err != nil {
		return err
	}
	switch {
	case s.Token != "" && len(s.Token) < minTokenLength:
		return fmt.Errorf("token must have at least %d characters; generate one with: openssl rand -hex 16", minTokenLength)
	case s.SubmissionsPerMinute < 0:
		return errors.New("submissionsPerMinute must be at least 1")
	case s.QueueLimit < 0:
		return errors.New("queueLimit must be at least 1")
	}
	if s.URL, err = normalizeBaseURL(s.URL); err != nil {
		return fmt.Errorf("url %w", err)
	}
	for i, origin := range s.CORSOrigins {
		parsed, err := wiki.ParseURL(origin)
		if err != nil {
			return fmt.Errorf("corsOrigins[%d] must be an origin such as https://example.github.io", i)
		}
		s.CORSOrigins[i] = parsed.Scheme + "://" + parsed.Host
	}
	for i, example := range s.Examples {
		if !isHTTPURL(example) {
			return fmt.Errorf("examples[%d] must be the HTTP or HTTPS URL of a page", i)
		}
	}
	for i, proxy := range s.TrustedProxies {
		if _, err := ParseNetwork(proxy); err != nil {
			return fmt.Errorf("trustedProxies[%d] must be an IP address, or a network such as 10.0.0.0/8", i)
		}
	}
	return nil
}

// ParseNetwork parses a network in CIDR notation. It also accepts an IP address, and returns the network that contains only it.
func ParseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	return netip.ParsePrefix(text)
}
