package mediawiki

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const defaultConcurrency = 2

// These values follow Wikimedia's robot policy and the rate limits of its gateway, which apply to all of its wikis
// together.
const (
	wikimediaLimiterKey    = "wikimedia"
	loggedInConcurrency    = 3
	intervalWithContact    = time.Minute / 200
	intervalWithoutContact = time.Minute / 10
	slowResponseThreshold  = time.Second
	delayAfterSlowResponse = 5 * time.Second
)

// requestPolicy holds the concurrency limit and the rate limit of requests to a wiki.
type requestPolicy struct {
	// limiterKey is the name of the limits that the requests of all processes count against.
	limiterKey string
	// hostKey is the name of the limit of this host alone. It differs from limiterKey only for Wikimedia's hosts.
	hostKey     string
	concurrency int
	// minInterval is the minimum time between the starts of two requests.
	minInterval time.Duration
	// delaysAfterSlowResponse is set if a response slower than slowResponseThreshold delays the next request.
	delaysAfterSlowResponse bool
}

func selectPolicy(wikiURL *url.URL, settings config.Wiki, contact string) requestPolicy {
	hostKey := "host " + wikiURL.Host
	if !wiki.IsWikimedia(wikiURL.Hostname()) {
		return requestPolicy{limiterKey: hostKey, hostKey: hostKey, concurrency: cmp.Or(settings.Concurrency, defaultConcurrency)}
	}
	p := requestPolicy{
		limiterKey:              wikimediaLimiterKey,
		hostKey:                 hostKey,
		concurrency:             1,
		minInterval:             intervalWithoutContact,
		delaysAfterSlowResponse: true,
	}
	if IsReachableContact(contact) {
		p.minInterval = intervalWithContact
	}
	if settings.HasAccount() {
		p.concurrency = loggedInConcurrency
	}
	return p
}

// contactHostPattern captures the host of an email address or a URL.
var contactHostPattern = regexp.MustCompile(`(?:\S@|https?://)([\pL\d-]+(?:\.[\pL\d-]+)+)`)

// exampleDomains are reserved by RFC 2606, so no contact can be reached there.
var exampleDomains = []string{"example.com", "example.net", "example.org", "example", "invalid", "localhost", "test"}

// IsReachableContact reports whether contact contains an email address or a URL outside the reserved example domains.
func IsReachableContact(contact string) bool {
	return slices.ContainsFunc(contactHostPattern.FindAllStringSubmatch(strings.ToLower(contact), -1), func(match []string) bool {
		return !slices.ContainsFunc(exampleDomains, func(domain string) bool { return wiki.IsInDomain(match[1], domain) })
	})
}

// IsLimitedByMissingContact reports whether requests for pageURL get Wikimedia's lowest rate limit because contact is not reachable.
func IsLimitedByMissingContact(pageURL PageURL, contact string) bool {
	return selectPolicy(pageURL.url, config.Wiki{}, contact).minInterval == intervalWithoutContact
}

// FormatUserAgent returns the User-Agent header of wikiflow's requests. contact may be empty.
func FormatUserAgent(version, contact string) string {
	if contact != "" {
		contact = " (" + strings.NewReplacer("(", "[", ")", "]").Replace(contact) + ")"
	}
	return "wikiflow/" + version + contact + " Go-http-client"
}
