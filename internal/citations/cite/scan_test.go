package cite_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
)

func scanToString(wikitext string) string {
	var found []string
	for _, c := range cite.Scan([]byte(wikitext)) {
		found = append(found, c.String())
	}
	return strings.Join(found, " ")
}

// requireScanResults checks cases, each of which is a wikitext and its expected identifiers.
func requireScanResults(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		require.Equal(t, c[1], scanToString(c[0]), c[0])
	}
}

const (
	abc  = "doi:10.1038/abc"
	sici = "10.1002/(SICI)1096-8644(199601)99:1<135::AID-AJPA8>3.0.CO;2-#"
	book = "isbn:9780130540911"
)

func TestScan_CasesThatMwcitesMisreads(t *testing.T) {
	t.Parallel()
	requireScanResults(t, [][2]string{
		{"10.1038/abc starts the text", abc},
		{"doi.org/10.1038%2Fabc", abc},
		{"x 10.1000.10/abc", "doi:10.1000.10/abc"},
		{"(see 10.1038/abc)", abc},
		{"x 10.1038/abc;", abc},
		{"''10.1038/abc''", abc},
		{"x 10.1038/abc<br/>y", abc},
		{"<small>10.1038/abc</small>", abc},
		{"x 10.1038/abc</nowiki>", abc},
		{"見10.1038/abc。次", abc},
		{"{{cite|doi=((10.1038/abc.))}}", abc + "."},
		{"{{cite|doi=" + sici + "}}", "doi:" + strings.ToLower(sici)},
		{"https://doi.org/10.1130/2013.2502%2804%29", "doi:10.1130/2013.2502(04)"},
		{"x 10.1002/a&lt;1::b&gt;2", "doi:10.1002/a<1::b>2"},
		{"http://x.example/doi/10.1038/abc/abstract", abc},
		{"http://x.example/file?id=10.1038/abc&type=printable", abc},
		{"<!-- 10.1038/abc -->", ""},
		{"x 110.1234/foo", ""},
		{"http://x.example/25.10.2015/2137303/a", ""},
		{"x 10.1234/ y", ""},
		{"{{cite arXiv|eprint=1501.00001v2}}", "arxiv:1501.00001"},
		{"{{arXiv|0704.0001}} {{arxiv|hep-th|9901001}}", "arxiv:0704.0001 arxiv:hep-th/9901001"},
		{"https://arxiv.org/pdf/1412.6980", "arxiv:1412.6980"},
		{"|arxiv=cond-mat.str-el/0102536", "arxiv:cond-mat/0102536"},
		{"PMID 12345. {{PMID|678}}", "pmid:12345 pmid:678"},
		{"https://pubmed.ncbi.nlm.nih.gov/123/ https://pmc.ncbi.nlm.nih.gov/articles/PMC456/", "pmc:PMC456 pmid:123"},
		{"ISBN 0-13-054091-9 2003", book},
		{"|isbn=123", ""},
		{"|isbn13=9780130540911", book},
		{"{{ISBN2|0130540919}}", book},
		{"ISBN: 978-0-13-054091-1", book},
	})
}

