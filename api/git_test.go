package api_test

import (
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
)

func TestGit_CloneAndPull(t *testing.T) {
	t.Parallel()
	f, dir := newFixture(t, "", ""), t.TempDir()
	server := httptest.NewServer(f.router)
	defer server.Close()
	getCloneURL := func(m apiResponse, login *url.Userinfo) string {
		return (&url.URL{Scheme: "http", Host: server.Listener.Addr().String(), User: login, Path: "/git/" + m.ID + ".git"}).String()
	}
	runFailingGit := func(args ...string) string {
		command := gittest.NewCommand(t, dir, args...)
		command.Env = append(command.Env, "GIT_TERMINAL_PROMPT=0")
		output, err := command.CombinedOutput()
		require.Error(t, err)
		return string(output)
	}

	f.publicWiki.Put(newFinchPage().TruncateHistory(50))
	public := f.submitPage(finchURL)
	require.Contains(t, runFailingGit("clone", getCloneURL(public, nil)), "no commits yet")
	f.runNextSync()
	gittest.Run(t, f.Dir.GetRepoPath(f.publicWiki.GetSyncTarget(1).PageKey), "update-ref", "refs/drafts/main", "main~")
	require.NotContains(t, gittest.Run(t, dir, "ls-remote", getCloneURL(public, nil)), "drafts")
	gittest.Run(t, dir, "clone", getCloneURL(public, nil), "full")
	f.publicWiki.Put(newFinchPage())
	f.createMirror(finchURL)
	gittest.Run(t, dir, "-C", "full", "pull")
	gittest.RequireMirrorOf(t, filepath.Join(dir, "full"), newFinchPage())
	for _, protocol := range []string{"0", "2"} {
		gittest.Run(t, dir, "-c", "protocol.version="+protocol, "clone", "--depth=2", getCloneURL(public, nil), protocol)
		require.Equal(t, "2", gittest.Run(t, dir, "-C", protocol, "rev-list", "--count", "main"))
	}
	require.Contains(t, runFailingGit("-C", "full", "push", "origin", "main:other"), "read-only")

	private := f.createMirror("closed.example.org/wiki/Plans", operatorHeader)
	require.Contains(t, runFailingGit("clone", getCloneURL(private, nil)), "could not read Username")
	require.Contains(t, runFailingGit("clone", getCloneURL(private, url.UserPassword("me", "wrong"))), "Authentication failed")
	gittest.Run(t, dir, "clone", getCloneURL(private, url.UserPassword("me", token)))

	f.submitPage(finchURL, operatorHeader)
	f.publicWiki.Delete(1)
	f.runNextSync()
	require.Contains(t, runFailingGit("-C", "full", "pull"), "withdrawn: the page has been deleted")
	require.Equal(t, "withdrawn", f.sendRequest("GET /api/v1/mirrors/"+public.ID, "").State)
}
