//go:build services

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestRestore_DoesNotRepublishHiddenText(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Finch", "A bird.", "A libel.", "A small bird.")
	testWiki := wikitest.Start(t, wikitest.Options{}, page)
	remote := forgetest.StartHost(t)
	config := remote.GetConfig() + "wikis: [{url: " + testWiki.URL + "}]\n"
	wikiflow := newClusterNode(t, config)
	backup := filepath.Join(t.TempDir(), "backup")
	wikiflow.Run("mirror", testWiki.PageURL("Finch"))
	wikiflow.Run("backup", backup)
	page.Revisions[1].Hidden = wiki.HiddenText
	testWiki.Put(page)
	expectedHead := wikiflow.Run("mirror", testWiki.PageURL("Finch"), "--json").ParseResult().Head

	restored := harness.NewWikiflow(t).Configure(harness.StartPostgres(t).BuildConfig() + config)
	restored.DataDirectory = backup
	restored.Run("move-store")
	require.Contains(t, restored.Run("mirrors", "list").Out.String(), "private")
	service := restored.StartService()
	id := restored.Run("mirrors", "list", "--json").ParseResult().ID
	harness.WaitUntil(t, "the mirror is public again", func() bool { return service.GetMirror(id).Head != "" })
	require.Equal(t, expectedHead, service.WaitForState(id, "current").Head)
	require.Equal(t, expectedHead, gittest.GetHead(t, remote.GetRepositoryPath(id)))

	restored.DataDirectory = wikiflow.DataDirectory
	require.Contains(t, restored.RunFailing("status").Err.String(), "before a restore")
}

func TestRestore_ServicePushesMirrorsWithoutPushRecord(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Finch", "A libel.", "A bird.")
	testWiki := wikitest.Start(t, wikitest.Options{}, page, wikitest.NewPage(2, "Dodo", "Gone."))
	remote := forgetest.StartHost(t)
	wikiflow := harness.NewWikiflow(t).Configure(remote.GetConfig())
	backup := filepath.Join(t.TempDir(), "backup")
	wikiflow.Run("mirror", testWiki.PageURL("Finch"))
	wikiflow.Run("backup", backup)
	wikiflow.Run("mirror", "--push", testWiki.PageURL("Finch"))
	page.Revisions[0].Hidden = wiki.HiddenText
	testWiki.Put(page)
	serveUntilPushed := func() {
		service := wikiflow.StartService()
		defer service.Stop()
		harness.WaitUntil(t, "every mirror is pushed", func() bool {
			return !slices.ContainsFunc(wikiflow.Run("mirrors", "list", "--json").ParseResults(), func(m harness.Result) bool {
				return m.RepoURL == "" || m.State != "current" ||
					!strings.HasPrefix(gittest.Run(t, ".", "ls-remote", remote.GetRepositoryPath(m.ID), "main"), m.Head)
			})
		})
	}
	wikiflow.DataDirectory = backup
	serveUntilPushed()
	gittest.RequireMirrorOf(t, wikiflow.Run("mirrors", "list", "--json").ParseResult().Repo, page)

	wikiflow.Run("mirror", testWiki.PageURL("Dodo"))
	wikiflow.Configure(harness.StartPostgres(t).BuildConfig() + remote.GetConfig()).Run("move-store")
	serveUntilPushed()
}
