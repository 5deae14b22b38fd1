package retry

import (
	"context"
	"log/slog"
)

// ErrorLogger logs the error of a retry loop once, and again only after it has changed. The zero value is ready.
type ErrorLogger struct{ lastError string }

// Log logs err as a warning with message and attributes, unless it equals the previous error or ctx has ended.
// A nil err makes the next error count as new.
func (l *ErrorLogger) Log(ctx context.Context, err error, message string, attributes ...any) {
	if err == nil {
		l.lastError = ""
		return
	}
	if ctx.Err() != nil || err.Error() == l.lastError {
		return
	}
	l.lastError = err.Error()
	slog.WarnContext(ctx, message, append(attributes, "error", err)...)
}
