package config

import (
	"fmt"
	"net/http"

	"golang.org/x/net/http/httpguts"
)

// Headers maps the names of additional HTTP request headers to their values. A Host entry overrides the request's host.
type Headers map[string]Secret

func (h Headers) validate() error {
	for name, value := range h {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(string(value)) {
			return fmt.Errorf("headers.%s must be a valid HTTP header name, and its value must not contain control characters", name)
		}
	}
	return nil
}

// AddTo sets each entry in header, replacing any existing value, and returns header.
func (h Headers) AddTo(header http.Header) http.Header {
	for name, value := range h {
		header.Set(name, string(value))
	}
	return header
}
