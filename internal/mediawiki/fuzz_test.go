package mediawiki_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
)

// FuzzParseAddress checks that PageURL.Host, which the service checks against its allowlist, is the host that a request
// would go to.
func FuzzParseAddress(f *testing.F) {
	f.Add("<https://en.m.wikipedia.org/wiki/100%_a b?oldid=1#c>")
	f.Add("[::1]:8080/w/index.php?title=A%2Fb&curid=2")
	f.Fuzz(func(t *testing.T, rawURL string) {
		pageURL, err := mediawiki.ParsePageURL(rawURL)
		if err != nil {
			return
		}
		reparsed, err := url.Parse((&url.URL{Scheme: "https", Host: pageURL.Host(), Path: "/api.php"}).String())
		require.NoError(t, err)
		require.Equal(t, pageURL.Host(), reparsed.Host)
		require.NotEmpty(t, reparsed.Hostname())
		for id := range pageURL.ListCandidatePages() {
			require.Equal(t, pageURL.Host(), id.Host())
		}
	})
}
