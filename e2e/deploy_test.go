//go:build services

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

func TestDeploy_AlertRulesUseExistingMetrics(t *testing.T) {
	t.Parallel()
	wikiflow, _, _ := newWebhookWikiflow(t, "", "")
	metrics := wikiflow.StartService().Get("/metrics")
	rules, err := os.ReadFile("../deploy/prometheus/alerts.yaml")
	require.NoError(t, err)
	names := regexp.MustCompile(`wikiflow_\w+`).FindAllString(string(rules), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		assert.Contains(t, metrics, "\n"+name+"{")
	}
}

func TestDeploy_ExampleConfigurationsAreValid(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t)
	wikiflow.Env = append(wikiflow.Env,
		"WIKIFLOW_TOKEN=the-operator's-token", "GITHUB_TOKEN=token", "WIKIFLOW_STORE=postgres://127.0.0.1:1/wikiflow")
	for _, file := range []string{"../deploy/config.yaml", "../deploy/kubernetes/config.yaml"} {
		wikiflow.Run("config", "check", "--config", file)
	}
}

func TestCLI_HasCompletionAndExampleForEveryCommand(t *testing.T) {
	t.Parallel()
	wikiflow := harness.NewWikiflow(t)
	require.Contains(t, wikiflow.Run("--version").Out.String(), "wikiflow version")
	require.Contains(t, wikiflow.Run("completion", "bash").Out.String(), "__start_wikiflow")
	commandPattern := regexp.MustCompile(`(?m)^  ([a-z-]+) +[A-Z]`)
	var checkHelp func(path ...string)
	checkHelp = func(path ...string) {
		help := wikiflow.Run(append(path, "--help")...).Out.String()
		_, commands, isGroup := strings.Cut(help, "Available Commands:")
		if !isGroup {
			assert.Contains(t, help, "Examples:\n", path)
		}
		commands, _, _ = strings.Cut(commands, "\n\n")
		for _, match := range commandPattern.FindAllStringSubmatch(commands, -1) {
			if match[1] != "help" && match[1] != "completion" {
				checkHelp(append(path, match[1])...)
			}
		}
	}
	checkHelp()
}
