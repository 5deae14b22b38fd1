//go:build services

package bench

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

var continuationPattern = regexp.MustCompile(`"rvcontinue":"([^"]+)"`)

// timeDownload measures the minimum work of any API-based converter: it fetches a history in batches of 50 revisions,
// without parsing the responses.
func timeDownload(b *testing.B, apiURL, title string, revisionCount int) time.Duration {
	params := url.Values{
		"action": {"query"}, "format": {"json"}, "formatversion": {"2"}, "titles": {title}, "prop": {"revisions"},
		"rvprop": {"ids|timestamp|user|comment|flags|content"}, "rvslots": {"main"}, "rvlimit": {"50"}, "rvdir": {"newer"},
	}
	var body bytes.Buffer
	requestCount := 0
	elapsed := measureDuration(func() {
		for more := true; more; requestCount++ {
			response, err := http.Get(apiURL + "?" + params.Encode()) //nolint:noctx // The server stops when the benchmark ends.
			require.NoError(b, err)
			body.Reset()
			_, err = body.ReadFrom(response.Body)
			require.NoError(b, errors.Join(err, response.Body.Close()))
			next := continuationPattern.FindSubmatch(body.Bytes()[:min(body.Len(), 1000)])
			more = next != nil
			if more {
				params.Set("rvcontinue", string(next[1]))
			}
		}
	})
	require.GreaterOrEqual(b, requestCount*50, revisionCount)
	return elapsed
}

func timeMirror(b *testing.B, wikiflow *harness.Wikiflow, pageURL string, revisionCount int) time.Duration {
	run := wikiflow.Run("mirror", pageURL, "--json")
	require.Equal(b, revisionCount, run.ParseResult().Commits)
	return run.Duration
}

// BenchmarkMirrorDistantWiki mirrors the long history from a fake wiki with a latency of 100 ms per request. It
// measures wikiflow with its default of two concurrent requests, and with one, which is what the download uses.
func BenchmarkMirrorDistantWiki(b *testing.B) {
	page := loadLongPage(b)
	wiki := wikitest.Start(b, wikitest.Options{Delay: 100 * time.Millisecond}, page)
	revisionCount := len(page.Revisions)
	times := measureMedians(1,
		func() time.Duration {
			return timeMirror(b, harness.NewWikiflow(b), wiki.PageURL(page.Title), revisionCount)
		},
		func() time.Duration { return timeDownload(b, wiki.API(), page.Title, revisionCount) },
		func() time.Duration {
			wiki.TakeStats()
			wikiflow := harness.NewWikiflow(b).Configure("wikis: [{url: '" + wiki.URL + "', concurrency: 1}]")
			elapsed := timeMirror(b, wikiflow, wiki.PageURL(page.Title), revisionCount)
			require.Equal(b, 1, wiki.TakeStats().MaxInFlight)
			return elapsed
		})
	reportComparison(b, times[0], times[1], "s", "download")
	b.ReportMetric(times[2], "s-wikiflow-concurrency-1")
	b.ReportMetric(times[2]/times[1], "x-download-concurrency-1")
}

// BenchmarkMirrorRealWiki mirrors the short history from a real MediaWiki that runs on the same cores.
func BenchmarkMirrorRealWiki(b *testing.B) {
	page := loadShortPage(b)
	wiki := harness.StartMediaWiki(b)
	wiki.Import(page)
	temporal := harness.StartTemporal(b)
	pageURL := wiki.URL + "/wiki/" + page.Title
	revisionCount := len(page.Revisions)
	for _, server := range []struct {
		name  string
		flags []string
	}{{"start-dev", []string{"--temporal", temporal.Address}}, {"embedded", nil}} {
		b.Run(server.name, func(b *testing.B) {
			times := measureMedians(9,
				func() time.Duration {
					return timeMirror(b, harness.NewWikiflow(b, server.flags...), pageURL, revisionCount)
				},
				func() time.Duration { return timeDownload(b, wiki.URL+"/w/api.php", page.Title, revisionCount) })
			reportComparison(b, times[0], times[1], "s", "download")
		})
	}
}

// BenchmarkSingleEdits compares the size of a repository that was built by 1,000 syncs of one edit each with that of
// one built by a single sync.
func BenchmarkSingleEdits(b *testing.B) {
	page := loadShortPage(b)
	page = page.TruncateHistory(min(1000, len(page.Revisions)))
	wiki := wikitest.Start(b, wikitest.Options{})
	wikiflow := harness.NewWikiflow(b)
	var elapsed time.Duration
	for revisionCount := 1; revisionCount <= len(page.Revisions); revisionCount++ {
		wiki.Put(page.TruncateHistory(revisionCount))
		elapsed += timeMirror(b, wikiflow, wiki.PageURL(page.Title), revisionCount)
	}
	wiki.TakeStats()
	incremental := wikiflow.Run("mirror", wiki.PageURL(page.Title), "--json").ParseResult()
	require.Empty(b, wiki.TakeStats().Texts, "a sync without new revisions must not fetch text")
	fresh := harness.NewWikiflow(b).Run("mirror", wiki.PageURL(page.Title), "--json").ParseResult()
	require.Equal(b, fresh.Head, incremental.Head)
	reportComparison(b, getObjectMegabytes(b, incremental.Repo), getObjectMegabytes(b, fresh.Repo), "MB", "fresh")
	b.ReportMetric(elapsed.Seconds()/float64(len(page.Revisions)), "s/sync")
}
