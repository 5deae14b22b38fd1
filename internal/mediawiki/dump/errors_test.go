package dump_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// formatPage returns the XML of a valid page, which has four lines.
func formatPage(id int, title string) string {
	return fmt.Sprintf("<page>\n<title>%s</title><id>%d</id>\n%s\n</page>\n", title, id, formatRevision("<text>a</text>"))
}

func TestReader_SkipsOnlyTheInvalidPage(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ old, replacement, expectedError string }{
		{"<text>a", "<text>a<br />b", "<text> contains the unescaped tag <br>"},
		{"<text>a", "<text>a & b", "invalid XML reference"},
		{"<text>a", "<text>caf\xe9", "not UTF-8"},
		{"<text>a", "<text>a<!-- b", "unescaped markup"},
		{"</revision>", "</revision><!-- b", "not terminated"},
		{"<text>a", "<text>a</ref>", "<text> is not closed before </ref>"},
		{"<text>a", "<text>a</text><text>b", "two <text> elements"},
		{"</text></revision>\n</page>", "", "<text> is not closed before <page>"},
		{"</revision>\n</page>", "", "<revision> is not closed before <page>"},
		{"xt></revision>\n</page>", "", "invalid characters between </te and >"},
		{"</revision>", "", "<revision> is not closed before </page>"},
		{"</revision>", "</revision>\x00\x00\x00", "binary data"},
		{"</revision>", "</revision><title>X</title>", "<page> is missing"},
		{"<id>7</id>", "<id>x</id>", "a revision without an id"},
		{"<id>2</id>", "", "no id or no title"},
		{"2001-09-09T", "", "revision 7 has no valid timestamp"},
		{"<text>", "<content><role>main</role></content><text>", "duplicate role"},
		{"<text>a", "<comment><b></comment><text><![CDATA[" + formatPage(9, "Forged") + "]]>", "unescaped tag <b>"},
	} {
		invalid := strings.Replace(formatPage(2, "B"), tc.old, tc.replacement, 1)
		export := "<mediawiki>\n" + formatPage(1, "A") + invalid + formatPage(3, "C") + "</mediawiki>"
		pages, skips, err := readExport(strings.NewReader(export))
		require.NoError(t, err, invalid)
		require.Equal(t, []string{"A", "C"}, listTitles(pages), invalid)
		require.Len(t, skips, 1, invalid)
		require.ErrorContains(t, skips[0], tc.expectedError)
		require.Equal(t, "B", skips[0].Title, invalid)
		require.Equal(t, int64(6), skips[0].Start.Line, invalid)
		require.Equal(t, int64(6+strings.Count(invalid, "\n")), skips[0].End.Line, invalid)
	}
}

func TestSkipError_ReportsThePositionAfterLongTexts(t *testing.T) {
	t.Parallel()
	long := wikitest.NewPage(1, "Long", strings.Repeat("line\r\n", 300_000))
	export := strings.Replace(wikitest.Export(mainPageURL, long, wikitest.NewPage(2, "Invalid", "marker")), "marker", "a\n<br />", 1)
	_, skips, err := readExport(strings.NewReader(export))
	require.NoError(t, err)
	offset := strings.Index(export, "<br />")
	expected := dump.Position{Line: int64(1 + strings.Count(export[:offset], "\n")), Offset: int64(offset)}
	require.Equal(t, expected, skips[0].Position)
	require.ErrorContains(t, skips[0], expected.String())
}

func TestReader_ToleratesMissingAndDuplicatePageEndTags(t *testing.T) {
	t.Parallel()
	export := "<mediawiki>" + formatPage(1, "A") + formatPage(2, "B") + "</mediawiki>"
	for _, endTags := range []string{"", "</page></page>"} {
		pages, err := readPages(strings.NewReader(strings.ReplaceAll(export, "</page>", endTags)))
		require.NoError(t, err)
		require.Equal(t, []string{"A", "B"}, listTitles(pages))
		require.Len(t, pages[1].revisions, 1)
	}
}

func TestReader_ReportsRevisionsOutsideAPage(t *testing.T) {
	t.Parallel()
	export := formatPage(1, "A") + formatRevision("") + formatRevision("") + "</page>" + formatPage(2, "B")
	pages, skips, err := readExport(strings.NewReader(export))
	require.NoError(t, err)
	require.Equal(t, []string{"A", "B"}, listTitles(pages))
	require.Len(t, skips, 1)
	require.Empty(t, skips[0].Title)
}

func TestReader_ResumesInTheNextExportWithItsOwnWiki(t *testing.T) {
	t.Parallel()
	const otherBase = "https://other.example.org/wiki/Main_Page"
	first := wikitest.Export(mainPageURL, wikitest.NewPage(1, "A", "a"), wikitest.NewPage(2, "B", "b"))
	for length := strings.LastIndex(first, "<page>"); length < strings.LastIndex(first, "</page>"); length++ {
		pages, skips, err := readExport(strings.NewReader(first[:length] + wikitest.Export(otherBase, wikitest.NewPage(3, "C", "c"))))
		require.NoError(t, err, first[:length])
		require.NotEmpty(t, skips, first[:length])
		require.Equal(t, dump.Page{MainPageURL: otherBase, ID: 3, Title: "C"}, pages[len(pages)-1].Page, first[:length])
	}
}

func TestReader_ResumesAtAPageWithANamespacePrefix(t *testing.T) {
	t.Parallel()
	export := "<mediawiki>" + strings.Replace(formatPage(1, "A"), "a</text>", "&</text>", 1) + formatPage(2, "B") + "</mediawiki>"
	pages, skips, err := readExport(strings.NewReader(regexp.MustCompile(`</?`).ReplaceAllString(export, "${0}ns0:")))
	require.NoError(t, err)
	require.Len(t, skips, 1)
	require.Equal(t, []string{"B"}, listTitles(pages))
}

func TestReader_RandomCorruptionAffectsOnlyOnePage(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	garbage := []string{
		"", "<", ">", "&", `"`, "<a", "<a>", "</a>", "<!--", "<!", "<?", "<?x ", "\x00", "\xff",
		"</page>", "<page>", "<revision>", `<a b="`,
	}
	export := wikitest.Export(mainPageURL,
		wikitest.Generate(1, "A", 3, 200), wikitest.Generate(2, "B", 3, 200), wikitest.Generate(3, "C", 3, 200))
	intact, err := readPages(strings.NewReader(export))
	require.NoError(t, err)
	start, end := strings.Index(export, "</page>")+len("</page>"), strings.LastIndex(export, "<page>")

	skipCount := 0
	for range 2000 {
		from := start + random.IntN(end-start)
		to := min(end, from+random.IntN(1<<random.IntN(12)))
		corrupted := export[:from] + garbage[random.IntN(len(garbage))] + export[to:]
		pages, skips, err := readExport(randomChunkReader{strings.NewReader(corrupted), random})
		require.NoError(t, err, corrupted)
		require.Equal(t, intact[0], pages[0], corrupted)
		require.Equal(t, intact[2], pages[len(pages)-1], corrupted)
		skipCount += len(skips)
	}
	require.Greater(t, skipCount, 1000)
}
