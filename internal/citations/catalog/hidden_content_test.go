package catalog_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// citingPage is a page that is tracked from revision 1, which cites 10.1234/first.
type citingPage struct {
	*catalog.Catalog
	t   *testing.T
	key wiki.PageKey
}

func newCitingPage(t *testing.T) citingPage {
	t.Parallel()
	store, _ := storetest.OpenTwice(t)
	citations := catalog.New(store.DB)
	p := citingPage{Catalog: citations, t: t, key: wiki.PageKey{Wiki: "w.example", PageID: 7}}
	first := catalog.CitingPage{
		PageKey: p.key, Title: "Finch", Public: true, FirstRevision: 1, Last: wiki.Edit{ID: 1}, Cited: cite.Scan([]byte("10.1234/first")),
	}
	require.NoError(t, citations.SaveCitations(t.Context(), catalog.CitationUpdate{Wiki: p.key.Wiki, Pages: []catalog.CitingPage{first}}))
	return p
}

func (p citingPage) loadPage() catalog.CitingPage {
	return storetest.Must(p.ListCitingPages(p.t.Context(), p.key.Wiki, []int64{p.key.PageID}))[0]
}

// saveEdit saves the next revision, which cites a DOI for each of suffixes.
func (p citingPage) saveEdit(suffixes ...string) []cite.Delta {
	page := p.loadPage()
	update := catalog.CitationUpdate{Wiki: p.key.Wiki}
	cited := cite.Scan([]byte(strings.Join(append([]string{""}, suffixes...), " 10.1234/")))
	page.Last.ID++
	edit := cite.PageChange{PageKey: p.key, Cause: cite.Edit, Revision: page.Last.ID, Time: time.Now(), Editor: "Ann"}
	if page.Withheld {
		update.ReleasedPages = []int64{p.key.PageID}
	}
	update.Deltas = edit.ComputeDeltas(page.Cited, cited)
	for _, citation := range cited {
		update.DOIsToLookUp = append(update.DOIsToLookUp, citation.ID)
	}
	page.Cited = cited
	page.Withheld = false
	update.Pages = []catalog.CitingPage{page}
	require.NoError(p.t, p.SaveCitations(p.t.Context(), update))
	return update.Deltas
}

func (p citingPage) hideContent(h catalog.HiddenContent) {
	h.Wiki = p.key.Wiki
	require.NoError(p.t, p.ApplyHiddenContent(p.t.Context(), h))
}

func (p citingPage) listPublicDeltas() (summaries []string) {
	for _, d := range storetest.Must(p.ListDeltasAfter(p.t.Context(), catalog.CitationFilter{}, 0, math.MaxInt64, 100)) {
		summaries = append(summaries, strings.TrimSpace(fmt.Sprint(d.Action, " ", strings.TrimPrefix(d.ID, "10.1234/"), " ", d.Editor)))
	}
	return summaries
}

func TestHideInDeltas_WithholdsAPageUntilItsHiddenTextIsReplaced(t *testing.T) {
	p := newCitingPage(t)
	ctx := t.Context()
	additions := p.saveEdit("first", "kept", "secret")
	version := storetest.Must(p.GetVisibilityVersion(ctx))
	p.hideContent(catalog.HiddenContent{Texts: []int64{2}})
	require.Empty(t, p.listPublicDeltas())
	require.Greater(t, storetest.Must(p.GetVisibilityVersion(ctx)), version)
	require.Empty(t, storetest.Must(p.ListPublicDOIs(ctx, []string{"10.1234/kept", "10.1234/secret"})))
	require.Equal(t, catalog.DeltaPrivate, storetest.Must(p.GetDeltaVisibility(ctx, additions[1], true)))

	p.saveEdit("first", "kept")
	require.Equal(t, []string{"add kept Ann"}, p.listPublicDeltas())
	require.Equal(t, []string{"10.1234/kept"}, storetest.Must(p.ListPublicDOIs(ctx, []string{"10.1234/kept", "10.1234/secret"})))
	require.Equal(t, catalog.DeltaPublic, storetest.Must(p.GetDeltaVisibility(ctx, additions[0], false)))
	require.Equal(t, catalog.DeltaHidden, storetest.Must(p.GetDeltaVisibility(ctx, additions[1], true)))
}

func TestHideInDeltas_AppliesToDeltasThatAreSavedLater(t *testing.T) {
	p := newCitingPage(t)
	p.hideContent(catalog.HiddenContent{Texts: []int64{2}, Editors: []int64{3}})
	p.saveEdit("first", "secret")
	require.Empty(t, p.listPublicDeltas())
	p.saveEdit("first", "third")
	require.Equal(t, []string{"add third"}, p.listPublicDeltas())
}

func TestHideInDeltas_WithholdsWhatAMissingOrFirstRevisionReveals(t *testing.T) {
	p := newCitingPage(t)
	p.saveEdit("first", "second")
	p.saveEdit("third")
	all := p.listPublicDeltas()
	p.hideContent(catalog.HiddenContent{MissingRevisions: []int64{2}})
	require.Equal(t, []string{"remove first Ann", "add third Ann"}, p.listPublicDeltas())
	p.hideContent(catalog.HiddenContent{Texts: []int64{1}})
	require.Equal(t, []string{"add third Ann"}, p.listPublicDeltas())
	require.NoError(t, p.ReleaseCitations(t.Context(), p.key.Wiki, []int64{1, 2}, nil))
	require.Equal(t, all, p.listPublicDeltas(), "nothing was erased")
}

func TestReleaseCitations_SkipsAPageThatHasChanged(t *testing.T) {
	p := newCitingPage(t)
	p.saveEdit("first", "second")
	p.hideContent(catalog.HiddenContent{DeletedTitles: []string{"Finch"}})
	require.Equal(t, []catalog.RevisionCheck{{PageKey: p.key, Revision: 2}}, storetest.Must(p.ListDueChecks(t.Context(), 9)))
	stale := p.loadPage()
	p.hideContent(catalog.HiddenContent{SuppressedPages: []int64{p.key.PageID}})
	require.NoError(t, p.ReleaseCitations(t.Context(), p.key.Wiki, nil, []catalog.CitingPage{stale}))
	require.Empty(t, p.listPublicDeltas())
	require.NoError(t, p.ReleaseCitations(t.Context(), p.key.Wiki, nil, []catalog.CitingPage{p.loadPage()}))
	require.Equal(t, []string{"add second"}, p.listPublicDeltas())

	p.hideContent(catalog.HiddenContent{PrivatePages: []int64{p.key.PageID}})
	require.Empty(t, p.listPublicDeltas())
	require.NoError(t, p.MarkPagesReadable(t.Context(), p.key.Wiki, []int64{p.key.PageID}))
	require.NotEmpty(t, p.listPublicDeltas())

	require.NoError(t, p.RescheduleChecks(t.Context(), p.key.Wiki, []int64{2}, true))
	require.Empty(t, storetest.Must(p.ListDueChecks(t.Context(), 9)))
	require.NoError(t, p.RecheckHost(t.Context(), "w.example"))
	require.Len(t, storetest.Must(p.ListDueChecks(t.Context(), 9)), 1)
	require.Equal(t, []wiki.ID{p.key.Wiki}, storetest.Must(p.ListCitingWikis(t.Context())))
	require.Empty(t, storetest.Must(p.ListLoggedActions(t.Context(), p.key.Wiki, []int64{2})))
}
