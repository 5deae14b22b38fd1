// Package mediawiki is a client of the MediaWiki Action API that obeys each wiki's concurrency and rate limits.
//
// Start with [Pool]. [Pool.Resolve] finds the wiki and the page of a [PageURL], and the pool returns a [Client] for each wiki,
// which lists revisions and fetches their texts. Errors that a retry can correct are reported by [IsUnavailable].
package mediawiki

import (
	"context"
	"errors"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/klauspost/compress/gzhttp"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// responseHeaderTimeout exceeds the 53 s after which Wikimedia's gateway times out.
	responseHeaderTimeout = 70 * time.Second
	// requestTimeout is long enough for a response of 12 MiB on a slow connection.
	requestTimeout      = 5 * time.Minute
	maxRedirects        = 5
	maxIdleConnsPerHost = 16
	// maxCacheEntries limits both the clients and the discovered API URLs that a pool caches.
	maxCacheEntries = 1024
)

// Limiter enforces concurrency and rate limits across all processes that use the same wikis. coordination.Coordinator
// implements it.
type Limiter interface {
	Acquire(ctx context.Context, name string, slots int) (release func(), err error)
	ReserveToken(ctx context.Context, name string, interval time.Duration) (delay time.Duration, err error)
	BlockFor(ctx context.Context, name string, duration time.Duration) error
}

// Options configure a pool.
type Options struct {
	Wikis   []config.Wiki
	Limiter Limiter
	Version string
	// RestrictHosts restricts the pool to Wikimedia's wikis and those in Wikis. Set it if URLs come from untrusted callers.
	RestrictHosts bool
	// Transport replaces the default HTTP transport if it is not nil.
	Transport http.RoundTripper
}

// Pool caches clients, so that each wiki's API is discovered and logged in to only once. It is safe for concurrent use.
type Pool struct {
	opts Options
	// transport is opts.Transport with the pool's credentials, which WithoutCredentials must not copy.
	transport http.RoundTripper

	mu      sync.Mutex
	clients *lru.Cache[clientKey, *Client]
	// apiURLs caches discovered API URLs by the parent URL of a page, by a configured wiki URL, and by a Wikimedia
	// alias host.
	apiURLs *lru.Cache[string, string]
}

type clientKey struct{ apiURL, contact string }

// NewPool returns an empty pool.
func NewPool(opts Options) *Pool {
	if opts.Transport == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.ResponseHeaderTimeout = responseHeaderTimeout
		transport.MaxIdleConnsPerHost = maxIdleConnsPerHost
		opts.Transport = transport
	}
	opts.Transport = gzhttp.Transport(opts.Transport, gzhttp.TransportEnableZstd(false))
	if opts.RestrictHosts {
		opts.Transport = allowlistTransport{base: opts.Transport, wikis: opts.Wikis}
	}
	return newPool(opts)
}

// WithoutCredentials returns a pool with the same limits and no credentials, which can read only what is public.
func (p *Pool) WithoutCredentials() *Pool {
	opts := p.opts
	opts.Wikis = nil
	for _, settings := range p.opts.Wikis {
		opts.Wikis = append(opts.Wikis, config.Wiki{URL: settings.URL, Concurrency: settings.Concurrency})
	}
	return newPool(opts)
}

func newPool(opts Options) *Pool {
	p := &Pool{opts: opts, transport: opts.Transport}
	if slices.ContainsFunc(opts.Wikis, func(settings config.Wiki) bool { return settings.BasicAuth.IsSet() }) {
		p.transport = basicAuthTransport{base: opts.Transport, pool: p}
	}
	// lru.New fails only for a size below one.
	p.clients, _ = lru.New[clientKey, *Client](maxCacheEntries)
	p.apiURLs, _ = lru.New[string, string](maxCacheEntries)
	return p
}

// GetClient returns the client for apiURL, the URL of an api.php. contact becomes part of its User-Agent header.
func (p *Pool) GetClient(apiURL, contact string) (*Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := clientKey{apiURL, contact}
	if client, ok := p.clients.Get(key); ok {
		return client, nil
	}
	parsedURL, err := wiki.ParseURL(apiURL)
	if err != nil {
		return nil, err
	}
	settings := p.findSettings(parsedURL)
	if err := settings.CheckCredentials(); err != nil {
		return nil, err
	}
	client := &Client{apiURL: parsedURL, settings: settings, requester: p.newRequester(parsedURL, contact)}
	if settings.HasCredentials() {
		client.httpClient.Jar, _ = cookiejar.New(nil) // cookiejar.New never fails.
	}
	// API requests do not follow redirects, which could send the credentials to another site.
	client.httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	p.clients.Add(key, client)
	return client, nil
}

// newRequester returns a requester that applies the limits of wikiURL's site, and uses no wiki account.
func (p *Pool) newRequester(wikiURL *url.URL, contact string) requester {
	return requester{
		httpClient: &http.Client{
			Transport: p.transport,
			Timeout:   requestTimeout,
			CheckRedirect: func(_ *http.Request, via []*http.Request) error {
				if len(via) > maxRedirects {
					return errTooManyRedirects
				}
				return nil
			},
		},
		limiter:   p.opts.Limiter,
		load:      &loadStats{},
		policy:    selectPolicy(wikiURL, p.findSettings(wikiURL), contact),
		userAgent: FormatUserAgent(p.opts.Version, contact),
	}
}

var errTooManyRedirects = errors.New("too many redirects")

// findSettings returns the configuration for wikiURL, or the zero value if there is none.
// Among several wikis with the same origin, it selects the one whose path has the longest common prefix with wikiURL's.
func (p *Pool) findSettings(wikiURL *url.URL) config.Wiki {
	var bestSettings config.Wiki
	bestLength := -1
	for _, settings := range p.opts.Wikis {
		configuredURL, err := wiki.ParseURL(settings.URL)
		if err != nil || configuredURL.Scheme != wikiURL.Scheme || configuredURL.Host != wikiURL.Host {
			continue
		}
		if length := getCommonPrefixLength(configuredURL.Path+"/", wikiURL.Path); length > bestLength {
			bestSettings, bestLength = settings, length
		}
	}
	return bestSettings
}

func getCommonPrefixLength(a, b string) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
