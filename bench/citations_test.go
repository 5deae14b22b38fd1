//go:build services

package bench

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/testutil/citetest"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

var articlesPath = flag.String("articles", "", "an export of many pages for BenchmarkScan (default: only the short history)")

// mwcitesScript prints the seconds that mwcites' extractors take, for the identifier types that wikiflow also extracts.
const mwcitesScript = `
import sys, time
from mwcites.extractors import arxiv, doi, isbn, pubmed
elapsed = 0
for text in sys.stdin.buffer.read().split(b"\0"):
    text = text.decode(errors="replace")
    start = time.perf_counter()
    for extractor in doi, pubmed, isbn, arxiv:
        list(extractor.extract(text))
    elapsed += time.perf_counter() - start
print(elapsed)
`

// mwcitesCommandScript is the equivalent of "citations scan --json": it prints each distinct identifier in the file that
// its argument names.
const mwcitesCommandScript = `
import json, sys
from mwcites.extractors import arxiv, doi, isbn, pubmed
text = open(sys.argv[1], "rb").read().decode(errors="replace")
for identifier in dict.fromkeys(i for extractor in (doi, pubmed, isbn, arxiv) for i in extractor.extract(text)):
    print(json.dumps({"type": identifier.type, "id": identifier.id}))
`

func timeMwcites(b *testing.B, texts [][]byte) float64 {
	python := exec.CommandContext(b.Context(), "python3", "-c", mwcitesScript)
	python.Stdin = bytes.NewReader(bytes.Join(texts, []byte{0}))
	out, err := python.Output()
	if err != nil {
		b.Skip("python3 cannot import mwcites: ", err)
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	require.NoError(b, err)
	return seconds
}

func listTexts(page wikitest.Page) (texts [][]byte) {
	for _, r := range page.Revisions {
		texts = append(texts, []byte(r.Text))
	}
	return texts
}

// readAllTexts returns the main text of every revision in the export at path.
func readAllTexts(b *testing.B, path string) (texts [][]byte) {
	reader := dump.NewReader(openExport(b, path))
	for {
		_, err := reader.NextPage()
		if errors.Is(err, io.EOF) {
			return texts
		}
		require.NoError(b, err)
		for {
			revision, err := reader.NextRevision()
			if errors.Is(err, io.EOF) {
				break
			}
			require.NoError(b, err)
			text, _ := revision.GetMainText()
			texts = append(texts, text)
		}
	}
}

// BenchmarkScan scans each text once on one core, both in process and with "citations scan". The command reads all
// texts as one file, and its time includes startup. Its baseline is a whole Python process that reads the same file.
func BenchmarkScan(b *testing.B) {
	inputs := map[string][][]byte{"short-history": listTexts(loadShortPage(b))}
	if *articlesPath != "" {
		inputs["articles"] = readAllTexts(b, *articlesPath)
	}
	inputs["one-revision"] = inputs["short-history"][len(inputs["short-history"])-1:]
	for name, texts := range inputs {
		b.Run(name, func(b *testing.B) {
			mwcitesSeconds := timeMwcites(b, texts)
			// The separator closes any open comment or nowiki element, which would otherwise hide the next text.
			joined := bytes.Join(texts, []byte("--></nowiki>\n"))
			megabytes := float64(len(joined)) / 1e6
			file := harness.WriteTempFile(b, "text", string(joined))
			wikiflow := harness.NewWikiflow(b)
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			times := measureMedians(3, func() time.Duration {
				return measureDuration(func() {
					for _, text := range texts {
						cite.Scan(text)
					}
				})
			}, func() time.Duration {
				scan := wikiflow.NewCommand("citations", "scan", "--json", file)
				scan.Env = append(scan.Env, "GOMAXPROCS=1")
				return measureDuration(func() { require.NoError(b, scan.Run()) })
			}, func() time.Duration {
				python := exec.CommandContext(b.Context(), "python3", "-c", mwcitesCommandScript, file)
				return measureDuration(func() { require.NoError(b, python.Run()) })
			})
			reportComparison(b, megabytes/times[0], megabytes/mwcitesSeconds, "MB/s", "mwcites")
			b.ReportMetric(megabytes/times[1], "MB/s-command")
			reportComparison(b, times[1], times[2], "s-command", "mwcites-process")
		})
	}
}

// BenchmarkPathologicalText scans 2 MB pages that each repeat one markup fragment. For the slowest, it compares the
// time with that of a page twice the size.
func BenchmarkPathologicalText(b *testing.B) {
	var slowest []float64
	for _, fragment := range citetest.AdversarialFragments {
		scan := func(size int) func() time.Duration {
			text := bytes.Repeat([]byte(fragment), size/len(fragment))
			return func() time.Duration { return measureDuration(func() { cite.Scan(text) }) }
		}
		if times := measureMedians(3, scan(2<<20), scan(4<<20)); slowest == nil || times[0] > slowest[0] {
			slowest = times
		}
	}
	reportComparison(b, slowest[1], slowest[0], "s", "half-size")
}

// BenchmarkCitationHistory times "citations history" on the mirror of the long history.
func BenchmarkCitationHistory(b *testing.B) {
	export := writeLongExport(b)
	wikiflow := harness.NewWikiflow(b)
	title := wikiflow.Run("import", export, "--json").ParseResult().Title
	times := measureMedians(5, func() time.Duration { return wikiflow.Run("citations", "history", title, "--json").Duration })
	reportComparison(b, times[0], timeMwcites(b, listTexts(readFirstPage(b, export))), "s", "mwcites")
}

// BenchmarkLiveCitations processes a backlog of edits to pages of 30 KB with 60 identifiers. It measures from process
// start until the last delta is pushed. The wiki's latency is 20 ms per request.
func BenchmarkLiveCitations(b *testing.B) {
	const editCount = 10_000
	for _, editsPerPage := range []int{10, 1} {
		b.Run(fmt.Sprint(editsPerPage, "-edits-per-page"), func(b *testing.B) {
			wiki := wikitest.Start(b, wikitest.Options{Delay: 20 * time.Millisecond})
			stream := eventtest.StartStream(b)
			crossref := citetest.StartCrossref(b)
			receiver := citetest.StartReceiver(b)
			events := make([]string, editCount)
			for id := range editCount / editsPerPage {
				page := citetest.GeneratePage(int64(id+1), editsPerPage+1, 30)
				wiki.Put(page)
				for i := range editsPerPage {
					events[i*editCount/editsPerPage+id] = eventtest.NewEditEventAt(wiki, page, i+1)
				}
			}
			stream.Add(events...)
			reportRate(b, editCount, measureDuration(func() {
				_, service := startOperatorService(b, fmt.Sprintf(`
rules: [{name: r, topic: /./, taskType: citations}]
wikis: [{url: %s}]
eventStreams: [{url: '%s'}]
citations: {crossref: {url: %s}, push: {format: eventdata, url: %s/events, token: %s}}`,
					wiki.URL, stream.URL, crossref.URL, receiver.URL, citetest.Token))
				waitForStatusValue(b, service, doneCountPath, editCount)
				deltaCount := gjson.Get(service.Get("/api/v1/citations/deltas?limit=1"), "deltas.0.number").Int()
				waitForStatusValue(b, service, `rules.#(name=="citations-push").done`, int(deltaCount))
			}))
			b.ReportMetric(float64(len(receiver.ListBodies())), "deltas")
		})
	}
}
