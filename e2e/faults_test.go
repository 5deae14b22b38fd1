//go:build services

package e2e

import (
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// requestGate blocks one request to a fake wiki. reached is closed when the request arrives, and open lets it continue.
type requestGate struct {
	reached chan struct{}
	open    func()
}

// blockTextRequest lets skipCount requests for revision text pass, and blocks the next one until the gate is opened.
func blockTextRequest(t *testing.T, testWiki *wikitest.Wiki, skipCount int32) requestGate {
	opened := make(chan struct{})
	g := requestGate{reached: make(chan struct{}), open: sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(g.open)
	var requestCount atomic.Int32
	testWiki.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if wikitest.IsTextRequest(r) && requestCount.Add(1) == skipCount+1 {
			close(g.reached)
			select {
			case <-opened:
			case <-r.Context().Done():
			}
		}
		return false
	})
	return g
}

func TestMirror_InterruptedSyncDoesNotResumeAutomatically(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*testing.T, *harness.Wikiflow, *harness.Process){
		"Ctrl-C": func(t *testing.T, _ *harness.Wikiflow, p *harness.Process) {
			require.NoError(t, p.Process.Signal(os.Interrupt))
			require.Equal(t, 130, p.WaitForExit())
		},
		"kill -9": func(t *testing.T, _ *harness.Wikiflow, p *harness.Process) {
			require.NoError(t, p.Process.Kill())
			p.WaitForExit()
		},
		"mirrors cancel": func(t *testing.T, wikiflow *harness.Wikiflow, p *harness.Process) {
			require.Equal(t, "Finch: cancelled\n", wikiflow.Run("mirrors", "cancel", "Finch").Out.String())
			require.Equal(t, 1, p.WaitForExit())
			require.Contains(t, p.Err.String(), "cancelled")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			page := newFinchPage()
			other := wikitest.NewPage(2, "Other", "a")
			testWiki := wikitest.Start(t, wikitest.Options{}, page, other)
			wikiflow := harness.NewWikiflow(t)
			gate := blockTextRequest(t, testWiki, 3)
			process := wikiflow.Start("mirror", testWiki.PageURL("Finch"))
			<-gate.reached
			interrupt(t, wikiflow, process)
			require.Equal(t, "failed", wikiflow.Run("mirrors", "list", "--json").ParseResult().State)

			gate.open()
			wikiflow.Run("mirror", testWiki.PageURL("Other"))
			require.Less(t, wikiflow.Run("mirrors", "list", "--json").ParseResults()[0].Commits, len(page.Revisions))
			gittest.RequireMirrorOf(t, wikiflow.Run("mirror", testWiki.PageURL("Finch"), "--json").ParseResult().Repo, page)
		})
	}
}

// Each run is killed slightly later than the previous one, until a run completes. The test then hides a revision and
// repeats the procedure.
func TestMirror_RecoversFromKillAtAnyPoint(t *testing.T) {
	t.Parallel()
	for _, subcommand := range []string{"mirror", "import"} {
		t.Run(subcommand, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, 2))
			page := wikitest.Generate(1, "Finch", 1200, 10_000)
			page.Revisions[100].Text += "a secret"
			testWiki := wikitest.Start(t, wikitest.Options{})
			wikiflow := harness.NewWikiflow(t, "--json")
			outputDirectory := filepath.Join(t.TempDir(), "finch")
			for _, hidden := range []wiki.VisibilityFlags{0, wiki.HiddenText} {
				page.Revisions[100].Hidden = hidden
				testWiki.Put(page)
				source := testWiki.PageURL("Finch")
				if subcommand == "import" {
					source = harness.WriteTempFile(t, "export.xml", wikitest.Export(testWiki.MainPageURL(), page))
				}
				lifetime := 30 * time.Millisecond
				for {
					p := wikiflow.Start(subcommand, source, "-o", outputDirectory)
					killTimer := time.AfterFunc(lifetime, func() { _ = p.Process.Kill() })
					exitCode := p.WaitForExit()
					killTimer.Stop()
					require.LessOrEqual(t, exitCode, 0, p.Err.String())
					if exitCode == 0 {
						break
					}
					lifetime += time.Duration(random.Int64N(int64(lifetime / 6)))
				}
				expected := harness.NewWikiflow(t).Run(subcommand, source, "--json").ParseResult()
				for _, repo := range []string{outputDirectory, wikiflow.Run("mirrors", "list").ParseResult().Repo} {
					require.Equal(t, expected.Head, gittest.GetHead(t, repo))
					gittest.RequireValid(t, repo)
					require.Equal(t, hidden == 0, strings.Contains(gittest.ReadAllObjects(t, repo), "a secret"))
				}
				require.Empty(t, gittest.Run(t, outputDirectory, "status", "--short"))
			}
		})
	}
}

func TestMirror_RetriesTransientWikiErrors(t *testing.T) {
	t.Parallel()
	testWiki := wikitest.Start(t, wikitest.Options{}, newFinchPage())
	var requestCount atomic.Int32
	testWiki.Intercept(func(out http.ResponseWriter, r *http.Request) bool {
		// The outage lasts for more requests than a single activity attempt retries.
		if !wikitest.IsTextRequest(r) || requestCount.Add(1) < 3 || requestCount.Load() > 30 {
			return false
		}
		if requestCount.Load()%2 == 0 {
			panic(http.ErrAbortHandler)
		}
		http.Error(out, "<html>Bad gateway</html>", http.StatusBadGateway)
		return true
	})
	gittest.RequireMirrorOf(t, harness.NewWikiflow(t).Run("mirror", testWiki.PageURL("Finch"), "--json").ParseResult().Repo, newFinchPage())
}

// mountSmallDisk mounts a tmpfs for the duration of the test.
func mountSmallDisk(t *testing.T, kibibytes int) (mountPoint string, resize func(kibibytes int)) {
	t.Helper()
	mountPoint = t.TempDir()
	mount := func(options string, kibibytes int) error {
		options += "size=" + strconv.Itoa(kibibytes) + "k"
		return exec.CommandContext(t.Context(), "mount", "-t", "tmpfs", "-o", options, "tmpfs", mountPoint).Run()
	}
	if mount("", kibibytes) != nil {
		harness.SkipOrFail(t, "mounting a tmpfs requires root")
	}
	t.Cleanup(func() { _ = exec.Command("umount", "--lazy", mountPoint).Run() }) //nolint:noctx // The test's context has ended.
	return mountPoint, func(kibibytes int) { require.NoError(t, mount("remount,", kibibytes)) }
}

// The file system grows slightly after each failure, so that it fills up at many different points of the sync.
func TestMirror_RecoversFromFullDisk(t *testing.T) {
	t.Parallel()
	mountPoint, resize := mountSmallDisk(t, 4)
	page := wikitest.Generate(1, "Finch", 2000, 5000)
	testWiki := wikitest.Start(t, wikitest.Options{}, page)
	wikiflow := harness.NewWikiflow(t)
	wikiflow.DataDirectory = filepath.Join(mountPoint, "data")

	failureCount := 0
	for size := 4; ; size += 20 + size/4 {
		resize(size)
		p := wikiflow.Start("mirror", testWiki.PageURL("Finch"), "-o", filepath.Join(mountPoint, "finch"))
		if p.WaitForExit() == 0 {
			break
		}
		require.Regexp(t, "no space left|disk is full|disk I/O error", p.Err.String())
		failureCount++
	}
	require.Greater(t, failureCount, 10)
	gittest.RequireMirrorOf(t, filepath.Join(mountPoint, "finch"), page)
}
