package httpclient_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/testutil/jobtest"
)

func TestClient_SendsTheURLUnchanged(t *testing.T) {
	t.Parallel()
	server, client := jobtest.StartCache(t), httpclient.NewClient()
	server.SetResponse(http.StatusOK, "<!DOCTYPE html>"+strings.Repeat("long ", 1<<20))
	for i, uri := range []string{"//a/../b%2fc/%E4%BC%8A_(d),e:f!*?x=%2f&&y=+z", "/next"} {
		url := strings.Replace(server.URL, "//", "//ann:pw@", 1) + uri
		response, err := client.Do(t.Context(), httpclient.Request{Method: "PURGE", URL: url, Header: http.Header{"Host": {"w.example"}}})
		require.NoError(t, err)
		require.True(t, response.IsHTMLPage())
		actual := server.ListRequests()[i]
		require.Equal(t, []string{"PURGE", "w.example", uri, "Basic YW5uOnB3"}, []string{actual.Method, actual.Host, actual.URI, actual.Header.Get("Authorization")})
	}
}

func TestClient_ReportsAnOutageOnlyForAnUnsentRequest(t *testing.T) {
	t.Parallel()
	closed, untrusted, unblock := httptest.NewServer(nil), httptest.NewTLSServer(nil), make(chan struct{})
	closed.Close()
	defer untrusted.Close()
	defer close(unblock)
	dropping := jobtest.StartServer(t, func(http.ResponseWriter, jobtest.Request) { panic(http.ErrAbortHandler) })
	hanging := jobtest.StartServer(t, func(http.ResponseWriter, jobtest.Request) { <-unblock })
	for url, expectedOutage := range map[string]bool{closed.URL: true, untrusted.URL: true, dropping.URL: false, hanging.URL: false} {
		timeout := map[bool]time.Duration{true: 100 * time.Millisecond}[url == hanging.URL]
		_, err := httpclient.NewClient().Do(t.Context(), httpclient.Request{Method: http.MethodGet, URL: url + "/secret", Timeout: timeout})
		transient, ok := retry.AsTransient(err)
		require.True(t, ok)
		require.Equal(t, expectedOutage, transient.IsOutage, err)
		require.NotContains(t, err.Error(), "secret")
	}
	require.Len(t, dropping.ListRequests(), 1)
}
