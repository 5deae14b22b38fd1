// Package clock has [Sleep], a sleep that a context can cancel.
package clock

import (
	"context"
	"time"
)

// Sleep waits for duration. If ctx ends first, it returns the context's cause.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
