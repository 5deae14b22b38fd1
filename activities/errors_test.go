package activities

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

func TestClassifyError_SetsTypeAndRetryDelay(t *testing.T) {
	t.Parallel()
	cause := errors.New("cause")
	wikiErr := &mediawiki.UnavailableError{Host: "wiki.example", Cause: cause}
	// The types are literals because they are stored in workflow histories.
	for _, c := range []struct {
		name          string
		err           error
		expectedType  string
		expectedDelay time.Duration
	}{
		{"transient", retry.TransientError{Cause: cause}, "Unavailable", 0},
		{"wiki with Retry-After", retry.TransientError{Cause: wikiErr, RetryAfter: time.Second}, "Unavailable", 0},
		{"forge rate limit", forge.NewRateLimitError("GitHub", time.Hour), "Unavailable", time.Hour},
		{"store unavailable", driver.ErrBadConn, "Unavailable", 0},
		{"repository repaired", mirror.ErrRepaired, "Unavailable", 0},
		{"plan outdated", mirror.ErrOutdated, "Outdated", 0},
		{"branch moved", repo.ErrMoved, "Outdated", 0},
		{"repository damaged", &repo.DamageError{Dir: "1.git", Cause: cause}, "Outdated", 0},
		{"page not found", mediawiki.ErrPageNotFound, "Permanent", 0},
		{"permanent wraps transient", retry.PermanentError{Cause: retry.TransientError{Cause: cause}}, "Permanent", 0},
		{"unclassified", cause, "Permanent", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			wrapped := fmt.Errorf("sync Finch: %w", c.err)
			var actual *temporal.ApplicationError
			require.ErrorAs(t, classifyError(wrapped), &actual)
			require.Equal(t, c.expectedType, actual.Type())
			require.Equal(t, c.expectedType != "Unavailable", actual.NonRetryable())
			require.Equal(t, c.expectedDelay, actual.NextRetryDelay())
			require.Equal(t, wrapped.Error(), actual.Message())
		})
	}
}
