package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	defaultLayerDelay   = time.Second
	maxLayerDelay       = time.Minute
	defaultPurgeTimeout = 2 * time.Second

	defaultCloudflareURL       = "https://api.cloudflare.com/client/v4"
	defaultCloudflareBatchSize = 100
	maxCloudflareBatchSize     = 500
)

// Purge configures all rules with taskType: purge.
type Purge struct {
	// Expiry is the event age after which a purge is skipped. By default, purges never expire.
	Expiry Duration `yaml:"expiry"`
	// Entries define the requests that purge a URL. A purge rule requires at least one.
	Entries []PurgeEntry `yaml:"entries"`
	// LayerDelay is the delay between purging one cache layer and the next. The default is 1s.
	// It is a pointer because zero is a valid delay. After validation it is never nil.
	LayerDelay *Duration `yaml:"layerDelay"`

	// CFToken and CFZoneID are the API token and the zone for entries with method: cloudflare, which require both.
	CFToken  Secret `yaml:"cfToken"`
	CFZoneID string `yaml:"cfZoneID"`
	// CFBatchSize is the maximum number of URLs per Cloudflare API call. The default is 100.
	CFBatchSize int `yaml:"cfBatchSize"`
	// CFURL is the base URL of the Cloudflare API. The default is https://api.cloudflare.com/client/v4.
	CFURL string `yaml:"cfURL"`
}

// PurgeEntry defines the requests that purge the URLs of one host.
type PurgeEntry struct {
	// Host is the host of the URLs that the entry applies to.
	Host string `yaml:"host"`
	// PathMatch is a regular expression that the decoded path of a URL must match. By default, all paths match.
	PathMatch string `yaml:"pathMatch"`
	// Method is the HTTP method of the requests, or "cloudflare", which is case-insensitive in the file. The default is GET.
	Method string `yaml:"method"`
	// URIs are the templates of the request URLs. They can contain the placeholders #url# and #variants#.
	URIs []string `yaml:"uris"`
	// Variants lists the codes of language variants that are purged in addition to the URL itself.
	Variants []string `yaml:"variants"`
	// Headers are added to each request. Their values can contain the placeholders #url# and #date#.
	Headers Headers `yaml:"headers"`
	// CacheKeyHeaders are sent to Cloudflare with each URL. A zone with custom cache keys requires them.
	CacheKeyHeaders map[string]string `yaml:"cacheKeyHeaders"`
	// Timeout limits one request. The default is 2s.
	Timeout Duration `yaml:"timeout"`
	// Layer orders the caches: a higher layer is purged after a lower one. The default is 0.
	Layer int `yaml:"layer"`

	// Path is the compiled form of PathMatch.
	Path *regexp.Regexp `yaml:"-"`
}

// CloudflareMethod is the value of PurgeEntry.Method that purges through the Cloudflare API.
const CloudflareMethod = "cloudflare"

var invalidNameCharacters = regexp.MustCompile(`[^\w.-]+`)

// GetRuleName returns the name of the generated rule that sends the requests for template, which is one of e.URIs.
// There is one such rule for each combination of cache and layer.
func (e PurgeEntry) GetRuleName(template string) string {
	cacheName := CloudflareMethod
	if e.Method != CloudflareMethod {
		// A template is not a valid URL, so url.Parse cannot extract its host.
		_, rest, _ := strings.Cut(template, "://")
		authority := rest[:strings.IndexAny(rest+"/", "/#?")]
		host := authority[strings.LastIndexByte(authority, '@')+1:]
		cacheName = invalidNameCharacters.ReplaceAllString(host, "-")
	}
	if e.Layer != 0 {
		return fmt.Sprintf("purge-%s-layer%d", cacheName, e.Layer)
	}
	return "purge-" + cacheName
}

