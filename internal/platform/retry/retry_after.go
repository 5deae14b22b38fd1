package retry

import (
	"errors"
	"math"
	"net/http"
	"strconv"
	"time"
)

// ParseRetryAfter returns the delay that a response's Retry-After header requests, in seconds or as an HTTP date.
// ok is false if the header is absent or invalid. The caller applies its own upper limit.
func ParseRetryAfter(header http.Header) (delay time.Duration, ok bool) {
	value := header.Get("Retry-After")
	// On ErrRange, ParseUint returns the largest value that fits.
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second, true
	}
	retryAt, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	// The Date header is on the server's clock, so the difference does not depend on clock skew.
	responseTime, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		responseTime = time.Now()
	}
	return max(retryAt.Sub(responseTime), 0), true
}
