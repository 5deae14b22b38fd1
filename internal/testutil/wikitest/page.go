package wikitest

import (
	"cmp"
	"crypto/sha1"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// Page is a page with its history.
type Page struct {
	ID        int64
	Title     string
	Namespace int
	// Redirect is the title of the redirect's target, or empty if the page is not a redirect.
	Redirect  string
	Revisions []Revision

	touched time.Time
}

// Revision is a revision as the wiki stores it, hidden parts included.
type Revision struct {
	wiki.Edit
	Text string
	// Model is the content model. The default is "wikitext".
	Model string
	// MediaInfo is the text of a second slot with the role "mediainfo". If it is empty, there is no such slot.
	MediaInfo string
	// TextMissing simulates a text that the wiki cannot load from its storage.
	TextMissing bool

	precomputedSlots []slot
}

type slot struct {
	role, model, text, sha1 string
	quotedText              []byte
}

func (r Revision) listSlots() []slot {
	slots := []slot{{role: wiki.MainSlot, model: cmp.Or(r.Model, "wikitext"), text: r.Text}}
	if r.MediaInfo != "" {
		slots = append(slots, slot{role: "mediainfo", model: "json", text: r.MediaInfo})
	}
	return slots
}

// precomputeSlots hashes and encodes the texts in advance, so that the fake uses little CPU time during a benchmark.
func (r *Revision) precomputeSlots() {
	r.precomputedSlots = r.listSlots()
	for i, s := range r.precomputedSlots {
		sum := sha1.Sum([]byte(s.text))
		r.precomputedSlots[i].sha1, r.precomputedSlots[i].quotedText = hex.EncodeToString(sum[:]), quoteJSON(s.text)
	}
}

// quoteJSON encodes s as MediaWiki does: HTML characters are not escaped, but U+2028 and U+2029 are.
func quoteJSON(s string) []byte {
	quoted, _ := json.Marshal(s, jsontext.EscapeForJS(true), jsontext.AllowInvalidUTF8(true)) // Every string can be encoded.
	return quoted
}

// Clone returns a copy of p whose revisions can be modified independently.
func (p Page) Clone() Page {
	p.Revisions = slices.Clone(p.Revisions)
	return p
}

// TruncateHistory returns a copy of p with only its first revisionCount revisions.
func (p Page) TruncateHistory(revisionCount int) Page {
	p.Revisions = slices.Clone(p.Revisions[:revisionCount])
	return p
}

// firstRevisionTime is the Unix time of every generated page's first revision: 2010-01-01.
const firstRevisionTime = 1262304000

// revisionIDsPerPage is the size of each generated page's range of revision IDs, so that IDs are unique across pages.
const revisionIDsPerPage = 1_000_000

// NewPage returns a page with one revision for each of texts, at intervals of one hour.
func NewPage(id int64, title string, texts ...string) Page {
	page := Page{ID: id, Title: title}
	for i, text := range texts {
		page.Revisions = append(page.Revisions, Revision{
			Text: text,
			ID:   id*revisionIDsPerPage + int64(i), Time: firstRevisionTime + int64(i)*3600,
			User: fmt.Sprintf("Editor %d", i*i%23), Comment: fmt.Sprintf("edit %d", i), Minor: i%5 == 3,
		})
	}
	return page
}

var vocabulary = strings.Fields(`the of and finch bird seed island beak species family song nest winter north colour
	évolution 鳥類 птица <ref>Smith&Jones</ref> [[Galápagos]] {{cite}} "quoted" 'tis wing feather egg male female`)

// Generate returns a page with revisionCount revisions whose text grows to about size bytes. As on real pages, most edits
// change one location, and the page is periodically blanked and reverted. The result is deterministic.
func Generate(id int64, title string, revisionCount, size int) Page {
	const (
		vandalismPeriod = 12
		vandalismIndex  = 7
		revertIndex     = 8
	)
	random := rand.New(rand.NewPCG(uint64(id), uint64(size)))
	current := generateProse(random, size/20)
	texts := make([]string, revisionCount)
	for i := range texts {
		switch i % vandalismPeriod {
		case vandalismIndex:
			texts[i] = generateProse(random, 3)
		case revertIndex:
			texts[i] = current
		default:
			current = editRandomly(random, current, size)
			texts[i] = current
		}
	}
	return NewPage(id, title, texts...)
}

func generateProse(random *rand.Rand, wordCount int) string {
	const separators = "      \n"
	var text strings.Builder
	for range wordCount {
		fmt.Fprintf(&text, "%s%d%c", vocabulary[random.IntN(len(vocabulary))], random.IntN(50), separators[random.IntN(len(separators))])
	}
	return text.String()
}

// editRandomly replaces one range of text, or four in every fourth edit. It removes longer ranges once text exceeds targetSize.
func editRandomly(random *rand.Rand, text string, targetSize int) string {
	rangeCount := 1
	if random.IntN(4) == 3 {
		rangeCount = 4
	}
	for range rangeCount {
		maxRemovedBytes := 40 + 400*(len(text)/(targetSize+1))
		from := findWordStart(text, random.IntN(len(text)+1))
		to := findWordStart(text, min(len(text), from+random.IntN(maxRemovedBytes)))
		text = text[:from] + generateProse(random, 1+random.IntN(20)) + text[to:]
	}
	return text
}

func findWordStart(text string, offset int) int {
	return strings.LastIndexAny(text[:offset], " \n") + 1
}
