package wikitest

import (
	"bufio"
	"cmp"
	"crypto/sha1"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// escapeXML does not escape line ends, and neither does MediaWiki.
var escapeXML = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;").Replace

// Export returns the XML that Special:Export would return for pages. mainPageURL becomes its <base>.
func Export(mainPageURL string, pages ...Page) string {
	var export strings.Builder
	_ = WriteExport(&export, mainPageURL, pages...) // A strings.Builder never returns an error.
	return export.String()
}

// WriteExport writes pages in schema 0.11, each with its revisions in order of ID.
func WriteExport(writer io.Writer, mainPageURL string, pages ...Page) error {
	out := bufio.NewWriterSize(writer, 64<<10)
	writeExportHeader(out, mainPageURL)
	for _, page := range pages {
		writePageHeader(out, page, "")
		for _, r := range slices.SortedFunc(slices.Values(page.Revisions), func(a, b Revision) int { return cmp.Compare(a.ID, b.ID) }) {
			writeExportedRevision(out, r)
		}
		fmt.Fprint(out, "  </page>\n")
	}
	fmt.Fprint(out, "</mediawiki>\n")
	return out.Flush()
}

// WikiTeamExport returns pages as wikiteam3 writes them with --xmlrevisions: each revision in its own <page>, in order
// of time, and with deleted="deleted" for a missing text as well as a hidden one.
func WikiTeamExport(mainPageURL string, pages ...Page) string {
	var revisions []revisionRef
	for i := range pages {
		for index := range pages[i].Revisions {
			revisions = append(revisions, revisionRef{page: &pages[i], index: index})
		}
	}
	slices.SortFunc(revisions, func(a, b revisionRef) int { return a.getRevision().Compare(b.getRevision().Edit) })

	var out strings.Builder
	writeExportHeader(&out, mainPageURL)
	for _, ref := range revisions {
		r := ref.getRevision()
		writePageHeader(&out, *ref.page, ` arvcontinue=""`)
		writeEdit(&out, r.Edit)
		writeElement(&out, "model", "", r.listSlots()[0].model, false)
		isDeleted := r.TextMissing || r.Hidden.Has(wiki.HiddenText)
		writeElement(&out, "text", fmt.Sprintf(` bytes="%d"`, len(r.Text)), escapeXML(r.Text), isDeleted)
		writeSHA1(&out, r.Edit, fmt.Sprintf("%x", sha1.Sum([]byte(r.Text))))
		fmt.Fprint(&out, "    </revision>\n  </page>\n")
	}
	return out.String() + "</mediawiki>\n"
}

func writeExportHeader(out io.Writer, mainPageURL string) {
	fmt.Fprintf(out, `<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
  <siteinfo>
    <sitename>Test</sitename>
    <base>%s</base>
    <namespaces>
      <namespace key="0" case="first-letter" />
    </namespaces>
  </siteinfo>
`, escapeXML(mainPageURL))
}

func writePageHeader(out io.Writer, page Page, attributes string) {
	fmt.Fprintf(out, "  <page%s>\n    <title>%s</title>\n    <ns>0</ns>\n    <id>%d</id>\n", attributes, escapeXML(page.Title), page.ID)
}

// writeElement writes one element. content must already be escaped.
func writeElement(out io.Writer, name, attributes, content string, isDeleted bool) {
	switch {
	case isDeleted:
		fmt.Fprintf(out, "      <%s%s deleted=\"deleted\" />\n", name, attributes)
	case content == "":
		fmt.Fprintf(out, "      <%s%s />\n", name, attributes)
	default:
		fmt.Fprintf(out, "      <%s%s>%s</%[1]s>\n", name, attributes, content)
	}
}

// writeEdit writes the start of a revision, up to its first slot.
func writeEdit(out io.Writer, edit wiki.Edit) {
	timestamp := time.Unix(edit.Time, 0).UTC().Format(time.RFC3339)
	fmt.Fprintf(out, "    <revision>\n      <id>%d</id>\n      <timestamp>%s</timestamp>\n", edit.ID, timestamp)
	writeElement(out, "contributor", "", "<username>"+escapeXML(edit.User)+"</username><id>1</id>", edit.Hidden.Has(wiki.HiddenUser))
	if edit.Minor {
		writeElement(out, "minor", "", "", false)
	}
	writeElement(out, "comment", "", escapeXML(edit.Comment), edit.Hidden.Has(wiki.HiddenComment))
}

// writeSHA1 writes a revision's hash. Like MediaWiki, it writes an empty element if the text is hidden.
func writeSHA1(out io.Writer, edit wiki.Edit, hash string) {
	if edit.Hidden.Has(wiki.HiddenText) {
		hash = ""
	}
	writeElement(out, "sha1", "", hash, false)
}

func writeExportedRevision(out io.Writer, r Revision) {
	writeEdit(out, r.Edit)
	var revisionHash string
	for _, s := range r.listSlots() {
		text, slotHash := escapeXML(s.text), hashBase36(s.text)
		if r.TextMissing {
			text = ""
		}
		if s.role == wiki.MainSlot {
			revisionHash = slotHash
		} else {
			revisionHash = hashBase36(revisionHash + slotHash)
			fmt.Fprintf(out, "      <content><role>%s</role>\n", s.role)
		}
		writeElement(out, "model", "", s.model, false)
		attributes := fmt.Sprintf(` bytes="%d" sha1="%s" xml:space="preserve"`, len(s.text), slotHash)
		writeElement(out, "text", attributes, text, r.Hidden.Has(wiki.HiddenText))
		if s.role != wiki.MainSlot {
			fmt.Fprint(out, "      </content>\n")
		}
	}
	writeSHA1(out, r.Edit, revisionHash)
	fmt.Fprint(out, "    </revision>\n")
}

func hashBase36(text string) string {
	sum := sha1.Sum([]byte(text))
	return fmt.Sprintf("%031s", new(big.Int).SetBytes(sum[:]).Text(36))
}
