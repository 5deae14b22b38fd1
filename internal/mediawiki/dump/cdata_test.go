package dump_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
)

func TestReader_ReportsUnescapedMarkupAndKeepsOtherPages(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ opening, closing string }{
		{"<text>a <!-- b", "c --> d"},
		{"<text>a <!-- b --> c", "d"},
		{"<text>a <?php b", "c ?> d"},
		{"<text>a <![CDATA[ b", "c ]]> d"},
		{"<text>a <![CDATA[ b", "c ]]>"},
		{"<text><![CDATA[ b", "c"},
		{`<text bytes="17">a <![CDATA[b]]> c`, "d"},
		{"<text>a\x00\x00", "b"},
	} {
		export := "<mediawiki>" + strings.Replace(formatPage(1, "A"), "<text>a", tc.opening, 1) + formatPage(2, "B") +
			strings.Replace(formatPage(3, "C"), "<text>a", "<text>"+tc.closing, 1) + "</mediawiki>"
		pages, skips, err := readExport(strings.NewReader(export))
		require.NoError(t, err, tc)
		require.Len(t, skips, 1, tc)
		require.Equal(t, "A", skips[0].Title, tc)
		require.Equal(t, []string{"B", "C"}, listTitles(pages), tc)

		// Skipping a page without reading its revisions must not lose the next page either.
		reader := dump.NewReader(strings.NewReader(export))
		var titles []string
		for range 4 {
			if header, err := reader.NextPage(); err == nil {
				titles = append(titles, header.Title)
			}
		}
		require.Equal(t, []string{"A", "B", "C"}, titles, tc)
	}
}

func TestReader_AcceptsAnExportersCDATA(t *testing.T) {
	t.Parallel()
	for element, expected := range map[string]string{
		`<text bytes="9"><![CDATA[<!-- a` + "\r\n" + `]]>`: "<!-- a\n",
		`<text><![CDATA[a]]]]><![CDATA[>b]]>`:              "a]]>b",
		`<text><![CDATA[</text></revision></page>]]>`:      "</text></revision></page>",
		`<text bytes="5">a <![CDATA[<b>]]>`:                "a <b>",
	} {
		pages, err := readPages(strings.NewReader(formatExport(formatRevision(element + "</text>"))))
		require.NoError(t, err, element)
		require.Equal(t, expected, string(pages[0].revisions[0].Slots[0].Text))
	}
}
