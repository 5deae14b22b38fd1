// Package crossref looks up DOIs in Crossref's REST API, within its rate limits.
//
// Start with [Client.FetchWorks].
package crossref

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// initialRequestInterval corresponds to Crossref's lowest rate limit. It applies until a response reports the
	// actual limit.
	initialRequestInterval = time.Second
	defaultRetryDelay      = 10 * time.Second
	maxDelay               = time.Hour
	requestTimeout         = time.Minute
	maxResponseBytes       = 32 << 20
)

// limitName identifies one of Crossref's rate limits, which are separate for lists and for single records. The values
// are stored, and shared between processes.
type limitName string

const (
	listLimit         limitName = "crossref lists"
	singleRecordLimit limitName = "crossref singles"
)

// RateLimiter enforces rate limits across all processes. *coordination.Coordinator implements it.
type RateLimiter interface {
	WaitForToken(ctx context.Context, name string, interval time.Duration) error
	BlockFor(ctx context.Context, name string, delay time.Duration) error
}

// Client sends one request at a time, which all of Crossref's API pools allow. It is safe for concurrent use.
type Client struct {
	URL string
	// Mailto is a contact e-mail address. Requests that include it are served by Crossref's "polite" pool.
	Mailto, UserAgent string
	RateLimiter       RateLimiter
	// Transport replaces http.DefaultTransport, if set.
	Transport http.RoundTripper

	mu               sync.Mutex
	requestIntervals map[limitName]time.Duration
}

// statusError is an HTTP status that the requested DOIs have caused, as opposed to a failure of Crossref.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("Crossref responded with HTTP %d", int(e)) }

// fetchMessage sends a GET request within the rate limit, and decodes the field "message" of the response.
func fetchMessage[T any](ctx context.Context, c *Client, limit limitName, path string, query url.Values) (message T, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.RateLimiter.WaitForToken(ctx, string(limit), cmp.Or(c.requestIntervals[limit], initialRequestInterval)); err != nil {
		return message, err
	}
	if c.Mailto != "" {
		query.Set("mailto", c.Mailto)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.URL+path+"?"+query.Encode(), nil)
	if err != nil {
		return message, err
	}
	request.Header.Set("User-Agent", c.UserAgent)
	response, err := (&http.Client{Transport: c.Transport, Timeout: requestTimeout}).Do(request)
	if err != nil {
		return message, fmt.Errorf("cannot reach Crossref: %w", httpclient.StripURL(err))
	}
	defer response.Body.Close()
	c.applyRateLimitHeaders(limit, response.Header)
	if err := c.checkStatus(ctx, response); err != nil {
		return message, err
	}
	var body struct {
		Message *T `json:"message"`
	}
	err = json.UnmarshalRead(io.LimitReader(response.Body, maxResponseBytes), &body,
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.MatchCaseInsensitiveNames(true))
	if err != nil || body.Message == nil {
		return message, fmt.Errorf("the response from %s is not a Crossref API response; check citations.crossref.url", c.URL)
	}
	return *body.Message, nil
}

// applyRateLimitHeaders sets the request interval of limit from the headers of a response, if they report one.
func (c *Client) applyRateLimitHeaders(limit limitName, header http.Header) {
	requestCount, _ := strconv.ParseUint(header.Get("X-Rate-Limit-Limit"), 10, 31) // A missing header yields zero.
	period, err := time.ParseDuration(header.Get("X-Rate-Limit-Interval"))
	if err != nil || requestCount == 0 {
		return
	}
	if c.requestIntervals == nil {
		c.requestIntervals = map[limitName]time.Duration{}
	}
	// Add 10%, because Crossref counts requests when they arrive, and latency varies.
	c.requestIntervals[limit] = min(period, maxDelay) / time.Duration(requestCount) * 11 / 10
}

// checkStatus returns an error unless the status of response is 200. Status 429 also blocks both rate limits for the retry delay.
func (c *Client) checkStatus(ctx context.Context, response *http.Response) error {
	switch status := response.StatusCode; status {
	case http.StatusOK:
		return nil
	case http.StatusBadRequest, http.StatusNotFound, http.StatusRequestURITooLong:
		return statusError(status)
	case http.StatusTooManyRequests:
		retryAfter, _ := retry.ParseRetryAfter(response.Header) // A missing header yields zero.
		delay := min(cmp.Or(retryAfter, defaultRetryDelay), maxDelay)
		err := errors.Join(c.RateLimiter.BlockFor(ctx, string(listLimit), delay), c.RateLimiter.BlockFor(ctx, string(singleRecordLimit), delay))
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("HTTP %s from Crossref", response.Status)
}
