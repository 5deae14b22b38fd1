package mediawiki

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"golang.org/x/net/html"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// discoverWiki returns the client for the wiki of pageURL, and the page that pageURL refers to.
//
// It first probes the API URL that most wikis use. It fetches the page itself only if that fails,
// because a wiki can take seconds to render a page.
func (p *Pool) discoverWiki(ctx context.Context, pageURL PageURL, contact string) (*Client, PageRef, error) {
	if wiki.IsWikimedia(pageURL.url.Hostname()) {
		return p.discoverWikimediaWiki(ctx, pageURL, contact)
	}
	if p.opts.RestrictHosts {
		return p.discoverConfiguredWiki(ctx, pageURL, contact)
	}
	parentURL := *pageURL.url
	parentURL.Path = path.Dir(parentURL.Path)
	apiURL, ok := p.apiURLs.Get(parentURL.String())
	if !ok {
		apiURL = guessAPIURL(pageURL.url)
	}
	client, pageRef, probeErr := p.probeAPI(ctx, apiURL, pageURL, contact)
	if probeErr == nil || IsUnavailable(probeErr) || ctx.Err() != nil {
		return client, pageRef, probeErr
	}

	apiURL, pageURL, pageErr := p.fetchAdvertisedAPI(ctx, pageURL, contact)
	switch {
	case pageErr == nil:
		// apiURL is the advertised one.
	case !errors.Is(pageErr, errNoAPI):
		return nil, PageRef{}, pageErr
	case !errors.Is(probeErr, errNoAPI):
		return nil, PageRef{}, probeErr
	default:
		// The API can be accessible although a login page precedes the wiki, or the skin omits the link.
		apiURL = pageURL.url.ResolveReference(&url.URL{Path: "/api.php"}).String()
	}
	client, pageRef, err := p.probeAPI(ctx, apiURL, pageURL, contact)
	if pageErr != nil && errors.Is(err, errNoAPI) {
		return nil, PageRef{}, newDiscoveryError(pageURL, pageErr)
	}
	if err != nil {
		return nil, PageRef{}, err
	}
	p.apiURLs.Add(parentURL.String(), apiURL)
	return client, pageRef, nil
}

// newDiscoveryError returns the error for a site on which no API was found. pageErr is the error of fetchAdvertisedAPI.
func newDiscoveryError(pageURL PageURL, pageErr error) error {
	if unauthorized, ok := errors.AsType[unauthorizedPageError](pageErr); ok {
		return unauthorized.error
	}
	return fmt.Errorf("%s is not a MediaWiki site: its page has no link to an API, and there is none at the default paths",
		pageURL.url.Host)
}

// discoverWikimediaWiki follows the redirects of alias hosts, such as nb.wikipedia.org, as long as they stay on Wikimedia's wikis.
func (p *Pool) discoverWikimediaWiki(ctx context.Context, pageURL PageURL, contact string) (*Client, PageRef, error) {
	aliasKey := "alias " + pageURL.url.Host
	apiURL, ok := p.apiURLs.Get(aliasKey)
	if !ok {
		apiURL = guessAPIURL(pageURL.url)
	}
	for redirectCount := 0; ; redirectCount++ {
		client, pageRef, err := p.probeAPI(ctx, apiURL, pageURL, contact)
		if err == nil && redirectCount > 0 {
			p.apiURLs.Add(aliasKey, apiURL)
		}
		redirect, ok := errors.AsType[*redirectError](err)
		if !ok || redirectCount == maxRedirects || !isWikimediaURL(redirect.location) || redirect.location.Path != redirect.apiURL.Path {
			return client, pageRef, err
		}
		apiURL = "https://" + redirect.location.Host + redirect.apiURL.Path
	}
}

