package harness

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

const (
	mediaWikiHome = "/usr/share/mediawiki"
	mediaWikiHint = "install the Debian packages mediawiki, php-cli, php-sqlite3, php-intl, php-mbstring and php-xml"
	adminPassword = "a password for one test"
)

// routerScript implements Wikipedia's URL rewrite rules for PHP's built-in web server.
const routerScript = `<?php
$script = preg_match( '#^/w/((api|rest)\.php)#', $_SERVER['REQUEST_URI'], $match ) ? $match[1] : 'index.php';
$_SERVER['SCRIPT_NAME'] = "/w/$script";
require '` + mediaWikiHome + `/' . $script;
`

// MediaWiki is a real MediaWiki with a SQLite database and Wikipedia's URL layout.
type MediaWiki struct {
	// URL consists of the scheme, host and port.
	URL         string
	tb          testing.TB
	dir         string
	adminClient *http.Client
}

// StartMediaWiki installs a wiki from Debian's package, and serves it until the test ends.
func StartMediaWiki(tb testing.TB) *MediaWiki {
	tb.Helper()
	if _, err := os.Stat(mediaWikiHome); err != nil {
		SkipOrFail(tb, "MediaWiki is not installed; "+mediaWikiHint)
	}
	address := FindFreeAddress(tb)
	w := &MediaWiki{URL: "http://" + address, tb: tb, dir: tb.TempDir()}
	install := w.newPHPCommand(mediaWikiHome+"/maintenance/install.php", "--confpath", w.dir, "--dbtype", "sqlite", "--dbpath", w.dir,
		"--server", w.URL, "--scriptpath", "/w", "--pass", adminPassword, "Test Wiki", "Admin")
	// With MW_CONFIG_FILE set, the installer would conclude that the wiki is already installed.
	install.Env = nil
	runCommand(tb, install)
	w.Configure(fmt.Sprintf(`$wgArticlePath = '/wiki/$1'; $wgRightsUrl = '%s'; $wgCacheDirectory = __DIR__ . '/cache';
		$wgPingback = false; $wgUseInstantCommons = false; $wgJobRunRate = 0; $wgRateLimits = [];
		$wgGroupPermissions['sysop']['deleterevision'] = true;`, wikitest.License))

	// The opcode cache is enabled for speed. LocalSettings.php is excluded from it, so that Configure takes effect
	// immediately.
	blacklistPath := WriteTempFile(tb, "uncached", w.getSettingsPath())
	server := w.newPHPCommand("-q", "-d", "opcache.enable_cli=1", "-d", "opcache.blacklist_filename="+blacklistPath,
		"-d", "memory_limit=1G", "-S", address, WriteTempFile(tb, "router.php", routerScript))
	server.Env = append(server.Env, "PHP_CLI_SERVER_WORKERS=4")
	startServer(tb, server, address, syscall.SIGKILL)
	return w
}

func (w *MediaWiki) getSettingsPath() string { return filepath.Join(w.dir, "LocalSettings.php") }

func (w *MediaWiki) newPHPCommand(args ...string) *exec.Cmd {
	command := exec.CommandContext(w.tb.Context(), RequireProgram(w.tb, "php", mediaWikiHint), args...)
	command.Dir = mediaWikiHome
	command.Env = append(os.Environ(), "MW_CONFIG_FILE="+w.getSettingsPath())
	return command
}

// Configure appends PHP code to LocalSettings.php.
func (w *MediaWiki) Configure(php string) {
	w.tb.Helper()
	settings, err := os.ReadFile(w.getSettingsPath())
	require.NoError(w.tb, err)
	require.NoError(w.tb, os.WriteFile(w.getSettingsPath(), append(settings, "\n"+php+"\n"...), 0o600))
}

// RunMaintenanceScript runs a MediaWiki maintenance script with input as its stdin, and returns its stdout.
func (w *MediaWiki) RunMaintenanceScript(input io.Reader, script string, args ...string) string {
	w.tb.Helper()
	command := w.newPHPCommand(append([]string{mediaWikiHome + "/maintenance/" + script}, args...)...)
	command.Stdin = input
	return runCommand(w.tb, command)
}

// Import adds pages, or older revisions of existing pages. The wiki assigns new page and revision IDs.
func (w *MediaWiki) Import(pages ...wikitest.Page) {
	w.tb.Helper()
	w.RunMaintenanceScript(strings.NewReader(wikitest.Export(w.URL, pages...)),
		"importDump.php", "--no-updates", "--username-prefix", "imported")
}

// Export returns the full history of a page, as dumpBackup.php writes it.
func (w *MediaWiki) Export(title string) string {
	w.tb.Helper()
	return w.RunMaintenanceScript(nil, "dumpBackup.php", "--full", "--quiet", "--pagelist", WriteTempFile(w.tb, "pages", title))
}

// PostAction calls an API action as the administrator, and fails the test if the API returns an error.
func (w *MediaWiki) PostAction(action string, params url.Values) {
	w.tb.Helper()
	if w.adminClient == nil {
		jar, _ := cookiejar.New(nil)
		w.adminClient = &http.Client{Jar: jar}
		w.postForm(url.Values{"action": {"login"}, "lgname": {"Admin"}, "lgpassword": {adminPassword}, "lgtoken": {w.fetchToken("login")}})
	}
	params.Set("action", action)
	params.Set("token", w.fetchToken("csrf"))
	w.postForm(params)
}

func (w *MediaWiki) fetchToken(tokenType string) string {
	return w.postForm(url.Values{"action": {"query"}, "meta": {"tokens"}, "type": {tokenType}})[tokenType+"token"]
}

func (w *MediaWiki) postForm(params url.Values) (tokens map[string]string) {
	w.tb.Helper()
	//nolint:noctx // The server stops when the test ends.
	response, err := w.adminClient.PostForm(w.URL+"/w/api.php?format=json", params)
	require.NoError(w.tb, err)
	defer response.Body.Close()
	var body struct {
		Error jsontext.Value `json:"error"`
		Query struct {
			Tokens map[string]string `json:"tokens"`
		} `json:"query"`
	}
	require.NoError(w.tb, json.UnmarshalRead(response.Body, &body))
	require.Empty(w.tb, string(body.Error))
	return body.Query.Tokens
}
