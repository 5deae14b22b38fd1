package jobs_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
)

// signedJobs were accepted by an unmodified EventBus as they are, and rejected with their keys sorted.
var signedJobs = []string{
	`{"$schema":"/mediawiki/job/1.0.0","meta":{"uri":"https://placeholder.invalid/wiki/Special:Badtitle","request_id":"r1","id":"00000000-0000-4000-8000-000000000001","dt":"2026-03-01T12:00:00Z","domain":"wiki.example","stream":"mediawiki.job.htmlCacheUpdate"},"database":"labwiki","type":"htmlCacheUpdate","sha1":"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa","root_event":{"signature":"bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb","dt":"2026-03-01T12:00:00Z"},"params":{"table":"templatelinks","recursive":true,"rootJobIsSelf":true,"rootJobSignature":"bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb","rootJobTimestamp":"20260301120000","namespace":10,"title":"Box","requestId":"r1"},"mediawiki_signature":"6eaa34f3d9b93b79e47dac7a3cc8ef591238a47f"}`,
	`{"$schema":"/mediawiki/job/1.0.0","meta":{"uri":"https://placeholder.invalid/wiki/Special:Badtitle","request_id":"r1","id":"00000000-0000-4000-8000-000000000002","dt":"2026-03-01T12:00:02Z","domain":"wiki.example","stream":"mediawiki.job.htmlCacheUpdate"},"database":"labwiki","type":"htmlCacheUpdate","sha1":"cccccccccccccccccccccccccccccccccccccccc","root_event":{"signature":"bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb","dt":"2026-03-01T12:00:00Z"},"params":{"pages":{"10":[0,"伊布"],"9":[0,"R&D/Notes"]},"rootJobSignature":"bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb","rootJobTimestamp":"20260301120000","namespace":10,"title":"Box","requestId":"r1"},"mediawiki_signature":"386bdbf95bb8673960cffa4a9044a36a3f107aa9"}`,
	`{"$schema":"/mediawiki/job/1.0.0","meta":{"uri":"https://placeholder.invalid/wiki/Special:Badtitle","request_id":"r1","id":"00000000-0000-4000-8000-000000000003","dt":"2026-03-01T12:00:00Z","domain":"wiki.example","stream":"mediawiki.job.cdnPurge"},"database":"labwiki","type":"cdnPurge","delay_until":"2026-03-01T12:00:11Z","params":{"urls":["https://wiki.example/wiki/Eevee"],"jobReleaseTimestamp":1772366411,"requestId":"r1"},"mediawiki_signature":"953dbc4cacf86da61b06f8208f3d150b7278fc35"}`,
}

func TestRunner_PreservesSignaturesWhenRemovingFields(t *testing.T) {
	f := newFixture(t, `excludeFields: [host, "@timestamp", title], username: ann, password: pw, headers: {x-key: k, host: wiki.example}`)
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 60 {
		job := signedJobs[i%3]
		// Logstash adds members at the start, in the middle and at the end. One has the same name as a nested member.
		for _, added := range [][2]string{{`{"$schema"`, `{ "host" : {"a":["}"]} ,"$schema"`}, {`,"type"`, `,"\u0040timestamp":1.0,"type"`}, {`"}` + "\n", `","title":"x"}`}} {
			job += "\n"
			if random.IntN(2) == 0 {
				job = strings.Replace(job, added[0], added[1], 1)
			}
			job = strings.TrimSpace(job)
		}
		f.restart()
		require.NoError(t, f.runTask(t.Context(), job), job)
		require.Equal(t, signedJobs[i%3], f.wiki.ListRequests()[i].Body)
	}
	sent := f.wiki.ListRequests()[0]
	require.Equal(t, []string{"wiki.example", "k", "Basic YW5uOnB3", "r1"},
		[]string{sent.Host, sent.Header.Get("X-Key"), sent.Header.Get("Authorization"), sent.Header.Get("X-Request-Id")})
	require.ErrorContains(t, f.runTask(t.Context(), strings.Replace(signedJobs[0], `"type"`, `"@version":"1","type"`, 1)), "excludeFields")
}

