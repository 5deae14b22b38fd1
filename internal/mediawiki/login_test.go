package mediawiki_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func TestLogin_BotPasswordGrantsAccessToPrivateWiki(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		fake := net.addWiki(wikiOrigin, wikitest.Options{Password: "right"}, finchPage)
		_, err := net.resolve(t, fake.PageURL("Finch"), true)
		require.ErrorContains(t, err, "is a private wiki: add a bot password")

		net.configureWikis(config.Wiki{URL: wikiOrigin, Username: "Bot", Password: "wrong"})
		for range 3 {
			_, err = net.resolve(t, fake.PageURL("Finch"), true)
			require.ErrorContains(t, err, "rejects the login of Bot")
		}
		require.Equal(t, 1, fake.TakeStats().Logins, "more attempts would lock the account")

		net.configureWikis(config.Wiki{URL: wikiOrigin, Username: "Bot", Password: "right"})
		page, err := net.resolve(t, fake.PageURL("Finch"), true)
		require.NoError(t, err)
		require.True(t, page.LoggedIn)
		fake.ExpireSessions()
		sendConcurrentRequests(t, 5, net.getClient(t, fake, contact))
		require.Equal(t, 2, fake.TakeStats().Logins)
	})
}

func TestLogin_TokenIsSentOnlyToItsOrigin(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		net.configureWikis(config.Wiki{URL: wikiOrigin, Token: "token"})
		configured := net.addWiki(wikiOrigin, wikitest.Options{Token: "token"}, finchPage)
		for _, origin := range []string{"http://wiki.example.org", "https://wiki.example.org:8443", "https://sub.wiki.example.org"} {
			other := net.addWiki(origin, wikitest.Options{}, finchPage)
			other.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
				assert.Empty(t, r.Header.Get("Authorization"), origin)
				return false
			})
			sendConcurrentRequests(t, 1, net.getClient(t, other, contact))
		}
		sendConcurrentRequests(t, 1, net.getClient(t, configured, contact))

		configured.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
			http.Redirect(out, r, "https://sub.wiki.example.org"+r.URL.RequestURI(), http.StatusTemporaryRedirect)
			return true
		})
		_, err := listRevisions(t, net.getClient(t, configured, contact))
		require.ErrorContains(t, err, "307")
	})
}
