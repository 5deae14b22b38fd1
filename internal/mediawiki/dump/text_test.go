package dump_test

import (
	"encoding/xml"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// contentFragments are examples of what XML allows between two tags.
var contentFragments = []string{
	"plain words ", "é", "鳥", "🐦", "\n", "\r\n", "\r", "\t", ">", `"`, "'", ";", "#", "amp;", "]", " ",
	"&lt;", "&gt;", "&amp;", "&quot;", "&apos;", "&amp;lt;", "&#233;", "&#xE9;", "&#x1F426;", "&#10;", "&#13;", "&#00065;",
	"<![CDATA[<b>&amp;]]>", strings.Repeat("a long run ", 3000),
}

// randomChunkReader returns its input in chunks of random size, so that the buffer is refilled at arbitrary offsets.
type randomChunkReader struct {
	io.Reader
	random *rand.Rand
}

func (s randomChunkReader) Read(p []byte) (int, error) {
	return s.Reader.Read(p[:min(len(p), 1+s.random.IntN(1<<s.random.IntN(20)))])
}

func TestReader_DecodesTextLikeEncodingXML(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	generateContent := func(contentFragments []string) string {
		var text strings.Builder
		for range random.IntN(40) {
			text.WriteString(contentFragments[random.IntN(len(contentFragments))])
		}
		return text.String()
	}
	comparedCount := 0
	for range 150 {
		var revisions strings.Builder
		for range 1 + random.IntN(8) {
			// The last fragment would exceed the size limit of a comment.
			comment := generateContent(contentFragments[:len(contentFragments)-1])
			text := generateContent(contentFragments)
			revisions.WriteString(formatRevision("<comment>" + comment + "</comment><text>" + text + "</text>"))
		}
		export := formatExport(revisions.String())
		var standard struct {
			Revisions []struct {
				Comment string `xml:"comment"`
				Text    string `xml:"text"`
			} `xml:"page>revision"`
		}
		if xml.Unmarshal([]byte(export), &standard) != nil {
			continue // The fragments have formed "]]>", which encoding/xml rejects.
		}
		pages, err := readPages(randomChunkReader{strings.NewReader(export), random})
		require.NoError(t, err)
		require.Len(t, pages[0].revisions, len(standard.Revisions))
		for i, expected := range standard.Revisions {
			actual := pages[0].revisions[i]
			require.Equal(t, expected.Comment, actual.Comment)
			require.Equal(t, string(wiki.NormalizeLineEnds([]byte(expected.Text))), string(actual.Slots[0].Text))
			comparedCount++
		}
	}
	require.Greater(t, comparedCount, 500)
}

func TestReader_RejectsTextThatEncodingXMLRejects(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"a & b", "&nbsp;", "&lt", "&#;", "&#x;", "&#0;", "&#x110000;", "&#-1;", "&#+65;", "caf\xe9", "a <b>c"} {
		export := formatExport(formatRevision("<text>" + text + "</text>"))
		require.Error(t, xml.Unmarshal([]byte(export), &struct{}{}), text)
		_, err := readPages(strings.NewReader(export))
		var skip *dump.SkipError
		require.ErrorAs(t, err, &skip, text)
		require.Equal(t, "Finch", skip.Title, text)
	}
}
