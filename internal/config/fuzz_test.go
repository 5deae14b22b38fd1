package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
)

// FuzzParse checks that LF and CRLF line endings produce the same configuration.
func FuzzParse(f *testing.F) {
	f.Add(`wikis:
- {url: 'https://w.example', poll: 5s}
rules:
- name: a
  topic: /^a/
  taskType: webhook
  url: http://h
  match: {user: [a, /b/], meta: {domain: c}}
  retry: {delay: 100}
`)
	f.Add(`kafka: {brokerList: 'k:1'}
jobRunner: {endpoint: 'http://w'}
purge:
  entries:
  - {host: w, uris: ['http://c#url#'], headers: {a: b}}
rules:
- {name: j, topics: [a]}
- {name: p, topic: b, taskType: purge}
`)
	f.Add(`rules:
- {name: a, topic: b, taskType: count, match: &m {x: &v y}}
- {name: c, topic: b, taskType: count, match: {<<: [*m], z: [*v]}}
`)
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\r", "")
		expected, expectedErr := config.Parse(text)
		actual, err := config.Parse(strings.ReplaceAll(text, "\n", "\r\n"))
		require.Equal(t, expectedErr == nil, err == nil, "%v, %v", expectedErr, err)
		if err == nil {
			require.Equal(t, expected, actual)
		}
	})
}
