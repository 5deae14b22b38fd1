package mediawiki_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func newRedirectInterceptor(origin string) wikitest.Interceptor {
	return func(out http.ResponseWriter, r *http.Request) bool {
		http.Redirect(out, r, origin+r.URL.RequestURI(), http.StatusMovedPermanently)
		return true
	}
}

func (n *fakeNetwork) restrictHosts() {
	n.Pool = mediawiki.NewPool(mediawiki.Options{Limiter: n.coordinator, Transport: n, RestrictHosts: true})
}

func TestResolve_FindsTheWikiOfAWikimediaAlias(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		net.restrictHosts()
		alias := net.addWiki("https://nb.wikipedia.org", wikitest.Options{})
		alias.Intercept(newRedirectInterceptor("https://no.wikipedia.org"))
		for host, expectedHost := range map[string]string{
			"wikidata.org": "www.wikidata.org", "m.wikidata.org": "www.wikidata.org", "mediawiki.org": "www.mediawiki.org",
			"www.wikisource.org": "wikisource.org", "m.wikisource.org": "wikisource.org",
			"nb.wikipedia.org": "no.wikipedia.org", "nb.m.wikipedia.org": "no.wikipedia.org",
		} {
			fake := net.addWiki("https://"+expectedHost, wikitest.Options{}, finchPage)
			page, err := net.resolve(t, host+"/wiki/Finch", true)
			require.NoError(t, err, host)
			require.Equal(t, fake.API(), page.API)
			require.Equal(t, fake.GetSyncTarget(1).PageKey, page.PageKey)
		}
		require.Equal(t, 1, alias.TakeStats().Requests, "the redirect is cached")
	})
}

func TestResolve_DoesNotFollowAnAliasOutOfWikimedia(t *testing.T) {
	t.Parallel()
	for _, origin := range []string{
		wikiOrigin, "http://no.wikipedia.org", "https://no.wikipedia.org:8443", "https://no.wikipedia.org.example.org",
	} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			net.restrictHosts()
			net.addWiki("https://nb.wikipedia.org", wikitest.Options{}).Intercept(newRedirectInterceptor(origin))
			other := net.addWiki(origin, wikitest.Options{}, finchPage)
			_, err := net.resolve(t, "nb.wikipedia.org/wiki/Finch", true)
			require.ErrorContains(t, err, "which redirects to "+origin)
			require.Zero(t, other.TakeStats().Requests)
		})
	}
}

func TestResolve_StopsAtARedirectLoop(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		net.addWiki("https://nb.wikipedia.org", wikitest.Options{}).Intercept(newRedirectInterceptor("https://nb.wikipedia.org"))
		_, err := net.resolve(t, "nb.wikipedia.org/wiki/Finch", true)
		require.ErrorContains(t, err, "which redirects to")
	})
}

func TestClient_DatabaseLagDelaysOnlyItsOwnHost(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		lagged := net.addWiki("https://commons.wikimedia.org", wikitest.Options{}, finchPage)
		healthy := net.addWiki("https://en.wikipedia.org", wikitest.Options{}, finchPage)
		lagEnd := time.Now().Add(12 * time.Second)
		lagged.Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
			isLagged := time.Now().Before(lagEnd)
			if isLagged {
				wikitest.RejectForLag(out, "db")
			}
			return isLagged
		})
		laggedClient := net.getClient(t, lagged, contact)
		var laggedRequests sync.WaitGroup
		laggedRequests.Go(func() { sendConcurrentRequests(t, 4, laggedClient) })
		time.Sleep(time.Second)
		require.Equal(t, 9*300*time.Millisecond, sendConcurrentRequests(t, 10, net.getClient(t, healthy, contact)))
		laggedRequests.Wait()
		require.Equal(t, 3+4, lagged.TakeStats().Requests, "one rejected request for each Retry-After period")
	})
}

func TestClient_RateLimitDelaysAllWikimediaHosts(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		limited := net.addWiki("https://commons.wikimedia.org", wikitest.Options{}, finchPage)
		other := net.addWiki("https://en.wikipedia.org", wikitest.Options{}, finchPage)
		limited.Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
			limited.Intercept(nil)
			out.Header().Set("Retry-After", "30")
			out.WriteHeader(http.StatusTooManyRequests)
			return true
		})
		limitedClient := net.getClient(t, limited, contact)
		go sendConcurrentRequests(t, 1, limitedClient)
		time.Sleep(time.Second)
		require.GreaterOrEqual(t, sendConcurrentRequests(t, 1, net.getClient(t, other, contact)), 29*time.Second)
	})
}

func TestClient_IgnoresQueryServiceLag(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		wikidata := net.addWiki("https://www.wikidata.org", wikitest.Options{}, finchPage)
		wikidata.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
			hasMaxLag := r.FormValue("maxlag") != ""
			if hasMaxLag {
				wikitest.RejectForLag(out, "wikibase-queryservice")
			}
			return hasMaxLag
		})
		client := net.getClient(t, wikidata, contact)
		require.Equal(t, 300*time.Millisecond, sendConcurrentRequests(t, 1, client))
		sendConcurrentRequests(t, 5, client)
		require.Equal(t, 2+5, wikidata.TakeStats().Requests)

		time.Sleep(2 * time.Minute)
		sendConcurrentRequests(t, 1, client)
		require.Equal(t, 2, wikidata.TakeStats().Requests, "maxlag is sent again")
	})
}
