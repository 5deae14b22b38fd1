package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// meanEditInterval is the average time between two edits of a page while the demo runs.
const meanEditInterval = 15 * time.Second

// samplePage is a page on a fictional subject, with the state from which its edits are generated.
type samplePage struct {
	page   wikitest.Page
	lines  []string
	random *rand.Rand
}

func newSamplePages() []*samplePage {
	return []*samplePage{
		newSamplePage(1, "Lantern finch", "The '''lantern finch''' is an imaginary songbird of the Quill Islands.", 40),
		newSamplePage(2, "Quill Islands", "The '''Quill Islands''' are an imaginary archipelago.", 600),
		newSamplePage(3, "Фонарный вьюрок", "'''Фонарный вьюрок''' — вымышленная певчая птица.", 120),
		newSamplePage(4, "Saltmarsh Observatory", "The '''Saltmarsh Observatory''' is an imaginary bird station.", 4000),
	}
}

func newSamplePage(id int64, title, lead string, revisionCount int) *samplePage {
	s := &samplePage{page: wikitest.Page{ID: id, Title: title}, lines: []string{lead}, random: rand.New(rand.NewPCG(uint64(id), 0))}
	for i := revisionCount; i > 0; i-- {
		// The interval between edits shrinks towards the present.
		s.addRevision(time.Now().Add(-time.Duration(i*min(i, 200)) * 6 * time.Minute))
	}
	return s
}

var (
	surveys      = []string{"A spring count", "The ringing team", "A night survey", "The winter census", "A boat survey"}
	observations = []string{"nests", "singing males", "fledglings", "ringed birds", "roosts"}
	locations    = []string{
		"on the north cliffs", "in the reed beds", "near the lighthouse", "along the old causeway", "on the outer skerries",
	}
)

func (s *samplePage) chooseRandom(options []string) string {
	return options[s.random.IntN(len(options))]
}

func (s *samplePage) generateSentence() string {
	return fmt.Sprintf("%s found %d %s %s in %d.<ref>{{cite journal |doi=%s}}</ref>",
		s.chooseRandom(surveys), 2+s.random.IntN(300), s.chooseRandom(observations), s.chooseRandom(locations),
		1950+s.random.IntN(75), formatDOI(s.random.IntN(workCount)))
}

// workCount is the number of fictional works that the pages cite. Their DOIs use the prefix that Crossref reserves for tests.
const workCount = 400

func formatDOI(workIndex int) string { return fmt.Sprint("10.5555/quill.", workIndex) }

// newFakeCrossref returns a Crossref API that has all works, a few of them retracted.
func newFakeCrossref() *citetest.Crossref {
	c := citetest.NewCrossref()
	for work := range workCount {
		observation := observations[work%len(observations)]
		location := locations[work/len(observations)%len(locations)]
		title := fmt.Sprintf("On %s %s, part %d", observation, location, 1+work/25)
		c.PutWork(formatDOI(work), title)
		if work%97 == 5 {
			c.PutWork(formatDOI(work), title, "retraction")
		}
	}
	return c
}

// vandalismText occasionally replaces a page, and the next edit reverts it.
const vandalismText = "BIRDS ARE NOT REAL"

func (s *samplePage) addRevision(editTime time.Time) {
	text, comment := s.generateEdit()
	s.page.Revisions = append(s.page.Revisions, wikitest.Revision{
		ID:      s.page.ID*1_000_000 + int64(len(s.page.Revisions)),
		Time:    editTime.Unix(),
		User:    fmt.Sprint("Demo editor ", 1+s.random.IntN(9)),
		Comment: comment,
		Text:    text,
	})
}

// generateEdit applies a random edit to s.lines, and returns the text and comment of the new revision.
func (s *samplePage) generateEdit() (text, comment string) {
	lineIndex := 1 + s.random.IntN(len(s.lines)) // The lead, at index 0, never changes.
	editKind := s.random.IntN(4)
	switch {
	case len(s.page.Revisions) == 0:
		comment = "Start the article"
	case s.page.Revisions[len(s.page.Revisions)-1].Text == vandalismText:
		comment = "Revert vandalism"
	case s.random.IntN(16) == 0:
		return vandalismText, "Replace the page"
	case lineIndex == len(s.lines) || editKind < 2 && len(s.lines) < 120:
		s.lines = slices.Insert(s.lines, lineIndex, s.generateSentence())
		comment = "Add a record"
	case editKind == 2:
		s.lines = slices.Delete(s.lines, lineIndex, lineIndex+1)
		comment = "Remove a doubtful record"
	default:
		s.lines[lineIndex] = s.generateSentence()
		comment = "Correct a record"
	}
	return strings.Join(s.lines, "\n\n"), comment
}

// runEditLoop edits the page at random intervals until ctx ends. Each edit also adds a job and a purge to stream.
func (s *samplePage) runEditLoop(ctx context.Context, wiki *wikitest.Wiki, stream *eventtest.Stream) {
	for clock.Sleep(ctx, meanEditInterval/2+time.Duration(s.random.Int64N(int64(meanEditInterval)))) == nil {
		s.addRevision(time.Now())
		wiki.Put(s.page)
		stream.Add(eventtest.NewEditEvent(wiki, s.page))
		stream.Add(jobtest.Job{Number: s.random.IntN(1e12), CreatedAt: time.Now()}.String())
		stream.Add(jobtest.NewPurgeEvent("https://demo.example/wiki/"+url.PathEscape(s.page.Title), time.Now()))
	}
}
