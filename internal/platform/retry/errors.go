// Package retry has the error classes and the retry mechanisms that all clients and tasks share.
//
// An error is wrapped in [TransientError] or [PermanentError] where it arises. Rules and activities then decide from the class alone.
package retry

import (
	"errors"
	"time"
)

// TransientError is a failure of a server or of the network, after which the same operation may succeed.
type TransientError struct {
	Cause error
	// RetryAfter is the delay that the server has requested, or zero.
	RetryAfter time.Duration
	// IsOutage is set if the request's content cannot have caused the failure, as with a refused connection or a rate limit.
	IsOutage bool
}

func (e TransientError) Error() string { return e.Cause.Error() }
func (e TransientError) Unwrap() error { return e.Cause }

// PermanentError is a failure that no retry can correct.
type PermanentError struct{ Cause error }

func (e PermanentError) Error() string { return e.Cause.Error() }
func (e PermanentError) Unwrap() error { return e.Cause }

// IsPermanent reports whether err wraps a PermanentError.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[PermanentError](err)
	return ok
}

// AsTransient returns the TransientError that err wraps. A PermanentError in err takes precedence.
func AsTransient(err error) (TransientError, bool) {
	if IsPermanent(err) {
		return TransientError{}, false
	}
	return errors.AsType[TransientError](err)
}

// IsTransient reports whether AsTransient finds a TransientError.
func IsTransient(err error) bool {
	_, ok := AsTransient(err)
	return ok
}
