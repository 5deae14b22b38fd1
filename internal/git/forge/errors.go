package forge

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

var (
	// ErrCannotMakePrivate is returned for a private mirror if the forge cannot guarantee that its repository is private.
	ErrCannotMakePrivate = errors.New("the mirror is private, but the remote repository may be public; " +
		"run wikiflow mirrors publish, or set remote.private if the host's repositories are private")
	// ErrUnrelatedRepository is returned for a remote repository whose content is not the page's mirror.
	// Its text continues a message that starts with the repository's URL.
	ErrUnrelatedRepository = errors.New("is not this page's mirror, or has additional commits on main; " +
		"delete or rename the remote repository to resume pushes")
	// ErrNoRepository is returned if the remote repository does not exist.
	ErrNoRepository = errors.New("repository not found")
)

// RateLimitError reports that a rate limit of the forge has been reached. Create one with [NewRateLimitError].
type RateLimitError struct {
	// Host is the forge's name in messages.
	Host string
	// RetryAfter is the delay before the operation can be retried.
	RetryAfter time.Duration
}

// NewRateLimitError returns a [retry.TransientError] whose cause is a [*RateLimitError] of host.
func NewRateLimitError(host string, retryAfter time.Duration) error {
	cause := &RateLimitError{Host: host, RetryAfter: retryAfter}
	return retry.TransientError{Cause: cause, RetryAfter: retryAfter, IsOutage: true}
}

func (e *RateLimitError) Error() string {
	return fmt.Sprintf("%s's rate limit is reached; retry in %s", e.Host, e.RetryAfter.Round(time.Second))
}

// defaultRetryDelay is GitHub's recommended delay after a rate limit response that specifies none.
const defaultRetryDelay = time.Minute

// getRetryDelay returns the delay that the headers of a rate limit response request, or defaultRetryDelay.
func getRetryDelay(response *http.Response) time.Duration {
	if delay, ok := retry.ParseRetryAfter(response.Header); ok {
		return max(delay, time.Second)
	}
	resetSeconds, err := strconv.ParseInt(response.Header.Get("X-Ratelimit-Reset"), 10, 64)
	if err == nil && response.Header.Get("X-Ratelimit-Remaining") == "0" {
		return getDelayUntilReset(time.Unix(resetSeconds, 0))
	}
	return defaultRetryDelay
}

// getDelayUntilReset returns the time until one second after resetAt, which has a resolution of one second.
func getDelayUntilReset(resetAt time.Time) time.Duration {
	return max(time.Until(resetAt), 0) + time.Second
}
