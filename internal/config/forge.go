package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// PublicGitHubURL is the URL of GitHub's public service, and the default of GitHub.URL.
const PublicGitHubURL = "https://github.com"

// GitHub configures pushing each mirror to a GitHub repository. It requires the credentials of either a user or a GitHub App.
type GitHub struct {
	// Owner is the organization or user that owns the repositories. It is required.
	Owner string `yaml:"owner"`
	// URL selects a GitHub Enterprise Server. The default is https://github.com.
	URL string `yaml:"url"`
	// Token is a fine-grained personal access token.
	Token Secret `yaml:"token"`
	// TokenEnv names an environment variable that overrides Token.
	TokenEnv string `yaml:"tokenEnv"`
	// AppID and PrivateKeyFile authenticate wikiflow as a GitHub App. They cannot be combined with Token.
	AppID          int64  `yaml:"appId"`
	PrivateKeyFile string `yaml:"privateKeyFile"`
}

var ownerNamePattern = regexp.MustCompile(`^[\w.-]+$`)

func (g *GitHub) applyDefaultsAndValidate() (err error) {
	g.Token.loadFromEnvironment(g.TokenEnv)
	hasToken := g.Token.isConfigured(g.TokenEnv)
	hasApp := g.AppID != 0 || g.PrivateKeyFile != ""
	switch {
	case !ownerNamePattern.MatchString(g.Owner):
		return errors.New("owner must be the name of a GitHub organization or user")
	case !hasToken && !hasApp:
		return errors.New("token or tokenEnv is required, unless appId and privateKeyFile are set")
	case hasToken && hasApp:
		return errors.New("token and tokenEnv cannot be combined with appId and privateKeyFile")
	case hasApp && (g.AppID == 0 || g.PrivateKeyFile == ""):
		return errors.New("appId and privateKeyFile must be set together")
	}
	if g.URL, err = normalizeBaseURL(g.URL); err != nil {
		return fmt.Errorf("url %w", err)
	}
	g.URL = cmp.Or(g.URL, PublicGitHubURL)
	return nil
}

// CheckCredentials returns an error if Token is empty because the environment variable TokenEnv is not set.
func (g *GitHub) CheckCredentials() error { return g.Token.checkLoaded("github.tokenEnv", g.TokenEnv) }

// NamePlaceholder is replaced by the repository name in the URLs of a [Remote].
const NamePlaceholder = "{name}"

// Remote configures pushing each mirror to a generic git host. The repository must exist, or the host must create it on the
// first push. Each URL must contain [NamePlaceholder].
type Remote struct {
	// URL is the HTTP or SSH URL to push to. It is required.
	URL string `yaml:"url"`
	// CloneURL is the clone URL that users see. The default is URL.
	CloneURL string `yaml:"cloneUrl"`
	// WebURL is the URL of the repository's web page. The default is CloneURL without the suffix ".git".
	WebURL string `yaml:"webUrl"`

	// Username and Password authenticate pushes over HTTP. Pushes over SSH use the keys of the SSH agent.
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	// PasswordEnv names an environment variable that overrides Password.
	PasswordEnv string `yaml:"passwordEnv"`
	// Private declares that the host makes new repositories private. By default, private mirrors are not pushed.
	Private bool `yaml:"private"`
}

func (r *Remote) applyDefaultsAndValidate() error {
	r.Password.loadFromEnvironment(r.PasswordEnv)
	r.CloneURL = cmp.Or(r.CloneURL, r.URL)
	r.WebURL = cmp.Or(r.WebURL, strings.TrimSuffix(r.CloneURL, ".git"))
	for _, field := range []struct{ key, template string }{{"url", r.URL}, {"cloneUrl", r.CloneURL}, {"webUrl", r.WebURL}} {
		if err := validateRemoteURL(field.template); err != nil {
			return fmt.Errorf("%s %w", field.key, err)
		}
	}
	if (r.Username != "") != r.Password.isConfigured(r.PasswordEnv) {
		return errors.New("username and password must be set together")
	}
	if r.Username != "" && !strings.HasPrefix(r.URL, "http") {
		return errors.New("username requires an HTTP or HTTPS url; SSH uses the keys of the SSH agent")
	}
	return nil
}

func validateRemoteURL(template string) error {
	if !strings.Contains(template, NamePlaceholder) {
		return fmt.Errorf("must contain %s, as in https://git.example.org/wiki/%[1]s.git", NamePlaceholder)
	}
	if !strings.HasPrefix(template, "http") {
		return nil
	}
	if parsed, err := url.Parse(template); err != nil || parsed.User != nil {
		return errors.New("must be a valid URL without credentials; set them in username and password")
	}
	return nil
}

// CheckCredentials returns an error if Password is empty because the environment variable PasswordEnv is not set.
func (r *Remote) CheckCredentials() error {
	return r.Password.checkLoaded("remote.passwordEnv", r.PasswordEnv)
}

// CheckForgeCredentials returns an error if a forge is configured and its credentials are missing from the environment.
func (c Config) CheckForgeCredentials() error {
	switch {
	case c.GitHub != nil:
		return c.GitHub.CheckCredentials()
	case c.Remote != nil:
		return c.Remote.CheckCredentials()
	}
	return nil
}