func describeResult(err error) string {
	transient, isTransient := retry.AsTransient(err)
	_, permanent := errors.AsType[retry.PermanentError](err)
	_, deferral := errors.AsType[rule.DeferError](err)
	switch {
	case err == nil:
		return "done"
	case permanent:
		return "park"
	case deferral:
		return "defer"
	case transient.IsOutage:
		return "outage"
	case isTransient:
		return "suspected outage"
	}
	return "retry"
}

func TestRunner_ClassifiesEachResponse(t *testing.T) {
	f := newFixture(t, "")
	for n, c := range []struct {
		status                          int
		body                            string
		expected, expectedForOneAttempt string
	}{
		{200, `{"status":true,"error":null}`, "done", "done"},
		{200, `{"status":true,"error":"it failed"}`, "done", "done"},
		{200, "<!DOCTYPE html><title>Main Page</title>", "outage", "outage"},
		{301, "", "outage", "outage"},
		{400, `{"missing_params":["type"]}`, "park", "park"},
		{400, `{"error":"Invalid job command"}`, "park", "park"},
		{403, `{"message":"Invalid mediawiki signature"}`, "park", "park"},
		{403, `{"error":"rest-read-denied"}`, "outage", "outage"},
		{405, "", "outage", "outage"},
		{415, "", "outage", "outage"},
		{423, `{"message":"Wiki is in read-only mode."}`, "outage", "outage"},
		{500, `{"error":"it threw"}`, "retry", "retry"},
		{500, "<!DOCTYPE html>Cannot access the database", "suspected outage", "park"},
		{200, "<br />\n<b>Fatal error</b>: out of memory", "retry", "retry"},
		{501, "", "outage", "outage"},
		{502, "", "outage", "park"},
		{504, "", "outage", "park"},
	} {
		f.wiki.SetResponse(c.status, c.body)
		for kind, expected := range map[string]string{"refreshLinks": c.expected, "PublishStashedFile": c.expectedForOneAttempt} {
			f.restart()
			require.Equal(t, expected, describeResult(f.runTask(t.Context(), jobtest.Job{Number: n, Type: kind}.String())), c)
		}
	}
	f.wiki.SetResponse(500, "", "X-Readonly", "true")
	require.Equal(t, "outage", describeResult(f.runTask(t.Context(), jobtest.Job{Number: 99}.String())))
}

func TestRunner_CountsAnAttemptIfTheProbeSucceeds(t *testing.T) {
	f := newFixture(t, "")
	for n, status := range []int{http.StatusGatewayTimeout, http.StatusForbidden} {
		f.wiki.Intercept(func(w http.ResponseWriter, r jobtest.Request) bool {
			if r.Body != "{}" {
				w.WriteHeader(status)
			}
			return r.Body != "{}"
		})
		require.Equal(t, 4, f.run(jobtest.Job{Number: n}.String()), "two attempts, each with a probe")
		require.Len(t, f.listParked(), n+1)
	}
}

func TestRunner_LimitsAttemptsByJobType(t *testing.T) {
	f := newFixture(t, "attempts: {persistent: 4, ThumbnailRender: 3}")
	f.wiki.SetResponse(500, `{"error":"it threw"}`)
	for n, c := range []struct {
		kind string
		sent int
	}{{"usual", 2}, {"persistent", 4}, {"AssembleUploadChunks", 1}, {"ThumbnailRender", 3}} {
		require.Equal(t, c.sent, f.run(jobtest.Job{Number: n, Type: c.kind}.String()), c.kind)
		require.Contains(t, f.listParked()[n].Error, "it threw")
	}
	f.wiki.SetResponse(0, "")
	_, err := f.journal.RetryParked(t.Context(), journal.ParkedFilter{})
	require.NoError(t, err)
	require.Equal(t, 4, f.run())
	require.Empty(t, f.listParked())
}

func TestRunner_ParksAOneAttemptJobWithUnknownOutcome(t *testing.T) {
	f := newFixture(t, "")
	job := jobtest.Job{Type: "PublishStashedFile"}.String()
	f.wiki.SetResponse(423, "")
	require.Equal(t, "outage", describeResult(f.runTask(t.Context(), job)))
	f.wiki.SetResponse(502, "")
	require.Equal(t, "outage", describeResult(f.runTask(t.Context(), job)), "only a probe has been sent")
	require.Equal(t, "{}", f.wiki.ListRequests()[1].Body)

	f.wiki.SetResponse(0, "")
	require.NoError(t, f.runTask(t.Context(), job), "the process then crashes before it records the result")
	f.restart()
	require.Zero(t, f.run(job))
	require.Contains(t, f.listParked()[0].Error, "outcome is unknown")
}

