package mediawiki_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func TestResolve_AcceptsCommonURLForms(t *testing.T) {
	t.Parallel()
	titles := []string{
		"Finch", "Armies of Exigo", "József Kürschák", "鳥類", "AC/DC", "Who?", "Who", "100% Love", "C++", "A+B", "Q&A", "Devel/TODO",
	}
	var pages []wikitest.Page
	for i, title := range titles {
		pages = append(pages, wikitest.NewPage(int64(i+1), title, "a", "b"))
	}
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		net.addWiki("https://en.wikipedia.org", wikitest.Options{}, pages...)
		for rawURL, title := range map[string]string{
			"https://en.wikipedia.org/wiki/Finch":                                    "Finch",
			"  http://EN.wikipedia.org/wiki/finch#Range\n":                           "Finch",
			"en.m.wikipedia.org/wiki/Finch?useskin=vector":                           "Finch",
			"//en.wikipedia.org/zh-hant/Finch":                                       "Finch",
			"en.wikipedia.org/w/index.php?title=Finch&action=history":                "Finch",
			"en.wikipedia.org/w/index.php/Finch":                                     "Finch",
			"en.wikipedia.org/?curid=1":                                              "Finch",
			"en.wikipedia.org/wiki/?curid=1":                                         "Finch",
			"en.wikipedia.org/w/index.php?title=Old_title&oldid=1000001":             "Finch",
			"en.wikipedia.org/w/index.php?diff=1000001&oldid=2000000":                "Finch",
			"en.wikipedia.org/w/index.php?diff=prev&oldid=1000001":                   "Finch",
			"en.wikipedia.org/wiki/Special:Diff/1000000/1000001":                     "Finch",
			"en.wikipedia.org/wiki/Special:PermanentLink/1000000":                    "Finch",
			"en.wikipedia.org/wiki/Special:History/Finch":                            "Finch",
			"<https://en.wikipedia.org/wiki/Special:Redirect/page/1>":                "Finch",
			"en.wikipedia.org/wiki/Armies of Exigo":                                  "Armies of Exigo",
			"en.wikipedia.org/w/index.php?title=Armies+of%20Exigo":                   "Armies of Exigo",
			"en.wikipedia.org/wiki/József_Kürschák":                                  "József Kürschák",
			"en.wikipedia.org/wiki/J%C3%B3zsef_K%C3%BCrsch%C3%A1k":                   "József Kürschák",
			"en.wikipedia.org/wiki/鳥類":                                               "鳥類",
			"en.wikipedia.org/wiki/AC/DC":                                            "AC/DC",
			"en.wikipedia.org/wiki/AC%2FDC":                                          "AC/DC",
			"en.wikipedia.org/wiki/Who%3F":                                           "Who?",
			"en.wikipedia.org/wiki/Who?":                                             "Who?",
			"en.wikipedia.org/wiki/Finch?":                                           "Finch",
			"en.wikipedia.org/wiki/100%_Love":                                        "100% Love",
			"en.wikipedia.org/wiki/100%25_Love":                                      "100% Love",
			"en.wikipedia.org/wiki/C++":                                              "C++",
			"en.wikipedia.org/w/index.php?title=C++":                                 "C++",
			"en.wikipedia.org/w/index.php?title=A+B":                                 "A+B",
			"en.wikipedia.org/wiki/Q&A":                                              "Q&A",
			"en.wikipedia.org/w/index.php?title=Devel%2FTODO&action=edit&section=12": "Devel/TODO",
		} {
			page, err := net.resolve(t, rawURL, true)
			require.NoError(t, err, rawURL)
			require.Equal(t, title, page.Title, rawURL)
			require.EqualValues(t, "en.wikipedia.org/wiki", page.Wiki)
			require.Equal(t, wikitest.License, page.License)
		}
	})
}

func TestPageURL_RoundTripsEscapedTitles(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	letters := []rune(`aZ09 /?%+&=:;.,'"\*@é鳥🐦`)
	for range 3000 {
		runes := []rune{'T'}
		for range random.IntN(8) {
			runes = append(runes, letters[random.IntN(len(letters))])
		}
		title := string(runes)
		queryTitle := strings.ReplaceAll(url.QueryEscape(title), "+", "%20")
		for _, rawURL := range []string{"a.org/wiki/" + url.PathEscape(title), "a.org/w/index.php?title=" + queryTitle} {
			pageURL, err := mediawiki.ParsePageURL(rawURL)
			require.NoError(t, err)
			pageRef, _ := pageURL.ParsePageRef("/w/index.php/", "/wiki/")
			require.Equal(t, []string{title}, pageRef.Titles, rawURL)
		}
	}
}

