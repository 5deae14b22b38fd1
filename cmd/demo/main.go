// Command demo runs wikiflow serve against a fake wiki whose pages are edited continuously. It needs no network.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

const operatorToken = "the-token-of-the-demo"

// replayedEditCount is the number of each page's past edits that the stream starts with, so that the citation chart has data.
const replayedEditCount = 40

// configTemplate takes the fake wiki's URL, the operator's token, the example page URLs and the script directory.
const configTemplate = `wikis: [{url: %[1]s}]
server: {token: %s, submissionsPerMinute: 60, examples: [%s]}
eventStreams: [{url: '%[1]s/stream?since=2001-01-15T00:00:00Z'}]
citations: {crossref: {url: %[1]s/crossref}}
scripts: {http: '%[4]s/report.lua'}
jobRunner: {endpoint: %[1]s/jobs}
purge: {entries: [{host: demo.example, uris: ['%[1]s/cache#url#']}]}
rules:
  - {name: jobs, topic: '/^mediawiki\.job\./'}
  - {name: purges, topic: cdn-url-purges, taskType: purge}
  - {name: count, topic: mediawiki.recentchange, taskType: lua, script: '%[4]s/count.lua'}
  - {name: cites, topic: mediawiki.recentchange, taskType: citations}
  - {name: mirrors, topic: mediawiki.recentchange, taskType: mirror}
  - {name: chat, topic: mediawiki.recentchange, match: {user: Demo editor 1}, taskType: webhook,
     url: %[1]s/chat, retry: {attempts: 2, delay: 2s}}
`

// instructionsTemplate takes the service's address, the example page URLs and the operator's token.
const instructionsTemplate = `Open http://%[1]s, and submit one of these pages.
They are edited continuously, and their mirrors, authors and citations are updated.

  %[2]s

A Lua script counts the edits at http://%[1]s/scripts/?t=mediawiki.recentchange
The operator's token is %[3]s. Ctrl-C ends the demo and deletes its data.

`

// handleChatWebhook fails one request in three, so that the operator's page shows retries and parked events.
func handleChatWebhook(w http.ResponseWriter, _ *http.Request) {
	if rand.IntN(3) == 0 {
		http.Error(w, "The demo's chat room is full.", http.StatusInternalServerError)
	}
}

func main() {
	listenAddress := flag.String("listen", "127.0.0.1:8080", "the `host:port` of the service")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: demo [-listen host:port] path/to/wikiflow [flags for serve]")
		os.Exit(2)
	}
	if err := runDemo(*listenAddress, flag.Arg(0), flag.Args()[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func runDemo(listenAddress, binary string, serveFlags []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tempDirectory, err := os.MkdirTemp("", "wikiflow-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDirectory)
	server, pageURLs := startFakeServer(ctx)
	defer server.Close()

	scriptDirectory, err := filepath.Abs("deploy/scripts")
	if err != nil {
		return err
	}
	configFile := filepath.Join(tempDirectory, "config.yaml")
	configText := fmt.Appendf(nil, configTemplate, server.URL, operatorToken, strings.Join(pageURLs, ", "), scriptDirectory)
	if err := os.WriteFile(configFile, configText, 0o600); err != nil {
		return err
	}
	fmt.Printf(instructionsTemplate, listenAddress, strings.Join(pageURLs, "\n  "), operatorToken)

	args := []string{"serve", "--listen", listenAddress, "--config", configFile, "--data", filepath.Join(tempDirectory, "data")}
	serve := exec.CommandContext(ctx, binary, append(args, serveFlags...)...)
	serve.Stdout, serve.Stderr = os.Stdout, os.Stderr
	serve.Cancel = func() error { return serve.Process.Signal(syscall.SIGTERM) }
	if err := serve.Run(); ctx.Err() == nil {
		return errors.Join(errors.New("wikiflow serve exited unexpectedly"), err)
	}
	return nil
}

// startFakeServer serves the wiki and every other endpoint of configTemplate, and edits the sample pages until ctx ends.
func startFakeServer(ctx context.Context) (_ *httptest.Server, pageURLs []string) {
	routes := http.NewServeMux()
	server := httptest.NewUnstartedServer(routes)
	stream := eventtest.NewStream()
	wiki := wikitest.New("http://"+server.Listener.Addr().String(), wikitest.Options{Delay: 150 * time.Millisecond})
	routes.Handle("/", wiki)
	routes.Handle("/stream", stream)
	routes.HandleFunc("/chat", handleChatWebhook)
	routes.HandleFunc("/jobs", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":true}`) })
	routes.HandleFunc("/cache/", func(http.ResponseWriter, *http.Request) {})
	routes.Handle("/crossref/", http.StripPrefix("/crossref", newFakeCrossref()))
	server.Start()

	for _, sample := range newSamplePages() {
		wiki.Put(sample.page)
		for i := max(len(sample.page.Revisions)-replayedEditCount, 0); i < len(sample.page.Revisions); i++ {
			stream.Add(eventtest.NewEditEventAt(wiki, sample.page, i))
		}
		pageURLs = append(pageURLs, wiki.PageURL(sample.page.Title))
		go sample.runEditLoop(ctx, wiki, stream)
	}
	return server, pageURLs
}
