package mediawiki

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/wikiflow/wikiflow/internal/config"
)

// basicAuthTransport adds the credentials that are configured for a request's scheme, host and port. As a transport, it
// looks them up again for each redirect, so they are never sent to another origin.
type basicAuthTransport struct {
	base http.RoundTripper
	pool *Pool
}

func (t basicAuthTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if credentials := t.pool.findSettings(request.URL).BasicAuth; credentials.IsSet() {
		request = request.Clone(request.Context())
		request.SetBasicAuth(credentials.Username, string(credentials.Password))
	}
	return t.base.RoundTrip(request)
}

func (r response) requiresBasicAuth() bool {
	isBasic := func(challenge string) bool { return strings.Contains(strings.ToLower(challenge), "basic") }
	return r.StatusCode == http.StatusUnauthorized && slices.ContainsFunc(r.Header.Values("WWW-Authenticate"), isBasic)
}

// newUnauthorizedError returns the error for HTTP 401. It wraps ErrPrivate if settings lacks the credentials that the
// server requires.
func newUnauthorizedError(received response, settings config.Wiki) error {
	requestURL := received.Request.URL
	switch {
	case settings.BasicAuth.IsSet():
		return fmt.Errorf("%s rejects the basicAuth credentials of %q: HTTP %s",
			requestURL.Host, settings.BasicAuth.Username, received.Status)
	case received.requiresBasicAuth():
		return fmt.Errorf("%s %w behind HTTP Basic authentication: "+
			"add basicAuth with a username and a password for %s://%[1]s under wikis: in the configuration file",
			requestURL.Host, ErrPrivate, requestURL.Scheme)
	case settings.HasCredentials():
		return fmt.Errorf("%s rejects the configured login: HTTP %s", requestURL.Host, received.Status)
	}
	return fmt.Errorf("%s %w: it responds with HTTP %s; wikiflow supports basicAuth and token under wikis: in the configuration file",
		requestURL.Host, ErrPrivate, received.Status)
}