// guessAPIURL returns the URL of api.php in the common layout that pageURL suggests.
func guessAPIURL(pageURL *url.URL) string {
	apiURL := *pageURL
	apiURL.Path = "/w/api.php"
	if wiki.IsWikimedia(pageURL.Hostname()) {
		return apiURL.String()
	}
	if scriptPath, _, ok := strings.Cut(pageURL.Path, "/index.php"); ok {
		apiURL.Path = scriptPath + "/api.php"
	} else if basePath, _, ok := strings.Cut(pageURL.Path, "/wiki/"); ok {
		apiURL.Path = basePath + "/w/api.php"
	}
	return apiURL.String()
}

// probeAPI checks that apiURL is the API of a wiki to which pageURL belongs. It returns the client and the page that pageURL refers to.
func (p *Pool) probeAPI(ctx context.Context, apiURL string, pageURL PageURL, contact string) (*Client, PageRef, error) {
	client, err := p.GetClient(apiURL, contact)
	if err != nil {
		return nil, PageRef{}, err
	}
	info, err := client.getSiteInfo(ctx)
	if err != nil {
		return nil, PageRef{}, err
	}
	pageRef, ok := pageURL.ParsePageRef(info.pathPrefixes...)
	if !ok {
		// A wiki also accepts query parameters such as curid at its root, and at the directory of index.php.
		pageRef, ok = pageURL.ParsePageRef(strings.TrimSuffix(info.getScriptPath(), "index.php"), "/")
		isFromQuery := len(pageRef.Titles) == 0 || pageURL.getParam("title") != ""
		ok = ok && strings.HasSuffix(pageURL.url.Path, "/") && isFromQuery
	}
	if !ok || pageRef.PageID == 0 && pageRef.RevisionID == 0 && len(pageRef.Titles) == 0 {
		return nil, PageRef{}, fmt.Errorf("the URL refers to no page of the wiki, whose page URLs have the form %s://%s%sTitle",
			client.apiURL.Scheme, client.apiURL.Host, info.getArticlePath())
	}
	return client, pageRef, nil
}

// fetchAdvertisedAPI fetches pageURL, and returns the API URL from its EditURI link, which even a missing or private page has.
// finalURL differs from pageURL only if the wiki redirects to another host.
func (p *Pool) fetchAdvertisedAPI(ctx context.Context, pageURL PageURL, contact string) (apiURL string, finalURL PageURL, err error) {
	if err := p.findSettings(pageURL.url).CheckCredentials(); err != nil {
		return "", pageURL, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, pageURL.String(), nil)
	if err != nil {
		return "", pageURL, err
	}
	finalURL = pageURL
	err = p.newRequester(pageURL.url, contact).sendWithRetries(request, func(page response) error {
		responseURL := page.Request.URL
		link, err := responseURL.Parse(findEditURI(page.body))
		if err != nil || link.Query().Get("action") != "rsd" {
			if page.StatusCode == http.StatusUnauthorized {
				return unauthorizedPageError{newUnauthorizedError(page, p.findSettings(responseURL))}
			}
			return errNoAPI
		}
		// A redirect within the host leads to a login form or normalizes the title, so it is ignored.
		redirected, err := ParsePageURL(responseURL.String())
		if err == nil && redirected.url.Host != pageURL.url.Host && responseURL.RawQuery == request.URL.RawQuery {
			finalURL = redirected
		}
		link.RawQuery = ""
		apiURL = link.String()
		return nil
	})
	return apiURL, finalURL, err
}

// findEditURI returns the href of the <link rel="EditURI"> in document, or "" if there is none.
func findEditURI(document []byte) string {
	tokenizer := html.NewTokenizer(bytes.NewReader(document))
	for tokenizer.Next() != html.ErrorToken {
		token := tokenizer.Token()
		attributes := map[string]string{}
		for _, attribute := range token.Attr {
			attributes[attribute.Key] = attribute.Val
		}
		if token.Data == "link" && strings.EqualFold(attributes["rel"], "EditURI") {
			return attributes["href"]
		}
	}
	return ""
}
