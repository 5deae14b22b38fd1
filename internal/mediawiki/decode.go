package mediawiki

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	json "github.com/goccy/go-json"
)

// unmarshalJSON decodes all API responses. It replaces invalid UTF-8 and lone surrogates with U+FFFD, and lets the last of
// duplicate names take precedence, so that one invalid revision does not make an entire response unreadable.
//
// It uses goccy/go-json because responses consist mostly of revision text. A complete sync of 1,000 revisions (77 MB)
// takes 0.39 s of CPU time with goccy/go-json, and 0.53 s with encoding/json/v2.
func unmarshalJSON[T any](data []byte, target *T) error { return json.Unmarshal(data, target) }

// optionalString decodes any JSON value but a string as "". The API returns false for some strings that are not set.
type optionalString string

// UnmarshalJSON implements json.Unmarshaler.
func (s *optionalString) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '"' {
		return nil
	}
	return unmarshalJSON(data, (*string)(s))
}

// continuation holds the parameters that request the next part of a result.
type continuation map[string]string

// UnmarshalJSON accepts numbers as well as strings: rvcontinue is a number in a query by revids.
func (c *continuation) UnmarshalJSON(data []byte) error {
	var values map[string]jsontext.Value
	if err := unmarshalJSON(data, &values); err != nil {
		return err
	}
	*c = make(continuation, len(values))
	for name, encoded := range values {
		value := string(encoded)
		if strings.HasPrefix(value, `"`) {
			if err := unmarshalJSON(encoded, &value); err != nil {
				return err
			}
		}
		(*c)[name] = value
	}
	return nil
}

// trimPadding removes the byte order marks and white space that PHP files print from outside their <?php tags.
func trimPadding(body []byte) []byte { return bytes.Trim(body, "\ufeff \t\r\n") }

// decode parses an API response into result. If the response is an error or is not valid, it returns an error that
// describes it.
func (c *Client) decode(received response, params url.Values, result *apiResult) error {
	body := trimPadding(received.body)
	decodeErr := unmarshalJSON(body, result)
	switch {
	case decodeErr == nil && result.Error != nil && !received.requiresBasicAuth():
		return received.classifyAPIError(result.Error)
	case decodeErr == nil && received.StatusCode == http.StatusOK:
		return nil
	case received.StatusCode == http.StatusUnauthorized:
		return newUnauthorizedError(received, c.settings)
	case received.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s denies access: HTTP %s", c.apiURL.Host, received.Status)
	}
	return c.diagnoseInvalidResponse(received, params, decodeErr)
}

// diagnoseInvalidResponse returns the error for a response that is neither an API result nor an API error.
func (c *Client) diagnoseInvalidResponse(received response, params url.Values, decodeErr error) error {
	body := trimPadding(received.body)
	// The first request to any URL is for siteinfo or a token. If that fails, a retry is unlikely to succeed.
	isFirstRequest := params.Has("meta")
	if output := findPHPOutput(body); output != "" {
		err := fmt.Errorf("the wiki's API prints text outside its JSON: %.300q; "+
			"its operator must fix the cause, or set display_errors=Off in PHP", output)
		if isFirstRequest {
			return fmt.Errorf("%s: %w", c.apiURL.Host, err)
		}
		return received.toUnavailableError(err)
	}
	location, locationErr := received.Location()
	switch {
	case isFirstRequest && locationErr == nil:
		location.RawQuery = ""
		return &redirectError{apiURL: c.apiURL, status: received.Status, location: location}
	case isFirstRequest && (received.StatusCode != http.StatusOK || !bytes.HasPrefix(body, []byte("{"))):
		return fmt.Errorf("%w at %s (HTTP %s)", errNoAPI, c.apiURL, received.Status)
	case received.StatusCode != http.StatusOK:
		return received.toUnavailableError(errors.New("HTTP " + received.Status))
	case json.Valid(body):
		return received.toUnavailableError(fmt.Errorf("its JSON response has an unexpected structure: %w", decodeErr))
	}
	return received.toUnavailableError(errors.New("its response is not valid JSON"))
}

// classifyAPIError wraps apiErr in an UnavailableError if it is transient.
func (r response) classifyAPIError(apiErr *apiError) error {
	switch code := apiErr.Code; {
	case apiErr.isQueryServiceLag():
		return apiErr // callWithMaxLag repeats the request immediately, without maxlag.
	case code == "maxlag" || code == "ratelimited":
		return newUnavailableError(r.Request.URL.Host, apiErr, cmp.Or(r.getRetryDelay(), defaultRetryDelay))
	case code == "readonly" || strings.HasPrefix(code, "internal_api_error"):
		return r.toUnavailableError(apiErr)
	}
	return apiErr
}

// maxPHPOutputBytes limits how much of a response is searched for a PHP diagnostic.
const maxPHPOutputBytes = 4096

var (
	htmlTagPattern       = regexp.MustCompile(`</?[a-zA-Z][^<>]*>`)
	phpDiagnosticPattern = regexp.MustCompile(
		`^(?:PHP )?(?:Notice|Warning|Deprecated|Strict Standards|(?:Fatal|Parse) error): .*? on line \d+`)
)

// findPHPOutput returns, as plain text, the PHP diagnostic that starts body, or else the text that surrounds an API
// result in body. It returns "" if there is neither, and never returns a part of the result, which may be private.
func findPHPOutput(body []byte) string {
	before, _, hasJSON := bytes.Cut(body, []byte(`{"`))
	if diagnostic := phpDiagnosticPattern.FindString(convertToPlainText(before)); diagnostic != "" || !hasJSON {
		return diagnostic
	}
	end := max(bytes.LastIndexByte(body, '}')+1, len(before))
	var result apiResult
	if unmarshalJSON(body[len(before):end], &result) != nil {
		return ""
	}
	if result.Query == nil && result.Error == nil && result.Login == nil {
		return ""
	}
	return cmp.Or(convertToPlainText(before), convertToPlainText(body[end:]))
}

func convertToPlainText(markup []byte) string {
	text := htmlTagPattern.ReplaceAll(markup[:min(len(markup), maxPHPOutputBytes)], nil)
	return strings.Join(strings.Fields(html.UnescapeString(string(text))), " ")
}
