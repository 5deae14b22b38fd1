package dump_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func classifyMainText(revision dump.Revision) string {
	switch {
	case revision.Hidden.Has(wiki.HiddenText):
		return "hidden"
	case revision.Slots[0].Missing && revision.MayBeHidden:
		return "ambiguous"
	case revision.Slots[0].Missing:
		return "missing"
	case len(revision.Slots[0].Text) == 0:
		return "blank"
	}
	return "present"
}

func TestReader_ClassifiesATextWithoutContent(t *testing.T) {
	t.Parallel()
	const (
		emptyHash = "phoiac9h4m842xq45sp7s6u21eteeq1"
		otherHash = "qju6nbqhms79vx191sd42661nwwzo6d"
		hexHash   = "15f3931a4cbf5459a003596164fa3f7b19ae76f0"
	)
	for _, tc := range []struct{ exporter, fields, expected string }{
		{"MediaWiki 1.16", `<text deleted="deleted" />`, "hidden"},
		{"MediaWiki 1.31", `<text deleted="deleted" /><sha1/>`, "hidden"},
		{"MediaWiki 1.39", `<text bytes="14" sha1="` + otherHash + `" deleted="deleted" /><sha1/>`, "hidden"},
		{"Wikimedia's exports", `<text bytes="-1" deleted="deleted" /><sha1 />`, "hidden"},
		{"WikiTeam", `<text bytes="14" deleted="deleted"/><sha1/>`, "hidden"},
		{"a tool that exports hidden text", `<text deleted="deleted">a</text><sha1>` + hexHash + `</sha1>`, "hidden"},

		{"WikiTeam", `<text bytes="14" deleted="deleted"/><sha1>` + hexHash + `</sha1>`, "ambiguous"},
		{"WikiTeam, with the hash first", `<sha1>` + hexHash + `</sha1><text bytes="14" deleted="deleted"/>`, "ambiguous"},
		{"WikiTeam, on a wiki without hashes", `<text bytes="14" deleted="deleted"/>`, "ambiguous"},

		{"Wikimedia's exports", `<text bytes="0" /><sha1>` + otherHash + `</sha1>`, "missing"},
		{"MediaWiki 1.39", `<text bytes="0" sha1="` + otherHash + `" /><sha1>` + otherHash + `</sha1>`, "missing"},
		{"MediaWiki 1.21", `<text xml:space="preserve" /><sha1>` + otherHash + `</sha1>`, "missing"},
		{"WikiTeam", `<text bytes="0"></text><sha1>` + hexHash + `</sha1>`, "missing"},

		{"Wikimedia's exports", `<text bytes="0" /><sha1>` + emptyHash + `</sha1>`, "blank"},
		{"MediaWiki 1.39", `<text bytes="0" sha1="` + emptyHash + `" /><sha1>` + emptyHash + `</sha1>`, "blank"},
		{"WikiTeam", `<text bytes="0"></text><sha1>` + wiki.EmptyTextSHA1 + `</sha1>`, "blank"},
		{"a wiki without hashes", `<text bytes="0" /><sha1/>`, "blank"},
		{"a wiki with a wrong hash", `<text bytes="1">a</text><sha1>` + emptyHash + `</sha1>`, "present"},
	} {
		pages, err := readPages(strings.NewReader(formatExport(formatRevision(tc.fields))))
		require.NoError(t, err)
		require.Equal(t, tc.expected, classifyMainText(pages[0].revisions[0]), "%s: %s", tc.exporter, tc.fields)
	}
}

// Wikimedia's exports write no hash for an empty slot, so only the revision's combined hash shows whether it had a text.
func TestReader_ClassifiesAnEmptySlotByTheCombinedHash(t *testing.T) {
	t.Parallel()
	emptyText := regexp.MustCompile(`<text bytes="(0|4)"[^>]*>(lost</text>)?`)
	page := wikitest.NewPage(1, "File:A.png", "", "lost")
	page.Revisions[0].MediaInfo, page.Revisions[1].MediaInfo = "{}", "{}"

	pages, err := readPages(strings.NewReader(emptyText.ReplaceAllString(wikitest.Export(mainPageURL, page), `<text bytes="0" />`)))
	require.NoError(t, err)
	require.Equal(t, "blank", classifyMainText(pages[0].revisions[0]))
	require.Equal(t, "missing", classifyMainText(pages[0].revisions[1]))
	require.Equal(t, "{}", string(pages[0].revisions[1].Slots[1].Text))
}
