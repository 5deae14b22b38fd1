//go:build services

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestCluster_LosesNoWorkUnderFaults(t *testing.T) {
	t.Parallel()
	const roundCount = 6
	cluster := harness.StartCluster(t, 1, 20, 2*roundCount)
	for round := range roundCount {
		cluster.InjectFault(round, 8)
	}
	cluster.Verify()
}

// newClusterNode returns a wikiflow that uses an external Temporal server and PostgreSQL, with config added to its
// configuration.
func newClusterNode(t *testing.T, config string) *harness.Wikiflow {
	return harness.NewWikiflow(t, "--temporal", harness.StartTemporal(t).Address).Configure(harness.StartPostgres(t).BuildConfig() + config)
}

func TestCluster_SharesLimitsAcrossNodes(t *testing.T) {
	t.Parallel()
	testWiki := wikitest.Start(t, wikitest.Options{Delay: 20 * time.Millisecond})
	for id := range int64(6) {
		testWiki.Put(wikitest.Generate(id+1, fmt.Sprint("P", id), 120, 200))
	}
	first := newClusterNode(t, forgetest.StartHost(t).GetConfig()+"wikis: [{url: "+testWiki.URL+", concurrency: 2}]\n"+
		"server: {queueLimit: 1, submissionsPerMinute: 1, trustedProxies: [127.0.0.1]}")
	nodes := []*harness.Service{first.StartService(), first.NewNode().StartService()}
	submitPage := func(node, page int, clientIP string) int {
		nodes[node].ForwardedFor = clientIP
		status, _ := nodes[node].SendRequest("POST /api/v1/mirrors", fmt.Sprintf(`{"url":%q}`, testWiki.PageURL(fmt.Sprint("P", page))))
		return status
	}
	var unavailable atomic.Bool
	unavailable.Store(true)
	testWiki.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		if unavailable.Load() && wikitest.IsTextRequest(r) {
			out.WriteHeader(http.StatusBadGateway)
			return true
		}
		return false
	})
	require.Equal(t, http.StatusAccepted, submitPage(0, 0, "192.0.2.1"))
	require.Equal(t, http.StatusTooManyRequests, submitPage(1, 1, "192.0.2.1"))
	require.Equal(t, http.StatusServiceUnavailable, submitPage(1, 1, "192.0.2.2"))
	unavailable.Store(false)

	var commands []*harness.Process
	for page := 1; page < 5; page++ {
		commands = append(commands, first.NewNode().Start("mirror", testWiki.PageURL(fmt.Sprint("P", page))))
	}
	for _, command := range commands {
		command.RequireSuccess()
	}
	require.Equal(t, 2, testWiki.TakeStats().MaxInFlight)
}

func TestCluster_SuspendedNodeIsReplacedAndExits(t *testing.T) {
	t.Parallel()
	stream := eventtest.StartStream(t)
	receiver := eventtest.StartReceiver(t)
	var connections atomic.Int32
	stream.GetConnectionByteLimit = func() int {
		connections.Add(1)
		return 1 << 30
	}
	first := newClusterNode(t, forgetest.StartHost(t).GetConfig()+"eventStreams: [{url: '"+stream.URL+"'}]\n"+
		"rules: [{name: hook, topic: /./, taskType: webhook, url: '"+receiver.URL+"'}]")
	reader := first.StartService()
	stream.Add(eventtest.NewNumberedEvents("test", 0, 10)...)
	waitForEventCount(t, receiver, 10)
	first.NewNode().StartService()
	stream.Add(eventtest.NewNumberedEvents("test", 10, 20)...)
	harness.WaitUntil(t, "all deliveries are recorded", func() bool { return first.GetRuleStatus("hook").Done == 20 })
	require.EqualValues(t, 1, connections.Load())

	require.NoError(t, reader.Process.Process.Signal(syscall.SIGSTOP))
	stream.Add(eventtest.NewNumberedEvents("test", 20, 30)...)
	waitForEventCount(t, receiver, 30)
	require.NoError(t, reader.Process.Process.Signal(syscall.SIGCONT))
	require.Equal(t, 1, reader.WaitForExit())
	require.Contains(t, reader.Err.String(), "other processes have taken over its work")
}

