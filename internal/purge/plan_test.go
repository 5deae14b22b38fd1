package purge_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/purge"
)

func newPlanner(t *testing.T, entries string) purge.Planner {
	settings, err := config.Parse("purge:\n  entries:\n" + entries)
	require.NoError(t, err)
	return purge.NewPlanner(settings.Purge.Entries)
}

func TestPlan_MatchesTimburrsExamples(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, `
  - {host: w.example, variants: [zh, zh-hans, zh-hant], uris: ["http://c#url##variants#", "http://c#url##variants#mobile"]}
  - {host: m.example, uris: ["http://c#url#", "http://c/webp-cache#url#"]}
  - {host: m.example, uris: }`)
	mobile := func(paths ...string) []string {
		for _, path := range paths {
			paths = append(paths, path+"mobile")
		}
		return paths
	}
	suffixes := func(r string) []string { return []string{r, r + "zh", r + "zh-hans", r + "zh-hant"} }
	page := func(title string) []string {
		return mobile(append(suffixes("/wiki/"+title), "/zh/"+title, "/zh-hans/"+title, "/zh-hant/"+title)...)
	}
	image := func(path string) []string { return []string{path, "/webp-cache" + path} }
	for uri, expected := range map[string][]string{
		"https://w.example/wiki/Eevee":                            page("Eevee"),
		"https://w.example/index.php?title=Eevee&action=history":  mobile(suffixes("/index.php?title=Eevee&action=history")...),
		"https://w.example/zh-hans/Eevee":                         mobile("/zh-hans/Eevee"),
		"https://w.example/index.php?title=Eevee&zh":              mobile("/index.php?title=Eevee&zh"),
		"https://w.example/index.php?title=Eevee&variant=zh-hans": mobile(suffixes("/index.php?title=Eevee&variant=zh-hans")...),
		"https://w.example/wiki/Help/wiki/X":                      page("Help/wiki/X"), // timburr produces /zh/Help/zh/X.
		"//m.example/wiki/a/ab/%E4%BC%8A.png":                     image("/wiki/a/ab/%E4%BC%8A.png"),
		"https://m.example/伊 x.png":                               image("/%E4%BC%8A%20x.png"),
		"https://m.example/A_(b),c:d!*.png#frag":                  image("/A_(b),c:d!*.png"),
		"https://m.example":                                       image("/"),
		"https://m.example:443/a.png":                             nil,
		"https://M.example/a.png":                                 nil,
		"/images/a.png":                                           nil,
		"https://m.example/100%.png":                              nil,
	} {
		requests, err := p.Plan(uri, time.Now())
		require.Equal(t, strings.Contains(uri, "100%"), err != nil)
		var actual []string
		for _, r := range requests {
			actual = append(actual, strings.TrimPrefix(r.URL, "http://c"))
		}
		require.Equal(t, slices.Sorted(slices.Values(expected)), slices.Sorted(slices.Values(actual)), uri)
	}
}

func TestPlan_AppliesMethodHeadersAndPathMatch(t *testing.T) {
	t.Parallel()
	p := newPlanner(t, `
  - {host: w.example, layer: 1, method: CloudFlare, uris: ["https://w.example#url#"], headers: {a: b}}
  - {host: w.example, pathMatch: ^/wiki/伊, method: PURGE, uris: ["http://c:81#url#"], headers: {HOST: w.example, x-purge: "#date# #url#"}}
  - {host: w.example, uris: ["http://c:81#url#"]}`)
	describe := func(uri string) (lines []string) {
		requests, err := p.Plan(uri, time.Unix(0, 0).UTC())
		require.NoError(t, err)
		for _, r := range requests {
			lines = append(lines, strings.TrimSpace(strings.Join([]string{r.Target, r.Method, r.Header.Get("Host"), r.Header.Get("X-Purge"), r.Header.Get("A")}, " ")))
		}
		return lines
	}
	require.Equal(t, []string{"purge-c-81 PURGE w.example 1970-01-01T00:00:00Z //w.example/wiki/%E4%BC%8A##date#", "purge-cloudflare-layer1 cloudflare"},
		describe("//w.example/wiki/%E4%BC%8A##date#"))
	require.Equal(t, "purge-c-81 GET", describe("//w.example/wiki/B")[0])
}
