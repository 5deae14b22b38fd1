package purge

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
)

// Outcome is the result of a purge that has not failed. NotCached is counted separately, because a wrong cache key
// causes it too.
type Outcome string

// The first two are outcomes of a request. The others are outcomes of a purge that needs no request.
const (
	Purged    Outcome = "purged"
	NotCached Outcome = "not_cached"

	merged    Outcome = "merged"
	expired   Outcome = "expired"
	unmatched Outcome = "unmatched"
)

// cloudflareTimeout is the minimum timeout of a Cloudflare API request. The timeout configured for a purge entry can
// be too short, because it is intended for purging one URL from a nearby cache.
const cloudflareTimeout = 15 * time.Second

// Sender sends purge requests. It is safe for concurrent use.
type Sender struct {
	settings config.Purge
	client   httpclient.Client
}

// NewSender returns a sender with the Cloudflare credentials in settings.
func NewSender(settings config.Purge) Sender { return Sender{settings, httpclient.NewClient()} }

// Send sends r once.
func (s Sender) Send(ctx context.Context, r Request) (Outcome, error) {
	if r.Method == config.CloudflareMethod {
		return Purged, s.sendToCloudflare(ctx, []Request{r})
	}
	response, err := s.client.Do(ctx, httpclient.Request{Method: r.Method, URL: r.URL, Header: r.Header, Timeout: r.Timeout.Duration})
	switch {
	case err != nil:
		return "", err
	case response.Status == http.StatusNotFound || response.Status == http.StatusPreconditionFailed:
		return NotCached, nil
	case response.Status == http.StatusUnauthorized, response.Status == http.StatusForbidden,
		response.Status == http.StatusMethodNotAllowed:
		cause := fmt.Errorf("the cache must allow %s requests from wikiflow's IP address; %w", r.Method, response.ToError())
		return "", response.ToTransientError(cause)
	}
	return Purged, classifyResponse(response)
}

func classifyResponse(response httpclient.Response) error {
	if response.Status >= http.StatusInternalServerError {
		return response.ToTransientError(response.ToError())
	}
	return response.Classify()
}

// cloudflareFile is a URL with the headers that are part of its cache key.
type cloudflareFile struct {
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
}

func (s Sender) sendToCloudflare(ctx context.Context, requests []Request) error {
	var payload struct {
		Files []any `json:"files"` // Each is a URL string or a cloudflareFile.
	}
	for _, r := range requests {
		if len(r.CacheKeyHeaders) > 0 {
			payload.Files = append(payload.Files, cloudflareFile{r.URL, r.CacheKeyHeaders})
		} else {
			payload.Files = append(payload.Files, r.URL)
		}
	}
	// HTML escaping must stay disabled, because Cloudflare does not purge a URL whose & is escaped.
	body, err := json.Marshal(payload, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	response, err := s.client.Do(ctx, httpclient.Request{
		Method:  http.MethodPost,
		URL:     s.settings.CFURL + "/zones/" + url.PathEscape(s.settings.CFZoneID) + "/purge_cache",
		Header:  http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + string(s.settings.CFToken)}},
		Body:    body,
		Timeout: max(requests[0].Timeout.Duration, cloudflareTimeout),
	})
	if err != nil {
		return err
	}
	if response.IsSuccess() && gjson.GetBytes(response.Body, "success").Type == gjson.False {
		return response.ToError()
	}
	return classifyResponse(response)
}
