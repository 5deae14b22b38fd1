package mediawiki_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// sendConcurrentRequests makes each client send requestCount requests concurrently, and returns the elapsed time on the
// synctest clock.
func sendConcurrentRequests(t *testing.T, requestCount int, clients ...*mediawiki.Client) time.Duration {
	start := time.Now()
	var requests sync.WaitGroup
	for i := range requestCount * len(clients) {
		requests.Go(func() {
			_, err := clients[i%len(clients)].HasPage(t.Context(), 1)
			assert.NoError(t, err)
		})
	}
	requests.Wait()
	return time.Since(start)
}

func TestPolicy_WikimediaHostsShareOneRateLimit(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		contact  string
		delay    time.Duration
		expected time.Duration // There are 11 intervals between 12 requests.
	}{
		"200 per minute with a contact":         {contact, 0, 11 * 300 * time.Millisecond},
		"10 per minute without a contact":       {"", 0, 11 * 6 * time.Second},
		"10 per minute with an example contact": {"me@example.org", 0, 11 * 6 * time.Second},
		"concurrency of one":                    {contact, time.Second, 12 * time.Second},
		"delay after a slow response":           {contact, 2 * time.Second, 12*2*time.Second + 11*5*time.Second},
	} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			english := net.addWiki("https://en.wikipedia.org", wikitest.Options{Delay: tc.delay}, finchPage)
			commons := net.addWiki("https://commons.wikimedia.org", wikitest.Options{Delay: tc.delay}, finchPage)
			elapsed := sendConcurrentRequests(t, 6, net.getClient(t, english, tc.contact), net.getClient(t, commons, tc.contact))
			require.Equal(t, tc.expected, elapsed, name)
		})
	}
}

func TestPolicy_LimitsConcurrency(t *testing.T) {
	t.Parallel()
	for expected, settings := range map[int]config.Wiki{
		2: {URL: wikiOrigin},
		5: {URL: wikiOrigin, Concurrency: 5},
		3: {URL: "https://en.wikipedia.org", Token: "token"},
	} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			net.configureWikis(settings)
			fake := net.addWiki(settings.URL, wikitest.Options{Delay: time.Second, Token: string(settings.Token)}, finchPage)
			sendConcurrentRequests(t, 10, net.getClient(t, fake, contact), net.getClient(t, fake, "another "+contact))
			require.Equal(t, expected, fake.TakeStats().MaxInFlight)
		})
	}
}

func TestClient_SendsUserAgentGzipAndMaxLag(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		fake := net.addWiki(wikiOrigin, wikitest.Options{}, finchPage)
		fake.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			assert.Equal(t, "gzip", r.Header.Get("Accept-Encoding"))
			assert.Equal(t, "5", r.FormValue("maxlag"))
			return false
		})
		sendConcurrentRequests(t, 1, net.getClient(t, fake, contact))
		require.Equal(t, "wikiflow/1.0 ("+contact+") Go-http-client", fake.TakeStats().UserAgent)
	})
}

func TestClient_WaitsBeforeRetry(t *testing.T) {
	t.Parallel()
	for expected, reject := range map[time.Duration]func(http.ResponseWriter){
		30 * time.Second: func(out http.ResponseWriter) {
			out.Header().Set("Retry-After", "30")
			http.Error(out, "<html>Too many requests</html>", http.StatusTooManyRequests)
		},
		7 * time.Second: func(out http.ResponseWriter) {
			out.Header().Set("Retry-After", "7")
			wikitest.Reject(out, "maxlag")
		},
		time.Minute: func(out http.ResponseWriter) {
			out.Header().Set("Retry-After", time.Now().Add(time.Minute).UTC().Format(http.TimeFormat))
			out.WriteHeader(http.StatusServiceUnavailable)
		},
		5 * time.Second:        func(out http.ResponseWriter) { wikitest.Reject(out, "ratelimited") },
		250 * time.Millisecond: func(out http.ResponseWriter) { fmt.Fprint(out, `{"query":{"pages":[{"pageid":1,"revisions":[{"rev`) },
	} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			fake := net.addWiki(wikiOrigin, wikitest.Options{}, finchPage)
			fake.Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
				fake.Intercept(nil)
				reject(out)
				return true
			})
			require.Equal(t, expected, sendConcurrentRequests(t, 1, net.getClient(t, fake, contact)))
		})
	}
}

func TestClient_ClassifiesHTTPErrors(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		fake := net.addWiki(wikiOrigin, wikitest.Options{}, finchPage)
		for status, expectTransient := range map[int]bool{
			http.StatusBadGateway: true, http.StatusTooManyRequests: true, http.StatusForbidden: false,
		} {
			fake.Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
				out.WriteHeader(status)
				return true
			})
			_, err := listRevisions(t, net.getClient(t, fake, contact))
			require.ErrorContains(t, err, http.StatusText(status))
			require.Equal(t, expectTransient, mediawiki.IsUnavailable(err), err)
			transient, isTransient := retry.AsTransient(err)
			require.Equal(t, expectTransient, isTransient, err)
			require.Equal(t, status == http.StatusTooManyRequests, transient.RetryAfter > 0, err)
		}
	})
}
