package retry_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

func TestAsTransient_PermanentErrorTakesPrecedence(t *testing.T) {
	t.Parallel()
	cause := errors.New("cause")
	transient := retry.TransientError{Cause: cause, RetryAfter: time.Minute}
	actual, ok := retry.AsTransient(fmt.Errorf("operation: %w", transient))
	require.True(t, ok)
	require.Equal(t, transient, actual)
	require.ErrorIs(t, transient, cause)

	for _, err := range []error{nil, cause, retry.PermanentError{Cause: transient}, errors.Join(transient, retry.PermanentError{Cause: cause})} {
		assert.False(t, retry.IsTransient(err), err)
	}
}

func TestNewBackoff_DoublesUpToTheMaximum(t *testing.T) {
	t.Parallel()
	backoff := retry.NewBackoff(time.Second, 5*time.Second)
	for _, expectedSeconds := range []float64{1, 2, 4, 5, 5} {
		require.InDelta(t, expectedSeconds, backoff.NextBackOff().Seconds(), 0.001)
	}
	backoff.Reset()
	require.Equal(t, time.Second, backoff.NextBackOff())
}

func TestBreaker_TracksEachKeySeparately(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var breaker retry.Breaker[string]
		start, lastErr := time.Now(), errors.New("last")
		breaker.RecordFailure("a", errors.New("first"), time.Second)
		time.Sleep(time.Minute)
		breaker.RecordFailure("a", lastErr, time.Hour)

		outage, _ := breaker.GetOutage("a")
		require.Equal(t, retry.Outage{Cause: lastErr, Since: start, RetryAt: time.Now().Add(time.Hour)}, outage)
		require.Equal(t, 15*time.Second, retry.GetOutageDelay(outage.Since, time.Second, time.Hour))
		require.True(t, outage.IsOpen())
		time.Sleep(time.Hour)
		require.False(t, outage.IsOpen())

		_, hasOutage := breaker.GetOutage("b")
		require.False(t, hasOutage)
		breaker.RecordSuccess("a")
		_, hasOutage = breaker.GetOutage("a")
		require.False(t, hasOutage)
	})
}

func TestErrorLogger_LogsOnlyChanges(t *testing.T) {
	var output bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&output, nil)))

	var logger retry.ErrorLogger
	first, second := errors.New("first"), errors.New("second")
	for _, err := range []error{first, first, second, nil, second} {
		logger.Log(t.Context(), err, "failed")
	}
	require.Equal(t, 1, strings.Count(output.String(), "error=first"))
	require.Equal(t, 2, strings.Count(output.String(), "error=second"))
}
