package activities

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

func newActivityEnvironment() *testsuite.TestActivityEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(slog.New(slog.DiscardHandler))
	return suite.NewTestActivityEnvironment().SetTestTimeout(time.Minute)
}

// executeAsActivity calls run with an activity context. It returns run's error before Temporal converts it.
func executeAsActivity(t *testing.T, env *testsuite.TestActivityEnvironment, run func(context.Context) error) (runErr error) {
	t.Helper()
	env.RegisterActivityWithOptions(func(ctx context.Context) error {
		runErr = run(ctx)
		return nil
	}, activity.RegisterOptions{Name: "Test"})
	_, err := env.ExecuteActivity("Test")
	require.NoError(t, err)
	return runErr
}

func TestRunWithHeartbeat_SendsLastReportedCount(t *testing.T) {
	t.Parallel()
	env := newActivityEnvironment()
	counts := make(chan int, 100)
	env.SetOnActivityHeartbeatListener(func(_ *activity.Info, details converter.EncodedValues) {
		var count int
		if err := details.Get(&count); err != nil {
			t.Error(err)
		}
		counts <- count
	})
	var actual int
	require.NoError(t, executeAsActivity(t, env, func(ctx context.Context) (err error) {
		actual, err = runWithHeartbeat(ctx, func(_ context.Context, reportCount func(int)) (int, error) {
			reportCount(6)
			reportCount(7)
			return <-counts, nil
		})
		return err
	}))
	require.Equal(t, 7, actual)
}

func TestRunWithHeartbeat_WorkerStopCausesImmediateRetry(t *testing.T) {
	t.Parallel()
	env := newActivityEnvironment()
	workerStop := make(chan struct{})
	env.SetWorkerStopChannel(workerStop)
	err := executeAsActivity(t, env, func(ctx context.Context) error {
		_, err := runWithHeartbeat(ctx, func(ctx context.Context, _ func(int)) (int, error) {
			close(workerStop)
			<-ctx.Done()
			return 0, ctx.Err()
		})
		return err
	})
	var actual *temporal.ApplicationError
	require.ErrorAs(t, err, &actual)
	require.Equal(t, "Stopping", actual.Type())
	require.False(t, actual.NonRetryable())
	require.Equal(t, time.Millisecond, actual.NextRetryDelay())
}

func TestRunWithHeartbeat_Cancellation(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name                string
		runErr, expectedErr error
	}{
		{"an error is reported as a cancellation", errors.New("connection closed"), context.Canceled},
		{"a partial result is a success", nil, nil},
	} {
		err := executeAsActivity(t, newActivityEnvironment(), func(ctx context.Context) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			_, err := runWithHeartbeat(ctx, func(ctx context.Context, _ func(int)) (int, error) {
				cancel()
				<-ctx.Done()
				return 0, c.runErr
			})
			return err
		})
		require.Equal(t, c.expectedErr, err, c.name)
	}
}

func TestRunWithHeartbeat_ClassifiesError(t *testing.T) {
	t.Parallel()
	err := executeAsActivity(t, newActivityEnvironment(), func(ctx context.Context) error {
		_, err := runWithHeartbeat(ctx, func(context.Context, func(int)) (int, error) {
			return 0, retry.TransientError{Cause: errors.New("HTTP 503")}
		})
		return err
	})
	var actual *temporal.ApplicationError
	require.ErrorAs(t, err, &actual)
	require.Equal(t, "Unavailable", actual.Type())
}
