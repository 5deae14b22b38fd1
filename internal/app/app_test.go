package app_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestCheckConfig_NeedsNoStore(t *testing.T) {
	t.Parallel()
	settings := storetest.Must(config.Parse(`
jobRunner: {endpoint: 'https://wiki.example.org/jobs'}
purge: {entries: [{host: wiki.example.org, uris: ['https://cache.example.org#url#']}]}
rules:
  - {name: jobs, topic: jobs}
  - {name: purges, topic: purges, taskType: purge}
  - {name: cites, topic: mediawiki.recentchange, taskType: citations}
  - {name: mirrors, topic: mediawiki.recentchange, taskType: mirror}`))
	require.NoError(t, app.CheckConfig(settings))
}

func TestCheckConfig_ReportsMissingScript(t *testing.T) {
	t.Parallel()
	settings := storetest.Must(config.Parse("rules: [{name: count, topic: test, taskType: lua, script: absent.lua}]"))
	require.ErrorContains(t, app.CheckConfig(settings), "the script of the rule count")
}

func TestNewDaemon_AddsRestrictRemotesTaskOnlyWithForge(t *testing.T) {
	t.Parallel()
	require.Empty(t, storetest.Must(newFixture(t, "").NewDaemon()).Pipeline.ListMaintenanceTasks())
	daemon := storetest.Must(newFixture(t, "remote: {url: 'https://forge.example/owner/{name}.git'}").NewDaemon())
	require.Equal(t, []string{"restrict-remotes"}, daemon.Pipeline.ListMaintenanceTasks())
}

func TestBackup_RejectsExistingDirectory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	parentDirectory := t.TempDir()
	outputDirectory := filepath.Join(parentDirectory, "backup")
	storetest.Must(f.Backup(t.Context(), outputDirectory))
	_, err := f.Backup(t.Context(), outputDirectory)
	require.ErrorContains(t, err, "already exists")
	require.Len(t, storetest.Must(os.ReadDir(parentDirectory)), 1, "no temporary directory remains")
}
