//go:build services

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

// waitForEventCount waits until receiver has received exactly expected distinct events.
func waitForEventCount(t *testing.T, receiver *eventtest.Receiver, expected int) {
	t.Helper()
	harness.WaitUntil(t, fmt.Sprint(expected, " events are delivered"), func() bool {
		distinctCount, _ := receiver.CountEvents()
		return distinctCount == expected
	})
}

// acceptOnlyFirstEvent is a webhook response function that fails every event except event 0.
func acceptOnlyFirstEvent(n int, _ []byte) int {
	if n == 0 {
		return http.StatusOK
	}
	return http.StatusInternalServerError
}

// newWebhookWikiflow returns a wikiflow whose rule "hook" sends every event from the intake to receiver.
// ruleOptions adds YAML keys to that rule, and extraConfig adds top-level keys.
func newWebhookWikiflow(
	t *testing.T, ruleOptions, extraConfig string,
) (wikiflow *harness.Wikiflow, intake string, receiver *eventtest.Receiver) {
	intake = harness.FindFreeAddress(t)
	receiver = eventtest.StartReceiver(t)
	config := fmt.Sprintf(`options: {listen: %q, metadataWatchRefreshInterval: 200}
rules: [{name: hook, topic: /./, taskType: webhook, url: '%s/hook-secret', %s}]
`, intake, receiver.URL, ruleOptions)
	return harness.NewWikiflow(t).Configure(config + extraConfig), intake, receiver
}

func TestEvents_SurviveCrashes(t *testing.T) {
	t.Parallel()
	for name, external := range map[string]bool{"embedded": false, "external": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			t.Log("duplicates:", harness.CrashTest{EventCount: 9000, KillCount: 4, ExternalTemporal: external}.Run(t))
		})
	}
}

func TestEvents_GracefulShutdownCausesNoDuplicates(t *testing.T) {
	t.Parallel()
	wikiflow, intake, receiver := newWebhookWikiflow(t, "concurrency: 4", "")
	started := make(chan int, 100)
	blocked, release := context.WithCancel(t.Context())
	defer release()
	receiver.SetResponse(func(n int, _ []byte) int {
		started <- n
		<-blocked.Done()
		return http.StatusOK
	})
	service := wikiflow.StartService()
	require.True(t, harness.PostEvents(intake, eventtest.NewNumberedEvents("t", 0, 100)...))
	<-started
	require.NoError(t, service.Cmd.Process.Signal(syscall.SIGTERM))
	harness.WaitUntil(t, "the API has stopped listening", func() bool {
		return !harness.IsListening(t, strings.TrimPrefix(service.URL, "http://"))
	})
	require.True(t, harness.PostEvents(intake, eventtest.NewNumberedEvent("t", 100)), "the intake must accept events while running tasks finish")
	release()
	service.RequireSuccess()
	wikiflow.StartService()
	waitForEventCount(t, receiver, 101)
	_, duplicateCount := receiver.CountEvents()
	require.Zero(t, duplicateCount)
}

func TestIntake_RunsSeparatelyWithSystemdSocketActivation(t *testing.T) {
	t.Parallel()
	wikiflow, address, receiver := newWebhookWikiflow(t, "", "")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.NoError(t, err)
	socket, err := listener.(*net.TCPListener).File()
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	defer socket.Close()
	earlyResult := make(chan bool)
	go func() { earlyResult <- harness.PostEvents(address, eventtest.NewNumberedEvent("t", 0)) }()

	command := wikiflow.NewCommand("intake")
	intake := exec.CommandContext(t.Context(), "sh",
		append([]string{"-c", `LISTEN_FDS=1 LISTEN_PID=$$ exec "$@"`, "sh"}, command.Args...)...)
	intake.Env, intake.ExtraFiles = command.Env, []*os.File{socket}
	require.NoError(t, intake.Start())
	t.Cleanup(func() { _ = intake.Wait() })
	require.True(t, <-earlyResult, "a request that was sent before startup must be served")
	require.Contains(t, wikiflow.RunFailing("serve", "--listen", "127.0.0.1:0").Err.String(), "give serve --no-intake")

	service := wikiflow.StartServiceAsync("--no-intake", "--temporal", harness.FindFreeAddress(t))
	harness.WaitUntil(t, "the event is routed while Temporal is unavailable", func() bool {
		return wikiflow.GetRuleStatus("hook").Backlog == 1
	})
	service.Stop()
	largeEvent := `{"meta":{"stream":"t"},"n":1,"text":"` + strings.Repeat("x", 12<<20) + `"}`
	require.True(t, harness.PostEvents(address, largeEvent))
	var totalBytes atomic.Int64
	receiver.SetResponse(func(_ int, body []byte) int {
		totalBytes.Add(int64(len(body)))
		return http.StatusOK
	})
	wikiflow.StartService("--no-intake")
	waitForEventCount(t, receiver, 2)
	require.EqualValues(t, len(largeEvent)+len(eventtest.NewNumberedEvent("t", 0)), totalBytes.Load())
}

