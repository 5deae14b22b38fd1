package mirror_test

import (
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-github/v60/github"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func newPushingFixture(t *testing.T, configYAML string) *fixture {
	t.Helper()
	f := newFixture(t)
	var err error
	f.config, err = config.Parse(configYAML)
	require.NoError(t, err)
	f.restartManager()
	return f
}

// trySyncAndPush syncs and pushes the page with ID 1.
func (f *fixture) trySyncAndPush() (payload.PushResult, error) {
	progress, err := f.trySync(1)
	if err != nil {
		return payload.PushResult{}, err
	}
	return f.Push(f.t.Context(), f.getSyncTarget(1).PageKey, progress)
}

func (f *fixture) syncAndPush(page wikitest.Page) {
	f.t.Helper()
	f.wiki.Put(page)
	pushed, err := f.trySyncAndPush()
	require.NoError(f.t, err)
	require.True(f.t, pushed.Done)
}

func (f *fixture) getMirrorName() string { return f.getSyncTarget(1).RepositoryName() }

func TestPush_SendsOnlyNewObjects(t *testing.T) {
	t.Parallel()
	host, page := forgetest.StartHost(t), newFinchPage()
	f := newPushingFixture(t, host.GetConfig())
	f.syncAndPush(page.TruncateHistory(127))
	f.syncAndPush(page.TruncateHistory(127))
	f.syncAndPush(page.TruncateHistory(128))
	f.syncAndPush(page.TruncateHistory(129)) // This revision is a revert.
	gittest.RequireMirrorOf(t, host.GetRepositoryPath(f.getMirrorName()), page.TruncateHistory(129))
	sizes := host.TakePushSizes()
	require.Len(t, sizes, 3)
	require.Less(t, sizes[1]+sizes[2], 1500)
	require.Equal(t, catalog.Current, f.getMirror().State)

	page.Revisions[120].Hidden = wiki.HiddenText
	f.syncAndPush(page)
	gittest.Run(t, host.GetRepositoryPath(f.getMirrorName()), "gc", "--quiet", "--prune=now")
	gittest.RequireMirrorOf(t, host.GetRepositoryPath(f.getMirrorName()), page)
	require.Less(t, host.TakePushSizes()[0], sizes[0]/3, "a rewrite sends only the commits after the change")
}

func TestSync_FetchesAMissingRepositoryFromTheForge(t *testing.T) {
	t.Parallel()
	host, page := forgetest.StartHost(t), newFinchPage()
	newPushingFixture(t, host.GetConfig()).syncAndPush(page.TruncateHistory(129))

	f := newPushingFixture(t, host.GetConfig())
	f.syncAndPush(page)
	require.Len(t, f.wiki.TakeStats().Texts, 1)
	require.NoError(t, os.RemoveAll(f.getRepoPath(1)))
	page.Revisions[100].Hidden = wiki.HiddenText
	f.syncAndPush(page)
	require.Empty(t, f.wiki.TakeStats().Texts)
	f.requireMirrored(page)
	require.Equal(t, gittest.GetHead(t, f.getRepoPath(1)), gittest.GetHead(t, host.GetRepositoryPath(f.getMirrorName())))
}

func TestPush_RejectsAnUnrelatedRepository(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(t *testing.T, f *fixture, path string){
		"foreign commit": func(t *testing.T, f *fixture, path string) {
			f.syncAndPush(newFinchPage().TruncateHistory(10))
			commit := gittest.Run(t, path, "commit-tree", "-p", "main", "-m", "mine", "main^{tree}")
			gittest.Run(t, path, "update-ref", "refs/heads/main", commit)
		},
		"another page": func(t *testing.T, f *fixture, path string) {
			f.importPage(wikitest.NewPage(2, "Other", "text"))
			gittest.Run(t, f.getRepoPath(2), "clone", "--quiet", "--bare", ".", path)
		},
		"another branch": func(t *testing.T, f *fixture, path string) {
			f.syncAndPush(newFinchPage().TruncateHistory(10))
			gittest.Run(t, path, "branch", "--move", "main", "master")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := forgetest.StartHost(t)
			f := newPushingFixture(t, host.GetConfig())
			prepare(t, f, host.GetRepositoryPath(f.getMirrorName()))
			host.TakePushSizes()
			f.wiki.Put(newFinchPage())
			_, err := f.trySyncAndPush()
			require.ErrorContains(t, err, "is not this page's mirror")
			require.Empty(t, host.TakePushSizes())
		})
	}
}

func TestPush_SendsATombstoneIfTheForgeHasNoPrivateRepositories(t *testing.T) {
	t.Parallel()
	host, page := forgetest.StartHost(t), newFinchPage()
	f := newPushingFixture(t, host.GetConfig())
	imported := f.importPage(page)
	_, err := f.Push(t.Context(), f.getSyncTarget(1).PageKey, imported)
	require.ErrorIs(t, err, forge.ErrCannotMakePrivate)

	f.syncAndPush(page)
	f.wiki.Delete(1)
	_, err = f.trySyncAndPush()
	require.NoError(t, err)
	require.Equal(t, "This mirror has been withdrawn", gittest.Run(t, host.GetRepositoryPath(f.getMirrorName()), "log", "--format=%s", "main"))
	f.syncAndPush(page)
	require.Equal(t, imported.Head, gittest.GetHead(t, host.GetRepositoryPath(f.getMirrorName())))
	require.NoError(t, f.Remove(t.Context(), f.getSyncTarget(1).PageKey, mirror.RemoveOptions{Forge: true}))
	require.Empty(t, gittest.Run(t, host.GetRepositoryPath(f.getMirrorName()), "ls-tree", "main"))
}

