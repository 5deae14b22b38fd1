package mediawiki

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ErrHostNotAllowed is returned by a pool with Options.RestrictHosts for a host that is neither Wikimedia's nor configured.
var ErrHostNotAllowed = errors.New("is not a wiki that this service mirrors")

// allowlistTransport rejects requests to all origins but Wikimedia's and those of wikis.
// As a transport, it also checks each redirect, and each API URL that a page advertises.
type allowlistTransport struct {
	base  http.RoundTripper
	wikis []config.Wiki
}

func (t allowlistTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	hasSameScheme := func(wikiURL *url.URL) bool { return wikiURL.Scheme == request.URL.Scheme }
	isConfigured := slices.ContainsFunc(listWikiURLsOnHost(t.wikis, request.URL.Host), hasSameScheme)
	if !isConfigured && !isWikimediaURL(request.URL) {
		return nil, fmt.Errorf("%s %w", request.URL.Host, ErrHostNotAllowed)
	}
	return t.base.RoundTrip(request)
}

func isWikimediaURL(u *url.URL) bool {
	return u.Scheme == "https" && u.Port() == "" && wiki.IsWikimedia(u.Hostname())
}

func listWikiURLsOnHost(wikis []config.Wiki, host string) (wikiURLs []*url.URL) {
	for _, settings := range wikis {
		if wikiURL, err := wiki.ParseURL(settings.URL); err == nil && wikiURL.Host == host {
			wikiURLs = append(wikiURLs, wikiURL)
		}
	}
	return wikiURLs
}

// discoverConfiguredWiki is discoverWiki for a pageURL from an untrusted caller. It parses pageURL but never fetches it,
// because a configured wiki may share its host with other services.
func (p *Pool) discoverConfiguredWiki(ctx context.Context, pageURL PageURL, contact string) (*Client, PageRef, error) {
	lastErr := fmt.Errorf("%s %w", pageURL.url.Host, ErrHostNotAllowed)
	for _, wikiURL := range listWikiURLsOnHost(p.opts.Wikis, pageURL.url.Host) {
		apiURL, err := p.discoverConfiguredAPI(ctx, wikiURL, contact)
		if err != nil {
			lastErr = err
			continue
		}
		client, pageRef, err := p.probeAPI(ctx, apiURL, pageURL, contact)
		if err == nil {
			return client, pageRef, nil
		}
		lastErr = err
	}
	return nil, PageRef{}, lastErr
}

// discoverConfiguredAPI returns the API URL of the wiki that is configured as wikiURL, and caches it.
func (p *Pool) discoverConfiguredAPI(ctx context.Context, wikiURL *url.URL, contact string) (string, error) {
	cacheKey := "entry " + wikiURL.String()
	if apiURL, ok := p.apiURLs.Get(cacheKey); ok {
		return apiURL, nil
	}
	pageURL, err := ParsePageURL(wikiURL.String())
	if err != nil {
		return "", err
	}
	apiURL, _, err := p.fetchAdvertisedAPI(ctx, pageURL, contact)
	if errors.Is(err, errNoAPI) {
		apiURL = guessAPIURL(pageURL.url)
	} else if err != nil {
		return "", err
	}
	p.apiURLs.Add(cacheKey, apiURL)
	return apiURL, nil
}
