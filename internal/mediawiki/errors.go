package mediawiki

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

var (
	// ErrPageNotFound is returned when the wiki has no page with the requested ID or title.
	ErrPageNotFound = errors.New("the page does not exist")
	// ErrPrivate is returned when a page cannot be read without a login.
	ErrPrivate = errors.New("is a private wiki")
	// ErrBrokenRedirect is returned for a redirect whose target cannot be mirrored.
	ErrBrokenRedirect = errors.New("has no valid target")
	// ErrHistoryChanged is returned when the page's history has changed since its revisions were listed.
	ErrHistoryChanged = errors.New("the page's history changed while it was being read")

	errNoAPI                = errors.New("no MediaWiki API")
	errNoResult             = errors.New("its response has no query result")
	errRepeatedContinuation = errors.New("its API returned the same continuation token twice")
)

// UnavailableError is a failure of the network, or of a wiki that is overloaded or broken. It is the only error of this package
// that a retry can correct, and is always returned inside a [retry.TransientError], which has the delay that the wiki has requested.
type UnavailableError struct {
	Host  string
	Cause error
}

func newUnavailableError(host string, cause error, retryAfter time.Duration) error {
	return retry.TransientError{Cause: &UnavailableError{Host: host, Cause: cause}, RetryAfter: retryAfter}
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("%s is unavailable: %v", e.Host, e.Cause)
}
func (e *UnavailableError) Unwrap() error { return e.Cause }

// IsUnavailable reports whether err wraps an UnavailableError.
func IsUnavailable(err error) bool {
	_, ok := errors.AsType[*UnavailableError](err)
	return ok
}

// getRetryAfter returns the delay that the wiki has requested with err, or zero.
func getRetryAfter(err error) time.Duration {
	transient, _ := retry.AsTransient(err)
	return transient.RetryAfter
}

// redirectError wraps errNoAPI for an API URL that responds with a redirect.
type redirectError struct {
	apiURL, location *url.URL
	status           string
}

func (e *redirectError) Error() string {
	return fmt.Sprintf("%v at %s (HTTP %s), which redirects to %.200s", errNoAPI, e.apiURL, e.status, e.location.Redacted())
}

func (e *redirectError) Unwrap() error { return errNoAPI }

// unauthorizedPageError is the error for a page that responds with HTTP 401. It also wraps errNoAPI,
// so that discovery continues: the API itself may still be accessible.
type unauthorizedPageError struct{ error }

func (e unauthorizedPageError) Unwrap() []error { return []error{e.error, errNoAPI} }

// apiError is the error object of an API response, which has HTTP status 200.
type apiError struct {
	Code string `json:"code"`
	Info string `json:"info"`
	// LagType is the source of the lag in a maxlag error.
	LagType optionalString `json:"type"`
}

// isQueryServiceLag reports whether e is a maxlag error for the lag of Wikidata's query service.
// That lag is meant to slow down edits. Reads do not contribute to it.
func (e *apiError) isQueryServiceLag() bool {
	return e.Code == "maxlag" && e.LagType == "wikibase-queryservice"
}

func (e *apiError) Error() string {
	return fmt.Sprintf("the API returned the error %.300q (%.60s)", e.Info, e.Code)
}

func hasAPIErrorCode(err error, codes ...string) bool {
	apiErr, ok := errors.AsType[*apiError](err)
	return ok && slices.Contains(codes, apiErr.Code)
}
