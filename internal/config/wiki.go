package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	maxWikiConcurrency = 16
	minPollInterval    = 100 * time.Millisecond
)

// Wiki holds the settings for one wiki. Without credentials, requests are anonymous.
type Wiki struct {
	// URL is any URL on the wiki. It is required. Credentials are sent only to its scheme, host and port.
	URL string `yaml:"url"`
	// Concurrency is the maximum number of concurrent requests to the wiki's host, across all pages and processes.
	// Zero selects the default of 2. It cannot be set for Wikimedia's wikis, whose robot policy defines the limit.
	Concurrency int `yaml:"concurrency"`
	// PollInterval is the interval at which the service queries the wiki's recent changes. By default, the wiki is not polled.
	PollInterval Duration `yaml:"poll"`

	// Username and Password are the credentials of a bot password, which is created at Special:BotPasswords.
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	// Token is an OAuth 2 access token. It cannot be combined with a bot password or with BasicAuth.
	Token Secret `yaml:"token"`
	// PasswordEnv and TokenEnv name environment variables that override Password and Token.
	PasswordEnv string `yaml:"passwordEnv"`
	TokenEnv    string `yaml:"tokenEnv"`

	// BasicAuth authenticates to a web server or proxy in front of the wiki. It can be combined with a bot password.
	BasicAuth BasicAuth `yaml:"basicAuth"`
}

// BasicAuth holds credentials for HTTP Basic authentication.
type BasicAuth struct {
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	// PasswordEnv names an environment variable that overrides Password.
	PasswordEnv string `yaml:"passwordEnv"`
}

// IsSet reports whether credentials are configured.
func (b BasicAuth) IsSet() bool { return b != BasicAuth{} }

func (b *BasicAuth) applyDefaultsAndValidate() error {
	switch {
	case !b.IsSet():
		return nil
	case b.Username == "":
		return errors.New("username is required")
	case strings.Contains(b.Username, ":"):
		return errors.New("username must not contain a colon; set the password in password or passwordEnv")
	case !b.Password.isConfigured(b.PasswordEnv):
		return errors.New("password or passwordEnv is required")
	}
	b.Password.loadFromEnvironment(b.PasswordEnv)
	return nil
}

func (w *Wiki) applyDefaultsAndValidate() error {
	parsed, err := wiki.ParseURL(w.URL)
	if err != nil {
		return fmt.Errorf("url: %w", err)
	}
	if parsed.User != nil {
		return errors.New("url must not contain credentials; " +
			"use basicAuth for HTTP Basic authentication, or username and password for a bot password")
	}
	if wiki.IsWikimedia(parsed.Host) {
		parsed.Host = wiki.NormalizeWikimediaHost(parsed.Host)
	}
	w.URL = parsed.String()
	if w.Concurrency < 0 || w.Concurrency > maxWikiConcurrency {
		return fmt.Errorf("concurrency must be from 1 to %d", maxWikiConcurrency)
	}
	if w.Concurrency != 0 && wiki.IsWikimedia(parsed.Hostname()) {
		return errors.New("concurrency cannot be set for Wikimedia's wikis, because their robot policy defines it")
	}
	if err := w.PollInterval.checkMinimum("poll", minPollInterval); err != nil {
		return err
	}
	if err := w.validateCredentials(); err != nil {
		return err
	}
	w.Password.loadFromEnvironment(w.PasswordEnv)
	w.Token.loadFromEnvironment(w.TokenEnv)
	return prefixError("basicAuth", w.BasicAuth.applyDefaultsAndValidate())
}

func (w *Wiki) validateCredentials() error {
	hasPassword := w.Password.isConfigured(w.PasswordEnv)
	hasToken := w.Token.isConfigured(w.TokenEnv)
	switch {
	case hasToken && (hasPassword || w.Username != ""):
		return errors.New("token cannot be combined with username and password")
	case hasToken && w.BasicAuth.IsSet():
		return errors.New("token and basicAuth both use the Authorization header; use a bot password with basicAuth")
	case w.Username != "" && !hasPassword:
		return errors.New("username requires password or passwordEnv")
	case w.Username == "" && hasPassword:
		return errors.New("password requires username")
	}
	return nil
}

// HasAccount reports whether requests are authenticated as a user of the wiki, with a bot password or an OAuth token.
func (w Wiki) HasAccount() bool {
	return w.Username != "" || w.Token.isConfigured(w.TokenEnv)
}

// HasCredentials reports whether requests carry any credentials, in which case they may be able to read private pages.
func (w Wiki) HasCredentials() bool { return w.HasAccount() || w.BasicAuth.IsSet() }

// CheckCredentials returns an error if a password or token is empty because its environment variable is not set.
func (w Wiki) CheckCredentials() error {
	return cmp.Or(
		w.Password.checkLoaded("passwordEnv for "+w.URL, w.PasswordEnv),
		w.Token.checkLoaded("tokenEnv for "+w.URL, w.TokenEnv),
		w.BasicAuth.Password.checkLoaded("basicAuth for "+w.URL, w.BasicAuth.PasswordEnv),
	)
}