func TestIntake_ForwardsEveryStreamToKafka(t *testing.T) {
	t.Parallel()
	kafka := eventtest.StartKafka(t, nil)
	wikiflow, intake, receiver := newWebhookWikiflow(t, "excludeTopics: [other]", "kafka: {brokerList: '"+kafka.Brokers+"'}")
	wikiflow.StartService()
	const signedEvent = `{"z": 1.0e+17,"meta" :{"stream":"other"},"a":"\u00e9/é"}`
	require.True(t, harness.PostEvents(intake, signedEvent, eventtest.NewNumberedEvent("t", 1)))
	waitForEventCount(t, receiver, 1)

	runKcat := func(input string, args ...string) string {
		kcat := harness.RequireProgram(t, "kcat", "install the Debian package kcat")
		command := exec.CommandContext(t.Context(), kcat, append(args, "-b", kafka.Brokers)...)
		command.Stdin = strings.NewReader(input)
		out, err := command.Output()
		require.NoError(t, err)
		return string(out)
	}
	//nolint:testifylint // The bytes must be identical, because a signature covers them.
	require.Equal(t, signedEvent+"\n", runKcat("", "-C", "-t", "other", "-c", "1"))
	runKcat(eventtest.NewNumberedEvent("t", 2)+"\nnot JSON\n", "-P", "-t", "new")
	waitForEventCount(t, receiver, 2)
	harness.WaitUntil(t, "the invalid event is parked", func() bool { return wikiflow.GetRuleStatus("hook").Parked == 1 })
}

func TestParkedEvents_AreManagedByCLIAndTemporalUpdates(t *testing.T) {
	t.Parallel()
	wikiflow, intake, receiver := newWebhookWikiflow(t, "retry: {attempts: 2, delay: 100ms}", "")
	require.Contains(t, wikiflow.Run("config", "check").Out.String(), "is valid, with 1 rule")
	receiver.SetResponse(acceptOnlyFirstEvent)
	service := wikiflow.StartService()
	require.True(t, harness.PostEvents(intake, eventtest.NewNumberedEvents("t", 0, 5)...))
	harness.WaitUntil(t, "four events are parked", func() bool { return wikiflow.GetRuleStatus("hook").Parked == 4 })
	require.Regexp(t, `hook +webhook +0 +- +[\d.]+/s +1 +8 +4 +running`, wikiflow.Run("status").Out.String())
	require.Regexp(t, `hook +t .* 2 +127.0.0.1:\d+ responded with HTTP 500`, wikiflow.Run("parked", "list").Out.String())
	require.Contains(t, service.Err.String(), "kind=parked")
	var ids []string
	for line := range strings.Lines(wikiflow.Run("parked", "list", "--json").Out.String()) {
		ids = append(ids, gjson.Get(line, "id").Raw)
	}
	output := wikiflow.Run("parked", "show", ids[0]).Out.String()
	require.Equal(t, eventtest.NewNumberedEvent("t", int(gjson.Get(output, "n").Int())), output)

	temporal := findEmbeddedTemporal(t, wikiflow)
	executeUpdate := func(name string, input ...string) string {
		return temporal.Run(append([]string{"workflow", "update", "execute", "-w", "rule/hook", "--name", name}, input...)...)
	}
	require.Contains(t, executeUpdate("parked"), "count:4")
	receiver.SetResponse(nil)
	wikiflow.Run("rules", "pause", "hook")
	wikiflow.Run("parked", "retry", ids[0])
	wikiflow.Run("parked", "drop", ids[1])
	wikiflow.RunFailing("parked", "drop", ids[1])
	require.Contains(t, executeUpdate("drop", "--input", `{"ids":[`+ids[2]+`]}`), "count:1")
	require.Contains(t, executeUpdate("retry", "--input", `{"all":true}`), "count:1")
	require.EqualValues(t, 2, wikiflow.GetRuleStatus("hook").Backlog)
	executeUpdate("resume")
	waitForEventCount(t, receiver, 3)
	require.NotRegexp(t, "hook-secret|noise", temporal.Run("workflow", "show", "-w", "rule/hook", "--detailed")+service.Err.String())
}

func TestAlerts_ReportWaitingRuleAndSilentSource(t *testing.T) {
	t.Parallel()
	alerts := make(chan string, 10)
	alertServer := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alerts <- gjson.GetBytes(body, "kind").Str
	}))
	defer alertServer.Close()
	wikiflow, intake, receiver := newWebhookWikiflow(t, "retry: {attempts: 1}",
		"alerts: {webhook: "+alertServer.URL+"}\neventStreams: [{url: '"+eventtest.StartStream(t).URL+"', silentAfter: 1s}]")
	receiver.SetResponse(func(int, []byte) int { return http.StatusServiceUnavailable })
	wikiflow.StartService()
	require.True(t, harness.PostEvents(intake, eventtest.NewNumberedEvents("t", 0, 50)...))
	require.ElementsMatch(t, []string{"source_silent", "rule_waiting"}, []string{<-alerts, <-alerts})
	status := wikiflow.GetRuleStatus("hook")
	require.Equal(t, []any{"waiting", int64(50), int64(0)}, []any{status.State, status.Backlog, status.Failures})
	receiver.SetResponse(nil)
	waitForEventCount(t, receiver, 50)
}