func TestScan_CasesReportedToOtherProjects(t *testing.T) {
	t.Parallel()
	requireScanResults(t, [][2]string{
		{"10.1111/tpj.12145/abstract", "doi:10.1111/tpj.12145"},
		{"10.1002/14356007.a04_011.pub2</ref>", "doi:10.1002/14356007.a04_011.pub2"},
		{"| Quint || 10.2/3'", ""},
		{"//w.example/doi/10.1038/abc/abstract //w.example/doi/10.1038/abc/full //w.example/doi/10.1038/abc/pdf", abc},
		{"http://w.example/journal/10.1002/%28ISSN%291099-0690", "doi:10.1002/(issn)1099-0690"},
		{"{{ISBN|0 902 198 84 X}}", "isbn:9780902198845"},
		{"10.1093/analys/anw053", "doi:10.1093/analys/anw053"},
		{"10.1577/1548-8659(1981)110<446:EOTOFR>2.0.CO;2", "doi:10.1577/1548-8659(1981)110<446:eotofr>2.0.co;2"},
		{
			"10.1002/(sici)1097-0258(19970515)16:9<981::aid-sim510>3.0.co;2-n",
			"doi:10.1002/(sici)1097-0258(19970515)16:9<981::aid-sim510>3.0.co;2-n",
		},
		{"https://doi.org/10.1002/a%3C1%3E3.0.CO%3B2-%23", "doi:10.1002/a<1>3.0.co;2-#"},
		{"[https://doi.org/10.1002/a&lt;1::b&gt;3.0.CO;2-L text]", "doi:10.1002/a<1::b>3.0.co;2-l"},
		{"https://arxiv.org/pdf/hep-ph/9510424v1.pdf", "arxiv:hep-ph/9510424"},
		{"see hep-ph/9510424", ""},
		{"https://x.example/a-12345678-b", ""},
		{"10.1007/978\u20103\u2010540\u201074686\u20107", "doi:10.1007/978-3-540-74686-7"},
		{"10.1001/jama.251.19.2504,2509", "doi:10.1001/jama.251.19.2504,2509"},
	})
}

func TestScan_DOIs(t *testing.T) {
	t.Parallel()
	requireScanResults(t, [][2]string{
		{"{{cite|DOI = doi:10.1038/ABC. |x}} [[doi:10.1038/abc|it]] {{doi|10.1038/Abc}}", abc},
		{"[[doi:10.1890/1540-9295(2006)4[481:MFFITW]2.0.CO;2]]", "doi:10.1890/1540-9295(2006)4[481:mffitw]2.0.co;2"},
		{"|doi=10.1002/x<S1::AID>3.0", "doi:10.1002/x<s1::aid>3.0"},
		{"|doi=10.1890/a<nowiki>[1:B]</nowiki>2", "doi:10.1890/a[1:b]2"},
		{"|doilabel=10.1038/label|doi-broken-date=2020", ""},
		{"10.978.8898392/315", "doi:10.978.8898392/315"},
		{"10.1038/a\u200bb\u00adc&nbsp;and", abc},
		{"10.1038/abc,10.1038/d", abc + " doi:10.1038/d"},
		{"10.1207/s15_05&06 10.1300/J&amp;v1", "doi:10.1207/s15_05&06 doi:10.1300/j&v1"},
		{"https://web.archive.org/web/2015/http://dx.doi.org/10.1038/abc#top", abc},
		{"https://hdl.handle.net/10.1038/abc?x=1", abc},
		{"http://w.example/doi/10.1038/abc/full;jsessionid=12 http://w.example/10.1038/abc.full.pdf", abc},
		{"http://w.example/?q=see%2010.1038/abc%20here", abc},
		{"https://doi.org/10.3133/map.pdf https://doi.org/10.1021/ja1+", "doi:10.1021/ja1+ doi:10.3133/map.pdf"},
		{"https://academic.oup.com/nar/article/doi/10.1093/nar/gkw123/2345678/Title", "doi:10.1093/nar/gkw123"},
		{"https://www.biorxiv.org/content/10.1101/2020.01.02.123456v2.full", "doi:10.1101/2020.01.02.123456"},
		{"10.1038/" + strings.Repeat("a", 500), ""},
	})
	require.Equal(t, "10.1038/ABC", cite.Scan([]byte("10.1038/Abc 10.1038/ABC"))[0].Written)
}

