//go:build services

package bench

import (
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mediawiki/access"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

var wikiwhoBinary = flag.String("wikiwho", "", "the path of wikiwho_rs's wikiwho-cli, which is the baseline for blame")

func runWikiWho(b *testing.B, export string) (result gjson.Result, elapsed time.Duration) {
	if *wikiwhoBinary == "" {
		b.Skip("set WIKIWHO to the path of wikiwho-cli")
	}
	elapsed = measureDuration(func() {
		out, err := exec.CommandContext(b.Context(), *wikiwhoBinary, "--quiet", export).Output()
		require.NoError(b, err)
		result = gjson.ParseBytes(out)
	})
	return result, elapsed
}

func timeUncachedBlame(b *testing.B, wikiflow *harness.Wikiflow, imported harness.Result) time.Duration {
	require.NoError(b, os.RemoveAll(repo.GetHistoryIndexPath(imported.Repo)))
	return wikiflow.Run("blame", imported.Title, "--json").Duration
}

// BenchmarkBlame times import, blame and search on the long history. wikiwho_rs reads the export directly, so the ratio
// against it includes wikiflow's import time.
func BenchmarkBlame(b *testing.B) {
	export := writeLongExport(b)
	var wikiflow *harness.Wikiflow
	var imported harness.Result
	times := measureMedians(3, func() time.Duration {
		wikiflow = harness.NewWikiflow(b)
		run := wikiflow.Run("import", export, "--json")
		imported = run.ParseResult()
		return run.Duration
	}, func() time.Duration { return timeUncachedBlame(b, wikiflow, imported) },
		func() time.Duration { return wikiflow.Run("blame", imported.Title, "--json").Duration },
		func() time.Duration {
			return wikiflow.Run("search", imported.Title, "the state is unnecessary").Duration
		})
	reportComparison(b, times[1], times[0], "s", "import")
	b.ReportMetric(times[2], "s-cached")
	b.ReportMetric(times[3], "s-search")
	if *wikiwhoBinary != "" {
		_, elapsed := runWikiWho(b, export)
		b.ReportMetric(elapsed.Seconds(), "s-wikiwho")
		b.ReportMetric((times[0]+times[1])/elapsed.Seconds(), "x-wikiwho-with-import")
	}
}

// BenchmarkIndexOneMore times the update of the history index after one new revision, including loading and saving the
// index.
func BenchmarkIndexOneMore(b *testing.B) {
	const roundCount = 9
	page := loadLongPage(b)
	wikiflow := harness.NewWikiflow(b)
	first := len(page.Revisions) - roundCount
	imported := wikiflow.Run("import", writeExport(b, page.TruncateHistory(first)), "--json").ParseResult()
	dir, err := datadir.Open(b.Context(), wikiflow.DataDirectory, datadir.Options{})
	require.NoError(b, err)
	defer dir.Close()
	var remainingExports []string
	for _, revision := range page.Revisions[first:] {
		update := wikitest.Page{ID: page.ID, Title: page.Title, Revisions: []wikitest.Revision{revision}}
		remainingExports = append(remainingExports, writeExport(b, update))
	}
	request := payload.IndexRequest{Wiki: wiki.ID(imported.Wiki), PageID: imported.PageID, Citations: true}
	updateIndex := func() bool {
		manager := mirror.NewManager(dir, access.NewRegistry(dir.DB), mediawiki.NewPool(mediawiki.Options{}), nil)
		done, err := history.NewIndexer(dir, manager).Advance(b.Context(), request)
		require.NoError(b, err)
		return done
	}
	for !updateIndex() {
		continue
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*measureMedians(roundCount, func() time.Duration {
		wikiflow.Run("import", remainingExports[0])
		remainingExports = remainingExports[1:]
		return measureDuration(func() { require.True(b, updateIndex()) })
	})[0], "ms")
}

// BenchmarkHistoryPages times each history route on the long history. It reports the maximum of five requests,
// including the first one after a restart.
func BenchmarkHistoryPages(b *testing.B) {
	wikiflow := harness.NewWikiflow(b)
	title := wikiflow.Run("import", writeLongExport(b), "--json").ParseResult().Title
	wikiflow.Run("mirrors", "publish", title)
	service := wikiflow.StartService()
	path := "/api/v1/mirrors/" + gjson.Get(service.Get("/api/v1/mirrors"), "mirrors.0.id").String()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(measureDuration(func() {
		for status := 0; status != http.StatusOK; {
			status, _ = service.SendRequest("GET "+path+"/history", "")
			require.Less(b, status, http.StatusMultipleChoices)
		}
	}).Seconds(), "s-first-request")
	middleRevision := gjson.Get(service.Get(path+"/revisions?offset=7000"), "revisions.#(size>10000).revision").String()
	service.Stop()
	service = wikiflow.StartService()
	routes := []string{"history", "revisions?offset=9000", "blame", "blame?rev=" + middleRevision, "diff", "diff?from=" + middleRevision}
	for _, route := range routes {
		var slowest time.Duration
		for range 5 {
			slowest = max(slowest, measureDuration(func() { service.Get(path + "/" + route) }))
		}
		name, _, _ := strings.Cut(route, "=")
		b.ReportMetric(1000*slowest.Seconds(), "ms-"+name)
	}
}

// BenchmarkOneRepeatedWord times blame on a page that repeats one word, with ten revisions whose changes are spread
// over the page. It compares a 4 MB page with a 2 MB page.
func BenchmarkOneRepeatedWord(b *testing.B) {
	blame := func(size int) func() time.Duration {
		var texts []string
		for i := range 10 {
			texts = append(texts, strings.Repeat(fmt.Sprint(i, strings.Repeat(" a", size/2/(i*i+1)), " "), i*i+1))
		}
		wikiflow := harness.NewWikiflow(b)
		imported := wikiflow.Run("import", writeExport(b, wikitest.NewPage(1, "A", texts...)), "--json").ParseResult()
		return func() time.Duration { return wikiflow.Run("blame", imported.Repo, "--authors").Duration }
	}
	times := measureMedians(3, blame(2<<20), blame(4<<20))
	reportComparison(b, times[1], times[0], "s", "half-size")
}

// BenchmarkBlameAccuracy measures the percentage of words that are attributed to the correct revision. It uses
// generated histories with seeds that no test uses.
func BenchmarkBlameAccuracy(b *testing.B) {
	var wordCount, correctCount, gitCorrectCount float64
	minAccuracy := 1.0
	lineHeader := regexp.MustCompile(`(?m)^summary edit (\d+)\n(?:.+\n)*?\t(.*)`)
	for seed := range uint64(20) {
		page, truth := wikitest.GenerateAuthored(1000+seed, 1000)
		for len(truth[len(truth)-1]) < 100 { // Drop trailing revisions that blank the page as vandalism.
			page = page.TruncateHistory(len(truth) - 1)
			truth = truth[:len(truth)-1]
		}
		wikiflow := harness.NewWikiflow(b)
		expected := truth[len(truth)-1]
		imported := wikiflow.Run("import", writeExport(b, page), "--json").ParseResult()
		var origins, gitOrigins []string
		for _, id := range gjson.Get(wikiflow.Run("blame", imported.Title, "--json").Out.String(), "words.#.revision").Array() {
			origins = append(origins, fmt.Sprint(id.Int()-page.Revisions[0].ID))
		}
		gitBlame := gittest.Run(b, imported.Repo, "blame", "-M", "--line-porcelain", "main", "page.wiki")
		for _, line := range lineHeader.FindAllStringSubmatch(gitBlame, -1) {
			gitOrigins = append(gitOrigins, slices.Repeat([]string{line[1]}, len(strings.Fields(line[2])))...)
		}
		countCorrect := func(actual []string) (n float64) {
			require.Len(b, actual, len(expected))
			for i, word := range expected {
				if actual[i] == fmt.Sprint(word.RevisionIndex) {
					n++
				}
			}
			return n
		}
		wordCount += float64(len(expected))
		correctCount += countCorrect(origins)
		gitCorrectCount += countCorrect(gitOrigins)
		minAccuracy = min(minAccuracy, countCorrect(origins)/float64(len(expected)))
	}
	reportComparison(b, 100*correctCount/wordCount, 100*gitCorrectCount/wordCount, "%", "git-blame")
	b.ReportMetric(100*minAccuracy, "%-worst-history")
}

// BenchmarkBlameAgreement compares wikiflow's and WikiWho's origin revision for each word in the latest text of the
// short history.
func BenchmarkBlameAgreement(b *testing.B) {
	page := loadShortPage(b)
	wikiflow := harness.NewWikiflow(b)
	export := writeExport(b, page)
	wikiwhoResult, _ := runWikiWho(b, export)
	text := bytes.ToLower([]byte(page.Revisions[len(page.Revisions)-1].Text))
	offset := 0
	var byOffset []int64
	for _, token := range wikiwhoResult.Get("all_tokens").Array() {
		word := []byte(token.Get("str").String())
		offset += bytes.Index(text[offset:], word) + len(word)
		byOffset = append(byOffset, slices.Repeat([]int64{token.Get("o_rev_id").Int()}, offset-len(byOffset))...)
	}
	wikiflow.Run("import", export)
	words := gjson.Get(wikiflow.Run("blame", page.Title, "--json").Out.String(), "words").Array()
	percentages := map[string]float64{}
	for _, word := range words {
		actual := word.Get("revision").Int()
		baseline := byOffset[word.Get("offset").Int()]
		unit := "%-agree"
		if actual < baseline {
			unit = "%-wikiflow-earlier"
		} else if actual > baseline {
			unit = "%-wikiflow-later"
		}
		percentages[unit] += 100 / float64(len(words))
	}
	b.ReportMetric(0, "ns/op")
	for unit, percentage := range percentages {
		b.ReportMetric(percentage, unit)
	}
}
