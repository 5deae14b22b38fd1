package activities_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/citations/crossref"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "the first seed of the visibility property test")
	seedCount = flag.Uint64("seeds", 4, "how many seeds the visibility property test runs")
)

const stepsPerSeed = 60

// This test runs a random sequence of wiki changes, faults and work. After each step it searches the API, git, the
// forge, the citation pushes and the Crossref lookups for hidden content. At the end it removes all faults and checks
// that all visible content is public.
func TestVisibility_NoOutputContainsKnownHiddenContent(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newSimulation(t, seed)
			for range stepsPerSeed {
				s.runRandomStep()
			}
			s.recoverFromFaults()
			s.requireConvergence()
		})
	}
}

type simulation struct {
	*serviceFixture
	model  *modelWiki
	random *rand.Rand
	// trace lists the steps so far, for the failure message.
	trace []string

	wikiUnavailable, wikiPrivate, forgeUnavailable atomic.Bool
	// knownPrivate is set once a sync or a recheck has detected that the wiki is private.
	knownPrivate bool
	// checkedPushes and checkedLookups count the requests that have been searched. pushedAdditions maps each pushed DOI
	// to whether its last push was an addition.
	checkedPushes, checkedLookups int
	pushedAdditions               map[string]bool
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	random := rand.New(rand.NewPCG(seed, 1))
	model := newModelWiki(random)
	s := &simulation{serviceFixture: newServiceFixture(t, model.Wiki), model: model, random: random, pushedAdditions: map[string]bool{}}
	model.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		switch {
		case s.wikiUnavailable.Load():
			w.WriteHeader(http.StatusForbidden) // The client would retry a 503, in real time.
		case s.wikiPrivate.Load():
			wikitest.Reject(w, "readapidenied")
		default:
			return false
		}
		return true
	})
	s.github.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		if s.forgeUnavailable.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return s.forgeUnavailable.Load()
	})
	for _, p := range model.pages {
		for range 3 {
			s.deliverEvent(model.edit(p))
		}
		require.NoError(t, s.runSync(p.ID, math.MaxInt))
	}
	s.consumeEvents("cites")
	return s
}

func (s *simulation) runRandomStep() {
	p := s.model.pages[s.random.IntN(len(s.model.pages))]
	hiddenBefore, privateBefore := s.listHiddenFromCitations(), s.knownPrivate
	var name string
	switch kind := s.random.IntN(10); {
	case kind < 4 && !s.wikiPrivate.Load():
		name = s.changeWiki(p)
	case kind < 5:
		name = s.changeFaults()
	default:
		name = s.runWork(p)
	}
	s.trace = append(s.trace, fmt.Sprint(p.Title, ": ", name))
	s.checkOutboundRequests(hiddenBefore, privateBefore)
	s.checkOutputs()
}

func (s *simulation) changeWiki(p *modelPage) (name string) {
	kind, hasEvent := s.random.IntN(10), s.random.IntN(4) > 0
	switch {
	case p.state == pageDeleted && kind < 3:
		s.model.suppress(p) // No stream reports this.
		return "suppress the deleted page"
	case p.state != pageExists:
		s.deliverEvent(s.model.restore(p))
		return "restore"
	case kind < 3:
		if event := s.model.edit(p); hasEvent {
			s.deliverEvent(event)
		}
		return fmt.Sprint("edit to ", p.Revisions[len(p.Revisions)-1].Text, ", event ", hasEvent)
	case kind < 8:
		lagging := hasEvent && s.random.IntN(3) == 0
		revision, event := s.model.changeVisibility(p, lagging)
		if hasEvent {
			s.deliverEvent(event)
			p.knownToMirrors.flagsByRevision[revision.ID] = revision.Hidden
			p.knownToCitations.flagsByRevision[revision.ID] = revision.Hidden
		}
		return fmt.Sprint("set flags of ", revision.ID, " to ", revision.Hidden, ", event ", hasEvent, ", lagging ", lagging)
	case kind < 9:
		s.deliverEvent(s.model.delete(p))
		p.knownToMirrors.state = pageDeleted
		return "delete"
	}
	if event := s.model.suppress(p); hasEvent {
		s.deliverEvent(event)
		p.knownToMirrors.state, p.knownToCitations.state = pageSuppressed, pageSuppressed
	}
	return fmt.Sprint("suppress, event ", hasEvent)
}

func (s *simulation) changeFaults() (name string) {
	faults := []*atomic.Bool{&s.wikiUnavailable, &s.wikiPrivate, &s.forgeUnavailable, &s.receiver.Unavailable}
	for _, fault := range faults {
		fault.Store(s.random.IntN(4) == 0)
	}
	s.knownPrivate = s.knownPrivate && s.wikiPrivate.Load()
	s.restart()
	return fmt.Sprint("restart; wiki unavailable, wiki private, forge unavailable, receiver unavailable: ",
		faults[0].Load(), faults[1].Load(), faults[2].Load(), faults[3].Load())
}

