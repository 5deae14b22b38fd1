package httpclient

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// maxQuotedLength is how many characters of a response body an error includes.
	maxQuotedLength = 300
	// maxRetryAfter prevents an incorrect Retry-After header from stopping a rule for days.
	maxRetryAfter = time.Hour
)

// Response is an HTTP response with at most maxBodyBytes of its body. Header is set only if the status is not 2xx.
type Response struct {
	Host   string
	Status int
	Header http.Header
	Body   []byte
	// IsHTML reports whether the Content-Type is text/html.
	IsHTML bool
}

// IsSuccess reports whether the status is 2xx.
func (r Response) IsSuccess() bool { return r.Status/100 == 2 }

// ToError returns an error with the status and the start of the body.
func (r Response) ToError() error {
	err := fmt.Errorf("%s responded with HTTP %d %s", r.Host, r.Status, http.StatusText(r.Status))
	if bodyText := strings.Join(strings.Fields(string(r.Body)), " "); bodyText != "" && !r.IsHTMLPage() {
		return fmt.Errorf("%w: %.*s", err, maxQuotedLength, bodyText)
	}
	return err
}

// IsHTMLPage reports whether the body is a complete HTML document, which indicates a proxy's error page or a wrong URL.
func (r Response) IsHTMLPage() bool {
	start := bytes.ToLower(bytes.TrimSpace(r.Body[:min(len(r.Body), 32)]))
	return bytes.HasPrefix(start, []byte("<!doctype")) || bytes.HasPrefix(start, []byte("<html"))
}

// ToTransientError wraps cause for a response that the request's content has probably not caused. IsOutage is set if
// the server has requested a delay.
func (r Response) ToTransientError(cause error) retry.TransientError {
	delay, _ := retry.ParseRetryAfter(r.Header) // The delay is zero without the header.
	return retry.TransientError{
		Cause:      cause,
		RetryAfter: min(delay, maxRetryAfter),
		IsOutage:   delay > 0 || r.Status == http.StatusTooManyRequests,
	}
}

// Classify returns nil for a 2xx status, and otherwise an error whose class follows from the status.
func (r Response) Classify() error {
	switch r.Status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusUnprocessableEntity:
		return retry.PermanentError{Cause: r.ToError()}
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
		// A wrong URL or wrong credentials affect all requests, so they must not use up an event's attempts.
		http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
		http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed:
		return r.ToTransientError(r.ToError())
	}
	if r.IsSuccess() {
		return nil
	}
	return r.ToError()
}
