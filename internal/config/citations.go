package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	defaultCrossrefURL             = "https://api.crossref.org"
	defaultCrossrefRefreshInterval = 7 * 24 * time.Hour
	minCrossrefRefreshInterval     = time.Second
	articleNamespace               = 0
	pushTimeout                    = 30 * time.Second
)

// Citations configures all rules with taskType: citations.
type Citations struct {
	// Wikis selects the wikis to track by host name. The default is all Wikipedias and the wikis in Config.Wikis.
	Wikis []Pattern `yaml:"wikis"`
	// Namespaces lists the namespaces to track. The default is namespace 0, which contains the articles.
	Namespaces []int `yaml:"namespaces"`
	// Crossref configures DOI lookups, which are enabled by default.
	Crossref Crossref `yaml:"crossref"`
	// Push configures a receiver of citation deltas. If it is nil, no deltas are sent.
	Push *Push `yaml:"push"`
}

// Crossref configures the lookup of DOIs in the Crossref API.
type Crossref struct {
	// Disabled disables the lookups.
	Disabled bool `yaml:"off"`
	// URL is the base URL of the API. The default is https://api.crossref.org.
	URL string `yaml:"url"`
	// RefreshInterval is the interval between lookups of the same DOI. The default is 168h.
	RefreshInterval Duration `yaml:"refreshEvery"`
	// Private also enables lookups for private pages, which discloses the DOIs that they cite to Crossref.
	Private bool `yaml:"private"`
}

// The values of Push.Format.
const (
	CocytusFormat   = "cocytus"
	EventDataFormat = "eventdata"
)

// PushRule is the name of the built-in rule that sends citation deltas to the receiver.
const PushRule = "citations-push"

// Push configures an HTTP endpoint that receives each added or removed citation.
type Push struct {
	// URL is the URL of the receiver. It is required.
	URL Secret `yaml:"url"`
	// Format selects the format of the request body: cocytus, which is the default, or eventdata.
	Format string `yaml:"format"`
	// Token authenticates wikiflow to the receiver. If it is empty, requests are not authenticated.
	Token Secret `yaml:"token"`
	// TokenEnv names an environment variable that overrides Token.
	TokenEnv string `yaml:"tokenEnv"`
	// Source is the sender name in each message. The default is "Cocytus" or "wikipedia", depending on Format.
	Source string `yaml:"source"`
	// Private also sends the deltas of private pages.
	Private bool `yaml:"private"`
	// Retry is the retry policy for failed requests.
	Retry Retry `yaml:"retry"`
}

// BuildRule returns the settings of [PushRule]. Its concurrency is 1, so that deltas are delivered in order.
func (p *Push) BuildRule() Rule {
	rule := Rule{Name: PushRule, TaskType: PushTask, URL: p.URL, Concurrency: 1, Timeout: Duration{pushTimeout}, Retry: p.Retry}
	if p.Token != "" {
		if p.Format == CocytusFormat {
			rule.Headers = Headers{"Token": p.Token}
		} else {
			rule.Headers = Headers{"Authorization": "Bearer " + p.Token}
		}
	}
	return rule.WithDefaults()
}

// TracksCitations reports whether any rule has taskType: citations.
func (c Config) TracksCitations() bool {
	return c.FindRuleByTask(CitationsTask) != nil
}

func (c *Citations) applyDefaultsAndValidate(hasCitationsRule bool) error {
	if !hasCitationsRule && (c.Push != nil || c.Wikis != nil || c.Namespaces != nil) {
		return errors.New("wikis, namespaces and push require a rule such as " +
			"{name: cites, topic: mediawiki.recentchange, taskType: citations}")
	}
	if slices.ContainsFunc(c.Wikis, func(p Pattern) bool { return p.isLiteralContainingAny("/:*") }) {
		return errors.New("wikis must be host names without a port, such as en.wikipedia.org, " +
			`or regular expressions, such as /\.wikipedia\.org$/`)
	}
	if len(c.Namespaces) == 0 {
		c.Namespaces = []int{articleNamespace}
	}
	if err := c.Crossref.applyDefaultsAndValidate(); err != nil {
		return prefixError("crossref", err)
	}
	if c.Push == nil {
		return nil
	}
	return prefixError("push", c.Push.applyDefaultsAndValidate())
}

func (c *Crossref) applyDefaultsAndValidate() (err error) {
	if c.URL, err = normalizeBaseURL(cmp.Or(c.URL, defaultCrossrefURL)); err != nil {
		return fmt.Errorf("url %w", err)
	}
	c.RefreshInterval.setDefault(defaultCrossrefRefreshInterval)
	return c.RefreshInterval.checkMinimum("refreshEvery", minCrossrefRefreshInterval)
}

func (p *Push) applyDefaultsAndValidate() error {
	p.Token.loadFromEnvironment(p.TokenEnv)
	p.Format = cmp.Or(strings.ToLower(p.Format), CocytusFormat)
	switch {
	case !isHTTPURL(p.URL):
		return errors.New("url must be an HTTP or HTTPS URL; it has no default, because Crossref has shut down its receivers")
	case p.Format != CocytusFormat && p.Format != EventDataFormat:
		return fmt.Errorf("format must be %s or %s", CocytusFormat, EventDataFormat)
	case !httpguts.ValidHeaderFieldValue(string(p.Token)):
		return errors.New("token must not contain line breaks or other control characters")
	}
	return prefixError("retry", p.BuildRule().Retry.validate())
}
