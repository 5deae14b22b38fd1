package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/wikiflow/wikiflow/internal/config"
)

func loadConfig(t *testing.T, content string) (config.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return config.Load(path)
}

func TestLoad_AcceptsAnyEncodingAndLineEnding(t *testing.T) {
	t.Parallel()
	const plainContent = "# mine\ncontact: é@example.org\nwikis:\n  - url: wiki.example.org\n    username: Me@bot\n    password: 007\n"
	utf16Content, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainContent)
	require.NoError(t, err)
	for _, content := range []string{
		plainContent,
		"\ufeff" + plainContent,
		strings.ReplaceAll(plainContent, "\n", "\r\n"),
		strings.TrimSpace(plainContent),
		utf16Content,
	} {
		actual, err := loadConfig(t, content)
		require.NoError(t, err)
		require.Equal(t, "é@example.org", actual.Contact)
		require.Equal(t, []config.Wiki{{URL: "https://wiki.example.org", Username: "Me@bot", Password: "007"}}, actual.Wikis)
	}
	for _, content := range []string{"", "# nothing yet", "server:", "server: {corsOrigins: [http://127.0.0.1:8000]}"} {
		_, err = loadConfig(t, content)
		require.NoError(t, err, content)
	}
}

func TestLoad_ErrorNamesKeyAndOmitsSecrets(t *testing.T) {
	t.Parallel()
	for content, expected := range map[string]string{
		"contcat: a":                                                    "line 1: contcat is not a setting",
		`contact: "a\nb"`:                                               "contact must be one line",
		"wikis: [{password: hunter2}]":                                  "wikis[0].url: not an HTTP or HTTPS URL",
		"wikis: [{url: a.org, concurrency: 99}]":                        "wikis[0].concurrency must be from 1 to 16",
		"wikis: [{url: de.wikipedia.org, concurrency: 2}]":              "robot policy",
		"wikis: [{url: a.org, password: hunter2}]":                      "wikis[0].password requires username",
		"wikis: [{url: a.org, username: a}]":                            "wikis[0].username requires password",
		"wikis: [{url: a.org, username: a, token: b}]":                  "token cannot be combined with username",
		"wikis:\n- password: hunter2\n  urll: a.org":                    "line 3: wikis[0].urll is not a setting",
		"wikis: [{url: a.org, concurrency: hunter2}]":                   "wikis[0].concurrency must be a number",
		"wikis: hunter2":                                                "wikis must be a list",
		"contact: a\ncontact: b":                                        "line 2: contact is also set at line 1",
		"server: {token: [hunter2]}":                                    "server.token must be a string",
		"wikis:\n- password: *hunter2":                                  "starts with * must be quoted",
		"wikis:\n\t- url: a.org":                                        "indent with spaces",
		"server: {token: hunter2}":                                      "server.token must have at least 16 characters",
		"server: {trustedProxies: [nginx]}":                             "server.trustedProxies[0] must be an IP address",
		"github: {owner: a}":                                            "github.token or tokenEnv is required",
		"github: {owner: a, appId: 1}":                                  "github.appId and privateKeyFile must be set together",
		"remote: {url: 'https://a.org/x.git'}":                          "remote.url must contain {name}",
		"remote: {url: 'https://me:hunter2@a.org/{name}'}":              "remote.url must be a valid URL without credentials",
		"rules: [{name: a, topic: '/(/', taskType: count}]":             "rules[0].topic is not a valid regular expression",
		"rules: [{name: a, topic: [b]}]":                                "rules[0].topic must be a string",
		"rules: [{name: a, topic: b, taskType: mirrror}]":               `rules[0].taskType is "mirrror"`,
		"rules: [{name: a, taskType: count}]":                           "rules[0].topic or topics is required",
		"rules: [&a {name: a, topic: b, taskType: count}, *a]":          "rules[1].name a is already used",
		"rules: [{name: a, match: {b: {c: '/[/'}}}]":                    "rules[0].match has a value for b.c that is not a valid",
		"rules: [{name: a, retry: {delay: soon}}]":                      "rules[0].retry.delay must be a duration",
		"rules: [{name: a, topic: b, taskType: webhook, url: hunter2}]": "rules[0].url must be an HTTP or HTTPS URL",
		"options: {topicKey: meta.stream}":                              "options.listen is required",
		"options: {listen: ':1', secret: hunter2}":                      "options.secret must be at least 16",
		"kafka: {brokerList: a, sasl: {mechanism: gssapi}}":             "kafka.sasl.mechanism must be",
		"wikis: [{url: a.org, poll: true}]":                             "wikis[0].poll must be a duration",
		"eventStreams: [{url: 'https://me:hunter2@a.org'}]":             "eventStreams[0].url must be",
		"alerts: {webhook: hunter2}":                                    "alerts.webhook must be an HTTP or HTTPS URL",
		strings.Repeat("# padding\n", 200_000):                          "exceeds the limit of 1 MiB",

		"wikis: [{url: a.org, poll: 10}]":                     "wikis[0].poll must be at least 100ms, but is 10ms",
		"server: {reconcileEvery: 24}":                        "server.reconcileEvery must be at least 1s",
		"citations: {crossref: {refreshEvery: 7}}":            "citations.crossref.refreshEvery must be at least 1s",
		"rules: [{name: a, topic: b, timeout: 30}]":           "rules[0].timeout must be at least 100ms",
		"rules: [{name: intake, topic: b}]":                   "rules[0].name intake is reserved",
		"rules: [{name: a, topic: b, taskType: lua}]":         "rules[0].script is required",
		"rules: [{name: a, topic: b, retry: {factor: .nan}}]": "rules[0].retry.factor must be at least 1",
		"purge: {layerDelay: 2m}":                             "purge.layerDelay must be at most 1m",
		"options: {metadataWatchRefreshInterval: 2h}":         "must be from 100ms to 1h",
		"github: {owner: a, token: hunter2, appId: 1}":        "cannot be combined with appId",
		"relays: [{name: a, databaseUrl: hunter2}]":           "relays[0].table is required",
	} {
		_, err := loadConfig(t, content)
		require.ErrorContains(t, err, expected)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestLoad_ReadsSecretsFromEnvironmentAndRedactsThem(t *testing.T) {
	t.Setenv("WIKI_TOKEN", "hunter2\n")
	actual, err := loadConfig(t, "wikis: [{url: a.org, tokenEnv: WIKI_TOKEN}, {url: b.org, tokenEnv: WIKI_UNSET}]")
	require.NoError(t, err)
	require.Equal(t, "hunter2", string(actual.Wikis[0].Token))
	require.NotContains(t, fmt.Sprintf("%+v", actual), "hunter2")
	require.NoError(t, actual.Wikis[0].CheckCredentials())
	require.ErrorContains(t, actual.Wikis[1].CheckCredentials(), "WIKI_UNSET")
}

func TestConfig_RejectsJobRunnerOrPurgeWithoutRule(t *testing.T) {
	t.Parallel()
	const (
		intake    = "options: {listen: ':5001'}\n"
		jobRunner = "jobRunner: {endpoint: http://wiki}\n"
		purge     = "purge: {entries: [{uris: ['http://cache#url#']}]}\n"
	)
	for text, expected := range map[string]string{
		intake + jobRunner: "jobRunner is set, but no rule runs jobs",
		"jobRunner: {endpoints: {a: 'http://wiki'}}\nrules: [{name: a, topic: /./, taskType: count}]": "jobRunner is set",
		intake + purge: "purge is set, but no rule has taskType: purge",
		jobRunner + purge + "rules: [{name: a, topic: t}]":                                       "purge is set",
		jobRunner + purge + "rules: [{name: a, topic: t}, {name: b, topic: u, taskType: purge}]": "",
		intake + "purge: {expiry: 1h}\njobRunner: {excludeFields: [host]}":                       "",
	} {
		settings, err := config.Parse(text)
		require.NoError(t, err)
		if expected == "" {
			require.NoError(t, settings.CheckUnusedSections())
		} else {
			require.ErrorContains(t, settings.CheckUnusedSections(), expected)
		}
	}
}
