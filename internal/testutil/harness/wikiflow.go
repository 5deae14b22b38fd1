package harness

import (
	"cmp"
	"encoding/json/v2"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Wikiflow runs the built binary with one data directory.
type Wikiflow struct {
	tb            testing.TB
	DataDirectory string
	// Flags and Env apply to every command.
	Flags []string
	Env   []string
	// Stdin is the next command's standard input.
	Stdin io.Reader
}

// GetBinaryPath returns the absolute path of the binary under test: $WIKIFLOW_BINARY, or bin/wikiflow by default.
func GetBinaryPath(tb testing.TB) string {
	tb.Helper()
	path, err := filepath.Abs(cmp.Or(os.Getenv("WIKIFLOW_BINARY"), "../bin/wikiflow"))
	require.NoError(tb, err)
	require.FileExists(tb, path, "run make build first")
	return path
}

// NewWikiflow returns a Wikiflow with an empty data directory. It ignores the user's configuration file and TEMPORAL_*
// variables.
func NewWikiflow(tb testing.TB, flags ...string) *Wikiflow {
	tb.Helper()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "TEMPORAL_") })
	env = append(env, "XDG_CONFIG_HOME="+tb.TempDir())
	return &Wikiflow{tb: tb, DataDirectory: filepath.Join(tb.TempDir(), "data"), Flags: flags, Env: env}
}

// Configure sets the content of the configuration file for all later commands.
func (w *Wikiflow) Configure(yaml string) *Wikiflow {
	w.Flags = append(w.Flags, "--config", WriteTempFile(w.tb, "config.yaml", yaml))
	return w
}

// NewNode returns a Wikiflow with the same configuration as w and an empty data directory.
func (w *Wikiflow) NewNode() *Wikiflow {
	return &Wikiflow{tb: w.tb, DataDirectory: filepath.Join(w.tb.TempDir(), "data"), Flags: slices.Clone(w.Flags), Env: w.Env}
}

// Process is a wikiflow command that has been started.
type Process struct {
	*exec.Cmd
	Out, Err Output
	// Duration is the wall-clock time of the command. WaitForExit sets it.
	Duration  time.Duration
	tb        testing.TB
	startTime time.Time
}

// NewCommand returns a wikiflow command that has not been started.
func (w *Wikiflow) NewCommand(args ...string) *exec.Cmd {
	args = slices.Concat(args, w.Flags, []string{"--data", w.DataDirectory})
	command := exec.CommandContext(w.tb.Context(), GetBinaryPath(w.tb), args...)
	command.Env = w.Env
	command.Stdin = w.Stdin
	w.Stdin = nil
	return command
}

// Start starts a wikiflow command, and captures its output. The command is killed when the test ends.
func (w *Wikiflow) Start(args ...string) *Process {
	w.tb.Helper()
	p := &Process{Cmd: w.NewCommand(args...), tb: w.tb, startTime: time.Now()}
	p.Stdout, p.Stderr = &p.Out, &p.Err
	require.NoError(w.tb, p.Start())
	w.tb.Cleanup(func() { _ = p.Wait() }) // Cancelling the test's context has killed the process.
	return p
}

// WaitForExit waits until the process exits, and returns its exit code, or -1 if a signal terminated it.
func (p *Process) WaitForExit() int {
	_ = p.Wait() // The exit code reports any failure.
	p.Duration = time.Since(p.startTime)
	return p.ProcessState.ExitCode()
}

// RequireSuccess waits until the process exits, and fails the test unless the exit code is 0.
func (p *Process) RequireSuccess() *Process {
	p.tb.Helper()
	require.Zero(p.tb, p.WaitForExit(), "%s: %s%s", p.Cmd, &p.Out, &p.Err)
	return p
}

// Run runs a command that must succeed.
func (w *Wikiflow) Run(args ...string) *Process {
	w.tb.Helper()
	return w.Start(args...).RequireSuccess()
}

// RunFailing runs a command that must exit with code 1.
func (w *Wikiflow) RunFailing(args ...string) *Process {
	w.tb.Helper()
	p := w.Start(args...)
	require.Equal(w.tb, 1, p.WaitForExit(), "%s: %s", p.Cmd, &p.Err)
	return p
}

// Result describes a mirror, as a line of --json output or as an API response.
type Result struct {
	Wiki    string `json:"wiki"`
	PageID  int64  `json:"page_id"`
	Title   string `json:"title"`
	Repo    string `json:"repo"`
	Head    string `json:"head"`
	Commits int    `json:"commits"`
	RepoURL string `json:"repo_url"`
	// Only "mirrors list" or the API sets the following fields.
	CloneURL string `json:"clone_url"`
	Exists   bool   `json:"exists"`
	Done     int    `json:"done"`
	ID       string `json:"id"`
	State    string `json:"state"`
	Detail   string `json:"detail"`
	Rewrites []struct {
		Reason  string `json:"reason"`
		OldHead string `json:"old_head"`
		NewHead string `json:"new_head"`
	} `json:"rewrites"`
}

// ParseResults parses each line of the command's stdout as a Result.
func (p *Process) ParseResults() (results []Result) {
	p.tb.Helper()
	for line := range strings.Lines(p.Out.String()) {
		var result Result
		require.NoError(p.tb, json.Unmarshal([]byte(line), &result), line)
		results = append(results, result)
	}
	return results
}

// ParseResult parses the command's stdout, which must be exactly one Result.
func (p *Process) ParseResult() Result {
	p.tb.Helper()
	results := p.ParseResults()
	require.Len(p.tb, results, 1)
	return results[0]
}

// WriteTempFile writes content to a file in a new temporary directory, and returns the file's path.
func WriteTempFile(tb testing.TB, name, content string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), name)
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadAllFiles returns the concatenated contents of all files under directory.
func ReadAllFiles(tb testing.TB, directory string) string {
	tb.Helper()
	var contents strings.Builder
	files := os.DirFS(directory)
	require.NoError(tb, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		contents.Write(content)
		return err
	}))
	return contents.String()
}