func TestScan_OtherIdentifierTypes(t *testing.T) {
	t.Parallel()
	requireScanResults(t, [][2]string{
		{"|pmid = 00123 |pmc=PMC45 |pmcid=6 |pmc-embargo-date=2020", "pmc:PMC45 pmc:PMC6 pmid:123"},
		{"|pmid=0 |pmid= |year=2001 |pmid=1e5", ""},
		{"[[PubMed|PMID]]&nbsp;12 info:pmid/13 [[pmid:14]] {{cite pmid|15}}", "pmid:12 pmid:13 pmid:14 pmid:15"},
		{"the PMC 2010 report, PMCID: PMC123456", "pmc:PMC123456"},
		{"http://www.ncbi.nlm.nih.gov/entrez/query.fcgi?cmd=Retrieve&db=PubMed&list_uids=99&dopt=Abstract", "pmid:99"},
		{"http://www.ncbi.nlm.nih.gov/sites/entrez?db=gene&term=99 http://www.ncbi.nlm.nih.gov/gene/7", ""},
		{"//europepmc.org/abstract/MED/5 //europepmc.org/articles/PMC6 //www.ncbi.nlm.nih.gov/m/pubmed/7/", "pmc:PMC6 pmid:5 pmid:7"},
		{"arXiv:0713.0001 arXiv:1501.0001 arXiv:1412.00001 reprint=1501.00001 eprint 1501.00001", ""},
		{"|doi=10.48550/arXiv.1501.00001", "doi:10.48550/arxiv.1501.00001"},
		{"{{ISBN|0-13-054091-9|978-0-902198-84-5}}", book + " isbn:9780902198845"},
		{"ISBN-13: 978\u20110\u221213–054091-1, ISBN-10 0130540919, |sbn=130540919, [[Special:BookSources/0130540919|x]]", book},
		{"[[ISBN|0-13-054091-9]]", book},
		{"|شابک=۹۷۸-۰-۱۳-۰۵۴۰۹۱-۱", book},
		{"|isbn=0130540910 ISBN 9790260000438 ISBN 01305409191 |ignore-isbn-error=0130540919", ""},
		{
			"|isbn=((0-13-054091-0)) |ISBNformalFalsch=0130540911 |isbn erroné=9780130540912",
			"isbn:0130540910 isbn:0130540911 isbn:9780130540912",
		},
		{
			"|bibcode=1974AJ.....79..819H //ui.adsabs.harvard.edu/abs/2005A%26A...430..165F/abstract",
			"bibcode:1974AJ.....79..819H bibcode:2005A&A...430..165F",
		},
		{"{{bibcode|2003Natur.421..123.}} |bibcode=1974AJ...79..819H", "bibcode:2003Natur.421..123."},
		{
			"|hdl=2027/MDP.123?urlappend=%3Bseq=5 |hdl-access=free {{hdl|1721.1|55}} [[hdl:10125/4]]",
			"handle:10125/4 handle:1721.1/55 handle:2027/mdp.123",
		},
		{"[http://hdl.handle.net/1807/9 x] HDL 40/60", "handle:1807/9"},
	})
}

func TestScan_IgnoresInvisibleText(t *testing.T) {
	t.Parallel()
	requireScanResults(t, [][2]string{
		{"10.1038/a<!-- x -->bc |pmid<!-- -->=1", abc + " pmid:1"},
		{"PMID 1 <!-- PMID 2", "pmid:1"},
		{"<ref>PMID 1 <!-- PMID 2</ref> PMID 3", "pmid:1 pmid:3"},
		{`<ref name="pmid12">x</ref><ref name="10.1038/abc" /> <ref name=b PMID 3</ref>`, "pmid:3"},
		{"<ref name=a/><!-- <ref>PMID 1</ref> PMID 2 -->", ""},
		{"<nowiki>PMID 1</nowiki><PRE class=x>PMID 2</pre ><math>10.1038/x</math><source>PMID 3</source>", ""},
		{"<nowiki><!--</nowiki> PMID 1 <nowiki/> PMID 2 <pre> PMID 3", "pmid:1 pmid:2 pmid:3"},
	})
}

func TestScan_IsIndependentOfWindowBoundaries(t *testing.T) {
	t.Parallel()
	const cited = "|pmid = 12 <ref>https://x.example/10.1038/abc.pdf?a</ref> |doi=10.1/<!-- --> ISBN 0130540919 110.1234/x"
	for padding := 64<<10 - 1000; padding < 64<<10+100; padding++ {
		require.Equal(t, abc+" "+book+" pmid:12", scanToString(strings.Repeat(" ", padding)+cited+strings.Repeat(" ", 2000)), padding)
	}
}

