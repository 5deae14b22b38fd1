package crossref_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/citations/crossref"
)

// recordedDelays is a crossref.RateLimiter that records the delays passed to BlockFor, and never blocks.
type recordedDelays map[string]time.Duration

func (recordedDelays) WaitForToken(context.Context, string, time.Duration) error { return nil }

func (r recordedDelays) BlockFor(_ context.Context, name string, delay time.Duration) error {
	r[name] = delay
	return nil
}

func TestClient_RetryAfterAsDate(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", "Sat, 01 Jan 2000 00:00:00 GMT")
		w.Header().Set("Retry-After", "Sat, 01 Jan 2000 00:05:00 GMT")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	delays := recordedDelays{}
	_, err := (&crossref.Client{URL: server.URL, RateLimiter: delays}).FetchWorks(t.Context(), []string{"10.1000/1"})
	require.ErrorContains(t, err, "429")
	require.Equal(t, recordedDelays{"crossref lists": 5 * time.Minute, "crossref singles": 5 * time.Minute}, delays)
}
