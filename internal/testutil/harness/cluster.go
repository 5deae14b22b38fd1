package harness

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// The first serverCount nodes run "wikiflow serve", and the others run "wikiflow worker".
	serverCount = 2
	workerCount = 3

	initialRevisionCount = 10
	jobsPerEdit          = 10
	jobsTopic            = "mediawiki.job.refreshLinks"
	operatorToken        = "the-operator's-token"
)

// These are the faults that InjectFault cycles through.
const (
	faultReplaceWorker = iota
	faultCrashPostgres
	faultRestartRemote
	faultKillTemporal
	faultKillServers
	faultKillWorker
	faultCount
)

const clusterConfigTemplate = `
wikis: [{url: %s, concurrency: 8}]
server: {token: %q}
eventStreams: [{url: '%s'}]
kafka: {brokerList: '%s'}
options: {metadataWatchRefreshInterval: 1000}
jobRunner: {endpoint: %s}
citations: {crossref: {url: %s}, push: {format: eventdata, url: %s/events, token: %s}}
rules:
  - {name: mirrors, topic: mediawiki.recentchange, taskType: mirror}
  - {name: cites, topic: mediawiki.recentchange, taskType: citations}
  - {name: jobs, topic: '/^mediawiki\.job\./'}
`

// Cluster is five nodes that share one Temporal server, one PostgreSQL database and one git remote. Each node has its own
// data directory. The nodes update mirrors, track citations and run jobs while the test edits pages and injects faults.
type Cluster struct {
	// Nodes holds the running process of each node.
	Nodes []*Service

	tb     testing.TB
	random *rand.Rand
	// installations holds the configuration and the data directory of each node.
	installations []*Wikiflow
	temporal      Temporal
	temporalFlags []string
	postgres      *Postgres
	remote        *forgetest.Host
	wiki          *wikitest.Wiki
	stream        *eventtest.Stream
	kafka         *eventtest.Kafka
	jobEndpoint   *jobtest.Endpoint
	receiver      *citetest.Receiver

	// pages includes future revisions. The wiki has the first revisionCounts[i] revisions of pages[i].
	pages          []wikitest.Page
	revisionCounts []int
	mirrorIDs      []string
	jobCount       int
}

// StartCluster starts the nodes and submits pageCount pages, each of which can be edited up to maxEditsPerPage times.
func StartCluster(tb testing.TB, seed uint64, pageCount, maxEditsPerPage int) *Cluster {
	tb.Helper()
	c := &Cluster{
		tb:            tb,
		random:        rand.New(rand.NewPCG(seed, 0)),
		temporalFlags: NewPersistenceFlags(tb),
		postgres:      StartPostgres(tb),
		remote:        forgetest.StartHost(tb),
		wiki:          wikitest.Start(tb, wikitest.Options{}),
		stream:        eventtest.StartStream(tb),
		jobEndpoint:   jobtest.StartEndpoint(tb),
		receiver:      citetest.StartReceiver(tb),
	}
	c.temporal = StartTemporal(tb, c.temporalFlags...)
	c.kafka = eventtest.StartKafka(tb, nil)
	config := c.postgres.BuildConfig() + c.remote.GetConfig() + fmt.Sprintf(clusterConfigTemplate,
		c.wiki.URL, operatorToken, c.stream.URL, c.kafka.Brokers, c.jobEndpoint.URL,
		citetest.StartCrossref(tb).URL, c.receiver.URL, citetest.Token)
	template := NewWikiflow(tb, "--temporal", c.temporal.Address).Configure(config)
	c.Nodes = make([]*Service, serverCount+workerCount)
	for i := range c.Nodes {
		c.installations = append(c.installations, template.NewNode())
		c.startNode(i)
	}
	tb.Cleanup(c.printLogsOnFailure)
	for i := range pageCount {
		page := citetest.GeneratePage(int64(i+1), initialRevisionCount+maxEditsPerPage, 5)
		c.wiki.Put(page.TruncateHistory(initialRevisionCount))
		c.pages = append(c.pages, page)
		c.revisionCounts = append(c.revisionCounts, initialRevisionCount)
		c.mirrorIDs = append(c.mirrorIDs, c.Nodes[i%serverCount].SubmitPage(c.wiki.PageURL(page.Title)).ID)
	}
	return c
}

func (c *Cluster) startNode(index int) {
	if index < serverCount {
		c.Nodes[index] = c.installations[index].StartService()
	} else {
		c.Nodes[index] = c.installations[index].StartWorker()
	}
	c.Nodes[index].Token = operatorToken
}

// EditPages adds a revision to each of pageCount random pages, and produces jobsPerEdit jobs for each revision.
// One edit in 20 also hides the text of an earlier revision.
func (c *Cluster) EditPages(pageCount int) {
	for _, i := range c.random.Perm(len(c.pages))[:pageCount] {
		page := c.pages[i]
		c.revisionCounts[i]++
		c.wiki.Put(page.TruncateHistory(c.revisionCounts[i]))
		c.stream.Add(eventtest.NewEditEventAt(c.wiki, page, c.revisionCounts[i]-1))
		jobs := make([]string, jobsPerEdit)
		for j := range jobs {
			jobs[j] = jobtest.Job{Number: c.jobCount}.String()
			c.jobCount++
		}
		c.kafka.Produce(jobsTopic, jobs...)

		// Only an initial revision is hidden. It has no edit event, so hiding it does not change the expected citation deltas.
		revision := &page.Revisions[1+c.random.IntN(initialRevisionCount-3)]
		if c.random.IntN(20) == 0 {
			revision.Hidden = wiki.HiddenText
			c.wiki.Put(page.TruncateHistory(c.revisionCounts[i]))
			params := fmt.Sprintf(`{"type":"revision","ids":[%d],"nfield":1}`, revision.ID)
			c.stream.Add(eventtest.NewLogEvent(c.wiki, page, eventtest.LogEntry{Type: "delete", Action: "revision", Params: params}))
		}
	}
}