func TestCluster_DeletesStaleRepositoriesOnOtherNodes(t *testing.T) {
	t.Parallel()
	page := wikitest.NewPage(1, "Finch", "A bird.", "A libel.", "A small bird.")
	other := wikitest.NewPage(2, "Dodo", "Gone.")
	plans := wikitest.NewPage(7, "Plans", "a")
	testWiki := wikitest.Start(t, wikitest.Options{}, page, other, plans)
	nodeA := newClusterNode(t, forgetest.StartHost(t).GetConfig())
	nodeB := nodeA.NewNode()
	nodeC := nodeA.NewNode()
	mirrorOnA := nodeA.Run("mirror", "--json", testWiki.PageURL("Finch")).ParseResult()
	removed := nodeA.Run("mirror", "--json", testWiki.PageURL("Dodo")).ParseResult()
	require.Contains(t, nodeC.Run("search", "Finch", "libel").Out.String(), "appeared")

	testWiki.TakeStats()
	page.Revisions[1].Hidden = wiki.HiddenText
	testWiki.Put(page)
	nodeB.Run("mirror", testWiki.PageURL("Finch"))
	require.Empty(t, testWiki.TakeStats().Texts, "the texts must come from the remote, not the wiki")
	nodeB.Run("mirrors", "remove", "--block", "Dodo")
	require.Empty(t, nodeC.Run("search", "Finch", "libel").Out.String())
	require.NotContains(t, gittest.ReadAllObjects(t, strings.Replace(mirrorOnA.Repo, nodeA.DataDirectory, nodeC.DataDirectory, 1)), "libel")
	nodeA.StartWorker()
	for _, repo := range []string{mirrorOnA.Repo, removed.Repo} {
		harness.WaitUntil(t, repo+" is deleted", func() bool {
			_, err := os.Stat(repo)
			return err != nil
		})
	}

	export := harness.WriteTempFile(t, "export.xml", wikitest.Export(testWiki.MainPageURL(), plans))
	nodeB.Run("import", export)
	require.Contains(t, nodeC.RunFailing("mirror", testWiki.PageURL("Plans")).Err.String(), "on another machine")
	require.Contains(t, nodeC.RunFailing("blame", "Plans").Err.String(), "on another machine")
	require.Contains(t, nodeC.RunFailing("import", export).Err.String(), "on another machine")
	nodeB.Run("mirrors", "publish", "Plans")
	nodeC.Run("blame", "Plans")
}

func TestCluster_RejectsInvalidConfigurations(t *testing.T) {
	t.Parallel()
	postgres := harness.StartPostgres(t)
	temporal := harness.StartTemporal(t)
	newWikiflow := func(config string, flags ...string) *harness.Wikiflow {
		return harness.NewWikiflow(t, flags...).Configure(config)
	}
	remote := forgetest.StartHost(t).GetConfig()
	withoutRemote := newWikiflow(postgres.BuildConfig(), "--temporal", temporal.Address)
	first := withoutRemote.StartWorker()
	withoutRemote.StartWorker().Stop()
	require.Contains(t, withoutRemote.NewNode().RunFailing("worker").Err.String(), "this one cannot share the work: it has no git remote")
	withRemote := newWikiflow(postgres.BuildConfig()+remote, "--temporal", temporal.Address)
	require.Contains(t, withRemote.RunFailing("worker").Err.String(), "that one cannot share the work: it has no git remote")
	first.Stop()
	withRemote.StartWorker()
	require.Contains(t, newWikiflow(postgres.BuildConfig()+remote).RunFailing("worker").Err.String(), "embedded Temporal")

	withoutStoreURL := newWikiflow("")
	withoutStoreURL.DataDirectory = withRemote.DataDirectory
	require.Contains(t, withoutStoreURL.RunFailing("status").Err.String(), "has no store.url")
	require.Contains(t, newWikiflow("store: {urlEnv: NOT_SET}").RunFailing("status").Err.String(), "NOT_SET")
	for _, storeURL := range []string{"postgres://me:hunter2@127.0.0.1:1/db", "postgres://me:hunter2@127.0.0.1:port/db", "me:hunter2 @"} {
		require.NotContains(t, newWikiflow("store: {url: '"+storeURL+"'}").RunFailing("status").Err.String(), "hunter2")
	}
}

func TestWorker_IdleExitWaitsForPendingWork(t *testing.T) {
	t.Parallel()
	wikiflow, intake, receiver := newWebhookWikiflow(t, "", "")
	service := wikiflow.StartService()
	wikiflow.Run("rules", "pause", "hook")
	require.True(t, harness.PostEvents(intake, eventtest.NewNumberedEvents("test", 0, 3)...))
	harness.WaitUntil(t, "the events are queued", func() bool { return wikiflow.GetRuleStatus("hook").Backlog == 3 })
	service.Stop()
	// Each delivery takes longer than --idle-exit.
	receiver.SetResponse(func(int, []byte) int {
		time.Sleep(time.Second)
		return http.StatusOK
	})
	wikiflow.Run("rules", "resume", "hook")
	wikiflow.Run("worker", "--idle-exit", "200ms", "--temporal-ui-port", "0")
	require.EqualValues(t, 3, wikiflow.GetRuleStatus("hook").Done)
}
