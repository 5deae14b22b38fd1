package forge

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/wikiflow/wikiflow/internal/config"
)

// These are the keys of the rate limits in the store, which all processes share.
const (
	// requestLimitKey applies to every API request. It is also the name of the lease that serializes them.
	requestLimitKey = "github"
	writeLimitKey   = "github writes"
)

// These values keep writes below GitHub's secondary rate limits of 80 per minute and 500 per hour.
const (
	writeInterval  = 8 * time.Second
	writeBurstSize = 40
)

// requestKind selects the rate limits that apply to an API request.
type requestKind int

const (
	readRequest requestKind = iota
	writeRequest
)

func (g *gitHub) newClient(token string) *github.Client {
	httpClient := &http.Client{Timeout: requestTimeout, Transport: apiVersionTransport{gitHubURL: g.URL}}
	client := github.NewClient(httpClient).WithAuthToken(token)
	if g.URL != config.PublicGitHubURL {
		client, _ = client.WithEnterpriseURLs(g.URL, g.URL) // The configuration has validated the URL.
	}
	return client
}

// callAPI runs sendRequests with an authenticated client, and classifies its error.
// If a rate limit does not allow the requests yet, it returns a rate limit error instead of waiting.
func (g *gitHub) callAPI(ctx context.Context, kind requestKind, sendRequests func(*github.Client) error) error {
	token, err := g.getAccessToken(ctx)
	if err != nil {
		return err
	}
	return g.callAPIWithToken(ctx, token, kind, sendRequests)
}

// callAPIWithToken is like callAPI, but authenticates with token.
func (g *gitHub) callAPIWithToken(ctx context.Context, token string, kind requestKind, sendRequests func(*github.Client) error) error {
	// GitHub recommends that a client sends no concurrent requests.
	release, err := g.coordinator.Acquire(ctx, requestLimitKey, 1)
	if err != nil {
		return err
	}
	defer release()
	if err := g.checkRateLimits(ctx, kind); err != nil {
		return err
	}
	err = classifyAPIError(sendRequests(g.newClient(token)))
	if rateLimit, ok := errors.AsType[*RateLimitError](err); ok {
		// The other processes must observe the delay too.
		if err := g.coordinator.BlockFor(ctx, requestLimitKey, rateLimit.RetryAfter); err != nil {
			return err
		}
	}
	return err
}

// checkRateLimits reserves a token of each rate limit that applies to kind, or returns a rate limit error.
func (g *gitHub) checkRateLimits(ctx context.Context, kind requestKind) error {
	delay, err := g.coordinator.ReserveToken(ctx, requestLimitKey, 0)
	if err == nil && delay == 0 && kind == writeRequest {
		delay, err = g.coordinator.ReserveBurstToken(ctx, writeLimitKey, writeInterval, writeBurstSize)
	}
	if delay > 0 {
		return NewRateLimitError("GitHub", delay)
	}
	return err
}
