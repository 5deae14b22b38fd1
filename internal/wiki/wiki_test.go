package wiki_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestDeriveID_NormalizesMainPageURLs(t *testing.T) {
	t.Parallel()
	for mainPageURL, expected := range map[string]wiki.ID{
		"https://en.wikipedia.org/wiki/Main_Page":              "en.wikipedia.org/wiki",
		"http://en.wikipedia.org/wiki/Main_Page":               "en.wikipedia.org/wiki",
		"https://ja.wikibooks.org/wiki/Wikibooks:Portal/Start": "ja.wikibooks.org/wiki",
		"HTTPS://Wiki.Example.org:443/Main_Page":               "wiki.example.org",
		"//example.org/a/index.php?title=Main_Page":            "example.org/a",
		"http://example.org:8080/b/index.php/Main/Page":        "example.org:8080/b",
		"https://cats.fandom.com/de/wiki/Hauptseite":           "cats.fandom.com/de/wiki",
	} {
		actual, err := wiki.DeriveID(mainPageURL)
		require.NoError(t, err)
		require.Equal(t, expected, actual, mainPageURL)
		key := wiki.PageKey{Wiki: actual, PageID: 12}
		require.Equal(t, key, wiki.ParsePageKey(key.String()))
	}
	for _, mainPageURL := range []string{"", "ftp://example.org/Main", "https://", "a b"} {
		_, err := wiki.DeriveID(mainPageURL)
		require.Error(t, err, mainPageURL)
	}
}

func TestIsWikimedia_MatchesOnlyWholeDomains(t *testing.T) {
	t.Parallel()
	require.True(t, wiki.IsWikimedia("commons.wikimedia.org"))
	require.True(t, wiki.IsWikimedia("wikisource.org"))
	require.False(t, wiki.IsWikimedia("notwikipedia.org"))
	require.False(t, wiki.IsWikimedia("en.wikipedia.org.example.org"))
}

func TestLicense_IsKnownByHostAndNormalized(t *testing.T) {
	t.Parallel()
	const shareAlike = "https://creativecommons.org/licenses/by-sa/4.0/"
	require.Equal(t, shareAlike, wiki.ID("de.wikipedia.org/wiki").GetKnownLicense())
	require.Equal(t, "https://creativecommons.org/licenses/by/4.0/", wiki.ID("en.wikinews.org/wiki").GetKnownLicense())
	require.Empty(t, wiki.ID("wiki.example.org").GetKnownLicense())
	for _, spelling := range []string{
		shareAlike + "deed.de", "//creativecommons.org/licenses/by-sa/4.0", "http://www.creativecommons.org/licenses/by-sa/4.0/",
	} {
		require.Equal(t, shareAlike, wiki.NormalizeLicenseURL(spelling))
	}
}

func TestNormalizeLineEnds_MatchesStringReplacement(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		text := make([]byte, random.IntN(10))
		for i := range text {
			text[i] = "a\r\n"[random.IntN(3)]
		}
		expected := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
		require.Equal(t, expected, string(wiki.NormalizeLineEnds(text)))
	}
}

func TestRepositoryName_TransliteratesTheTitle(t *testing.T) {
	t.Parallel()
	for title, expected := range map[string]string{
		"Finch":             "finch",
		"Talk:AC/DC (band)": "talk-ac-dc-band",
		"József Kürschák":   "jozsef-kurschak",
		"Вьюрковые":         "v-iurkovye",
		"鳥類":                "niao-lei",
		"???":               "page",
	} {
		page := wiki.Page{Title: title, Wiki: "zh-min-nan.wikipedia.org/wiki", PageID: 7}
		require.Equal(t, expected+"-zh_min_nan.wikipedia-7", page.RepositoryName())
	}
}

func TestRepositoryName_IsValidAndUnique(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	wikis := []wiki.ID{
		"nan.wikipedia.org/wiki", "zh-min-nan.wikipedia.org/wiki", "a.org", "a.org/w", "a.org/W", "a.org:81", "[::1]:80", "é.org",
		wiki.ID(strings.Repeat("long.", 40) + "org"), wiki.ID(strings.Repeat("long.", 40) + "net"),
	}
	fragments := []string{"a", "A", "-", "1", "zh-min", ".git", ".wiki", "..", "鳥", "🐦", " ", strings.Repeat("long ", 30)}
	keysByName := map[string]wiki.PageKey{}
	for range 20_000 {
		var title strings.Builder
		for range random.IntN(4) {
			title.WriteString(fragments[random.IntN(len(fragments))])
		}
		key := wiki.PageKey{Wiki: wikis[random.IntN(len(wikis))], PageID: []int64{1, 11, 1<<63 - 1}[random.IntN(3)]}
		name := wiki.Page{PageKey: key, Title: title.String()}.RepositoryName()
		require.Regexp(t, `^[a-z0-9][a-z0-9._-]{0,98}[0-9]$`, name)
		if existingKey, exists := keysByName[name]; exists {
			require.Equal(t, existingKey, key, name)
		}
		keysByName[name] = key
	}
}