func (s *simulation) runWork(p *modelPage) (name string) {
	ctx := s.t.Context()
	s.expireTimers()
	wikiResponds := !s.wikiUnavailable.Load()
	isAPICurrent := wikiResponds && !s.wikiPrivate.Load() && s.model.unreplicated == nil
	switch kind := s.random.IntN(10); {
	case kind < 4:
		wasReadable := s.getMirror(p.ID).AnonymouslyReadable
		full := s.random.IntN(2) == 0
		maxActivities := 1 + s.random.IntN(5)
		require.NoError(s.t, s.store.Mirrors.QueueBackgroundSync(ctx, s.getMirror(p.ID).PageKey, full))
		err := s.runSync(p.ID, maxActivities)
		if full && isAPICurrent {
			p.knownToMirrors = p.getVisibility()
		}
		s.knownPrivate = s.knownPrivate || wikiResponds && wasReadable && s.wikiPrivate.Load()
		return fmt.Sprint("sync, full ", full, ", activities ", maxActivities, ", failed ", err != nil)
	case kind < 8:
		ruleName := []string{"mirrors", "cites", "cites", config.PushRule}[kind-4]
		s.consumeEvents(ruleName)
		return "consume " + ruleName
	case kind < 9:
		require.NoError(s.t, s.tracker.IndexCitations(ctx))
		require.NoError(s.t, s.tracker.LookUpWorks(ctx, &crossref.Client{URL: s.crossref.URL, RateLimiter: s.store.Coordinator}))
		require.NoError(s.t, s.Publish(ctx, s.getMirror(p.ID), s.random.IntN(2) == 0))
		return "look up works, and publish or unpublish"
	}
	require.NoError(s.t, s.tracker.Recheck(ctx))
	for _, p := range s.model.pages {
		if isAPICurrent {
			p.knownToCitations = p.getVisibility()
		}
	}
	s.knownPrivate = s.knownPrivate || wikiResponds && s.wikiPrivate.Load()
	return "recheck"
}

func (s *simulation) listHiddenFromCitations() (hidden []string) {
	for _, p := range s.model.pages {
		hidden = append(hidden, p.listHiddenStrings(p.knownToCitations, pageSuppressed)...)
	}
	return hidden
}

func (s *simulation) requireNoLeak(outputName, output string, hidden []string, private bool) {
	s.t.Helper()
	if private {
		hidden = append(slices.Clone(hidden), "10.5555/text", "User1", "User2", "summary1", "summary2")
	}
	for _, marker := range hidden {
		if strings.Contains(output, marker) {
			s.t.Fatalf("%s contains %s after these steps:\n%s\n\n%.3000s", outputName, marker, strings.Join(s.trace, "\n"), output)
		}
	}
}

// checkOutboundRequests searches the pushes and lookups of the last step for content that was hidden before that step.
func (s *simulation) checkOutboundRequests(hidden []string, private bool) {
	for _, body := range s.receiver.ListBodies()[s.checkedPushes:] {
		s.checkedPushes++
		doi, isAddition := gjson.Get(body, "doi").Str, gjson.Get(body, "arg1").Str == "add"
		if isAddition || !s.pushedAdditions[doi] {
			s.requireNoLeak("a push", body, hidden, private)
		}
		s.pushedAdditions[doi] = isAddition
	}
	for _, request := range s.crossref.ListRequests()[s.checkedLookups:] {
		s.checkedLookups++
		s.requireNoLeak("a lookup", strings.ReplaceAll(request, "%2F", "/"), hidden, private)
	}
}

func (s *simulation) checkOutputs() {
	paths := []string{"/deltas?limit=500", "/summary?period=hour"}
	for _, p := range s.model.pages {
		paths = append(paths, "?page="+s.model.PageURL(p.Title))
		s.checkMirrorOutputs(p)
	}
	for _, path := range paths {
		status, body := s.getAnonymously("/api/v1/citations" + path)
		require.Equal(s.t, http.StatusOK, status, body)
		s.requireNoLeak("/citations"+path, body, s.listHiddenFromCitations(), s.knownPrivate)
	}
}

