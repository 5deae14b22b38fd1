package mediawiki_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

var basicAuth = config.BasicAuth{Username: "ada", Password: "pässword:1"}

func TestBasicAuth_GrantsAccessAndCountsAsLogin(t *testing.T) {
	t.Parallel()
	for _, opts := range []wikitest.Options{{}, {ScriptPath: "/mw", ArticlePath: "/view/$1"}, {Password: "bot password"}} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			fake := net.addWiki(wikiOrigin, opts, finchPage)
			fake.Intercept(wikitest.RequireBasicAuth(basicAuth.Username, string(basicAuth.Password)))
			settings := config.Wiki{URL: wikiOrigin}
			if opts.Password != "" {
				settings.Username, settings.Password = "Bot", config.Secret(opts.Password)
			}
			resolve := func(credentials config.BasicAuth) (mediawiki.ResolvedPage, error) {
				settings.BasicAuth = credentials
				net.configureWikis(settings)
				return net.resolve(t, fake.PageURL("Finch"), true)
			}

			_, err := resolve(config.BasicAuth{})
			require.ErrorContains(t, err, "add basicAuth with a username and a password for "+wikiOrigin)

			_, err = resolve(config.BasicAuth{Username: "ada", Password: "wrong"})
			require.ErrorContains(t, err, `rejects the basicAuth credentials of "ada"`)
			require.NotErrorIs(t, err, mediawiki.ErrPrivate, "a wrong password must not withdraw mirrors")

			_, err = resolve(config.BasicAuth{Username: "ada", PasswordEnv: "UNSET_VARIABLE"})
			require.ErrorContains(t, err, "UNSET_VARIABLE")

			page, err := resolve(basicAuth)
			require.NoError(t, err)
			require.True(t, page.LoggedIn)

			net.Pool = net.WithoutCredentials()
			_, err = listRevisions(t, net.getClient(t, fake, contact))
			require.ErrorIs(t, err, mediawiki.ErrPrivate)
		})
	}
}

func TestBasicAuth_IsSuggestedIfOnlyWikiPathsRequireIt(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		fake := net.addWiki(wikiOrigin, wikitest.Options{ScriptPath: "/mw", ArticlePath: "/mw/view/$1"}, finchPage)
		fake.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
			return strings.HasPrefix(r.URL.Path, "/mw/") && wikitest.RequireBasicAuth("ada", "secret")(out, r)
		})
		_, err := net.resolve(t, fake.PageURL("Finch"), true)
		require.ErrorContains(t, err, "add basicAuth")
	})
}

func TestBasicAuth_IsNotSentToRedirectOrigin(t *testing.T) {
	t.Parallel()
	for _, origin := range []string{"http://wiki.example.org", "https://wiki.example.org:8443", "https://sub.wiki.example.org"} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			net.configureWikis(config.Wiki{URL: wikiOrigin, BasicAuth: basicAuth})
			net.addWiki(wikiOrigin, wikitest.Options{}).Intercept(newRedirectInterceptor(origin))
			other := net.addWiki(origin, wikitest.Options{}, finchPage)
			other.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				assert.Empty(t, r.Header.Get("Authorization"), origin)
				return false
			})
			_, _ = net.resolve(t, wikiOrigin+"/wiki/Finch", true) // The test checks only the request headers.
			require.NotZero(t, other.TakeStats().Requests)
		})
	}
}
