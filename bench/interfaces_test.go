//go:build services

package bench

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// populateStore inserts rowCount mirrors and citation deltas into the store, and a tenth as many citing pages and
// parked events. The mirrors have no repositories.
func populateStore(b *testing.B, wikiflow *harness.Wikiflow, rowCount int) {
	db, err := sql.Open("sqlite", filepath.Join(wikiflow.DataDirectory, "state", "store.db"))
	require.NoError(b, err)
	defer db.Close()
	script := `PRAGMA cache_size = -1000000; BEGIN;
CREATE TEMP TABLE n AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ROWS)
  SELECT i, hex(randomblob(8)) AS word FROM n;
INSERT INTO mirrors (wiki, page_id, name, title, search, api, state, head, commits, readable, checked, updated_at, reconciled_at)
  SELECT 'wiki.example.org/wiki', 1000 + i, 'page-' || i, 'Page ' || word, lower('page ' || word || ' wiki.example.org'), '',
    'current', word, 100, TRUE, TRUE, NOW - i, NOW FROM n;
INSERT INTO citing_pages
  SELECT 'wiki.example.org/wiki', i, 'Page ' || i, TRUE, 0, i, 0, FALSE, 0, 0, 1, x'00', FALSE, FALSE, FALSE, FALSE, 0, 0, ''
  FROM n WHERE i <= ROWS / 10;
INSERT INTO deltas
  SELECT i, word, 'add', 'doi', '10.5555/' || (i * 7919 % (ROWS / 3)), '', 'wiki.example.org/wiki', 1 + i % (ROWS / 10), 'edit', i,
    NOW - (ROWS - i) * (30 * 86400000 / ROWS), 'Editor', 0, 0, FALSE, 0 FROM n;
INSERT OR IGNORE INTO citations SELECT id, type, wiki, page_id, number FROM deltas;
INSERT INTO held_events
  SELECT i, 'r', TRUE, NOW, 3, 0, 'refused', word, 'test', NOW, CAST('{}' AS BLOB), '', '', FALSE FROM n WHERE i <= ROWS / 10;
		INSERT INTO rules (name) VALUES ('r');
		UPDATE identity SET last_delta = ROWS, last_event = ROWS; COMMIT`
	script = strings.NewReplacer("ROWS", fmt.Sprint(rowCount), "NOW", fmt.Sprint(time.Now().UnixMilli())).Replace(script)
	_, err = db.ExecContext(b.Context(), script)
	require.NoError(b, err)
}

// BenchmarkInterfaces times each CLI command and HTTP route on a page of 50 revisions, in a store with 30 other mirrors
// and in one with a million. A command's time is the median of three runs. A route's time is the maximum of three,
// because the first request may fill a cache.
func BenchmarkInterfaces(b *testing.B) {
	for _, rowCount := range []int{30, 1_000_000} {
		b.Run(fmt.Sprint(rowCount), func(b *testing.B) {
			page := citetest.GeneratePage(1, 50, 30)
			testWiki := wikitest.Start(b, wikitest.Options{}, page)
			pageURL := testWiki.PageURL(page.Title)
			export := harness.WriteTempFile(b, "export.xml", wikitest.Export(testWiki.MainPageURL(), page))
			script := "../deploy/scripts/count.lua"
			wikiflow := harness.NewWikiflow(b).Configure(fmt.Sprintf(`
server: {token: %s, submissionsPerMinute: 100}
wikis: [{url: %s}]
citations: {crossref: {off: true}}
purge: {entries: [{host: w, uris: ['http://127.0.0.1:1#url#']}]}
rules: [{name: r, topic: /./, taskType: citations}, {name: p, topic: p, taskType: purge}]`, operatorToken, testWiki.URL))
			wikiflow.Run("mirror", pageURL)
			populateStore(b, wikiflow, rowCount)
			b.ReportMetric(0, "ns/op")
			printTime := func(label string, seconds float64) { fmt.Fprintf(os.Stdout, "%8.0f ms  %s\n", 1000*seconds, label) }
			for _, command := range [][]string{
				{"--version"},
				{"config", "check"},
				{"mirror", pageURL},
				{"import", export},
				{"blame", page.Title},
				{"search", pageURL, "the"},
				{"citations", "history", page.Title},
				{"citations", "scan", script},
				{"mirrors", "list"},
				{"mirrors", "list", "--json"},
				{"mirrors", "publish", page.Title},
				{"status"},
				{"rules", "resume", "r"},
				{"parked", "list"},
				{"parked", "show", "1"},
				{"purge", "--dry-run", "https://w/a"},
				{"script", "test", script},
			} {
				medians := measureMedians(3, func() time.Duration { return wikiflow.Run(command...).Duration })
				printTime(strings.Join(command, " "), medians[0])
			}
			// The generated mirrors have no repositories, so backup copies everything else and then reports them as missing.
			backup := wikiflow.RunFailing("backup", filepath.Join(b.TempDir(), "backup"))
			require.Contains(b, backup.Out.String(), "1 mirror")
			require.Contains(b, backup.Err.String(), "listed mirrors")
			printTime("backup", backup.Duration.Seconds())

			var service *harness.Service
			printTime("serve, until it listens", measureDuration(func() { service = wikiflow.StartService() }).Seconds())
			id := service.SubmitPage(pageURL).ID
			service.WaitForState(id, "current")
			for _, route := range []string{
				"/", "/readyz", "/metrics",
				"mirrors", "mirrors?q=" + page.Title[:1], "mirrors?q=nothing", "mirrors?offset=20",
				"mirrors/" + id, "mirrors/" + id + "/blame", "/git/" + id + ".git/info/refs?service=git-upload-pack",
				"citations?identifier=10.5555/5", "citations?retracted=true", "citations?page=https://wiki.example.org/wiki/Page_2",
				"citations/deltas", "citations/deltas?retracted=true", "citations/summary?period=day", "citations/summary?period=month",
				"status", "parked",
			} {
				service.Token = ""
				if route == "status" || route == "parked" {
					service.Token = operatorToken
				}
				if !strings.HasPrefix(route, "/") {
					route = "/api/v1/" + route
				}
				var slowest time.Duration
				for range 3 {
					slowest = max(slowest, measureDuration(func() { service.Get(route) }))
				}
				printTime(http.MethodGet+" "+route, slowest.Seconds())
			}
			printTime("POST /api/v1/mirrors", measureDuration(func() { service.SubmitPage(pageURL) }).Seconds())
		})
	}
}
