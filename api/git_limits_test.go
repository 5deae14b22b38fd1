package api_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// stalledWriter simulates a client that does not read its response. Write blocks until ctx ends.
type stalledWriter struct {
	*httptest.ResponseRecorder
	ctx     context.Context
	onWrite func()
}

func (w stalledWriter) Write([]byte) (int, error) {
	w.onWrite()
	<-w.ctx.Done()
	return 0, w.ctx.Err()
}

func TestGit_SlowClonesOfOneClientBlockNoOther(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	path := "/git/" + f.createMirror(finchURL).ID + ".git/info/refs?service=git-upload-pack"
	const requestCount, activeCount, admittedCount = 40, 4, 32
	statuses := make(chan int, requestCount)
	ctx, cancel := context.WithCancel(t.Context())
	var clones sync.WaitGroup
	for i := range requestCount {
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil)
		request.RemoteAddr = []string{"[2001:db8::1]:1", "[2001:db8::2]:1"}[i%2]
		response := httptest.NewRecorder()
		clones.Go(func() {
			f.router.ServeHTTP(stalledWriter{response, ctx, func() { statuses <- response.Code }}, request)
		})
	}
	countByStatus := map[int]int{}
	for range activeCount + requestCount - admittedCount {
		countByStatus[<-statuses]++
	}
	require.Equal(t, map[int]int{200: activeCount, 429: requestCount - admittedCount}, countByStatus)
	require.Equal(t, 200, f.sendRequest("GET "+path, "", "From: 203.0.113.7").Status)

	cancel()
	clones.Wait()
	require.Equal(t, 200, f.sendRequest("GET "+path, "", "From: [2001:db8::1]").Status)
}

func compressText(t *testing.T, text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := io.WriteString(writer, text)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return compressed.String()
}

func TestGit_BodyLimitAppliesAfterDecompression(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	route := "POST /git/" + f.createMirror(finchURL).ID + ".git/git-upload-pack"
	post := func(body string) apiResponse {
		return f.sendRequest(route, body,
			"Content-Type: application/x-git-upload-pack-request", "Git-Protocol: version=2", "Content-Encoding: gzip")
	}
	// The longer request requires a slot for a large body. It is sent more often than there are slots, which detects a
	// leaked slot.
	for _, prefixCount := range []int{1, 4000} {
		body := compressText(t, "0014command=ls-refs\n0001"+strings.Repeat("0015ref-prefix refs/\n", prefixCount)+"0000")
		for range 9 {
			require.Contains(t, post(body).Text, "refs/heads/main")
		}
	}
	require.Equal(t, 413, post(compressText(t, strings.Repeat("0", 10<<20+1))).Status)
	require.Equal(t, 400, post("not gzip").Status)
}

func TestGit_MirrorWithdrawnDuringRequestIsNotServed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	body, sender := io.Pipe()
	path := "/git/" + f.createMirror(finchURL).ID + ".git/git-upload-pack"
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, body)
	response := httptest.NewRecorder()
	var serving sync.WaitGroup
	serving.Go(func() { f.router.ServeHTTP(response, request) })
	_, err := io.WriteString(sender, "0000") // The write returns once the handler reads the body.
	require.NoError(t, err)
	f.submitPage(finchURL, operatorHeader)
	f.publicWiki.Delete(1)
	f.runNextSync()
	require.NoError(t, sender.Close())
	serving.Wait()
	require.Equal(t, http.StatusGone, response.Code)
}
