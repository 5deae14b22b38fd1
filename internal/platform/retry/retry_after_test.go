package retry_test

import (
	"math"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

func TestParseRetryAfter(t *testing.T) {
	// A synctest bubble's clock starts at 2000-01-01 00:00:00 UTC.
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			retryAfter, date string
			expected         time.Duration
			expectedOK       bool
		}{
			{retryAfter: "120", expected: 2 * time.Minute, expectedOK: true},
			{retryAfter: "0", expectedOK: true},
			{retryAfter: "99999999999999999999999", expected: math.MaxInt32 * time.Second, expectedOK: true},
			{retryAfter: "Sat, 01 Jan 2000 00:01:30 GMT", expected: 90 * time.Second, expectedOK: true},
			{retryAfter: "Sat, 01 Jan 2000 05:00:30 GMT", date: "Sat, 01 Jan 2000 05:00:00 GMT", expected: 30 * time.Second, expectedOK: true},
			{retryAfter: "Fri, 31 Dec 1999 23:00:00 GMT", expectedOK: true},
			{retryAfter: "-5"},
			{retryAfter: "soon"},
			{},
		} {
			delay, ok := retry.ParseRetryAfter(http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}})
			assert.Equal(t, c.expected, delay, c.retryAfter)
			assert.Equal(t, c.expectedOK, ok, c.retryAfter)
		}
	})
}
