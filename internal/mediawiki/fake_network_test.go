package mediawiki_test

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

const (
	wikiOrigin = "https://wiki.example.org"
	contact    = "ops@finch-lovers.org"
)

var finchPage = wikitest.NewPage(1, "Finch", "a", "b", "c")

// fakeNetwork routes the requests of its Pool to fake wikis by origin, in memory. No request leaves the process.
type fakeNetwork struct {
	*mediawiki.Pool
	coordinator *coordination.Coordinator
	wikis       map[string]*wikitest.Wiki
}

// runWithFakeNetwork runs test with a new fakeNetwork under synctest, whose clock advances whenever all goroutines are
// blocked.
func runWithFakeNetwork(t *testing.T, test func(*testing.T, *fakeNetwork)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		coordinator := storetest.Open(t).Coordinator
		n := &fakeNetwork{coordinator: coordinator, wikis: map[string]*wikitest.Wiki{}}
		n.configureWikis()
		test(t, n)
		time.Sleep(time.Hour) // ListRevisions can return while a request is still in flight.
	})
}

func (n *fakeNetwork) configureWikis(wikis ...config.Wiki) {
	n.Pool = mediawiki.NewPool(mediawiki.Options{Wikis: wikis, Limiter: n.coordinator, Version: "1.0", Transport: n})
}

func (n *fakeNetwork) addWiki(origin string, opts wikitest.Options, pages ...wikitest.Page) *wikitest.Wiki {
	n.wikis[origin] = wikitest.New(origin, opts, pages...)
	return n.wikis[origin]
}

func (n *fakeNetwork) RoundTrip(r *http.Request) (*http.Response, error) {
	if fake, ok := n.wikis[r.URL.Scheme+"://"+r.URL.Host]; ok {
		return fake.RoundTrip(r)
	}
	return nil, &net.DNSError{Name: r.URL.Host, IsNotFound: true}
}

func (n *fakeNetwork) resolve(t *testing.T, rawURL string, followRedirect bool) (mediawiki.ResolvedPage, error) {
	pageURL, err := mediawiki.ParsePageURL(rawURL)
	if err != nil {
		return mediawiki.ResolvedPage{}, err
	}
	return n.Resolve(t.Context(), pageURL, contact, followRedirect)
}

func (n *fakeNetwork) getClient(t *testing.T, fake *wikitest.Wiki, contact string) *mediawiki.Client {
	t.Helper()
	client, err := n.GetClient(fake.API(), contact)
	require.NoError(t, err)
	return client
}

func listRevisions(t *testing.T, client *mediawiki.Client) (mediawiki.RevisionList, error) {
	return client.ListRevisions(t.Context(), 1, func(int) {})
}
