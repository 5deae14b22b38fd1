package config

import (
	"errors"
	"net/url"
	"strings"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// isHTTPURL reports whether rawURL is an absolute URL with the scheme http or https.
func isHTTPURL[T string | Secret](rawURL T) bool {
	parsed, err := url.Parse(string(rawURL))
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Host != ""
}

// normalizeBaseURL validates rawURL and removes its trailing slash, so that a path can be appended.
// It returns an empty rawURL unchanged. The caller must prepend the key to the error.
func normalizeBaseURL(rawURL string) (string, error) {
	if rawURL == "" {
		return "", nil
	}
	parsed, err := wiki.ParseURL(rawURL)
	if err != nil || parsed.User != nil || parsed.RawQuery != "" {
		return "", errors.New("must be an HTTP or HTTPS URL without credentials or a query")
	}
	return strings.TrimSuffix(parsed.String(), "/"), nil
}