func TestRunner_SkipsDuplicates(t *testing.T) {
	f := newFixture(t, "")
	minuteAgo, n := time.Now().Add(-time.Minute), 100
	countSent := func(jobs ...jobtest.Job) int {
		var data []string
		for _, job := range jobs {
			n++
			if job.Number == 0 {
				job.Number = n
			}
			data = append(data, job.String())
		}
		defer f.restart()
		return f.run(data...)
	}
	require.Equal(t, 1, countSent(slices.Repeat([]jobtest.Job{{Number: 1}}, 20)...), "one id")
	require.Equal(t, 1, countSent(jobtest.Job{Number: 1}, jobtest.Job{Number: 1, Wiki: "other"}), "after a restart, and on another wiki")
	require.Equal(t, 2, countSent(jobtest.Job{CreatedAt: minuteAgo}, jobtest.Job{CreatedAt: minuteAgo}), "no sha1")

	require.Equal(t, 1, countSent(slices.Repeat([]jobtest.Job{{SHA1: "a", CreatedAt: minuteAgo}}, 20)...), "all were requested before the first started")
	require.Equal(t, 1, countSent(jobtest.Job{SHA1: "a", CreatedAt: time.Now()}), "requested within a second of that start")
	require.Equal(t, 1, countSent(jobtest.Job{SHA1: "a"}), "without meta.dt")
	require.Zero(t, countSent(jobtest.Job{SHA1: "a", CreatedAt: time.Now(), RootSignature: "old", RootCreatedAt: minuteAgo}), "its root is older")
	require.Equal(t, 1, countSent(jobtest.Job{SHA1: "a", CreatedAt: minuteAgo, Wiki: "other"}))
	require.Equal(t, 1, countSent(jobtest.Job{SHA1: "a", CreatedAt: minuteAgo, NotBefore: time.Now()}), "delayed until after that start")

	require.Equal(t, 2, countSent(jobtest.Job{RootSignature: "r", RootCreatedAt: minuteAgo}, jobtest.Job{RootSignature: "r", RootCreatedAt: minuteAgo}), "children of one root")
	require.Zero(t, countSent(jobtest.Job{RootSignature: "r", RootCreatedAt: minuteAgo.Add(-time.Second)}), "of an older root")

	f.wiki.SetResponse(400, "")
	require.Equal(t, 2, countSent(jobtest.Job{SHA1: "b", CreatedAt: minuteAgo}, jobtest.Job{SHA1: "b", CreatedAt: minuteAgo}), "a failed job makes no other a duplicate")
}

func TestRunner_DefersADelayedJob(t *testing.T) {
	f := newFixture(t, "")
	deferral, ok := errors.AsType[rule.DeferError](f.runTask(t.Context(), jobtest.Job{NotBefore: time.Now().Add(time.Hour)}.String()))
	require.True(t, ok)
	require.InDelta(t, 3600, deferral.Delay.Seconds(), 60)
	require.Empty(t, f.wiki.ListRequests())
}

func TestRunner_IsolatesTheOutageOfOneFarmWiki(t *testing.T) {
	f := newFixture(t, "hostFromDomain: true")
	readOnlyWiki := jobtest.StartEndpoint(t)
	readOnlyWiki.SetResponse(423, "")
	f.settings.JobRunner.Endpoints = map[string]config.Secret{"closedwiki": config.Secret(readOnlyWiki.URL)}
	f.restart()
	for n, expected := range []string{"defer", "done", "defer", "done"} {
		require.Equal(t, expected, describeResult(f.runTask(t.Context(), jobtest.Job{Number: n, Wiki: []string{"closed", fmt.Sprint("w", n)}[n%2]}.String())))
	}
	require.Equal(t, "w3.example", f.wiki.ListRequests()[1].Host)
	f.settings.JobRunner.Endpoint = ""
	f.restart()
	require.Equal(t, "park", describeResult(f.runTask(t.Context(), jobtest.Job{Number: 9}.String())))
}
