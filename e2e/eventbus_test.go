//go:build services

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

const eventBusSettings = `wfLoadExtension( 'EventBus', %q . '/extension.json' );
$wgEnableEventBus = 'TYPE_ALL';
$wgEventServices = [ 'eventbus' => [ 'url' => 'http://%s/v1/events', 'timeout' => 5 ] ];
$wgJobTypeConf['default'] = [
  'class' => MediaWiki\Extension\EventBus\Adapters\JobQueue\JobQueueEventBus::class, 'readOnlyReason' => false ];
$wgEventRelayerConfig['cdn-url-purges'] = [
  'class' => MediaWiki\Extension\EventBus\Adapters\EventRelayer\CdnPurgeEventRelayer::class, 'stream' => 'cdn-url-purges' ];
$wgUseCdn = true;`

// Debian does not package the EventBus extension, so this test is skipped even in CI unless EVENTBUS is set.
func TestEventBus_TemplateEditRefreshesCachedPages(t *testing.T) {
	extensionDirectory := os.Getenv("EVENTBUS")
	if extensionDirectory == "" {
		t.Skip("set EVENTBUS to a directory that contains the REL1_39 branch of the EventBus extension")
	}
	t.Run("without Kafka", func(t *testing.T) { testEventBus(t, extensionDirectory, "") })
	t.Run("with Kafka", func(t *testing.T) {
		testEventBus(t, extensionDirectory, "kafka: {brokerList: '"+eventtest.StartKafka(t, nil).Brokers+"'}\n")
	})
}

func testEventBus(t *testing.T, extensionDirectory, kafkaConfig string) {
	t.Parallel()
	testWiki := harness.StartMediaWiki(t)
	intake := harness.FindFreeAddress(t)
	testWiki.Configure(fmt.Sprintf(eventBusSettings, extensionDirectory, intake))
	backendURL := harness.StartNginx(t, testWiki.URL)
	frontendURL := harness.StartVarnish(t, backendURL)
	purgeConfig := buildLayeredPurgeConfig(strings.TrimPrefix(testWiki.URL, "http://"), backendURL, frontendURL)
	wikiflow := harness.NewWikiflow(t).Configure(kafkaConfig + purgeConfig + `
options: {listen: '` + intake + `', metadataWatchRefreshInterval: 200}
jobRunner: {endpoint: ` + testWiki.URL + `/w/rest.php/eventbus/v0/internal/job/execute}
rules:
  - {name: jobs, topic: '/^mediawiki\.job\./', concurrency: 1, retry: {delay: 1s}}
  - {name: purge, topic: cdn-url-purges, taskType: purge}`)
	require.Contains(t, wikiflow.Run("doctor").Out.String(), "ok    job endpoint")
	wikiflow.StartService()
	editPage := func(title, text string) { testWiki.PostAction("edit", url.Values{"title": {title}, "text": {text}}) }
	isIdle := func() bool {
		status := wikiflow.GetStatus()
		backlog := int64(0)
		for _, r := range status.Rules {
			require.Zero(t, r.Parked, r.Name)
			backlog += r.Backlog
		}
		return backlog == 0 && wikiflow.GetRuleStatus("jobs").Done > 0
	}
	// MediaWiki's timestamps have a resolution of one second, and it considers a page fresh if it was touched in the
	// same second as the edit. editTemplate therefore waits for the next second.
	editTemplate := func(text string) {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		editPage("Template:Box", text)
	}
	isServing := func(text string) func() bool {
		return func() bool {
			return strings.Contains(harness.FetchBody(t, frontendURL+"/wiki/%E4%BC%8A%E5%B8%83"), text) &&
				strings.Contains(harness.FetchBody(t, frontendURL+"/wiki/R%26D/Notes"), text)
		}
	}
	editPage("Template:Box", "the first box")
	editPage("伊布", "{{Box}}")
	editPage("R&D/Notes", "{{Box}}")
	harness.WaitUntil(t, "the pages are served", isServing("the first box"))
	harness.WaitUntil(t, "all events are processed", isIdle)

	wikiflow.Run("rules", "pause", "jobs")
	editTemplate("the second box")
	testWiki.Configure("$wgReadOnly = 'For a test.';")
	wikiflow.Run("rules", "resume", "jobs")
	harness.WaitUntil(t, "the rule is waiting for the read-only wiki", func() bool {
		return strings.Contains(wikiflow.GetRuleStatus("jobs").Detail, "read-only")
	})
	testWiki.Configure("$wgReadOnly = false; $wgGroupPermissions['*']['read'] = false;")
	require.Contains(t, wikiflow.RunFailing("doctor").Out.String(), "anonymous users lack")
	testWiki.Configure("$wgGroupPermissions['*']['read'] = true;")
	harness.WaitUntil(t, "the pages are fresh", isServing("the second box"))
	harness.WaitUntil(t, "all events are processed", isIdle)
	editTemplate("the third box")
	harness.WaitUntil(t, "the pages are fresh again", isServing("the third box"))
	harness.WaitUntil(t, "all events are processed", isIdle)
}