func TestResolve_FollowsPageRedirects(t *testing.T) {
	t.Parallel()
	redirect := wikitest.NewPage(2, "Finches", "#REDIRECT [[Finch]]")
	redirect.Redirect = "Finch"
	broken := wikitest.NewPage(3, "Broken", "#REDIRECT [[Gone]]")
	broken.Redirect = "Gone"
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		net.addWiki(wikiOrigin, wikitest.Options{}, finchPage, redirect, broken)
		for _, rawURL := range []string{"/wiki/Finches", "/?curid=2", "/w/index.php?oldid=2000000"} {
			page, err := net.resolve(t, wikiOrigin+rawURL, true)
			require.NoError(t, err)
			require.Equal(t, []string{"Finch", "Finches"}, []string{page.Title, page.RedirectedFrom})
		}
		for rawURL, followRedirect := range map[string]bool{"/wiki/Finches": false, "/w/index.php?title=Finches&redirect=no": true} {
			page, err := net.resolve(t, wikiOrigin+rawURL, followRedirect)
			require.NoError(t, err)
			require.Equal(t, "Finches", page.Title)
		}
		_, err := net.resolve(t, wikiOrigin+"/wiki/Broken", true)
		require.ErrorContains(t, err, "has no valid target")
	})
}

func TestResolve_DiscoversAPIInAnyURLLayout(t *testing.T) {
	t.Parallel()
	for _, opts := range []wikitest.Options{
		{ScriptPath: "", ArticlePath: "/index.php/$1"},
		{ScriptPath: "", ArticlePath: "/title/$1"},
		{ScriptPath: "/mediawiki", ArticlePath: "/$1"},
		{ScriptPath: "/mw", ArticlePath: "/mw/index.php?title=$1"},
		{ScriptPath: "/de", ArticlePath: "/de/wiki/$1"},
	} {
		runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
			fake := net.addWiki(wikiOrigin, opts, wikitest.NewPage(1, "Devel/TODO", "a"))
			page, err := net.resolve(t, fake.PageURL("Devel/TODO"), true)
			require.NoError(t, err, opts)
			require.Equal(t, fake.API(), page.API)
			require.Equal(t, fake.GetSyncTarget(1).PageKey, page.PageKey)
		})
	}
}

func TestResolve_ExplainsInvalidURLs(t *testing.T) {
	t.Parallel()
	runWithFakeNetwork(t, func(t *testing.T, net *fakeNetwork) {
		net.addWiki(wikiOrigin, wikitest.Options{}, finchPage)
		net.addWiki("https://shop.example.org", wikitest.Options{}).Intercept(func(out http.ResponseWriter, _ *http.Request) bool {
			fmt.Fprint(out, "<html>Welcome</html>")
			return true
		})
		for rawURL, expected := range map[string]string{
			wikiOrigin + "/wiki/Dodo":                    `has no page "Dodo"`,
			wikiOrigin + "/?curid=9":                     "has no page 9",
			wikiOrigin + "/w/index.php?oldid=9":          "has no revision 9",
			wikiOrigin + "/wiki/Special:Random":          "is a special page",
			wikiOrigin + "/wiki/Finch|Dodo":              "is not a valid title",
			wikiOrigin + "/wiki/Caf%E9":                  "is not a valid title",
			wikiOrigin:                                   "refers to no page",
			"https://shop.example.org/wiki/Finch":        "is not a MediaWiki site",
			"https://me:secret@wiki.example.org/Finch":   "contains credentials",
			"ftp://wiki.example.org/wiki/Finch":          "not an HTTP or HTTPS URL",
			wikiOrigin + "/" + strings.Repeat("a", 5000): "too long",
		} {
			_, err := net.resolve(t, rawURL, true)
			require.ErrorContains(t, err, expected, rawURL)
		}
	})
}