// InjectFault edits pageCount pages, and injects a fault while the cluster processes the edits. round selects one of six
// faults. A fault that includes an outage edits another pageCount pages during the outage.
func (c *Cluster) InjectFault(round, pageCount int) {
	c.remote.TakePushSizes()
	c.EditPages(pageCount)
	pushCount := 0
	WaitUntil(c.tb, "the cluster is pushing the edits", func() bool {
		pushCount += len(c.remote.TakePushSizes())
		return pushCount > c.random.IntN(pageCount/2+1)
	})
	editDuringOutage := func() {
		c.EditPages(pageCount)
		time.Sleep(time.Duration(1000+c.random.IntN(2000)) * time.Millisecond)
	}
	worker := serverCount + c.random.IntN(workerCount)
	switch round % faultCount {
	case faultReplaceWorker: // The replacement has an empty data directory.
		c.Nodes[worker].Kill()
		c.installations[worker] = c.installations[worker].NewNode()
		c.startNode(worker)
	case faultCrashPostgres:
		c.postgres.Crash()
		editDuringOutage()
		c.postgres.Start()
	case faultRestartRemote:
		c.remote.Restart(editDuringOutage)
	case faultKillTemporal:
		c.temporal.Kill()
		editDuringOutage()
		c.temporal.Start(c.temporalFlags...)
	case faultKillServers: // Either server may be the one that reads the stream.
		for server := range serverCount {
			c.Nodes[server].Kill()
			c.startNode(server)
		}
	case faultKillWorker:
		c.Nodes[worker].Kill()
		editDuringOutage()
		c.startNode(worker)
	}
}

// Verify waits until the cluster is idle, and compares its results with those of a standalone wikiflow that had no faults.
// It returns the number of repeated job runs.
func (c *Cluster) Verify() (duplicateCount int) {
	c.tb.Helper()
	standalone := NewWikiflow(c.tb)
	c.verifyMirrors(standalone)
	duplicateCount = c.waitForJobs()
	WaitUntil(c.tb, "every rule's backlog is empty", func() bool {
		return !slices.ContainsFunc(c.installations[0].GetStatus().Rules, func(r app.RuleStatus) bool {
			require.Zero(c.tb, r.Parked, r.Name)
			return r.Backlog > 0
		})
	})
	c.verifyCitations(standalone)
	c.verifyHistoryRoute()
	return duplicateCount
}

// verifyMirrors mirrors every page with standalone, and checks that the cluster and the remote reach the same heads.
func (c *Cluster) verifyMirrors(standalone *Wikiflow) {
	args := []string{"mirror", "--json"}
	for _, page := range c.pages {
		args = append(args, c.wiki.PageURL(page.Title))
	}
	for _, expected := range standalone.Run(args...).ParseResults() {
		id := c.mirrorIDs[expected.PageID-1]
		WaitUntil(c.tb, id+" has the head "+expected.Head, func() bool {
			return c.Nodes[0].WaitForState(id, "current").Head == expected.Head
		})
		require.Equal(c.tb, expected.Head, gittest.GetHead(c.tb, c.remote.GetRepositoryPath(id)))
	}
}

func (c *Cluster) waitForJobs() (duplicateCount int) {
	seenJobs := map[int64]bool{}
	WaitUntil(c.tb, "all jobs have run", func() bool {
		requests := c.jobEndpoint.ListRequests()
		for _, request := range requests {
			seenJobs[gjson.Get(request.Body, "params.n").Int()] = true
		}
		duplicateCount = len(requests) - len(seenJobs)
		return len(seenJobs) == c.jobCount
	})
	return duplicateCount
}

// verifyCitations checks that each delta in standalone's citation history was listed and pushed exactly once.
func (c *Cluster) verifyCitations(standalone *Wikiflow) {
	var expected, listed, pushed []string
	for _, page := range c.pages {
		for _, delta := range standalone.ListCitationHistory(page.Title) {
			if delta.Revision > page.Revisions[initialRevisionCount-1].ID {
				expected = append(expected, delta.UUID)
			}
		}
	}
	for _, delta := range c.Nodes[0].ListDeltas() {
		if delta.Cause == cite.Edit {
			listed = append(listed, delta.UUID)
		}
	}
	for _, body := range c.receiver.ListBodies() {
		pushed = append(pushed, gjson.Get(body, "id").Str)
	}
	require.NotEmpty(c.tb, expected)
	slices.Sort(expected)
	require.Equal(c.tb, expected, slices.Sorted(slices.Values(listed)))
	require.Equal(c.tb, expected, slices.Sorted(slices.Values(pushed)))
}

// verifyHistoryRoute checks that each server can serve a mirror's history, regardless of which node synced the mirror.
func (c *Cluster) verifyHistoryRoute() {
	for _, server := range c.Nodes[:serverCount] {
		WaitUntil(c.tb, "the history includes every revision", func() bool {
			status, body := server.SendRequest("GET /api/v1/mirrors/"+c.mirrorIDs[0]+"/history", "")
			require.Contains(c.tb, []int{http.StatusOK, http.StatusAccepted}, status, body)
			return gjson.Get(body, "revisions").Int() == int64(c.revisionCounts[0])
		})
	}
}

func (c *Cluster) printLogsOnFailure() {
	if !c.tb.Failed() {
		return
	}
	for i, node := range c.Nodes {
		c.tb.Logf("node %d:\n%s", i, &node.Err)
	}
}
