package mediawiki_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// addPaddedWiki adds a wiki that prints prefix and suffix around each response.
func addPaddedWiki(net *fakeNetwork, prefix, suffix string) *wikitest.Wiki {
	backend := wikitest.New(wikiOrigin, wikitest.Options{}, finchPage)
	padded := net.addWiki(wikiOrigin, wikitest.Options{})
	padded.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		recorder := httptest.NewRecorder()
		backend.ServeHTTP(recorder, r)
		fmt.Fprint(out, prefix, recorder.Body, suffix)
		return true
	})
	return padded
}

func TestClient_IgnoresByteOrderMarksAroundJSON(t *testing.T) {
	t.Parallel()
	for _, padding := range [][2]string{{"\ufeff", ""}, {"", "\ufeff"}, {"\ufeff\r\n\ufeff", "\n\ufeff\ufeff\r\n"}} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			page, err := net.resolve(t, addPaddedWiki(net, padding[0], padding[1]).PageURL("Finch"), true)
			require.NoError(t, err, "%q", padding)
			require.Equal(t, "Finch", page.Title)
		})
	}
}

func TestClient_QuotesPHPOutput(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ prefix, suffix, expected string }{
		{
			prefix:   "<br />\n<b>Notice</b>:  Undefined index: &#039;a&#039; in <b>/w/x.php</b> on line <b>7</b><br />\n",
			expected: `"Notice: Undefined index: 'a' in /w/x.php on line 7"`,
		},
		{
			prefix:   "\nDeprecated: f() in {closure} on line 9\n\nWarning: Cannot modify header on line 1\n",
			expected: `"Deprecated: f() in {closure} on line 9"`,
		},
		{prefix: "debug: 1\n", expected: `"debug: 1"`},
		{suffix: "<p>Served in 0.1 sec</p>", expected: `"Served in 0.1 sec"`},
	} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			padded := addPaddedWiki(net, tc.prefix, tc.suffix)
			_, err := net.resolve(t, padded.PageURL("Finch"), true)
			require.ErrorContains(t, err, tc.expected)
			require.False(t, mediawiki.IsUnavailable(err), "discovery must fail without retries")

			_, err = listRevisions(t, net.getClient(t, padded, contact))
			require.ErrorContains(t, err, tc.expected)
			require.True(t, mediawiki.IsUnavailable(err), "a running sync must be retried until the wiki is fixed")
		})
	}
}

func TestClient_ToleratesInvalidUnicodeAndDuplicateNames(t *testing.T) {
	t.Parallel()
	for encoded, expected := range map[string]string{
		"\"a\xff\xe2\x82b\\n\"":                     "a\ufffd\ufffd\ufffdb\n",
		`"\ud800a\udc00 \ud800\u0041 \ud83d\udc26"`: "\ufffda\ufffd \ufffdA 🐦",
		`"first","content":"last","user":"last"`:    "last",
		`""`:                                        "",
	} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			fake := net.addWiki(wikiOrigin, wikitest.Options{})
			fake.Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
				fmt.Fprintf(out, `{"query":{"pages":[{"pageid":1,"revisions":[{"revid":1,"user":%s,"content":%[1]s}]}]}}`, encoded)
				return true
			})
			var actual mediawiki.PageRevision
			err := net.getClient(t, fake, contact).FetchPageRevisions(t.Context(), []int64{1}, func(revision mediawiki.PageRevision) {
				actual = revision
			})
			require.NoError(t, err, encoded)
			require.Equal(t, expected, actual.User)
			require.Equal(t, []byte(expected), actual.Slots[0].Text)
		})
	}
}

func TestResolve_IgnoresJSONEmbeddedInHTML(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		net.addWiki(wikiOrigin, wikitest.Options{}).Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
			fmt.Fprint(out, `<html>Warning: sale<script>{"price":1}</script></html>`)
			return true
		})
		_, err := net.resolve(t, wikiOrigin+"/wiki/Finch", true)
		require.ErrorContains(t, err, "is not a MediaWiki site")
	})
}
