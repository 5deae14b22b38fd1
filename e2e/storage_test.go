//go:build services

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// fillDisk uses all free space of a file system, until the returned function is called.
func fillDisk(t *testing.T, mountPoint string) (freeSpace func()) {
	t.Helper()
	path := filepath.Join(mountPoint, "filler")
	require.ErrorIs(t, os.WriteFile(path, make([]byte, 64<<20), 0o600), syscall.ENOSPC)
	return func() { require.NoError(t, os.Remove(path)) }
}

func TestServe_ContinuesOnAFullDiskAndRecovers(t *testing.T) {
	t.Parallel()
	mountPoint, _ := mountSmallDisk(t, 48<<10)
	alerts := &harness.Output{}
	alertServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(alerts, r.Body) }))
	defer alertServer.Close()
	stored := wikitest.NewPage(2, "Dodo", "A bird.")
	inFlight := newFinchPage()
	testWiki := wikitest.Start(t, wikitest.Options{}, stored, inFlight, wikitest.NewPage(3, "Kiwi", "A bird."))
	stream := eventtest.StartStream(t)
	wikiflow, intake, receiver := newWebhookWikiflow(t, "", "alerts: {webhook: "+alertServer.URL+"}\nwikis: [{url: "+testWiki.URL+"}]\n"+
		"eventStreams: [{url: '"+stream.URL+"'}]\nserver: {submissionsPerMinute: 100000}")
	wikiflow.DataDirectory = filepath.Join(mountPoint, "data")
	service := wikiflow.StartService()
	storedMirror := service.WaitForState(service.SubmitPage(testWiki.PageURL("Dodo")).ID, "current")
	historyPath := "/api/v1/mirrors/" + storedMirror.ID + "/history"
	waitForStatus(t, service, "GET "+historyPath, http.StatusOK)

	// The disk fills up during a command, a submitted sync and the delivery of events.
	commandWiki := wikitest.Start(t, wikitest.Options{}, wikitest.NewPage(4, "Moa", "A bird."))
	commandGate := blockTextRequest(t, commandWiki, 0)
	command := wikiflow.Start("mirror", commandWiki.PageURL("Moa"))
	<-commandGate.reached
	syncGate := blockTextRequest(t, testWiki, 1)
	deliveries := make(chan struct{})
	receiver.SetResponse(func(int, []byte) int {
		<-deliveries
		return http.StatusOK
	})
	inFlightID := service.SubmitPage(testWiki.PageURL("Finch")).ID
	<-syncGate.reached
	require.True(t, harness.PostEvents(intake, eventtest.NewNumberedEvents("intake", 0, 100)...))
	freeSpace := fillDisk(t, mountPoint)
	syncGate.open()
	close(deliveries)
	eventCount := 100
	// Posts succeed until the space that the WAL has already allocated is used up.
	for harness.PostEvents(intake, eventtest.NewNumberedEvent("intake", eventCount)) {
		eventCount++
	}
	stream.Add(eventtest.NewNumberedEvents("stream", eventCount, eventCount+100)...)
	eventCount += 100

	harness.WaitUntil(t, "the alert arrives", func() bool { return strings.Contains(alerts.String(), `"kind":"disk_full"`) })
	require.Contains(t, service.Get("/metrics"), `wikiflow_disk_full{volume="data"} 1`)
	status, response := service.SendRequest("POST /api/v1/mirrors", `{"url":`+strconv.Quote(testWiki.PageURL("Kiwi"))+`}`)
	require.Equal(t, http.StatusServiceUnavailable, status, response)
	require.Contains(t, response, "disk is full")
	for _, path := range []string{"/readyz", "/api/v1/mirrors", historyPath} {
		service.Get(path)
	}
	requireClone(t, storedMirror, stored)
	require.Equal(t, 1, command.WaitForExit(), "a command fails instead of waiting")
	require.Contains(t, command.Err.String(), "no space left")
	commandGate.open()

	freeSpace()
	service.WaitForState(inFlightID, "current")
	waitForEventCount(t, receiver, eventCount)
	service.WaitForState(service.SubmitPage(testWiki.PageURL("Kiwi")).ID, "current")
	harness.WaitUntil(t, "the gauge is reset", func() bool {
		return strings.Contains(service.Get("/metrics"), `wikiflow_disk_full{volume="data"} 0`)
	})
	requireClone(t, service.GetMirror(inFlightID), inFlight)
	require.Zero(t, wikiflow.GetRuleStatus("hook").Parked)
}

func waitForStatus(t *testing.T, service *harness.Service, route string, expected int) {
	t.Helper()
	harness.WaitUntil(t, route+" returns "+strconv.Itoa(expected), func() bool {
		status, _ := service.SendRequest(route, "")
		return status == expected
	})
}

func TestMirror_RebuildsADamagedMirrorAndItsClone(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	testWiki := wikitest.Start(t, wikitest.Options{}, page)
	wikiflow := harness.NewWikiflow(t)
	clone := filepath.Join(t.TempDir(), "finch")
	before := wikiflow.Run("mirror", testWiki.PageURL("Finch"), "-o", clone, "--json").ParseResult()
	id := wikiflow.Run("mirrors", "list", "--json").ParseResult().ID
	gittest.DamageObjects(t, before.Repo, 6, "main~3:page.wiki")

	for _, command := range [][]string{{"blame", "Finch"}, {"search", "Finch", "bird"}, {"backup", filepath.Join(t.TempDir(), "backup")}} {
		require.Regexp(t, "cannot read the mirror "+id+": .* rebuild it from the wiki with wikiflow mirror",
			wikiflow.RunFailing(command...).Err.String())
	}
	require.Contains(t, wikiflow.RunFailing("blame", clone).Err.String(), "add -o to repair its working clone")
	require.Equal(t, before, wikiflow.Run("mirror", testWiki.PageURL("Finch"), "-o", clone, "--json").ParseResult())
	gittest.RequireMirrorOf(t, before.Repo, page)
	gittest.RequireMirrorOf(t, clone, page)
	wikiflow.Run("backup", filepath.Join(t.TempDir(), "backup"))

	require.NoError(t, os.Remove(filepath.Join(wikiflow.DataDirectory, "state", "store.db")))
	require.Regexp(t, id+` +`+strconv.Itoa(before.Commits)+` .* private +imported +Finch`, wikiflow.Run("mirrors", "list").Out.String())
	require.Equal(t, before, wikiflow.Run("mirror", testWiki.PageURL("Finch"), "--json").ParseResult())
}

func TestServe_RebuildsAMirrorThatARequestFindsDamaged(t *testing.T) {
	t.Parallel()
	page := newFinchPage()
	testWiki := wikitest.Start(t, wikitest.Options{}, page)
	wikiflow := newWikiflowForWiki(t, testWiki, "")
	service := wikiflow.StartService()
	id := service.WaitForState(service.SubmitPage(testWiki.PageURL("Finch")).ID, "current").ID
	diffRoute := "GET /api/v1/mirrors/" + id + "/diff"
	waitForStatus(t, service, diffRoute, http.StatusOK)
	gitDir := wikiflow.Run("mirrors", "list", "--json").ParseResult().Repo
	gittest.DamageObjects(t, gitDir, 6, "main:page.wiki")

	status, response := service.SendRequest(diffRoute, "")
	require.Equal(t, http.StatusServiceUnavailable, status, response)
	require.Contains(t, response, "is damaged")
	waitForStatus(t, service, diffRoute, http.StatusOK)
	service.WaitForState(id, "current")
	gittest.RequireMirrorOf(t, gitDir, page)
}
