package httpclient_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

func TestResponse_RetryAfterInSecondsOrAsDate(t *testing.T) {
	t.Parallel()
	for value, expected := range map[string]time.Duration{
		"120":                           2 * time.Minute,
		"Sat, 01 Jan 2000 00:02:00 GMT": 2 * time.Minute,
		"Sun, 02 Jan 2000 00:00:00 GMT": time.Hour,
		"soon":                          0,
	} {
		header := http.Header{"Retry-After": {value}, "Date": {"Sat, 01 Jan 2000 00:00:00 GMT"}}
		unavailable, ok := retry.AsTransient(httpclient.Response{Status: http.StatusServiceUnavailable, Header: header}.Classify())
		require.True(t, ok)
		require.Equal(t, expected, unavailable.RetryAfter, value)
		require.Equal(t, expected > 0, unavailable.IsOutage, value)
	}
}
