//go:build services

// Package bench benchmarks the built binary, and measures each baseline in the same run. It requires the build tag
// "services"; run it with "make bench". docs/performance.md has the method and the results. Start with the helpers in
// input_test.go.
package bench

import (
	"errors"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

var (
	longHistoryPath  = flag.String("long-history", "", "an export whose first page has a long history (default: a generated one)")
	shortHistoryPath = flag.String("short-history", "",
		"an export whose first page is short enough to load into a real MediaWiki (default: a generated one)")
)

const mainPageURL = "https://wiki.example.org/wiki/Main_Page"

func loadLongPage(b *testing.B) wikitest.Page {
	if *longHistoryPath == "" {
		return wikitest.Generate(12, "Long", 15_000, 70_000)
	}
	return readFirstPage(b, *longHistoryPath)
}

func loadShortPage(b *testing.B) wikitest.Page {
	if *shortHistoryPath == "" {
		return wikitest.Generate(13, "Short", 1_000, 80_000)
	}
	return readFirstPage(b, *shortHistoryPath)
}

func openExport(b *testing.B, path string) io.Reader {
	file, err := os.Open(path)
	require.NoError(b, err)
	b.Cleanup(func() { _ = file.Close() })
	source, err := dump.NewFile(file)
	require.NoError(b, err)
	xml, err := source.Decompress(b.Context(), b.TempDir())
	require.NoError(b, err)
	return xml
}

func readFirstPage(b *testing.B, path string) wikitest.Page {
	reader := dump.NewReader(openExport(b, path))
	head, err := reader.NextPage()
	require.NoError(b, err)
	page := wikitest.Page{ID: head.ID, Title: head.Title}
	for {
		revision, err := reader.NextRevision()
		if errors.Is(err, io.EOF) {
			slices.SortFunc(page.Revisions, func(a, b wikitest.Revision) int { return a.Compare(b.Edit) })
			return page
		}
		require.NoError(b, err)
		stored := wikitest.Revision{Edit: revision.Edit}
		if len(revision.Slots) > 0 {
			stored.Text = string(revision.Slots[0].Text)
		}
		page.Revisions = append(page.Revisions, stored)
		reader.Recycle(revision)
	}
}

// writeFile creates a temporary file with write, and returns its path. It syncs the file, so that write-back does not
// overlap the measurement.
func writeFile(b *testing.B, write func(io.Writer) error) string {
	file, err := os.Create(filepath.Join(b.TempDir(), "input"))
	require.NoError(b, err)
	require.NoError(b, errors.Join(write(file), file.Sync(), file.Close()))
	return file.Name()
}

func writeExport(b *testing.B, pages ...wikitest.Page) string {
	return writeFile(b, func(w io.Writer) error { return wikitest.WriteExport(w, mainPageURL, pages...) })
}

// measureMedians runs the candidates alternately for roundCount rounds, and returns each candidate's median time in
// seconds.
func measureMedians(roundCount int, candidates ...func() time.Duration) []float64 {
	times := make([][]time.Duration, len(candidates))
	for range roundCount {
		for i, run := range candidates {
			runtime.GC() // The benchmark's heap is large, so collect it outside the measurement.
			times[i] = append(times[i], run())
		}
	}
	medians := make([]float64, len(candidates))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][roundCount/2].Seconds()
	}
	return medians
}

func measureDuration(run func()) time.Duration {
	start := time.Now()
	run()
	return time.Since(start)
}

// reportComparison reports wikiflow's value, the baseline's value and their ratio, and suppresses the ns/op metric.
func reportComparison(b *testing.B, value, baselineValue float64, unit, baselineName string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit+"-wikiflow")
	b.ReportMetric(baselineValue, unit+"-"+baselineName)
	b.ReportMetric(value/baselineValue, "x-"+baselineName)
}

// getObjectMegabytes returns the total size of a repository's packs and pack indexes.
func getObjectMegabytes(b *testing.B, repo string) (size float64) {
	require.NoError(b, filepath.Walk(filepath.Join(repo, "objects"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += float64(info.Size()) / 1e6
		}
		return err
	}))
	return size
}
