package coordination

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// ReserveToken takes a token from the rate limit called name, which all processes share and which issues one token per
// interval. It returns zero on success, and otherwise the delay after which the caller should try again.
func (c *Coordinator) ReserveToken(ctx context.Context, name string, interval time.Duration) (time.Duration, error) {
	return c.ReserveBurstToken(ctx, name, interval, 1)
}

// ReserveBurstToken is ReserveToken for a limit that accumulates up to burst unused tokens.
func (c *Coordinator) ReserveBurstToken(ctx context.Context, name string, interval time.Duration, burst int) (time.Duration, error) {
	for {
		var notBefore int64
		err := c.db.Primary.QueryRowContext(ctx, `SELECT not_before FROM limits WHERE name = $1`, name).Scan(&notBefore)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return 0, err
		}
		now := db.NowMillis()
		delayMillis := notBefore - now - int64(burst-1)*interval.Milliseconds()
		if delayMillis > 0 || interval == 0 {
			return time.Duration(max(delayMillis, 0)) * time.Millisecond, nil
		}
		// The update has no effect if another process has taken the token since the query. The loop then repeats.
		result, err := c.db.Primary.ExecContext(ctx, `INSERT INTO limits VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET not_before = $2 WHERE limits.not_before = $3`,
			name, max(notBefore, now)+interval.Milliseconds(), notBefore)
		if err != nil {
			return 0, err
		}
		if changedCount, err := result.RowsAffected(); changedCount > 0 || err != nil {
			return 0, err
		}
	}
}

// BlockFor stops the limit called name from issuing tokens for at least duration.
func (c *Coordinator) BlockFor(ctx context.Context, name string, duration time.Duration) error {
	return c.db.Exec(ctx, `INSERT INTO limits VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET not_before = $2 WHERE limits.not_before < $2`, name, db.NowMillis()+duration.Milliseconds())
}

// WaitForToken blocks until it has reserved a token of the limit called name, which issues one for each interval.
func (c *Coordinator) WaitForToken(ctx context.Context, name string, interval time.Duration) error {
	for {
		delay, err := c.ReserveToken(ctx, name, interval)
		if err != nil || delay == 0 {
			return err
		}
		if err := clock.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}

// DeleteExpiredRows deletes the limits that no longer delay anything, which include those of API callers.
func (c *Coordinator) DeleteExpiredRows(ctx context.Context) error {
	return c.db.Exec(ctx, `DELETE FROM limits WHERE not_before < $1`, db.NowMillis())
}
