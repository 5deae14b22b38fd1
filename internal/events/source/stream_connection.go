package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/r3labs/sse/v2"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// stallTimeout is the time without data after which a connection is assumed dead and closed. If the stream is
	// merely idle, reconnecting is harmless.
	stallTimeout  = time.Minute
	maxRetryAfter = time.Hour
	// frameQueueLength is the number of received frames that may wait for delivery.
	frameQueueLength = 64
)

// streamRequest describes one connection. It starts after lastEventID if that is set, otherwise at since, and otherwise
// at the position in the URL.
type streamRequest struct {
	lastEventID string
	since       time.Time
	// hasAddedStreams selects stream.extendedURL.
	hasAddedStreams bool
	timeout         time.Duration
}

// subscribe opens one connection, and passes its frames to handleFrames. It returns when the connection ends or stalls,
// handleFrames returns, or request.timeout expires.
func (s *stream) subscribe(ctx context.Context, request streamRequest, handleFrames func(frames <-chan *sse.Event) error) error {
	connectionCtx, cancel := context.WithTimeout(ctx, request.timeout)
	defer cancel()
	var hasReceivedData atomic.Bool
	go func() {
		for clock.Sleep(connectionCtx, stallTimeout) == nil {
			if !hasReceivedData.Swap(false) {
				cancel()
			}
		}
	}()
	client := s.newClient(request)
	hasResponded := false
	client.ResponseValidator = func(_ *sse.Client, response *http.Response) error {
		response.Body = newFrameReader(response.Body, func() { hasReceivedData.Store(true) })
		if err := s.checkResponse(request, response); err != nil {
			return errors.Join(err, response.Body.Close())
		}
		hasResponded = true
		return nil
	}

	frames := make(chan *sse.Event, frameQueueLength)
	var readErr error
	go func() {
		defer close(frames)
		readErr = client.SubscribeRawWithContext(connectionCtx, func(frame *sse.Event) { frames <- frame })
	}()
	err := handleFrames(frames)
	cancel()
	for range frames { // Drain the channel, because the library leaks a goroutine unless its handler returns.
	}
	if err != nil {
		return err
	}
	if errors.Is(readErr, context.Canceled) || (hasResponded && errors.Is(readErr, context.DeadlineExceeded)) {
		return nil
	}
	return httpclient.StripURL(readErr) // The URL may contain an API key.
}

func (s *stream) newClient(request streamRequest) *sse.Client {
	client := sse.NewClient(s.configuredURL, sse.ClientMaxBufferSize(2*maxFrameBytes))
	client.Connection = s.client
	client.ReconnectStrategy = noReconnect{}
	client.Headers["User-Agent"] = s.userAgent
	if request.hasAddedStreams {
		client.URL = s.extendedURL
	}
	if request.lastEventID != "" {
		client.Headers["Last-Event-ID"] = request.lastEventID
	} else if !request.since.IsZero() {
		parsed, _ := url.Parse(client.URL) // The configuration has validated the URL.
		query := parsed.Query()
		query.Set("since", request.since.UTC().Format(time.RFC3339))
		parsed.RawQuery = query.Encode()
		client.URL = parsed.String()
	}
	return client
}

// noReconnect disables the SSE library's own reconnection, which stops after a clean disconnect and after 15 minutes of
// failures.
type noReconnect struct{}

func (noReconnect) NextBackOff() time.Duration { return -1 }
func (noReconnect) Reset()                     {}

func (s *stream) checkResponse(request streamRequest, response *http.Response) error {
	if response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusNotFound {
		s.recordRejection(request)
	}
	if response.StatusCode != http.StatusOK {
		delay, _ := retry.ParseRetryAfter(response.Header) // It is zero if the header is absent.
		return retry.TransientError{
			Cause:      errors.New("the server responded with HTTP " + response.Status),
			RetryAfter: min(delay, maxRetryAfter),
		}
	}
	if mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type")); mediaType != "text/event-stream" {
		return fmt.Errorf("the response has Content-Type %q, not text/event-stream", mediaType)
	}
	return nil
}

// recordRejection makes the next request omit the part of request that may have caused a 400 or 404 response.
func (s *stream) recordRejection(request streamRequest) {
	s.listedAt = time.Time{}
	switch {
	case request.lastEventID != "":
		s.idRejectionCount++
	case request.hasAddedStreams:
		s.addedStreamsRejectedAt = time.Now()
		slog.Warn("the server rejected the streams that report suppressions; until it accepts them, only periodic checks detect one",
			"source", s.name, "streams", s.router.SupplementOnlyTopics)
	default:
		s.addedStreamsRejectedAt = time.Time{} // The request failed without the added streams, so they were not the cause.
	}
}