func TestParse_AcceptsUserInput(t *testing.T) {
	t.Parallel()
	for input, expected := range map[string]string{
		" 10.1038/ABC ": abc, "https://doi.org/10.1038/abc": abc, "doi:10.1038/abc.": abc + ".", "0-13-054091-9": book,
		"PMID: 5": "pmid:5", "pmc:7": "pmc:PMC7", "PMC123456": "pmc:PMC123456", "handle:2027/x": "handle:2027/x",
		"12345": ":", "": ":", "PMID 1 PMID 2": ":",
	} {
		actual, ok := cite.Parse(input)
		require.Equal(t, expected, actual.String(), input)
		require.Equal(t, expected != ":", ok, input)
	}
}

// fragments are the strings that have a special meaning to the scanner.
var fragments = strings.Split("10.§10.1038/§abc§%2F§%§&§&lt;§&#0;§%00§%ff§<§>§</§<!--§-->§<ref>§</ref>§<nowiki>§</nowiki>§<pre§"+
	"{{§}}§|§=§((§))§[§]§ §\n§.§;2-#§//§?§doi§isbn§ISBN-13§sbn§0130540919§978§X§pmid§pmc§12345§arxiv§1501.00001§"+
	"hdl§2027/§bibcode§1974AJ.....79..819H§شابک§۹§\xff§\u200b§hdl.handle.net/§ncbi.nlm.nih.gov/", "§")

func TestScan_ReturnsValidIdentifiersForRandomText(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 5))
	citationCount := 0
	for range 30_000 {
		var text strings.Builder
		for range random.IntN(14) {
			text.WriteString(fragments[random.IntN(len(fragments))])
		}
		set := cite.Scan([]byte(text.String()))
		require.True(t, slices.IsSortedFunc(set, func(a, b cite.Citation) int { return a.Compare(b.Identifier) }))
		for _, c := range set {
			citationCount++
			hasControlOrSpace := strings.ContainsFunc(c.ID, func(r rune) bool { return r <= ' ' })
			require.True(t, utf8.ValidString(c.ID) && !hasControlOrSpace, "%q yields %q", text.String(), c.ID)
		}
	}
	require.Greater(t, citationCount, 1000)
}

// If any part of Scan took quadratic time, this test would exceed its timeout.
func TestScan_TakesLinearTimeOnAdversarialText(t *testing.T) {
	t.Parallel()
	for _, fragment := range citetest.AdversarialFragments {
		require.Less(t, len(cite.Scan([]byte(strings.Repeat(fragment, 2<<20/len(fragment))))), 20, fragment)
	}
}

func TestScan_FindsIdentifiersInAnyOrderAndMarkup(t *testing.T) {
	t.Parallel()
	markupFormats := map[cite.Type][]string{
		cite.DOI:   {"{{cite|doi=%s}}", "(%s).", "[[doi:%s]]", "[https://doi.org/%s x]", "<ref>%s</ref>"},
		cite.PMID:  {"{{c| PMID = %s\n}}", "PMID %s,", "https://pubmed.ncbi.nlm.nih.gov/%s/"},
		cite.ArXiv: {"arXiv:%sv3", "|eprint=%s|", "//arxiv.org/pdf/%s.pdf"},
	}
	random := rand.New(rand.NewPCG(6, 6))
	for range 300 {
		var parts, expected []string
		for i := range 8 {
			n := 10_000 + i*1000 + random.IntN(1000)
			id := []cite.Identifier{
				{Type: cite.DOI, ID: fmt.Sprintf("10.%d/a(%d)b/c", n, i)},
				{Type: cite.PMID, ID: fmt.Sprint(n)},
				{Type: cite.ArXiv, ID: fmt.Sprint("2103.", n)},
			}[i%3]
			for range 2 {
				parts = append(parts, fmt.Sprintf(markupFormats[id.Type][random.IntN(len(markupFormats[id.Type]))], id.ID))
			}
			expected = append(expected, id.String())
			for _, input := range []string{id.String(), id.URL()} {
				parsed, _ := cite.Parse(input)
				require.Equal(t, id, parsed)
			}
		}
		random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		slices.Sort(expected)
		require.Equal(t, strings.Join(expected, " "), scanToString(strings.Join(parts, " ")))
	}
}
