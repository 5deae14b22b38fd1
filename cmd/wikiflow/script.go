package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/script"
)

type scriptTestOptions struct {
	topic          string
	httpScriptFile string
	requestPath    string
}

func newScriptCommand(g *globalOptions) *cobra.Command {
	var opts scriptTestOptions
	command := &cobra.Command{
		Use:   "test FILE",
		Short: "Run a script on events from standard input, one per line",
		Long: `Test runs a script as a rule with taskType: lua would, and prints the values and
files that the script has stored. It uses an empty, temporary store instead of the
data directory. The limits are scripts.timeLimit and scripts.memoryLimit from the
configuration.`,
		Example: `  wikiflow script test count.lua --topic test < events.jsonl
  wikiflow script test count.lua --http report.lua --request '/?t=test' < events.jsonl`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return runScriptTest(command.Context(), g, opts, args[0])
		},
	}
	command.Flags().StringVar(&opts.topic, "topic", "", "the topic `name` of the events (default: each event's meta.stream, or test)")
	command.Flags().StringVar(&opts.httpScriptFile, "http", "", "after the events, run this `file` as the HTTP script")
	command.Flags().StringVar(&opts.requestPath, "request", "/", "the `path` and query of the request to the HTTP script")
	return newCommandGroup("script", "Test Lua scripts", command)
}

// scriptTest is one run of wikiflow script test.
type scriptTest struct {
	scriptTestOptions
	console   *console.Console
	sandbox   *app.ScriptSandbox
	hasFailed bool
}

func runScriptTest(ctx context.Context, g *globalOptions, opts scriptTestOptions, scriptFile string) error {
	settings, err := g.loadConfig()
	if err != nil {
		return err
	}
	sandbox, err := app.OpenScriptSandbox(ctx, settings)
	if err != nil {
		return err
	}
	defer sandbox.Close()
	consumer, err := sandbox.Host.Load(scriptFile)
	if err != nil {
		return err
	}

	t := &scriptTest{scriptTestOptions: opts, console: g.console, sandbox: sandbox}
	consumeEvents := func() (struct{}, error) { return struct{}{}, t.consumeStdin(ctx, consumer.NewTask("test")) }
	if _, err := readInterruptibly(ctx, consumeEvents); err != nil {
		return err
	}
	t.printValues()
	t.printFiles(os.DirFS(consumer.FileDirectory()))
	if opts.httpScriptFile != "" {
		if err := t.runHTTPScript(ctx); err != nil {
			return err
		}
	}
	if t.hasFailed {
		return errReported
	}
	return nil
}

// consumeStdin runs task on the non-empty lines of standard input, in batches of the size that a rule would use.
func (t *scriptTest) consumeStdin(ctx context.Context, task rule.Task) error {
	scanner := bufio.NewScanner(config.NewTextReader(os.Stdin))
	scanner.Buffer(nil, event.MaxSize)
	var batch []event.Event
	for lineNumber := 1; scanner.Scan(); lineNumber++ {
		line := scanner.Text()
		if strings.TrimSpace(line) == "" {
			continue
		}
		topic := cmp.Or(t.topic, gjson.Get(line, "meta.stream").Str, "test")
		id := fmt.Sprintf("%s/0/%d", topic, lineNumber)
		batch = append(batch, event.Event{ID: id, Topic: topic, ReceivedAt: time.Now(), Data: []byte(line)})
		if len(batch) >= task.BatchSize {
			t.runBatch(ctx, task, batch)
			batch = nil
		}
	}
	t.runBatch(ctx, task, batch)
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line exceeds the size limit of %d MiB for an event", event.MaxSize>>20)
	}
	return scanner.Err()
}

func (t *scriptTest) runBatch(ctx context.Context, task rule.Task, batch []event.Event) {
	for i, err := range task.Run(ctx, batch) {
		if err != nil {
			t.hasFailed = true
			// The last element of an event's ID is its line number.
			t.console.PrintNotice("line %s: %v", path.Base(batch[i].ID), err)
		}
	}
}

func (t *scriptTest) printValues() {
	values := t.sandbox.SavedValues
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if value := values[key]; value.Text.Valid || value.Counter.Valid {
			t.console.PrintResult("value %s = %.200s", key, script.FormatValue(value))
		}
	}
}

func (t *scriptTest) printFiles(directory fs.FS) {
	// The error is ignored, because the directory does not exist if the script has written no file.
	_ = fs.WalkDir(directory, ".", func(name string, _ fs.DirEntry, walkErr error) error {
		if info, err := fs.Stat(directory, name); err == nil && !info.IsDir() {
			t.console.PrintResult("file %s: %s", name, console.FormatCount(int(info.Size()), "byte"))
		}
		return walkErr
	})
}

// runHTTPScript passes one GET request to the script of --http, and prints the response.
func (t *scriptTest) runHTTPScript(ctx context.Context) error {
	httpScript, err := t.sandbox.Host.Load(t.httpScriptFile)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, script.Prefix+"/"+strings.TrimPrefix(t.requestPath, "/"), http.NoBody)
	if err != nil {
		return err
	}
	response := httptest.NewRecorder()
	httpScript.NewEndpoint().Serve(response, request, "127.0.0.1")
	t.console.PrintResult("HTTP %d: %s", response.Code, strings.TrimSpace(response.Body.String()))
	if response.Code == http.StatusInternalServerError {
		t.hasFailed = true
	}
	return nil
}
