//go:build services

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// readPeakMemory returns a running process's peak resident set, in MiB.
func readPeakMemory(t *testing.T, process *harness.Process) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Process.Pid))
	require.NoError(t, err)
	kibibytes, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(status))[1])
	require.NoError(t, err)
	t.Log("peak memory in MiB:", kibibytes>>10)
	return kibibytes >> 10
}

// startPost sends a request's header, and returns the connection for its body.
func startPost(t *testing.T, address, path, header string, contentLength int) net.Conn {
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	_, err = fmt.Fprintf(connection, "POST %s HTTP/1.1\r\nHost: test\r\n%sContent-Length: %d\r\n\r\n", path, header, contentLength)
	require.NoError(t, err)
	return connection
}

func TestIntake_StoresParallelLargeEventsInBoundedMemory(t *testing.T) {
	t.Parallel()
	const eventCount, eventSize = 50, 15 << 20
	address := harness.FindFreeAddress(t)
	wikiflow := harness.NewWikiflow(t).Configure("options: {listen: '" + address + "'}")
	intake := wikiflow.Start("intake")
	harness.WaitUntil(t, "the intake listens", func() bool { return harness.IsListening(t, address) })
	for range 20 {
		startPost(t, address, "/", "", eventSize) // This client never sends its body.
	}
	body := []byte(`{"meta":{"stream":"t"},"text":"` + strings.Repeat("x", eventSize) + `"}`)
	var senders sync.WaitGroup
	for i := range eventCount {
		connection := startPost(t, address, "/", "", len(body))
		senders.Go(func() {
			if _, err := connection.Write(body); err != nil {
				t.Error(err)
				return
			}
			if i%2 == 0 {
				assert.NoError(t, connection.Close()) // MediaWiki closes the connection like this when its timeout expires.
				return
			}
			statusLine, _ := bufio.NewReader(connection).ReadString('\n')
			assert.Contains(t, statusLine, "201")
		})
	}
	senders.Wait()
	harness.WaitUntil(t, "all events are stored", func() bool { return wikiflow.GetRuleStatus("intake").Backlog == eventCount })
	require.Less(t, readPeakMemory(t, intake), 500)
}

func TestGit_UnfinishedPostsHoldBoundedMemory(t *testing.T) {
	t.Parallel()
	page := wikitest.Generate(1, "Finch", 3, 200)
	wiki := wikitest.Start(t, wikitest.Options{}, page)
	service := harness.NewWikiflow(t).Configure("wikis: [{url: '" + wiki.URL + "'}]\nserver: {trustedProxies: [127.0.0.1]}").StartService()
	mirror := service.WaitForState(service.SubmitPage(wiki.PageURL(page.Title)).ID, "current")
	before := readPeakMemory(t, service.Process)

	const bodySize = 10 << 20
	body := make([]byte, bodySize-1)
	address := strings.TrimPrefix(service.URL, "http://")
	path := "/git/" + mirror.ID + ".git/git-upload-pack"
	var senders sync.WaitGroup
	for i := range 80 {
		connection := startPost(t, address, path, fmt.Sprintf("X-Forwarded-For: 203.0.113.%d\r\n", i), bodySize)
		require.NoError(t, connection.SetWriteDeadline(time.Now().Add(3*time.Second)))
		senders.Go(func() { _, _ = connection.Write(body) }) // The write times out unless the service reads the body.
	}
	senders.Wait()
	gittest.Run(t, t.TempDir(), "clone", mirror.CloneURL)
	require.Less(t, readPeakMemory(t, service.Process)-before, 200)

	response, err := http.ReadResponse(bufio.NewReader(startPost(t, address, path, "", bodySize+1)), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Contains(t, string(text), "larger than 10 MiB")
}
