package forge

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-github/v60/github"

	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// repositoryCreationDelay is the retry delay for GitHub's undocumented rate limit on new repositories.
const repositoryCreationDelay = 10 * time.Minute

// statusError is a permanent error response of GitHub's API.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string { return e.message }

// hasStatus reports whether err wraps a statusError with the HTTP status code status.
func hasStatus(err error, status int) bool {
	statusErr, ok := errors.AsType[*statusError](err)
	return ok && statusErr.status == status
}

// classifyAPIError converts an error of go-github to a rate limit error, a retry.TransientError or a statusError.
func classifyAPIError(err error) error {
	if err == nil {
		return nil
	}
	if primaryLimit, ok := errors.AsType[*github.RateLimitError](err); ok {
		return NewRateLimitError("GitHub", getDelayUntilReset(primaryLimit.Rate.Reset.Time))
	}
	if secondaryLimit, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		return classifyErrorResponse(secondaryLimit.Response, "rate limit")
	}
	if errorResponse, ok := errors.AsType[*github.ErrorResponse](err); ok {
		messages := []string{errorResponse.Message}
		for _, detail := range errorResponse.Errors {
			messages = append(messages, detail.Message)
		}
		return classifyErrorResponse(errorResponse.Response, strings.Join(messages, " "))
	}
	return retry.TransientError{Cause: fmt.Errorf("GitHub is unavailable: %w", err)}
}

// classifyErrorResponse classifies response by its status code and by message, the error text from its body.
// It detects rate limits itself, because go-github recognizes only those with status 403.
func classifyErrorResponse(response *http.Response, message string) error {
	status := response.StatusCode
	switch {
	case strings.Contains(message, "too many repositories"):
		return NewRateLimitError("GitHub", repositoryCreationDelay)
	case status == http.StatusTooManyRequests, status == http.StatusForbidden && strings.Contains(message, "rate limit"):
		return NewRateLimitError("GitHub", getRetryDelay(response))
	case status >= http.StatusInternalServerError:
		return retry.TransientError{Cause: fmt.Errorf("GitHub is unavailable: HTTP %s", response.Status)}
	case status == http.StatusUnprocessableEntity && strings.Contains(message, "in progress"):
		// GitHub changes visibility asynchronously, and rejects another change until that has finished.
		return retry.TransientError{Cause: fmt.Errorf("another operation on the GitHub repository is in progress: %.400s", message)}
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		message += "; check the credentials in the configuration's github section, and their permissions"
	}
	request := response.Request
	return &statusError{status: status, message: fmt.Sprintf("GitHub rejected %s %s: %.400s", request.Method, request.URL.Path, message)}
}
