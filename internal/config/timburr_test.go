package config_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
)

// timburrConfig contains every key of both versions of timburr.
const timburrConfig = `kafka: {brokerList: "kafka:9092"}
options:
  groupIDPrefix: timburr-
  metadataWatchGroupID: watcher
  metadataWatchRefreshInterval: 10000
  listen: ":5001"
  topicKey: meta.stream
  defaultTopic: other
  logstash: logstash:5000
jobRunner:
  endpoint: http://wiki/rest.php/eventbus/v0/internal/job/execute
  excludeFields: [host, "@timestamp"]
purge:
  expiry: 86400000
  cfZoneID: 0123
  cfToken:
  entries:
  - host: w.example
    pathMatch: ^/wiki/
    timeout: 500
    method: PURGE
    variants: [zh]
    uris: ["http://c#url##variants#"]
    headers: {host: w.example, x-n: 1}
  - {host: m.example, method: Cloudflare, uris: ["https://m.example#url#"]}
  - host: m.example
    uris:
rules:
- {name: basic, topic: '/^mediawiki\.job\./', excludeTopics: [mediawiki.job.refreshLinks], filter: x}
- {name: purge, topics: [cdn-url-purges], taskType: purge, rateLimit: 5, rateInterval: 10000}
`

func TestLoad_AcceptsTimburrConfigWithOverlayAndOverrides(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.yml")
	require.NoError(t, os.WriteFile(path, []byte(timburrConfig), 0o600))
	c, err := config.Load(path)
	require.NoError(t, err)
	require.Len(t, c.Warnings, 3)
	require.Equal(t, config.JobTask, c.Rules[0].TaskType)
	require.Equal(t, 8, c.Rules[0].Concurrency)
	require.Equal(t, 24*time.Hour, c.Purge.Expiry.Duration)
	require.Equal(t, "0123", c.Purge.CFZoneID)
	require.ErrorContains(t, c.CheckSecrets(), "TIMBURR_PURGE_CFTOKEN")

	overlayPath := filepath.Join(filepath.Dir(path), "config.production.yml")
	require.NoError(t, os.WriteFile(overlayPath, []byte("options: {groupIDPrefix: live-}"), 0o600))
	for name, value := range map[string]string{
		"CONFIGOR_ENV":                    "production",
		"TIMBURR_PURGE_CFTOKEN":           "*a: #b",
		"TIMBURR_KAFKA_BROKERLIST":        "a:1,b:2",
		"TIMBURR_RULES_1_RATELIMIT":       "7",
		"TIMBURR_PURGE_EXPIRY":            "1000",
		"TIMBURR_JOBRUNNER_EXCLUDEFIELDS": "[a, b]",
		"TIMBURR_RULES_2_NAME":            "third",
		"TIMBURR_RULES_2_TOPIC":           "/x/",
		"TIMBURR_SERVICE_HOST":            "10.0.0.1", // Kubernetes sets this variable, so it causes no warning.
		"TIMBURR_PURGE_TOKEN":             "x",        // This key does not exist, so it causes a warning.
	} {
		t.Setenv(name, value)
	}
	c, err = config.Load(path)
	require.NoError(t, err)
	require.NoError(t, c.CheckSecrets())
	require.Equal(t, "live-", c.Options.GroupIDPrefix)
	require.Equal(t, ":5001", c.Options.Listen)
	require.Equal(t, config.Secret("*a: #b"), c.Purge.CFToken)
	require.Equal(t, "a:1,b:2", c.Kafka.BrokerList)
	require.Equal(t, 7, c.Rules[1].RateLimit)
	require.Equal(t, time.Second, c.Purge.Expiry.Duration)
	require.Equal(t, []string{"a", "b"}, c.JobRunner.ExcludeFields)
	require.True(t, c.Rules[2].Topics[0].Matches("axb"))
	require.Len(t, c.Warnings, 4)
	require.Contains(t, c.Warnings[0], "TIMBURR_PURGE_TOKEN")

	t.Setenv("TIMBURR_RULES_0_RATELIMIT", "many")
	_, err = config.Load(path)
	require.ErrorContains(t, err, "TIMBURR_RULES_0_RATELIMIT")
}

func TestParse_RejectsMistakesThatTimburrAccepts(t *testing.T) {
	t.Parallel()
	const purgeRule = "rules: [{name: p, topic: t, taskType: purge}]\n"
	for text, expected := range map[string]string{
		"jobRunner: {endpiont: x}":                                   "jobRunner.endpiont is not a setting",
		"rules: [{name: p, topic: t, taskType: Purge}]":              `taskType is "Purge"`,
		"rules: [{name: j, topic: t}]":                               "jobRunner.endpoint is required",
		"options: {defaultTopic: t}":                                 "options.listen is required",
		purgeRule:                                                    "purge.entries must have at least one entry",
		purgeRule + "purge: {entries: [{pathMatch: (}]}":             "purge.entries[0].pathMatch",
		purgeRule + "purge: {entries: [{uris: ['http://c#date#']}]}": "uris[0] contains #date#",
		purgeRule + "purge: {entries: [{uris: ['c#url#']}]}":         "uris[0] must be an HTTP or HTTPS URL",
	} {
		_, err := config.Parse(text)
		require.ErrorContains(t, err, expected)
	}
}
