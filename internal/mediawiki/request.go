package mediawiki

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// maxResponseBytes is far above MediaWiki's own limit, which is 8 MiB of text by default.
	maxResponseBytes = 256 << 20

	// maxFailedAttempts limits the attempts that fail without a retry delay. These retries keep a brief failure from aborting
	// a long listing. The workflow retries after a longer outage.
	maxFailedAttempts = 4
	initialBackoff    = 250 * time.Millisecond
	// maxThrottledAttempts limits the attempts to which the wiki responds with a retry delay.
	maxThrottledAttempts = 10
	// defaultRetryDelay applies to a rate limit or a maxlag error without a Retry-After header.
	defaultRetryDelay = 5 * time.Second
	maxRetryDelay     = time.Hour
)

// requester sends HTTP requests within the limits of its policy, and retries them.
type requester struct {
	httpClient *http.Client
	limiter    Limiter
	policy     requestPolicy
	userAgent  string
	load       *loadStats
}

// response is an HTTP response whose body has been read completely. body is valid only during the callback that receives it.
type response struct {
	*http.Response
	body []byte
}

// bodyBufferPool holds buffers that are large enough for a full batch, because growing one would copy the body several times.
// Memory pages that are never written take no physical memory.
var bodyBufferPool = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, maxBatchBytes*9/8)) }}

// sendWithRetries sends request and passes the response to handleResponse. It retries if the request fails with an
// UnavailableError, or if handleResponse returns one, so request must be idempotent.
func (r requester) sendWithRetries(request *http.Request, handleResponse func(response) error) error {
	ctx := request.Context()
	request.Header.Set("User-Agent", r.userAgent)
	endRequest := r.load.startRequest()
	defer endRequest()

	backoff := retry.NewBackoff(initialBackoff, maxRetryDelay)
	var failedCount, throttledCount int
	for {
		err := r.sendOnce(request, handleResponse)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		unavailable, isUnavailable := errors.AsType[*UnavailableError](err)
		if !isUnavailable {
			return err
		}

		if retryAfter := getRetryAfter(err); retryAfter > 0 {
			slog.Info(fmt.Sprintf("%s requests a retry delay of %s: %v", unavailable.Host, retryAfter, unavailable.Cause))
			throttledCount++
			if throttledCount == maxThrottledAttempts {
				return err
			}
			continue // The next attempt waits in acquireSlot, because sendOnce has blocked the limiter.
		}
		failedCount++
		if failedCount == maxFailedAttempts {
			return err
		}
		if err := clock.Sleep(ctx, backoff.NextBackOff()); err != nil {
			return err
		}
	}
}

// sendOnce makes one attempt. If that fails with a retry delay, it blocks the limiter for that time.
func (r requester) sendOnce(request *http.Request, handleResponse func(response) error) error {
	body := bodyBufferPool.Get().(*bytes.Buffer)
	defer bodyBufferPool.Put(body)
	received, err := r.fetchResponse(request, body)
	if err == nil {
		// The concurrency slot is already released, so the wiki can serve the next request while this response is decoded.
		err = handleResponse(received)
	}
	if limiterErr := r.applyRetryDelay(request.Context(), received, getRetryAfter(err)); limiterErr != nil {
		return limiterErr
	}
	return err
}

// fetchResponse sends request and reads the response into body, while it holds one of the wiki's concurrency slots.
func (r requester) fetchResponse(request *http.Request, body *bytes.Buffer) (response, error) {
	ctx := request.Context()
	release, err := r.acquireSlot(ctx)
	if err != nil {
		return response{}, err
	}
	defer release()

	request = request.Clone(ctx) // http.Client adds cookies to a request, and consumes its body.
	if request.GetBody != nil {
		request.Body, _ = request.GetBody() // The body is a string, so this cannot fail.
	}
	start := time.Now()
	httpResponse, err := r.httpClient.Do(request)
	if err != nil {
		return response{}, classifyNetworkError(request.URL.Host, err)
	}
	defer httpResponse.Body.Close()
	latency := time.Since(start)
	r.load.recordLatency(latency)

	body.Reset()
	if _, err := body.ReadFrom(io.LimitReader(httpResponse.Body, maxResponseBytes+1)); err != nil {
		return response{}, classifyNetworkError(request.URL.Host, err)
	}
	if body.Len() > maxResponseBytes {
		return response{}, fmt.Errorf("%s sent a response of more than %d MiB", request.URL.Host, maxResponseBytes>>20)
	}
	received := response{Response: httpResponse, body: body.Bytes()}
	slog.Debug("request", "url", request.URL, "status", received.StatusCode, "bytes", body.Len(),
		"took", time.Since(start).Round(time.Millisecond))

	// The limiter must be blocked before the slot is released, or a waiting request would be sent without the delay.
	if err := r.applyRetryDelay(ctx, received, received.getRetryDelay()); err != nil {
		return received, err
	}
	if latency > slowResponseThreshold && r.policy.delaysAfterSlowResponse {
		if err := r.limiter.BlockFor(ctx, r.policy.limiterKey, delayAfterSlowResponse); err != nil {
			return received, err
		}
	}
	if received.StatusCode == http.StatusTooManyRequests || received.StatusCode >= http.StatusInternalServerError {
		return received, received.toUnavailableError(errors.New("HTTP " + received.Status))
	}
	return received, nil
}

func (r response) toUnavailableError(cause error) error {
	return newUnavailableError(r.Request.URL.Host, cause, r.getRetryDelay())
}

// classifyNetworkError returns an UnavailableError, unless err shows that the URL itself is wrong or not allowed.
func classifyNetworkError(host string, err error) error {
	err = httpclient.StripURL(err)
	if errors.Is(err, ErrHostNotAllowed) {
		return err
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		return fmt.Errorf("the host %s was not found in DNS", dnsErr.Name)
	}
	_, isCertificateError := errors.AsType[*tls.CertificateVerificationError](err)
	if isCertificateError || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, errTooManyRedirects) {
		return fmt.Errorf("%s: %w", host, err)
	}
	return newUnavailableError(host, err, 0)
}
