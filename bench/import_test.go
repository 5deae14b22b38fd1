//go:build services

package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// writeLongExport writes the long history to an uncompressed export, and returns its path.
func writeLongExport(b *testing.B) string {
	if *longHistoryPath == "" {
		return writeExport(b, loadLongPage(b))
	}
	return writeFile(b, func(w io.Writer) error {
		_, err := io.Copy(w, openExport(b, *longHistoryPath))
		return err
	})
}

// BenchmarkImport times "wikiflow import" into an empty data directory. The baseline is git fast-import on a stream
// that was generated in advance.
func BenchmarkImport(b *testing.B) {
	export := writeLongExport(b)
	page := readFirstPage(b, export)
	revisionCount := len(page.Revisions)
	stream := writeFile(b, func(w io.Writer) error { return writeFastImport(w, page) })

	times := measureMedians(5, func() time.Duration {
		run := harness.NewWikiflow(b).Run("import", export, "--json")
		require.Equal(b, revisionCount, run.ParseResult().Commits)
		return run.Duration
	}, func() time.Duration {
		repo := b.TempDir()
		gittest.Run(b, repo, "init", "--quiet", "--bare")
		input, err := os.Open(stream)
		require.NoError(b, err)
		defer input.Close()
		elapsed := measureDuration(func() { gittest.RunWithInput(b, repo, input, "fast-import", "--quiet") })
		require.Equal(b, strconv.Itoa(revisionCount), gittest.Run(b, repo, "rev-list", "--count", "main"))
		return elapsed
	})
	reportComparison(b, times[0], times[1], "s", "fast-import")
}

// writeFastImport writes page as a git fast-import stream. Each text is a blob that precedes its commit, so fast-import
// can store it as a delta against the previous blob, which is its fastest case.
func writeFastImport(w io.Writer, page wikitest.Page) error {
	out := bufio.NewWriterSize(w, 1<<20)
	for i, r := range page.Revisions {
		message := fmt.Sprintf("%s\n\nRevision-Id: %d\n", r.Comment, r.ID)
		fmt.Fprintf(out, "blob\nmark :%d\ndata %d\n%s\n", i+1, len(r.Text), r.Text)
		fmt.Fprintf(out, "commit refs/heads/main\ncommitter %s <editor@wiki.invalid> %d +0000\ndata %d\n%s\nM 644 :%d page.wiki\n\n",
			strings.NewReplacer("<", "", ">", "").Replace(r.User), r.Time, len(message), message, i+1)
	}
	return out.Flush()
}

// BenchmarkSize compares the size of an imported repository's objects before and after "git gc --aggressive".
func BenchmarkSize(b *testing.B) {
	gitDir := harness.NewWikiflow(b).Run("import", writeLongExport(b), "--json").ParseResult().Repo
	importedMegabytes := getObjectMegabytes(b, gitDir)
	gittest.Run(b, gitDir, "-c", "repack.writeBitmaps=false", "-c", "gc.writeCommitGraph=false",
		"gc", "--quiet", "--aggressive", "--prune=now")
	reportComparison(b, importedMegabytes, getObjectMegabytes(b, gitDir), "MB", "gc-aggressive")
}

// BenchmarkTenfold compares the import of the long history with that of a history ten times as long. The longer one
// repeats the same revisions, with an added line that makes each text unique.
func BenchmarkTenfold(b *testing.B) {
	page := loadLongPage(b)
	revisionCount := int64(len(page.Revisions))
	writeRepeatedExport := func(times int64) string {
		return writeFile(b, func(w io.Writer) error {
			for round := range times {
				part := page.Clone()
				for i := range part.Revisions {
					r := &part.Revisions[i]
					r.ID = round*revisionCount + int64(i) + 1
					r.Time = (round*revisionCount + int64(i)) * 60
					r.Text = fmt.Sprintf("%s\nround %d", r.Text, round)
				}
				// The parts form a single page, so only the first keeps the XML header, and only the last keeps the
				// footer.
				export := wikitest.Export(mainPageURL, part)
				from := strings.Index(export, "    <revision>")
				to := strings.LastIndex(export, "  </page>")
				if round == 0 {
					from = 0
				}
				if round == times-1 {
					to = len(export)
				}
				if _, err := io.WriteString(w, export[from:to]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	once := writeRepeatedExport(1)
	tenfold := writeRepeatedExport(10)
	page = wikitest.Page{}

	var peaks [2]float64
	measure := func(i int, export string) func() time.Duration {
		return func() (elapsed time.Duration) {
			elapsed, peaks[i] = runWithPeakMemory(b, harness.NewWikiflow(b).NewCommand("import", export))
			return elapsed
		}
	}
	times := measureMedians(3, measure(0, once), measure(1, tenfold))
	reportComparison(b, times[1], times[0], "s", "time-at-1x")
	reportComparison(b, peaks[1], peaks[0], "MB", "memory-at-1x")
}

// runWithPeakMemory runs command, and returns its duration and its peak resident set size in MB.
func runWithPeakMemory(b *testing.B, command *exec.Cmd) (time.Duration, float64) {
	readPeakKiB := harness.TrackPeakMemory(b, command)
	elapsed := measureDuration(func() { require.NoError(b, command.Run()) })
	return elapsed, float64(readPeakKiB()) * 1024 / 1e6
}

// BenchmarkInterleavedPages compares a dump that has a <page> element for each revision with the same pages in an ordinary dump.
func BenchmarkInterleavedPages(b *testing.B) {
	pages := make([]wikitest.Page, 200)
	for i := range pages {
		pages[i] = wikitest.Generate(int64(i+1), fmt.Sprint("Page ", i), 100, 3_000)
	}
	timeImport := func(export string) func() time.Duration {
		return func() time.Duration {
			run := harness.NewWikiflow(b).Run("import", export, "--json")
			require.Len(b, run.ParseResults(), len(pages))
			return run.Duration
		}
	}
	interleaved := harness.WriteTempFile(b, "interleaved.xml", wikitest.WikiTeamExport(mainPageURL, pages...))
	times := measureMedians(5, timeImport(interleaved), timeImport(writeExport(b, pages...)))
	reportComparison(b, times[0], times[1], "s", "ordinary-dump")
}

// BenchmarkSmallPages imports a dump of 10,000 pages of five revisions each.
func BenchmarkSmallPages(b *testing.B) {
	pages := make([]wikitest.Page, 10_000)
	for i := range pages {
		pages[i] = wikitest.Generate(int64(i+1), fmt.Sprint("Page ", i), 5, 3_000)
	}
	run := harness.NewWikiflow(b).Run("import", writeExport(b, pages...), "--json")
	require.Len(b, run.ParseResults(), len(pages))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(pages))/run.Duration.Seconds(), "pages/s")
}
