package dump_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	exportStart = `<mediawiki version="0.11"><siteinfo><base>https://wiki.example.org/wiki/Main_Page</base></siteinfo>` +
		`<page><title>A</title><ns>0</ns><id>1</id><revision><id>2</id><timestamp>2020-01-01T00:00:00Z</timestamp>` +
		`<contributor><username>B</username></contributor><comment>c</comment><text>`
	exportEnd = `</text></revision></page></mediawiki>`
)

// FuzzText compares the reader's decoding of texts with that of encoding/xml.
func FuzzText(f *testing.F) {
	f.Add("a &lt;b&gt; &#x1F426;&#13;\r\n<![CDATA[<]]>")
	f.Fuzz(func(t *testing.T, raw string) {
		var expected struct {
			Text   string     `xml:",chardata"`
			Others []xml.Name `xml:",any"`
		}
		hasRejectedMarkup := strings.Count(raw, "<!") > strings.Count(raw, "<![CDATA[") || strings.Contains(raw, "<?")
		if hasRejectedMarkup || strings.Contains(raw, "</") {
			return
		}
		if xml.Unmarshal([]byte("<text>"+raw+"</text>"), &expected) != nil || len(expected.Others) > 0 {
			return
		}
		reader := dump.NewReader(strings.NewReader(exportStart + raw + exportEnd))
		_, err := reader.NextPage()
		require.NoError(t, err)
		revision, err := reader.NextRevision()
		require.NoError(t, err)
		require.Equal(t, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(expected.Text), string(revision.Slots[0].Text))
	})
}

// FuzzExport checks that reading terminates for any input, and returns only pages and revisions that a repository can
// store.
func FuzzExport(f *testing.F) {
	f.Add(exportStart + "text" + exportEnd)
	f.Add(exportStart + `</text><content><role>info</role><model>json</model><text bytes="1" deleted="deleted"/></content>` +
		`<minor/><text>` + exportEnd)
	f.Add(strings.Replace(exportStart, "<id>2</id>", "<id>0</id>", 1) + exportEnd + exportStart + exportEnd)
	f.Add(exportStart + "a<br/>b<!-- <page><![CDATA[<page>]]>" + exportStart + exportEnd)
	f.Fuzz(func(t *testing.T, export string) {
		pages, skips, _ := readExport(strings.NewReader(export))
		require.LessOrEqual(t, len(pages)+len(skips), len(export))
		for _, page := range pages {
			require.Positive(t, page.ID)
			require.NotEmpty(t, page.Title)
			for _, revision := range page.revisions {
				require.Positive(t, revision.ID)
				require.Equal(t, revision.Hidden.Has(wiki.HiddenText), len(revision.Slots) == 0)
			}
		}
		for _, skip := range skips {
			require.LessOrEqual(t, skip.Start.Offset, skip.Position.Offset)
			require.LessOrEqual(t, skip.Position.Offset, skip.End.Offset)
			require.Equal(t, int64(1+strings.Count(export[:skip.Position.Offset], "\n")), skip.Position.Line)
		}
	})
}
