package dump_test

import (
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
)

// repeatReader repeats a pattern indefinitely, and counts the bytes that are read.
type repeatReader struct {
	block     string
	readCount int
}

func newRepeatReader(pattern string) *repeatReader {
	return &repeatReader{block: strings.Repeat(pattern, 1+(64<<10)/len(pattern))}
}

func (r *repeatReader) Read(p []byte) (int, error) {
	n := copy(p, r.block[r.readCount%len(r.block):])
	r.readCount += n
	return n, nil
}

const pageStart = "<mediawiki><page><title>A</title><id>1</id>"

func TestReader_SkipsAPageThatExceedsALimit(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ content, expectedError string }{
		{strings.Repeat("<a>", 33), "the nesting of elements exceeds the limit of 32 levels"},
		{"<revision" + strings.Repeat(` a=""`, 14_000) + ">", "a tag or an XML comment exceeds the limit of 64 KiB"},
		{"<revision><text>a<b" + strings.Repeat(` a=""`, 14_000) + ">", "a tag or an XML comment exceeds the limit of 64 KiB"},
		{"<!--" + strings.Repeat("a", 70_000) + "-->", "a tag or an XML comment exceeds the limit of 64 KiB"},
		{strings.Repeat(" ", 70_000), "the text between two elements exceeds the limit of 64 KiB"},
		{"<title>" + strings.Repeat("a", 4097) + "</title>", "<title> exceeds the limit of 4.0 KiB"},
		{"<title>" + strings.Repeat("<![CDATA[a]]>", 4097) + "</title>", "<title> exceeds the limit of 4.0 KiB"},
		{"<revision><contributor><username>" + strings.Repeat("a", 4097), "<username> exceeds the limit of 4.0 KiB"},
		{"<revision><comment>" + strings.Repeat("a", 70_000), "<comment> exceeds the limit of 64 KiB"},
		{"<revision><content><role>" + strings.Repeat("a", 65), "<role> exceeds the limit of 64 B"},
		{"<revision>" + strings.Repeat("<content/>", dump.MaxSlotCount), "a revision exceeds the limit of 32 slots"},
	} {
		pages, skips, err := readExport(strings.NewReader(pageStart + tc.content + "</page>" + formatPage(2, "B") + "</mediawiki>"))
		require.NoError(t, err, tc.expectedError)
		require.Len(t, skips, 1, tc.expectedError)
		require.ErrorContains(t, skips[0], tc.expectedError)
		require.Equal(t, []string{"B"}, listTitles(pages))
	}
}

func TestReader_AcceptsATitleAtItsLimitAndAnUploadOfAnySize(t *testing.T) {
	t.Parallel()
	title := strings.Repeat("a", 4096)
	pages, err := readPages(io.MultiReader(
		strings.NewReader("<page><title>"+title+"</title><id>1</id><upload><contents>"),
		io.LimitReader(newRepeatReader("QUJD"), 2*dump.MaxTextBytes),
		strings.NewReader("</contents></upload></page>")))
	require.NoError(t, err)
	require.Equal(t, []string{title}, listTitles(pages))
}

// The test is not parallel, because it measures the allocations of the whole process.
func TestReader_RejectsInfiniteInputWithBoundedMemoryAndReads(t *testing.T) {
	const mebibyte = 1 << 20
	for _, tc := range []struct {
		prefix, pattern, expectedError string
		maxAllocated, maxRead          int
	}{
		{pageStart, "<" + strings.Repeat("a", 30) + ">", "32 levels", 8 * mebibyte, 260 * mebibyte},
		{pageStart + "<revision", ` a=""`, "a tag or an XML comment exceeds", 8 * mebibyte, 260 * mebibyte},
		{"<mediawiki><page><title>", "a", "<title> exceeds", 8 * mebibyte, 260 * mebibyte},
		{"<mediawiki><siteinfo><base>", "a", "<base> exceeds", 8 * mebibyte, 260 * mebibyte},
		{"<mediawiki>", "<page>", "consecutive invalid pages exceeds the limit of 1000", 8 * mebibyte, mebibyte},
		{"<mediawiki>", "<page><!x ", "consecutive invalid pages exceeds the limit of 1000", 300 * mebibyte, 70 * mebibyte},
		{pageStart + "<revision><text>", "a", "the text of a revision exceeds the limit of 64 MiB", 300 * mebibyte, 330 * mebibyte},
		{
			pageStart + "<revision>", "<content><text>" + strings.Repeat("a", 10*mebibyte) + "</text></content>",
			"the text of a revision exceeds the limit of 64 MiB", 128 * mebibyte, 330 * mebibyte,
		},
	} {
		infinite := newRepeatReader(tc.pattern)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := readExport(io.MultiReader(strings.NewReader(tc.prefix), infinite))
		runtime.ReadMemStats(&after)

		require.ErrorContains(t, err, tc.expectedError)
		require.Less(t, int(after.TotalAlloc-before.TotalAlloc), tc.maxAllocated, tc.expectedError)
		require.Less(t, infinite.readCount, tc.maxRead, tc.expectedError)
	}
}
