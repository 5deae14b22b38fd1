package api_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

var historyRoutes = []string{"/history", "/revisions", "/diff", "/blame"}

// getHistory requests a history route repeatedly, until the history index is complete.
func (f *fixture) getHistory(id, route string, headers ...string) apiResponse {
	f.t.Helper()
	for {
		if response := f.sendRequest("GET /api/v1/mirrors/"+id+route, "", headers...); response.Status != http.StatusAccepted {
			return response
		}
	}
}

func TestHistory_Routes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	page := wikitest.NewPage(1, "Finch",
		"One bird.", "One red bird. doi:10.5555/a", "", "One red bird. doi:10.5555/a", "secret", "One red bird sings.")
	page.Revisions[4].Hidden = wiki.HiddenText
	f.publicWiki.Put(page)
	id := f.createMirror(finchURL).ID
	for _, c := range []struct{ route, jsonPath, expected string }{
		{"/history", "[revisions,reverts,unit,periods.#.citations_added,periods.#.size]", `[6,1,"day",[1],[19]]`},
		{"/revisions?limit=2&offset=2", "[total,revisions.0.restores,revisions.1.reverted]", `[6,1000001,true]`},
		{"/revisions?editor=Editor+1", "revisions.#.citations_added", `[1]`},
		{"/revisions?before=2010-01-01T01:00:00Z", "revisions.#.revision", `[1000000]`},
		{"/diff", "[from.revision,to.uncertain]", `[1000003,true]`},
		{"/diff?to=1000000", "[from,next,changes.#.op]", `[1000001,["added"]]`},
		{"/diff?from=1000000&to=1000005", `changes.#(op=="added")#.text`, `["red "," sings"]`},
		{"/blame", "passages.#.[text,revision]", `[["One ",1000000],["red ",1000001],["bird ",1000000],["sings.",1000005]]`},
		{"/blame?rev=1000000", "authors", `[{"editor":"Editor 0","words":2,"share":1}]`},
		{"/blame?rev=1000002", "[authors,passages]", `[[],[]]`},
		{"/blame?rev=1000004", "error", `"revision 1000004: its text is hidden or missing"`},
		{"/diff?from=x", "code", `"not_found"`},
		{"/revisions?before=yesterday", "code", `"bad_request"`},
	} {
		assert.Equal(t, c.expected, gjson.Get(f.getHistory(id, c.route).Text, c.jsonPath).Raw, c.route)
	}
	require.EqualValues(t, 1, f.indexCount.Load())
}

func TestHistory_PrivateAndWithdrawnRequireToken(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	private, withdrawn := f.createMirror("closed.example.org/wiki/Plans", operatorHeader).ID, f.createMirror(finchURL).ID
	require.Equal(t, http.StatusOK, f.getHistory(withdrawn, "/blame").Status)
	f.publicWiki.Delete(1)
	f.submitPage(finchURL)
	f.runNextSync()
	for id, expected := range map[string]int{private: http.StatusNotFound, withdrawn: http.StatusGone} {
		for _, route := range historyRoutes {
			assert.Equal(t, http.StatusOK, f.getHistory(id, route, operatorHeader).Status, route)
			assert.Equal(t, expected, f.getHistory(id, route).Status, route)
		}
	}
}

func TestHistory_IndexRequestsAreDeduplicatedPerMirrorAndBounded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	var ids []string
	for i := range 34 {
		f.publicWiki.Put(wikitest.NewPage(int64(10+i), fmt.Sprint("P", i), "a"))
		ids = append(ids, f.createMirror(fmt.Sprint("wiki.example.org/wiki/P", i), operatorHeader).ID)
	}
	f.indexMu.Lock()
	var callers sync.WaitGroup
	statuses := make(chan int, 2*len(ids))
	for _, id := range append(ids, ids...) {
		callers.Go(func() { statuses <- f.sendRequest("GET /api/v1/mirrors/"+id+"/history", "").Status })
	}
	callers.Wait()
	close(statuses)
	counts := map[int]int{}
	for status := range statuses {
		counts[status]++
	}
	assert.Equal(t, map[int]int{http.StatusAccepted: 64, http.StatusServiceUnavailable: 4}, counts)
	assert.EqualValues(t, 32, f.indexCount.Load())
	f.indexMu.Unlock()
	for _, id := range ids {
		for f.getHistory(id, "/history").Status != http.StatusOK {
			continue
		}
	}
}

func TestHistory_FailedIndexIsNotRetriedImmediately(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	id := f.createMirror(finchURL).ID
	require.NoError(t, os.RemoveAll(filepath.Dir(repo.GetPackDir(f.Dir.GetRepoPath(f.publicWiki.GetSyncTarget(1).PageKey)))))
	for _, route := range historyRoutes {
		failed := f.getHistory(id, route)
		require.Equal(t, http.StatusInternalServerError, failed.Status)
		require.NotContains(t, failed.Text, f.Dir.Path)
	}
	require.EqualValues(t, 1, f.indexCount.Load())
}
