//go:build services

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

func TestIntake_UnroutedJobAndPurgeRunAfterRulesAreAdded(t *testing.T) {
	t.Parallel()
	endpoint := jobtest.StartEndpoint(t)
	cache := jobtest.StartCache(t)
	address := harness.FindFreeAddress(t)
	intakeConfig := "options: {listen: '" + address + "'}\n"
	taskConfig := "jobRunner: {endpoint: " + endpoint.URL + "}\npurge: {entries: [{host: w.example, uris: ['" + cache.URL + "#url#']}]}\n"
	withoutRules := harness.NewWikiflow(t).Configure(intakeConfig + taskConfig)
	for _, command := range []string{"config check", "doctor", "intake", "serve --listen 127.0.0.1:0"} {
		require.Contains(t, withoutRules.RunFailing(strings.Fields(command)...).Err.String(), "jobRunner is set, but no rule runs jobs")
	}
	withoutRules.Run("purge", "--dry-run", "https://w.example/")

	wikiflow := harness.NewWikiflow(t).Configure(intakeConfig)
	service := wikiflow.StartService()
	require.True(t, harness.PostEvents(address,
		jobtest.Job{Number: 1}.String(), eventtest.NewNumberedEvent("other", 1), jobtest.NewPurgeEvent("https://w.example/page", time.Time{})))
	harness.WaitUntil(t, "an alert is raised", func() bool { return strings.Contains(service.Err.String(), "no rule matches this job") })
	service.Stop()
	require.EqualValues(t, 2, wikiflow.GetRuleStatus("intake").Parked)

	const rulesConfig = "rules: [{name: jobs, topic: /job/}, {name: purge, topic: cdn-url-purges, taskType: purge}]"
	wikiflow.Configure(intakeConfig + taskConfig + rulesConfig).StartService()
	wikiflow.Run("parked", "retry", "--rule", "intake")
	harness.WaitUntil(t, "the job and the purge have run", func() bool {
		return len(endpoint.ListRequests()) == 1 && len(cache.ListRequests()) == 1
	})
}

func TestStream_SuppressionReachesMirrorConfiguredWithOnlyRecentChanges(t *testing.T) {
	t.Parallel()
	page := wikitest.Generate(1, "Finch", 5, 200)
	testWiki := wikitest.Start(t, wikitest.Options{}, page)
	stream := eventtest.StartStream(t)
	service := harness.NewWikiflow(t).Configure("wikis: [{url: '" + testWiki.URL + "'}]\n" +
		"eventStreams: [{url: '" + stream.BaseURL + "recentchange?since=2001-01-15T00:00:00Z'}]\n" +
		"rules: [{name: mirrors, topic: mediawiki.recentchange, taskType: mirror, match: {namespace: 0}}]").StartService()
	before := service.WaitForState(service.SubmitPage(testWiki.PageURL(page.Title)).ID, "current")

	page.Revisions[2].Hidden = wiki.HiddenText
	testWiki.Put(page)
	stream.AddTo(eventtest.Partition{Topic: "eqiad.mediawiki.revision-visibility-change"}, fmt.Sprintf(
		`{"$schema":"/mediawiki/revision/visibility-change/1.0.0",`+
			`"meta":{"uri":%q,"domain":"127.0.0.1","stream":"mediawiki.revision-visibility-change"},`+
			`"page_id":1,"page_title":"Finch","rev_id":%d,"visibility":{"text":false,"user":true,"comment":true}}`,
		testWiki.PageURL(page.Title), page.Revisions[2].ID))
	directory := t.TempDir()
	harness.WaitUntil(t, "the mirror is rewritten", func() bool {
		after := service.GetMirror(before.ID)
		return after.State == "current" && after.Head != before.Head
	})
	gittest.Run(t, directory, "clone", before.CloneURL, ".")
	gittest.RequireMirrorOf(t, directory, page)
}
