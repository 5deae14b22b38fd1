package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
)

func TestLoad_WarnsOfOverrideInAbsentSection(t *testing.T) {
	for _, test := range []struct{ variable, section, sectionVariable string }{
		{"TIMBURR_GITHUB_TOKEN", "github", "TIMBURR_GITHUB"},
		{"TIMBURR_GITHUB_APPID", "github", "TIMBURR_GITHUB"}, // The value is not an integer, which must not cause an error.
		{"TIMBURR_REMOTE_PASSWORD", "remote", "TIMBURR_REMOTE"},
		{"TIMBURR_KAFKA_TLS_CAFILE", "kafka.tls", "TIMBURR_KAFKA_TLS"},
		{"TIMBURR_KAFKA_SASL_PASSWORD", "kafka.sasl", "TIMBURR_KAFKA_SASL"},
		{"TIMBURR_CITATIONS_PUSH_RETRY_ATTEMPTS", "citations.push", "TIMBURR_CITATIONS_PUSH"},
	} {
		t.Run(test.variable, func(t *testing.T) {
			t.Setenv(test.variable, "secret-value")
			c, err := config.Load("")
			require.NoError(t, err)
			expected := test.variable + " has no effect: the configuration has no " + test.section + " section; " +
				"add the section to the file, or set " + test.sectionVariable + "='{}'"
			require.Equal(t, []string{expected}, c.Warnings)
		})
	}
}

func TestLoad_WarnsOfUnknownKeyBelowUnsetKey(t *testing.T) {
	for _, variable := range []string{"TIMBURR_GITHUB_TOKN", "TIMBURR_PURGE_LAYERDELAY_DURATION", "TIMBURR_RELAYS_0_OFFSET_X"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "1")
			c, err := config.Load("")
			require.NoError(t, err)
			require.Equal(t, []string{variable + " has no effect: it does not correspond to a configuration key"}, c.Warnings)
		})
	}
}

func TestLoad_OverridesKeysInSectionFromEnvironment(t *testing.T) {
	t.Setenv("TIMBURR_GITHUB_OWNER", "example")
	t.Setenv("TIMBURR_GITHUB_TOKEN", "secret-value")
	t.Setenv("TIMBURR_GITHUB", "{}")
	c, err := config.Load("")
	require.NoError(t, err)
	require.Empty(t, c.Warnings)
	require.Equal(t, "example", c.GitHub.Owner)
	require.Equal(t, config.Secret("secret-value"), c.GitHub.Token)
}
