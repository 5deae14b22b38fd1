package mediawiki

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
)

const (
	// maxLag is the replication lag, in seconds, above which a wiki should reject the client's requests.
	maxLag = "5"
	// queryServiceLagTTL is how long maxlag is omitted after a wiki has reported query service lag.
	queryServiceLagTTL = time.Minute
)

// Client is a client of one wiki's Action API. It is safe for concurrent use.
type Client struct {
	requester
	apiURL   *url.URL
	settings config.Wiki

	session session
	// omitMaxLagUntil is a Unix time in seconds.
	omitMaxLagUntil  atomic.Int64
	sizeLimitWarning sync.Once

	siteInfoMu     sync.Mutex
	cachedSiteInfo *siteInfo
}

// apiResult holds all parts of an API response that this package reads, in formatversion 2.
type apiResult struct {
	Error    *apiError    `json:"error"`
	Continue continuation `json:"continue"`
	Login    *loginResult `json:"login"`
	Now      time.Time    `json:"curtimestamp"`
	Query    *struct {
		General    *apiSiteGeneral `json:"general"`
		RightsInfo struct {
			URL string `json:"url"`
		} `json:"rightsinfo"`
		Tokens struct {
			Login string `json:"logintoken"`
		} `json:"tokens"`
		Pages         []apiPage `json:"pages"`
		RecentChanges []Change  `json:"recentchanges"`
		LogEvents     []Change  `json:"logevents"`
		Redirects     []struct {
			From string `json:"from"`
		} `json:"redirects"`
		Interwiki []struct {
			Title string `json:"title"`
		} `json:"interwiki"`
	} `json:"query"`
}

// APIURL returns the URL of the wiki's api.php.
func (c *Client) APIURL() string { return c.apiURL.String() }

// HasLogin reports whether the client's requests carry credentials, and so may read what an anonymous client cannot.
func (c *Client) HasLogin() bool { return c.settings.HasCredentials() }

// query runs action=query, and logs in first if a bot password is configured. On success, the result's Query is not nil.
func (c *Client) query(ctx context.Context, params url.Values) (apiResult, error) {
	params = maps.Clone(params)
	params.Set("action", "query")
	if c.settings.HasAccount() {
		params.Set("assert", "user") // Without this, requests would silently become anonymous when the session expires.
	}
	sessionNumber, err := c.ensureLogin(ctx, 0)
	if err != nil {
		return apiResult{}, err
	}
	result, err := c.callWithMaxLag(ctx, params)
	if isAccessDenied(err) && c.settings.Username != "" {
		// The session may have expired.
		if _, err := c.ensureLogin(ctx, sessionNumber); err != nil {
			return apiResult{}, err
		}
		result, err = c.callWithMaxLag(ctx, params)
	}

	switch {
	case isAccessDenied(err) && !c.settings.HasAccount():
		return apiResult{}, fmt.Errorf("%s %w: "+
			"add a bot password or an OAuth 2 token for %s://%[1]s under wikis: in the configuration file",
			c.apiURL.Host, ErrPrivate, c.apiURL.Scheme)
	case isAccessDenied(err):
		return apiResult{}, fmt.Errorf("%s denies read access to the configured account: %w", c.apiURL.Host, err)
	case err == nil && result.Query == nil:
		return apiResult{}, c.newInvalidResultError(errNoResult)
	}
	return result, err
}

func isAccessDenied(err error) bool {
	return hasAPIErrorCode(err, "assertuserfailed", "readapidenied", "accessdenied")
}

// queryAll runs a query and all of its continuations, and calls visit with each result.
func (c *Client) queryAll(ctx context.Context, baseParams url.Values, visit func(apiResult)) error {
	params := baseParams
	for {
		result, err := c.query(ctx, params)
		if err != nil {
			return err
		}
		visit(result)
		if len(result.Continue) == 0 {
			return nil
		}
		nextParams := addContinuation(baseParams, result)
		if nextParams.Encode() == params.Encode() {
			return c.newInvalidResultError(errRepeatedContinuation)
		}
		params = nextParams
	}
}

// addContinuation returns a copy of baseParams that requests the part after result.
func addContinuation(baseParams url.Values, result apiResult) url.Values {
	params := maps.Clone(baseParams)
	for name, value := range result.Continue {
		params.Set(name, value)
	}
	return params
}

// callWithMaxLag makes a read request that the wiki rejects while its database replicas are lagged.
func (c *Client) callWithMaxLag(ctx context.Context, params url.Values) (apiResult, error) {
	if time.Now().Unix() >= c.omitMaxLagUntil.Load() {
		params.Set("maxlag", maxLag)
		result, err := c.callAPI(ctx, http.MethodGet, params)
		if apiErr, ok := errors.AsType[*apiError](err); !ok || !apiErr.isQueryServiceLag() {
			return result, err
		}
		c.omitMaxLagUntil.Store(time.Now().Add(queryServiceLagTTL).Unix())
	}
	params.Del("maxlag")
	return c.callAPI(ctx, http.MethodGet, params)
}

// callAPI sends one API request, with retries, and decodes its response.
func (c *Client) callAPI(ctx context.Context, method string, params url.Values) (apiResult, error) {
	request, err := c.newRequest(ctx, method, params)
	if err != nil {
		return apiResult{}, err
	}
	if c.settings.Token != "" {
		request.Header.Set("Authorization", "Bearer "+string(c.settings.Token))
	}
	var result apiResult
	err = c.sendWithRetries(request, func(received response) error {
		result = apiResult{} // A failed attempt may have filled a part of it.
		return c.decode(received, params, &result)
	})
	return result, err
}

func (c *Client) newRequest(ctx context.Context, method string, params url.Values) (*http.Request, error) {
	form := params.Encode() + "&format=json&formatversion=2"
	if method == http.MethodGet {
		return http.NewRequestWithContext(ctx, method, c.apiURL.String()+"?"+form, nil)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.apiURL.String(), strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request, nil
}

// newInvalidResultError returns an UnavailableError for a response that is valid JSON, but lacks the requested data.
func (c *Client) newInvalidResultError(cause error) error {
	return newUnavailableError(c.apiURL.Host, cause, 0)
}
