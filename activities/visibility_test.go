package activities_test

import (
	"math"
	"math/rand/v2"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// pageFixture has one page, whose first revision is mirrored and whose citations are stored.
type pageFixture struct {
	*serviceFixture
	model *modelWiki
	page  *modelPage
}

func newPageFixture(t *testing.T) pageFixture {
	t.Parallel()
	model := newModelWiki(rand.New(rand.NewPCG(0, 0)))
	f := pageFixture{newServiceFixture(t, model.Wiki), model, model.pages[0]}
	f.editPage("no citation")
	require.NoError(t, f.syncPage())
	return f
}

func (f pageFixture) editPage(text string) {
	f.deliverEvent(f.model.editTo(f.page, text))
	f.consumeEvents("cites")
}

func (f pageFixture) hideText(index int) {
	f.page.Revisions[index].Hidden = wiki.HiddenText
	f.wiki.Put(f.page.Page)
	f.deliverEvent(f.model.newVisibilityEvent(f.page, f.page.Revisions[index]))
}

func (f pageFixture) syncPage() error {
	f.expireTimers()
	return f.runSync(f.page.ID, math.MaxInt)
}

func (f pageFixture) getRemoteName() string {
	return forgetest.User + "/" + f.getMirror(f.page.ID).Name
}

func (f pageFixture) isRemotePrivate() bool {
	return f.github.GetRepository(f.getRemoteName()).GetPrivate()
}

func (f pageFixture) getCloneStatus() int {
	status, _ := f.getAnonymously("/git/" + f.getMirror(f.page.ID).Name + ".git/info/refs?service=git-upload-pack")
	return status
}

func (f pageFixture) rejectWikiRequests() {
	f.wiki.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { w.WriteHeader(http.StatusForbidden); return true })
}

func (f pageFixture) listPushes() (pushes []string) {
	f.expireTimers()
	f.consumeEvents(config.PushRule)
	for _, body := range f.receiver.ListBodies() {
		pushes = append(pushes, gjson.Get(body, "arg1").Str+" "+gjson.Get(body, "doi").Str)
	}
	return pushes
}

func TestVisibilityChange_ForcePushesWithoutMakingRemotePrivate(t *testing.T) {
	f := newPageFixture(t)
	f.editPage("second")
	f.hideText(0)
	require.Equal(t, http.StatusServiceUnavailable, f.getCloneStatus())
	f.github.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPatch {
			t.Error("GitHub deletes the stars of a repository that becomes private")
		}
		return false
	})
	require.NoError(t, f.runSync(f.page.ID, math.MaxInt), "within the interval between two pushes")
	require.Equal(t, http.StatusOK, f.getCloneStatus())
	require.NotContains(t, gittest.Run(t, f.github.GetRepositoryPath(f.getRemoteName()), "log", "--patch", "main"), "no citation")
}

func TestVisibilityChange_AppliesEvenIfNoRuleSelectsItsEvent(t *testing.T) {
	f := newPageFixture(t)
	f.editPage("10.5555/x")
	f.page.Revisions[1].Hidden = wiki.HiddenUser
	f.deliverToTopic("other", f.model.newVisibilityEvent(f.page, f.page.Revisions[1]))
	require.Equal(t, http.StatusServiceUnavailable, f.getCloneStatus())
	_, deltas := f.getAnonymously("/api/v1/citations/deltas")
	require.Equal(t, `[""]`, gjson.Get(deltas, "deltas.#.editor").Raw)
}

func TestVisibilityChange_FindsMirrorByTitleOfUnsyncedMove(t *testing.T) {
	f := newPageFixture(t)
	f.editPage("second")
	for _, title := range []string{"Moved", "Moved again"} {
		move := eventtest.LogEntry{Type: "move", Action: "move", Params: `{"target":"` + title + `"}`}
		f.deliverEvent(eventtest.NewLogEvent(f.wiki, f.page.Page, move))
		f.page.Title = title
	}
	f.hideText(0)
	require.Equal(t, http.StatusServiceUnavailable, f.getCloneStatus())
}

