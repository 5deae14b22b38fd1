package cite_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
)

// publisherURLs pairs the prefix of a publisher's URL with a DOI that has that publisher's structure.
var publisherURLs = [][2]string{
	{"http://onlinelibrary.wiley.com/doi/", "10.1002/ajpa.20001"},
	{"https://agupubs.onlinelibrary.wiley.com/doi/abs/", "10.1029/1998je000619"},
	{"https://onlinelibrary-wiley-com.proxy.example.edu/doi/", "10.1111/j.1365-2958.2000.01838.x"},
	{
		"https://web.archive.org/web/2015/http://onlinelibrary.wiley.com/doi/",
		"10.1002/(sici)1099-050x(199823/24)37:3/4<197::aid-hrm2>3.0.co;2-w",
	},
	{"https://onlinelibrary.wiley.com/doi/", "10.1155/2014/123456"},
	{"https://londmathsoc.onlinelibrary.wiley.com/doi/", "10.1112/plms/s2-42.1.230"},
	{"https://www.medrxiv.org/content/", "10.1101/2021.06.10.21258608"},
	{"https://www.biorxiv.org/content/", "10.1101/123456"},
	{"https://academic.oup.com/g3journal/article/doi/", "10.1093/g3journal/jkab123"},
	{"https://www.oxforddnb.com/view/", "10.1093/ref:odnb/9780198614128.001.0001"},
	{"https://link.springer.com/article/", "10.1007/s13238-015-0153-5"},
	{"https://link.springer.com/article/", "10.1140/epjc/s10052-019-6904-3"},
	{"https://iopscience.iop.org/article/", "10.1088/0004-637x/700/1/l1"},
	{"https://iopscience.iop.org/article/", "10.3847/1538-3881/abcdef"},
	{"https://www.frontiersin.org/articles/", "10.3389/fpsyg.2013.00001"},
	{"https://journals.plos.org/plosone/article/", "10.1371/annotation/0a1b-2c3d"},
	{"https://pubs.acs.org/doi/suppl/", "10.1021/ja01234a001"},
	{"https://journals.aps.org/prl/abstract/", "10.1103/physrevlett.116.061102"},
}

func TestScan_CutsAnyPathAfterAPublishersDOI(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	segments := []string{"short", "figures", "2", "4237523", "suppl_file", "x_si_001.pdf", "-", "Some-Title", "fulltext.html"}
	for _, publisherURL := range publisherURLs {
		for segmentCount := range 40 {
			link := publisherURL[0] + publisherURL[1]
			for range segmentCount % 4 {
				link += "/" + segments[random.IntN(len(segments))]
			}
			require.Equal(t, "doi:"+publisherURL[1], scanToString("["+link+" title]"), link)
		}
	}
}

func TestScan_ReadsURLsByTheirHost(t *testing.T) {
	t.Parallel()
	const entrez = "https://www.ncbi.nlm.nih.gov/entrez/"
	requireScanResults(t, [][2]string{
		{"http://onlinelibrary.wiley.com/doi/10.1002/ajpa.20001/short;jsessionid=AB12.f01", "doi:10.1002/ajpa.20001"},
		{"https://dl.acm.org/doi/10.1145/3290605.3300233/fullHtml", "doi:10.1145/3290605.3300233"},
		{"https://journals.sagepub.com/doi/pdf/10.1177/0956797611417632+html", "doi:10.1177/0956797611417632"},
		{"https://www.medrxiv.org/content/10.1101/2021.06.10.21258608v1.full-text", "doi:10.1101/2021.06.10.21258608"},
		{"https://www.biorxiv.org/content/10.64898/2026.01.02.123456v2.supplementary-material", "doi:10.64898/2026.01.02.123456"},
		{"https://link.springer.com/content/pdf/10.1007%2FBF01234567.pdf/1", "doi:10.1007/bf01234567"},
		{entrez + "eutils/elink.fcgi?dbfrom=pubmed&retmode=ref&cmd=prlinks&id=16032283", "pmid:16032283"},
		{entrez + "eutils/efetch.fcgi?id=12&amp;db=pmc", "pmc:PMC12"},
		{entrez + "query.fcgi?list_uids=12&db=PubMed", "pmid:12"},
		{entrez + "eutils/elink.fcgi?dbfrom=gene&db=pubmed&id=12 " + entrez + "dispomim.cgi?id=12", ""},
	})
}

func TestScan_KeepsSlashesOfUnknownHostsAndRegistrants(t *testing.T) {
	t.Parallel()
	for _, link := range []string{
		"https://notwiley.com/doi/10.1002/a/b1",
		"https://doi.org/10.1002/a/b1",
		"https://onlinelibrary.wiley.com/doi/10.1051/0004-6361/201220797",
	} {
		require.Equal(t, "doi:"+link[strings.Index(link, "10."):], scanToString(link))
	}
}

func TestScanVersioned_ReportsOnlyTextsThatEarlierRulesReadDifferently(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]bool{
		"http://onlinelibrary.wiley.com/doi/10.1002/a1/short":                 true,
		"//www.ncbi.nlm.nih.gov/entrez/eutils/elink.fcgi?dbfrom=pubmed&id=1":  true,
		"http://onlinelibrary.wiley.com/doi/10.1002/a1/abstract |pmid=1":      false,
		"//www.ncbi.nlm.nih.gov/entrez/query.fcgi?db=pubmed&list_uids=1&a=b ": false,
	} {
		_, dependsOnVersion := cite.ScanVersioned([]byte(text))
		require.Equal(t, expected, dependsOnVersion, text)
	}
}