// CheckPurgeCredentials returns an error if a rule purges through Cloudflare and the token or the zone ID is missing.
// [Load] does not check this, because the token often comes from an environment variable that only the service has.
func (c Config) CheckPurgeCredentials() error {
	usesCloudflare := slices.ContainsFunc(c.Purge.Entries, func(e PurgeEntry) bool {
		return e.Method == CloudflareMethod && len(e.URIs) > 0
	})
	if usesCloudflare && c.FindRuleByTask(PurgeTask) != nil && (c.Purge.CFToken == "" || c.Purge.CFZoneID == "") {
		return errors.New("an entry with method: cloudflare requires purge.cfZoneID, " +
			"and purge.cfToken or the environment variable TIMBURR_PURGE_CFTOKEN")
	}
	return nil
}

func (p *Purge) applyDefaultsAndValidate(rules []Rule) (err error) {
	p.CFToken = p.CFToken.trimSpace()
	p.CFBatchSize = cmp.Or(p.CFBatchSize, defaultCloudflareBatchSize)
	p.LayerDelay = cmp.Or(p.LayerDelay, &Duration{defaultLayerDelay})
	if p.CFURL, err = normalizeBaseURL(cmp.Or(p.CFURL, defaultCloudflareURL)); err != nil {
		return fmt.Errorf("cfURL %w", err)
	}
	switch {
	case p.CFBatchSize < 1 || p.CFBatchSize > maxCloudflareBatchSize:
		return fmt.Errorf("cfBatchSize must be from 1 to %d", maxCloudflareBatchSize)
	case p.LayerDelay.Duration > maxLayerDelay:
		return fmt.Errorf("layerDelay must be at most %.0fm", maxLayerDelay.Minutes())
	case len(p.Entries) == 0 && slices.ContainsFunc(rules, func(r Rule) bool { return r.TaskType == PurgeTask }):
		return errors.New("entries must have at least one entry, because a rule has taskType: purge")
	}
	for i := range p.Entries {
		if err := p.Entries[i].applyDefaultsAndValidate(rules); err != nil {
			return prefixError(fmt.Sprintf("entries[%d]", i), err)
		}
	}
	return nil
}

func (e *PurgeEntry) applyDefaultsAndValidate(rules []Rule) (err error) {
	e.Timeout.setDefault(defaultPurgeTimeout)
	e.Method = cmp.Or(e.Method, http.MethodGet)
	if strings.EqualFold(e.Method, CloudflareMethod) {
		e.Method = CloudflareMethod
	}
	if e.Path, err = compileRegexp(e.PathMatch); err != nil {
		return fmt.Errorf("pathMatch %w", err)
	}
	switch {
	case strings.Contains(e.Host, "/"):
		return errors.New("host must be a host name without a scheme or path, such as wiki.example.org")
	case !httpguts.ValidHeaderFieldName(e.Method): // Methods and header names have the same syntax.
		return errors.New("method must be cloudflare or an HTTP method such as PURGE")
	case e.Layer < 0:
		return errors.New("layer must be at least 0")
	}
	for i, template := range e.URIs {
		if err := e.validateTemplate(template, rules); err != nil {
			return fmt.Errorf("uris[%d] %w", i, err)
		}
	}
	return e.Headers.validate()
}

var (
	placeholderPattern = regexp.MustCompile(`#\w*#?`)
	// sampleReplacer substitutes example values for the supported placeholders.
	sampleReplacer = strings.NewReplacer("#url#", "/wiki/A", "#variants#", "")
)

// validateTemplate checks that template expands to a valid URL, and that the name of its generated rule is not used in rules.
func (e *PurgeEntry) validateTemplate(template string, rules []Rule) error {
	sampleURL := sampleReplacer.Replace(template)
	if placeholder := placeholderPattern.FindString(sampleURL); placeholder != "" {
		return fmt.Errorf("contains %s, but the only placeholders are #url# and #variants#", placeholder)
	}
	if parsed, err := url.Parse(sampleURL); err != nil || !isHTTPURL(sampleURL) || parsed.Hostname() == "" {
		return errors.New("must be an HTTP or HTTPS URL such as http://cache.example.org#url#")
	}
	if ruleName := e.GetRuleName(template); hasRuleNamed(rules, ruleName) {
		return fmt.Errorf("generates a rule named %s, but that name is already in use; rename the entry in rules", ruleName)
	}
	return nil
}