func (s *simulation) checkMirrorOutputs(p *modelPage) {
	m, hidden := s.getMirror(p.ID), p.listHiddenStrings(p.knownToMirrors, pageDeleted)
	for _, path := range []string{"", "/" + m.Name, "/" + m.Name + "/revisions", "/" + m.Name + "/blame"} {
		_, body := s.getAnonymously("/api/v1/mirrors" + path)
		s.requireNoLeak("/mirrors"+path, body, hidden, s.knownPrivate)
	}
	if status, _ := s.getAnonymously("/git/" + m.Name + ".git/info/refs?service=git-upload-pack"); status == http.StatusOK {
		// Any object can be fetched by its hash.
		s.requireNoLeak("the served repository", gittest.ReadAllObjects(s.t, s.Dir.GetRepoPath(m.PageKey)), hidden, s.knownPrivate)
	}
	if s.forgeUnavailable.Load() {
		return
	}
	// The service restricts an exposed remote within seconds, unless a force push comes first. A public remote that is
	// not listed as exposed must therefore contain no hidden content.
	exposed, err := s.store.Mirrors.ListExposedRemotes(s.t.Context(), s.Manager.GetForgeID(), time.Now().Add(time.Second), 10)
	require.NoError(s.t, err)
	if name := forgetest.User + "/" + m.Name; !s.github.GetRepository(name).GetPrivate() && !slices.Contains(exposed, m.PageKey) {
		s.requireNoLeak("the forge", gittest.Run(s.t, s.github.GetRepositoryPath(name), "log", "--patch", "main"), hidden, s.knownPrivate)
	} else if s.random.IntN(2) == 0 && slices.Contains(exposed, m.PageKey) {
		s.expireTimers()
		_, err := s.Manager.RestrictRemote(s.t.Context(), m.PageKey)
		require.NoError(s.t, err)
		require.True(s.t, s.github.GetRepository(name).GetPrivate())
	}
}

// recoverFromFaults removes all faults, restores the pages, and runs only the work that the service would find in the
// store.
func (s *simulation) recoverFromFaults() {
	ctx := s.t.Context()
	for _, fault := range []*atomic.Bool{&s.wikiUnavailable, &s.wikiPrivate, &s.forgeUnavailable, &s.receiver.Unavailable} {
		fault.Store(false)
	}
	s.knownPrivate = false
	for _, p := range s.model.pages {
		if p.state != pageExists {
			s.deliverEvent(s.model.restore(p))
		}
		// Deliver an event for every revision's visibility, because some changes had none.
		for _, revision := range p.Revisions {
			s.deliverEvent(s.model.newVisibilityEvent(p, revision))
		}
		s.deliverEvent(s.model.edit(p))
		p.knownToMirrors, p.knownToCitations = p.getVisibility(), p.getVisibility()
	}
	for range 3 {
		for _, ruleName := range []string{"mirrors", "cites", config.PushRule} {
			s.expireTimers()
			s.consumeEvents(ruleName)
		}
		require.NoError(s.t, s.tracker.Recheck(ctx))
		erasures, err := s.store.Mirrors.ListUnfinishedErasures(ctx, s.Manager.GetForgeID())
		require.NoError(s.t, err)
		for _, erasure := range erasures {
			require.NoError(s.t, s.store.Mirrors.QueueBackgroundSync(ctx, erasure.PageKey, true))
		}
		queue, err := s.store.Mirrors.ListQueuedMirrors(ctx)
		require.NoError(s.t, err)
		for _, m := range queue {
			require.NoError(s.t, s.runSync(m.PageID, math.MaxInt))
		}
	}
	s.trace = append(s.trace, "recover")
	s.checkOutboundRequests(s.listHiddenFromCitations(), false)
	s.checkOutputs()
}

func (s *simulation) requireConvergence() {
	trace := strings.Join(s.trace, "\n")
	for _, p := range s.model.pages {
		m := s.getMirror(p.ID)
		require.True(s.t, m.IsPublic(), "%+v\n%s", m, trace)
		gittest.RequireMirrorOf(s.t, s.Dir.GetRepoPath(m.PageKey), p.Page)
		remoteName := forgetest.User + "/" + m.Name
		require.False(s.t, s.github.GetRepository(remoteName).GetPrivate(), trace)
		require.Equal(s.t, m.Head, gittest.GetHead(s.t, s.github.GetRepositoryPath(remoteName)), trace)

		_, body := s.getAnonymously("/api/v1/citations?page=" + s.model.PageURL(p.Title))
		current := strings.Fields(p.Revisions[len(p.Revisions)-1].Text)
		require.Equal(s.t, `["`+strings.Join(current, `","`)+`"]`, gjson.Get(body, "citations.#.id").Raw, trace)
		for _, doi := range slices.Sorted(maps.Keys(s.pushedAdditions)) {
			if s.pushedAdditions[doi] && strings.HasPrefix(doi, fmt.Sprint("10.5555/text", p.ID)) {
				require.Contains(s.t, current, doi, "the receiver has missed a removal\n%s", trace)
			}
		}
	}
}
