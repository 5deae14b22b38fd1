package httpclient

import (
	"errors"
	"net/url"
)

// StripURL removes the request's URL from an error of http.Client. A URL can be long, and can contain a secret.
func StripURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
