package catalog_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestCatalog_SavesAtomicallyAndQueries(t *testing.T) {
	t.Parallel()
	store, otherStore := storetest.OpenTwice(t)
	citations, other := catalog.New(store.DB), catalog.New(otherStore.DB)
	ctx := t.Context()
	key := wiki.PageKey{Wiki: "w.example", PageID: 7}
	editTime := time.Now().UTC().Truncate(time.Hour)
	before, after := cite.Scan([]byte("10.1234/a PMID 1")), cite.Scan([]byte("10.1234/a 10.1234/B"))
	edit := cite.PageChange{PageKey: key, Cause: cite.Edit, Revision: 2, Time: editTime, Editor: "Ann"}
	update := catalog.CitationUpdate{
		Wiki: key.Wiki,
		Pages: []catalog.CitingPage{
			{PageKey: key, Title: "Finch", Public: true, Since: 100, Last: wiki.Edit{ID: 2}, Cited: after, Unindexed: true},
		},
		Deltas:        edit.ComputeDeltas(before, after),
		DOIsToLookUp:  []string{"10.1234/b"},
		DeferredEdits: []catalog.DeferredEdit{{"A", 5}, {"A", 4}, {"A", 6}},
		PushRule:      "push",
		Pushes:        []event.Event{{Data: []byte("{}")}},
	}
	require.NoError(t, citations.SaveCitations(ctx, update))
	require.ErrorIs(t, other.SaveCitations(ctx, update), catalog.ErrConcurrentUpdate)
	require.EqualValues(t, 2, storetest.Must(citations.GetLastDeltaNumber(ctx)))
	require.EqualValues(t, 1, storetest.Must(journal.New(store.DB, store.Coordinator).GetRuleState(ctx, "push")).Backlog)
	require.Equal(t, after, storetest.Must(citations.ListCitingPages(ctx, key.Wiki, []int64{7, 8}))[0].Cited)
	require.Equal(t, []int64{2}, storetest.Must(citations.FilterLastRevisions(ctx, key.Wiki, []int64{1, 2})))
	require.Equal(t, []catalog.DeferredEdit{{"A", 4}}, storetest.Must(citations.ListDeferredEdits(ctx, key.Wiki, []string{"A", "B"})))

	require.True(t, storetest.Must(citations.HasUnindexedPages(ctx)))
	require.NoError(t, citations.IndexCitations(ctx, 9, false))
	require.False(t, storetest.Must(citations.HasUnindexedPages(ctx)))
	due := storetest.Must(citations.ListDueWorks(ctx, 9))
	require.Equal(t, "10.1234/b", due[0].DOI)
	due[0].Work = cite.Work{Lookup: cite.Found, Retracted: true}
	require.NoError(t, citations.SaveCitations(ctx, catalog.CitationUpdate{DOIsToLookUp: []string{"10.1234/uncited"}}))
	due = append(due, catalog.DueWork{DOI: "10.1234/uncited"})
	require.NoError(t, citations.SaveWorks(ctx, due, func(catalog.DueWork) time.Duration { return -time.Second }))
	require.Len(t, storetest.Must(citations.ListDueWorks(ctx, 9)), 2, "a work that no page cites is not refreshed")

	pageFilter := catalog.CitationFilter{Pages: storetest.Must(citations.FindCitingPages(ctx, key.Wiki, []string{"Finch"}))}
	added := catalog.Citation{
		Identifier: after[1].Identifier, PageKey: key, Title: "Finch",
		Since: editTime, Cause: cite.Edit, Revision: 2, Editor: "Ann", Work: &due[0].Work,
	}
	require.Equal(t, time.Unix(100, 0).UTC(), storetest.Must(citations.ListCitations(ctx, pageFilter, 0, 9))[0].Since)
	for _, filter := range []catalog.CitationFilter{{Retracted: true}, {Identifier: added.Identifier, Pages: pageFilter.Pages}} {
		require.Equal(t, []catalog.Citation{added}, storetest.Must(citations.ListCitations(ctx, filter, 0, 9)))
		require.Len(t, storetest.Must(citations.ListDeltasBefore(ctx, filter, math.MaxInt64, 9)), 1)
	}
	expectedCounts := []catalog.DeltaCount{{Time: editTime, Added: 1, Removed: 1}}
	require.Equal(t, expectedCounts, storetest.Must(citations.CountDeltas(ctx, false, editTime, time.Hour)))
	expectedTop := []catalog.TopIdentifier{{Identifier: added.Identifier, Pages: 1, Work: added.Work}}
	require.Equal(t, expectedTop, storetest.Must(citations.ListTopIdentifiers(ctx, false, editTime, 9)))

	require.NoError(t, citations.ApplyHiddenContent(ctx, catalog.HiddenContent{Wiki: key.Wiki, Editors: []int64{2}}))
	require.Empty(t, storetest.Must(citations.ListDeltasAfter(ctx, pageFilter, 1, 2, 9))[0].Editor)
	require.NoError(t, access.NewRegistry(store.DB, citations).SetWikiPrivate(ctx, key.Wiki, true))
	require.Empty(t, storetest.Must(citations.ListCitations(ctx, pageFilter, 0, 9)))
	require.Empty(t, storetest.Must(citations.CountDeltas(ctx, false, editTime, time.Hour)))
	require.Empty(t, storetest.Must(citations.ListTopIdentifiers(ctx, false, editTime, 9)))
	require.Len(t, storetest.Must(citations.ListDeltasAfter(ctx, catalog.CitationFilter{IncludePrivate: true}, 0, 9, 9)), 2)
}
