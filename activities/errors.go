package activities

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/workflows"
)

// The application error types that activities return, besides workflows.OutdatedError.
const (
	// unavailableErrorType is retryable: the wiki, the forge or the store is unavailable.
	unavailableErrorType = "Unavailable"
	// stoppingErrorType is retryable: the worker is shutting down.
	stoppingErrorType = "Stopping"
	// permanentErrorType is not retryable.
	permanentErrorType = "Permanent"
)

// classifyError converts err to a Temporal application error. It keeps the complete message, which is shown to the user.
func classifyError(err error) error {
	switch {
	case isRetryable(err):
		options := temporal.ApplicationErrorOptions{NextRetryDelay: getNextRetryDelay(err)}
		return temporal.NewApplicationErrorWithOptions(err.Error(), unavailableErrorType, options)
	case requiresNewPlan(err):
		return temporal.NewNonRetryableApplicationError(err.Error(), workflows.OutdatedError, nil)
	default:
		return temporal.NewNonRetryableApplicationError(err.Error(), permanentErrorType, nil)
	}
}

// getNextRetryDelay returns the delay of a forge's rate limit, or zero, which selects the activity's retry policy.
//
// It ignores a wiki's Retry-After, because the wiki's client already waits for that in the next attempt and logs the
// duration. Temporal would wait silently, and a short delay would use up the attempts sooner than the retry policy does.
func getNextRetryDelay(err error) time.Duration {
	if rateLimit, ok := errors.AsType[*forge.RateLimitError](err); ok {
		return rateLimit.RetryAfter
	}
	return 0
}

// isRetryable reports whether another attempt with the same input can succeed.
func isRetryable(err error) bool {
	return retry.IsTransient(err) || db.IsUnavailable(err) || errors.Is(err, mirror.ErrRepaired)
}

// requiresNewPlan reports whether a sync can recover from err by running PlanSync again,
// which fetches a new revision list and rebuilds a damaged repository.
func requiresNewPlan(err error) bool {
	if errors.Is(err, mirror.ErrOutdated) || errors.Is(err, repo.ErrMoved) {
		return true
	}
	if _, isNewDamage := errors.AsType[*repo.DamageError](err); isNewDamage {
		return true
	}
	damage, isKnownDamage := errors.AsType[*mirror.DamageError](err)
	return isKnownDamage && damage.IsRebuiltBySync()
}
