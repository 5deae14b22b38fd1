//go:build services

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

func TestMirror_WorksWithUnusualSettingsOfARealWiki(t *testing.T) {
	t.Parallel()
	const title, maxResultSize = "Egret", 40_000
	var texts []string
	for i, size := range []int{16_000, 16_000, 16_000, maxResultSize + 1, 16_000} {
		texts = append(texts, fmt.Sprint(i, strings.Repeat("x", size)))
	}
	wiki := harness.StartMediaWiki(t)
	wikiflow := harness.NewWikiflow(t)
	wiki.Import(wikitest.NewPage(1, title, texts...))
	pageURL := wiki.URL + "/wiki/" + title

	wiki.Configure(fmt.Sprintf(`$wgAPIMaxResultSize = %d;`, maxResultSize))
	run := wikiflow.Run("mirror", pageURL, "--json")
	require.Equal(t, len(texts), run.ParseResult().Commits)
	require.Contains(t, run.Err.String(), "raise $wgAPIMaxResultSize")
	require.Equal(t, "edit 3", gittest.Run(t, run.ParseResult().Repo, "log", "--format=%s", "--grep=^Missing: text"))

	// With the limit raised the text is fetched, here through Basic authentication and with a byte order mark after the JSON.
	wiki.Configure(`$wgAPIMaxResultSize = 8388608;
		if ( PHP_SAPI !== 'cli' ) {
			if ( ( $_SERVER['PHP_AUTH_USER'] ?? '' ) !== 'ada' || $_SERVER['PHP_AUTH_PW'] !== 'proxy password' ) {
				header( 'WWW-Authenticate: Basic realm="wiki"', true, 401 );
				exit;
			}
			$wgDisableOutputCompression = true;
			ob_start( static fn ( $body, $phase ) => $phase & PHP_OUTPUT_HANDLER_FINAL ? "$body\u{FEFF}" : $body );
		}`)
	require.Contains(t, harness.NewWikiflow(t).RunFailing("mirror", pageURL).Err.String(), "add basicAuth")
	wikiflow.Configure(fmt.Sprintf("wikis: [{url: %q, basicAuth: {username: ada, passwordEnv: PROXY_PASSWORD}}]", wiki.URL))
	wikiflow.Env = append(wikiflow.Env, "PROXY_PASSWORD=proxy password")
	mirrorAndCompare(t, wikiflow, wiki, title)
	require.NotContains(t, harness.ReadAllFiles(t, wikiflow.DataDirectory), "proxy password")

	wiki.Configure(`ini_set( 'display_errors', '1' ); trigger_error( 'a setting is deprecated', E_USER_NOTICE );`)
	require.Regexp(t, `"Notice: a setting is deprecated in \S+ on line \d+"`, wikiflow.RunFailing("mirror", pageURL).Err.String())
}