func TestPush_ManagesTheLifecycleOfAGitHubRepository(t *testing.T) {
	t.Parallel()
	for _, login := range []string{"organisation", "user", "app"} {
		t.Run(login, func(t *testing.T) {
			t.Parallel()
			server := forgetest.StartGitHub(t)
			page := newFinchPage()
			page.Title = "Finch 🐦"
			owner := forgetest.Organization
			if login == "user" {
				owner = forgetest.User
			}
			configYAML := server.GetConfig(owner)
			if login == "app" {
				configYAML = server.GetAppConfig()
			}
			f := newPushingFixture(t, configYAML)
			_, err := f.Push(t.Context(), f.getSyncTarget(1).PageKey, f.importPage(page))
			require.NoError(t, err)
			name := owner + "/" + f.getMirror().Name
			require.True(t, server.GetRepository(name).GetPrivate(), "an export does not prove that the page is public")
			require.Equal(t, wikiURL+"/wiki/?curid=1", server.GetRepository(name).GetHomepage())
			require.Contains(t, server.GetRepository(name).GetDescription(), "The history of “Finch")
			gittest.RequireMirrorOf(t, server.GetRepositoryPath(name), page)

			f.syncAndPush(page)
			require.False(t, server.GetRepository(name).GetPrivate())
			f.wiki.Delete(1)
			_, err = f.trySyncAndPush()
			require.NoError(t, err)
			require.True(t, server.GetRepository(name).GetPrivate())
			require.NoError(t, f.Remove(t.Context(), f.getSyncTarget(1).PageKey, mirror.RemoveOptions{Forge: true}))
			require.Nil(t, server.GetRepository(name))
		})
	}
}

func TestPush_ReportsGitHubErrors(t *testing.T) {
	t.Parallel()
	server := forgetest.StartGitHub(t)
	for configYAML, expectedError := range map[string]string{
		server.GetConfig("someone-else"):                                        "only a token of the user someone-else",
		strings.Replace(server.GetConfig(forgetest.User), "secret", "wrong", 1): "rejected the credentials",
		server.GetConfig(forgetest.Organization):                                "is not this page's mirror",
	} {
		f := newPushingFixture(t, configYAML)
		server.AddRepository(forgetest.Organization, github.Repository{Name: new(f.getMirrorName())})
		f.wiki.Put(newFinchPage().TruncateHistory(3))
		_, err := f.trySyncAndPush()
		require.ErrorContains(t, err, expectedError)
		require.NotContains(t, err.Error(), "the-forge's")
	}
	require.Empty(t, server.TakePushSizes())
}

func TestPush_SharesGitHubRateLimitsBetweenProcesses(t *testing.T) {
	t.Parallel()
	resetInAnHour := http.Header{
		"X-Ratelimit-Remaining": {"0"},
		"X-Ratelimit-Reset":     {strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)},
	}
	for _, testCase := range []struct {
		status        int
		header        http.Header
		message       string
		expectedDelay time.Duration
	}{
		{403, resetInAnHour, "API rate limit exceeded", time.Hour},
		{429, resetInAnHour, "API rate limit exceeded", time.Hour},
		{403, http.Header{"Retry-After": {"300"}}, "You have exceeded a secondary rate limit", 5 * time.Minute},
		{429, nil, "You have exceeded a secondary rate limit", time.Minute},
		{403, nil, "You have created too many repositories, too quickly.", 10 * time.Minute},
	} {
		server := forgetest.StartGitHub(t)
		f := newPushingFixture(t, server.GetConfig(forgetest.Organization))
		server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodPost {
				for name := range testCase.header {
					w.Header().Set(name, testCase.header.Get(name))
				}
				forgetest.WriteError(w, testCase.status, testCase.message)
			}
			return r.Method == http.MethodPost
		})
		f.wiki.Put(newFinchPage().TruncateHistory(3))
		for range 2 {
			pushed, err := f.trySyncAndPush()
			require.NoError(t, err)
			require.InDelta(t, testCase.expectedDelay.Minutes(), pushed.Wait.Minutes(), 0.9, testCase.message)
			require.Contains(t, f.getMirror().Detail, "waiting for GitHub's rate limit")
			server.Intercept(nil)
			f.restartManager()
		}
	}
}

func TestPush_ObeysGitHubMinimumPushInterval(t *testing.T) {
	t.Parallel()
	f := newPushingFixture(t, forgetest.StartGitHub(t).GetConfig(forgetest.User))
	f.syncAndPush(newFinchPage().TruncateHistory(1))
	f.wiki.Put(newFinchPage().TruncateHistory(2))
	pushed, err := f.trySyncAndPush()
	require.NoError(t, err)
	require.Positive(t, pushed.Wait)
	require.Equal(t, catalog.Syncing, f.getMirror().State)
}
