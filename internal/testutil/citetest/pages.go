package citetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// GeneratePage returns a page with revisionCount revisions. The first has paragraphCount paragraphs of one kilobyte, each
// with a DOI and a PMID. One edit in four adds or removes a paragraph, and the others reword or move one.
func GeneratePage(id int64, revisionCount, paragraphCount int) wikitest.Page {
	random := rand.New(rand.NewPCG(uint64(id), uint64(revisionCount)))
	prose := strings.Repeat("The [[finch]]es of the island were counted in 1910, and again ''much'' later. ", 11)
	generateParagraph := func() string {
		work := 1 + random.IntN(1_000_000)
		return fmt.Sprintf("%s<ref>{{cite journal |last=Grant |title=Finches |year=2002 |doi=10.5555/Work.%d |pmid=%[2]d}}</ref>\n\n",
			prose, work)
	}
	var parts, texts []string
	for range paragraphCount {
		parts = append(parts, generateParagraph())
	}
	for range revisionCount {
		texts = append(texts, strings.Join(parts, ""))
		index := random.IntN(len(parts))
		switch kind := random.IntN(8); {
		case kind == 0:
			parts = slices.Insert(parts, index, generateParagraph())
		case kind == 1 && len(parts) > 1:
			parts = slices.Delete(parts, index, index+1)
		case kind == 2:
			parts[0], parts[index] = parts[index], parts[0]
		default:
			parts[index] = "Also, " + parts[index]
		}
	}
	return wikitest.NewPage(id, fmt.Sprint("Page ", id), texts...)
}

// AdversarialFragments contains fragments that, when repeated, would make a naive scanner take quadratic time.
var AdversarialFragments = []string{
	"{{", "10.", "10.1234.", "10.1234/", "10.1234/a?", "//10.1234/a#", "10.1234/a)))))))) ", "|doi=((10.1234/",
	"<!--", "<ref><!--</ref>", "<ref ", "<nowiki>", "<pre></", "|doi=<nowiki/>",
	"ISBN ", "ISBN 0130540919 ", "0130540919 isbn", "pmid", "arxiv:", "hdl.handle.net/", "ncbi.nlm.nih.gov/entrez?db=pubmed&", "&",
}
