package activities_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// pageState is a page's deletion state. The values are in increasing order of what the wiki hides.
type pageState int

const (
	pageExists pageState = iota
	pageDeleted
	pageSuppressed
)

// knownVisibility is the visibility of a page and its revisions that one component has received in events and API
// responses.
type knownVisibility struct {
	state           pageState
	flagsByRevision map[int64]wiki.VisibilityFlags
}

// modelPage is a page in which every user name, summary and DOI is a unique string, so that a substring search detects
// a leak.
type modelPage struct {
	wikitest.Page
	state                            pageState
	knownToMirrors, knownToCitations knownVisibility
	// deletionIsLogged is set if the public deletion log contains the title of a page that was later suppressed.
	deletionIsLogged bool
}

// modelWiki changes a fake wiki at random, and returns the events that report each change.
type modelWiki struct {
	*wikitest.Wiki
	random *rand.Rand
	pages  []*modelPage
	// clock is a Unix time that runs ahead of real time, so that each change has a distinct timestamp.
	clock int64
	// unreplicated, if not nil, applies a change whose event has been sent but that the API does not reflect yet.
	unreplicated func()
}

func newModelWiki(random *rand.Rand) *modelWiki {
	w := &modelWiki{Wiki: wikitest.New("https://wiki.example.org", wikitest.Options{}), random: random, clock: time.Now().Unix()}
	for id := range int64(2) {
		p := &modelPage{ID: id + 1, Title: fmt.Sprintf("Title%d", id+1)}
		p.knownToMirrors, p.knownToCitations = p.getVisibility(), p.getVisibility()
		w.pages = append(w.pages, p)
	}
	return w
}

func (w *modelWiki) advanceClock() int64 {
	w.replicate()
	w.clock++
	return w.clock
}

func (w *modelWiki) replicate() {
	if w.unreplicated != nil {
		w.unreplicated()
		w.unreplicated = nil
	}
}

// edit appends a revision that adds one DOI and removes each existing DOI with probability 0.5.
func (w *modelWiki) edit(p *modelPage) (event string) {
	var dois []string
	if len(p.Revisions) > 0 {
		dois = strings.Fields(p.Revisions[len(p.Revisions)-1].Text)
	}
	dois = slices.DeleteFunc(dois, func(string) bool { return w.random.IntN(2) == 0 })
	dois = append(dois, fmt.Sprint("10.5555/text", p.getNextRevisionID()))
	return w.editTo(p, strings.Join(dois, " "))
}

func (p *modelPage) getNextRevisionID() int64 { return p.ID*1000 + int64(len(p.Revisions)) }

func (w *modelWiki) editTo(p *modelPage, text string) (event string) {
	id, editedAt := p.getNextRevisionID(), w.advanceClock()
	p.Revisions = append(p.Revisions, wikitest.Revision{
		ID: id, Time: editedAt, User: fmt.Sprint("User", id), Comment: fmt.Sprint("summary", id), Text: text,
	})
	w.Put(p.Page)
	return eventtest.NewEditEvent(w.Wiki, p.Page)
}

// changeVisibility sets random flags on a random revision. If lagging is set, the API reflects the change only after
// replicate.
func (w *modelWiki) changeVisibility(p *modelPage, lagging bool) (revision wikitest.Revision, event string) {
	w.replicate()
	index, flags := w.random.IntN(len(p.Revisions)), wiki.VisibilityFlags(w.random.IntN(8))
	if index == len(p.Revisions)-1 {
		flags &^= wiki.HiddenText // MediaWiki does not hide the current text.
	}
	p.Revisions[index].Hidden = flags
	revision = p.Revisions[index]
	event = w.newVisibilityEvent(p, revision)
	w.unreplicated = func() { w.Put(p.Page) }
	if !lagging {
		w.replicate()
	}
	// A part that becomes visible again is allowed in the outputs, whether or not an event is delivered.
	p.knownToMirrors.flagsByRevision[revision.ID] &= flags
	p.knownToCitations.flagsByRevision[revision.ID] &= flags
	return revision, event
}

func (w *modelWiki) newVisibilityEvent(p *modelPage, revision wikitest.Revision) (event string) {
	bitmask := 0
	for bit, flag := range []wiki.VisibilityFlags{wiki.HiddenText, wiki.HiddenComment, wiki.HiddenUser} {
		if revision.Hidden.Has(flag) {
			bitmask |= 1 << bit
		}
	}
	params := fmt.Sprintf(`{"type":"revision","ids":[%d],"nfield":%d}`, revision.ID, bitmask)
	return eventtest.NewLogEvent(w.Wiki, p.Page, eventtest.LogEntry{Type: "delete", Action: "revision", Params: params, Time: w.advanceClock()})
}

func (w *modelWiki) delete(p *modelPage) (event string) {
	deletedAt := w.advanceClock()
	p.state = pageDeleted
	return eventtest.NewLogEvent(w.Wiki, p.Page, eventtest.LogEntry{ID: w.Delete(p.ID), Type: "delete", Action: "delete", Time: deletedAt})
}

func (w *modelWiki) suppress(p *modelPage) (event string) {
	suppressedAt := time.Unix(w.advanceClock(), 0).UTC()
	p.deletionIsLogged = p.state == pageDeleted
	p.state = pageSuppressed
	w.Suppress(p.ID)
	return fmt.Sprintf(`{"$schema":"/mediawiki/page/change/1.2.0","meta":{"uri":%q,"domain":"wiki.example.org"},
		"page_change_kind":"delete","dt":%q,
		"page":{"page_id":%d,"page_title":%q},"performer":{},
		"revision":{"is_content_visible":false,"is_editor_visible":false,"is_comment_visible":false}}`,
		w.PageURL(p.Title), suppressedAt.Format(time.RFC3339), p.ID, p.Title)
}

func (w *modelWiki) restore(p *modelPage) (event string) {
	restoredAt := w.advanceClock()
	p.state, p.knownToMirrors.state, p.knownToCitations.state = pageExists, pageExists, pageExists
	w.Put(p.Page)
	return eventtest.NewLogEvent(w.Wiki, p.Page, eventtest.LogEntry{ID: 999, Type: "delete", Action: "restore", Time: restoredAt})
}

// getVisibility returns the page's actual visibility.
func (p *modelPage) getVisibility() knownVisibility {
	k := knownVisibility{state: p.state, flagsByRevision: map[int64]wiki.VisibilityFlags{}}
	for _, revision := range p.Revisions {
		k.flagsByRevision[revision.ID] = revision.Hidden
	}
	return k
}

// listHiddenStrings returns the strings that no output may contain. If k.state is at least hideAllFrom, that is all of
// the page's content.
func (p *modelPage) listHiddenStrings(k knownVisibility, hideAllFrom pageState) (hidden []string) {
	if k.state == pageSuppressed && !p.deletionIsLogged {
		hidden = append(hidden, p.Title)
	}
	isVisible := map[string]bool{}
	for _, revision := range p.Revisions {
		textByFlag := map[wiki.VisibilityFlags]string{
			wiki.HiddenText: revision.Text, wiki.HiddenUser: revision.User, wiki.HiddenComment: revision.Comment,
		}
		for flag, text := range textByFlag {
			for marker := range strings.FieldsSeq(text) {
				isVisible[marker] = isVisible[marker] || k.state < hideAllFrom && !k.flagsByRevision[revision.ID].Has(flag)
			}
		}
	}
	for marker, visible := range isVisible {
		if !visible {
			hidden = append(hidden, marker)
		}
	}
	return hidden
}
