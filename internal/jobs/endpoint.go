package jobs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// Route is the endpoint that executes a wiki's jobs.
type Route struct {
	URL config.Secret
	// Host overrides the Host header. It is set only with jobRunner.hostFromDomain.
	Host string
}

func findRoute(settings config.JobRunner, j job) (Route, error) {
	route := Route{URL: cmp.Or(settings.Endpoints[j.database], settings.Endpoints[j.domain], settings.Endpoint)}
	if route.URL == "" {
		return route, fmt.Errorf("jobRunner.endpoints has neither %.100q nor %.100q, and jobRunner.endpoint is not set",
			j.database, j.domain)
	}
	if settings.HostFromDomain {
		if j.domain == "" || !httpguts.ValidHostHeader(j.domain) {
			return route, fmt.Errorf("the job's meta.domain, %.100q, is not a valid host name", j.domain)
		}
		route.Host = j.domain
	}
	return route, nil
}

func buildRequest(settings config.JobRunner, route Route, requestID string, body []byte) httpclient.Request {
	r := &http.Request{Header: http.Header{"Content-Type": {"application/json"}}}
	if requestID != "" && httpguts.ValidHeaderFieldValue(requestID) {
		r.Header["X-Request-Id"] = []string{requestID} // It links the job's entries in MediaWiki's log to the edit that caused it.
	}
	settings.Headers.AddTo(r.Header)
	if route.Host != "" {
		r.Header["Host"] = []string{route.Host}
	}
	if settings.Username != "" {
		r.SetBasicAuth(settings.Username, string(settings.Password))
	}
	return httpclient.Request{Method: http.MethodPost, URL: string(route.URL), Header: r.Header, Body: body}
}

// BadSignature starts the error of a job whose signature the wiki has rejected. It is matched in stored errors, and
// must not change.
const BadSignature = "the job's signature is not the wiki's"

// classifyResponse returns the error of a job's response. It sets IsOutage if the wiki has rejected the request without
// running the job.
func classifyResponse(response httpclient.Response, route Route) error {
	if response.IsSuccess() && !response.IsHTMLPage() {
		return checkFinished(response, route)
	}
	body := gjson.ParseBytes(response.Body)
	cause := response.ToError()
	newOutageError := func(reason string) error {
		transient := response.ToTransientError(fmt.Errorf("%s; %w", reason, cause))
		transient.IsOutage = true
		return transient
	}
	switch status := response.Status; {
	case status == http.StatusLocked, response.Header.Get("X-Readonly") != "":
		return newOutageError("the wiki is read-only")
	case status == http.StatusForbidden && strings.Contains(body.Get("message").Str, "signature"):
		return retry.PermanentError{Cause: fmt.Errorf("%s: $wgSecretKey has changed, the job belongs to another wiki, "+
			"or something has reordered its fields or added one that is not in jobRunner.excludeFields; %w", BadSignature, cause)}
	case status == http.StatusForbidden && strings.HasSuffix(body.Get("error").Str, "-denied"):
		return newOutageError("anonymous users lack the right read or writeapi, which the endpoint needs; " +
			"grant both for requests from wikiflow's IP address")
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return newOutageError("the web server denies access; " +
			"allow wikiflow's IP address, or set jobRunner.headers, or username and password")
	case status == http.StatusNotImplemented:
		return newOutageError("$wgEventBusEnableRunJobAPI is off")
	case status/100 == 3:
		return newOutageError(fmt.Sprintf("the endpoint redirects to %.200s; configure that URL instead", response.Header.Get("Location")))
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusUnsupportedMediaType,
		response.IsSuccess():
		return newOutageError("this is not EventBus's execute endpoint, which is the wiki's script path " +
			"followed by /rest.php/eventbus/v0/internal/job/execute")
	case status == http.StatusTooManyRequests:
		return newOutageError("the wiki's rate limit is exceeded")
	case status == http.StatusInternalServerError && databaseErrorPattern.Match(response.Body):
		return retry.TransientError{Cause: fmt.Errorf("%w; %w", errDatabase, cause)}
	case status == http.StatusBadGateway, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout,
		status == http.StatusInternalServerError && response.IsHTMLPage():
		transient := response.ToTransientError(cause)
		transient.IsOutage = false // The job may have run.
		return transient
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge:
		return retry.PermanentError{Cause: cause}
	}
	return cause
}

// A probe does not use the database, so only a job's response can show that the database is unavailable.
var (
	databaseErrorPattern = regexp.MustCompile(`DBConnectionError|DBReadOnlyError|Cannot access the database`)
	errDatabase          = errors.New("the wiki cannot use its database")
)

// isEventBus is false for a custom script such as RunSingleJob.php, whose response format is unknown apart from the
// status.
func (r Route) isEventBus() bool { return strings.Contains(string(r.URL), "/eventbus/") }

// checkFinished detects a job in which PHP has crashed, which can still respond with status 200.
func checkFinished(response httpclient.Response, route Route) error {
	contains := func(text string) bool { return bytes.Contains(response.Body, []byte(text)) }
	isPage := response.IsHTML && route.isEventBus()
	if !contains(`"status":true`) && (contains(`"status":false`) || contains("Fatal error") || isPage) {
		return fmt.Errorf("the job has not finished; %w", response.ToError())
	}
	return nil
}

// Probe checks that route would accept a job, by sending an empty object, which EventBus rejects with status 400.
func Probe(ctx context.Context, settings config.JobRunner, route Route) error {
	response, err := sendProbe(ctx, settings, route)
	if err == nil && response.IsSuccess() && route.isEventBus() {
		return errors.New("the endpoint accepts an invalid job, so it is not EventBus's execute endpoint; " +
			"check the URL and the Host header")
	}
	return err
}

func sendProbe(ctx context.Context, settings config.JobRunner, route Route) (httpclient.Response, error) {
	response, err := httpclient.NewFreshClient().Do(ctx, buildRequest(settings, route, "", []byte("{}")))
	if err == nil && (response.Status != http.StatusBadRequest || response.IsHTMLPage()) {
		err = classifyResponse(response, route)
	}
	return response, err
}
