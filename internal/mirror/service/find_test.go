package service_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

func TestFindMirror_AcceptsIDTitleAndURL(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", nil)
	f.addMirror(1)
	expected := f.addMirror(2)
	for _, name := range []string{expected.Name, expected.String(), "Page 2", "page_2", f.wiki.PageURL("Page 2"), expected.URL()} {
		actual, err := f.FindMirror(t.Context(), name)
		require.NoError(t, err, name)
		require.Equal(t, expected.PageKey, actual.PageKey, name)
	}
}

func TestFindMirror_SuggestsSimilarTitles(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", nil)
	for i, title := range []string{"CRISPR gene editing", "CRISPR", "Finch"} {
		f.addMirrorWithTitle(int64(i+1), title)
	}
	for name, expected := range map[string]string{
		"Crispr":       `there is no mirror named "Crispr"; did you mean "CRISPR" or "CRISPR gene editing"?`,
		"gene_editing": `there is no mirror named "gene_editing"; did you mean "CRISPR gene editing"?`,
		// This name matches only the wiki's host.
		"example": `there is no mirror named "example"; wikiflow mirrors list shows all mirrors`,
	} {
		_, err := f.FindMirror(t.Context(), name)
		require.True(t, service.IsNotFound(err))
		require.EqualError(t, err, expected)
	}
}

func TestNotFoundError_RedactsPassword(t *testing.T) {
	t.Parallel()
	err := &service.NotFoundError{Name: "https://me:hunter2@wiki.example.org/wiki/Finch"}
	require.NotContains(t, err.Error(), "hunter2")
}

func TestFindOrAddMirror_AllowsBlockingPageWithoutMirror(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		_, err := f.FindOrAddMirror(t.Context(), "Page 1")
		require.True(t, service.IsNotFound(err), "a title does not identify a wiki")

		m, err := f.FindOrAddMirror(t.Context(), f.wiki.PageURL("Page 1"))
		require.NoError(t, err)
		require.NoError(t, f.Remove(t.Context(), m, mirror.RemoveOptions{Block: true}))
		require.ErrorIs(t, f.submitPage(newCaller("192.0.2.1"), 1), catalog.ErrBlocked)
	})
}