func TestDeletion_OfOtherPageWithSameTitleWithholdsMirrorUntilNextSync(t *testing.T) {
	f := newPageFixture(t)
	f.deliverEvent(eventtest.NewLogEvent(f.wiki, f.page.Page, eventtest.LogEntry{Type: "delete", Action: "delete_redir"}))
	require.Equal(t, http.StatusServiceUnavailable, f.getCloneStatus())
	require.NoError(t, f.syncPage())
	require.Equal(t, http.StatusOK, f.getCloneStatus())
	require.False(t, f.isRemotePrivate())
}

func TestVisibilityChange_MakesRemotePrivateWhileWikiFails(t *testing.T) {
	f := newPageFixture(t)
	f.editPage("second")
	f.hideText(0)
	f.rejectWikiRequests()
	require.ErrorContains(t, f.syncPage(), "the remote repository is private until")
	require.True(t, f.isRemotePrivate())
	require.Equal(t, http.StatusServiceUnavailable, f.getCloneStatus())

	f.wiki.Intercept(nil)
	f.github.RejectVisibilityChanges(1)
	var failure *temporal.ApplicationError
	require.ErrorAs(t, f.syncPage(), &failure)
	require.Contains(t, failure.Message(), "still in progress")
	require.False(t, failure.NonRetryable())
	require.NoError(t, f.syncPage())
	require.False(t, f.isRemotePrivate())
}

func TestVisibilityChange_MakesRemotePrivateIfPushProtectionRejectsRewrite(t *testing.T) {
	f := newPageFixture(t)
	disable := f.github.EnablePushProtection(f.getRemoteName())
	f.editPage("second")
	require.ErrorContains(t, f.syncPage(), "/unblock-secret/")
	require.False(t, f.isRemotePrivate(), "the remote repository contains no hidden content")

	f.hideText(0)
	require.ErrorContains(t, f.syncPage(), "allow it at "+f.github.URL)
	require.True(t, f.isRemotePrivate())
	require.Equal(t, http.StatusOK, f.getCloneStatus(), "the local repository has been rewritten")
	erasures, err := f.store.Mirrors.ListUnfinishedErasures(t.Context(), f.Manager.GetForgeID())
	require.NoError(t, err)
	require.Len(t, erasures, 1)

	disable()
	require.NoError(t, f.syncPage())
	require.False(t, f.isRemotePrivate())
}

func TestPublish_DoesNotServeAWithdrawnMirror(t *testing.T) {
	f := newPageFixture(t)
	f.deliverEvent(f.model.delete(f.page))
	require.NoError(t, f.syncPage())
	f.rejectWikiRequests()
	require.NoError(t, f.Publish(t.Context(), f.getMirror(f.page.ID), true))
	require.Equal(t, http.StatusGone, f.getCloneStatus())
	require.Error(t, f.syncPage())
	require.Equal(t, catalog.Withdrawn, f.getMirror(f.page.ID).State)
	require.Equal(t, http.StatusGone, f.getCloneStatus())
	require.True(t, f.isRemotePrivate())
}

func TestPush_IsDeferredWhileItsWikiIsPrivate(t *testing.T) {
	f := newPageFixture(t)
	f.editPage("10.5555/x")
	f.editPage("10.5555/y")
	f.wiki.Intercept(func(w http.ResponseWriter, _ *http.Request) bool { wikitest.Reject(w, "readapidenied"); return true })
	require.Empty(t, f.listPushes(), "the push is the first operation to detect the private wiki")
	require.Equal(t, http.StatusServiceUnavailable, f.getCloneStatus())

	f.wiki.Intercept(nil)
	f.restart()
	require.Equal(t, []string{"add 10.5555/x", "remove 10.5555/x", "add 10.5555/y"}, f.listPushes())
}

func TestPush_SendsAHiddenRemovalOnlyAfterItsAddition(t *testing.T) {
	f := newPageFixture(t)
	f.editPage("10.5555/sent")
	require.Len(t, f.listPushes(), 1)
	f.receiver.Unavailable.Store(true)
	f.editPage("10.5555/x")
	f.editPage("10.5555/x 10.5555/y")
	f.editPage("10.5555/y")
	for index := 1; index <= 3; index++ {
		f.hideText(index)
	}
	for range 3 {
		f.listPushes()
		f.restart()
	}
	f.receiver.Unavailable.Store(false)
	require.Equal(t, []string{"add 10.5555/sent", "remove 10.5555/sent", "add 10.5555/y"}, f.listPushes())
}
