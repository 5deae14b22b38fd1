package mediawiki

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// loginRejectionTTL is how long a rejected login is not retried, so that a wrong password is not sent for each of many pages.
// MediaWiki blocks logins to an account after five failures in five minutes.
const loginRejectionTTL = 5 * time.Minute

// session is the state of a client's login with a bot password. The session cookie is in the HTTP client's cookie jar.
type session struct {
	mu sync.Mutex
	// number counts the successful logins, and so identifies the current session.
	number     int
	rejection  error
	rejectedAt time.Time
}

type loginResult struct {
	Result string `json:"result"`
	Reason string `json:"reason"`
}

// ensureLogin logs in unless the current session is newer than the session expiredNumber, and returns the current session's number.
// Concurrent requests that find the same session expired therefore cause only one login.
func (c *Client) ensureLogin(ctx context.Context, expiredNumber int) (int, error) {
	if c.settings.Username == "" {
		return 0, nil
	}
	s := &c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.number > expiredNumber {
		return s.number, nil
	}
	if s.rejection != nil && time.Since(s.rejectedAt) < loginRejectionTTL {
		return 0, s.rejection
	}

	login, err := c.requestLogin(ctx)
	if err != nil {
		return 0, err
	}
	if login.Result != "Success" {
		s.rejection = fmt.Errorf("%s rejects the login of %s: %.200q; use a bot password from Special:BotPasswords",
			c.apiURL.Host, c.settings.Username, cmp.Or(login.Reason, login.Result))
		s.rejectedAt = time.Now()
		return 0, s.rejection
	}
	s.number++
	return s.number, nil
}

// requestLogin fetches a login token, and sends it with the bot password.
func (c *Client) requestLogin(ctx context.Context) (loginResult, error) {
	// A private wiki returns the token only if the query requests nothing else.
	result, err := c.callAPI(ctx, http.MethodGet, url.Values{"action": {"query"}, "meta": {"tokens"}, "type": {"login"}})
	if err != nil {
		return loginResult{}, err
	}
	if result.Query == nil || result.Query.Tokens.Login == "" {
		return loginResult{}, fmt.Errorf("%w at %s: the response has no login token", errNoAPI, c.apiURL)
	}
	result, err = c.callAPI(ctx, http.MethodPost, url.Values{
		"action":     {"login"},
		"lgname":     {c.settings.Username},
		"lgpassword": {string(c.settings.Password)},
		"lgtoken":    {result.Query.Tokens.Login},
	})
	if err != nil || result.Login == nil {
		return loginResult{}, err
	}
	return *result.Login, nil
}
