// Package relay publishes the rows of a PostgreSQL log table to an AMQP queue, in ID order and at least once.
//
// Start with [New] and [Relay.Run].
package relay

import (
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

const (
	// pollInterval is how often a relay that has caught up checks for new rows.
	pollInterval = 50 * time.Millisecond
	// saveInterval is how often the cursor is saved while rows are published. It limits the rows that are repeated after a crash.
	saveInterval = 100 * time.Millisecond
	// heartbeatInterval is how often an idle relay saves its cursor to show that it is alive.
	heartbeatInterval = 15 * time.Second

	minBackoff = 250 * time.Millisecond
	maxBackoff = 5 * time.Second
	// progressTimeout is how long Run retries without sending a row before it fails, unless follow is set.
	progressTimeout = 2 * time.Minute

	// beforeFirstID is the cursor position of a relay that starts with the table's first row.
	beforeFirstID = math.MinInt64
)

// Relay copies one table to one queue. It is safe for concurrent use.
type Relay struct {
	// Name is the key of the cursor and of the lease. It is derived from the table and the queue, so the relay command and
	// the service share both. It contains no secret.
	Name string
	// SentCount is the number of rows that this process has published and the broker has confirmed.
	SentCount atomic.Int64
	// SkippedCount is the number of rows that this process has skipped because they lack the required key.
	SkippedCount atomic.Int64
	// WaitReason describes what blocks the relay. It is nil or empty if nothing does.
	WaitReason atomic.Pointer[string]

	settings    config.Relay
	database    *pgx.ConnConfig
	journal     *journal.Journal
	coordinator *coordination.Coordinator
}

// New validates the URLs in settings and returns a relay. It does not connect.
func New(settings config.Relay, eventJournal *journal.Journal, coordinator *coordination.Coordinator) (*Relay, error) {
	// The parse errors are not wrapped, because they would quote the URL with its password.
	database, err := pgx.ParseConfig(string(settings.DatabaseURL))
	if err != nil {
		return nil, errors.New("the database URL must have the form postgres://user:password@host:5432/name")
	}
	broker, err := amqp.ParseURI(string(settings.AMQPURL))
	if err != nil {
		return nil, errors.New("the broker URL must have the form amqp://user:password@host:5672/vhost")
	}
	settingsHash := sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		fmt.Sprint(database.Host, ":", database.Port), database.Database,
		fmt.Sprint(broker.Host, ":", broker.Port), broker.Vhost,
		settings.Columns.ID, settings.RequiredKey,
	}))
	return &Relay{
		Name:        fmt.Sprintf("relay %s to %s %x", settings.Table, settings.Queue, settingsHash[:4]),
		settings:    settings,
		database:    database,
		journal:     eventJournal,
		coordinator: coordinator,
	}, nil
}

// cursor is the position of a relay. It is stored as JSON.
type cursor struct {
	// NextID is the lowest row ID that the broker has not confirmed.
	NextID int64 `json:"next"`
	// AppliedOffsets are the values of the offset setting that have moved the cursor. Each value does so only once.
	AppliedOffsets []int64 `json:"offsets,omitempty"`
}

// readCursor returns the stored cursor, moved to the configured offset if that has not been applied before.
func (r *Relay) readCursor(ctx context.Context) (cursor, error) {
	c := cursor{NextID: beforeFirstID}
	state, err := r.journal.GetSourceState(ctx, r.Name)
	if err == nil && state.Position != "" {
		err = json.Unmarshal([]byte(state.Position), &c)
	}
	if offset := r.settings.Offset; offset != nil && !slices.Contains(c.AppliedOffsets, *offset) {
		c.NextID = *offset
		c.AppliedOffsets = append(c.AppliedOffsets, *offset)
	}
	return c, err
}

// CountRemainingRows connects to the database and the broker, and returns the number of rows that remain after the cursor.
func (r *Relay) CountRemainingRows(ctx context.Context) (rowCount int64, err error) {
	s, err := r.openSession(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer s.close()
	return s.table.countRows(ctx, s.cursor.NextID)
}

func newPermanentError(format string, args ...any) error {
	return retry.PermanentError{Cause: fmt.Errorf(format, args...)}
}

// Run publishes the existing rows from the cursor on. If follow is set, it then publishes new rows until ctx ends.
// It reconnects after a failure of the database or the broker, unless the error is permanent.
func (r *Relay) Run(ctx context.Context, follow bool) error {
	r.setWaitReason("another process is running this relay")
	release, err := r.coordinator.Acquire(ctx, r.Name, 1)
	if err != nil {
		return err
	}
	defer release()
	estimator := newCapacityEstimator(r.settings.MaxLength)
	backoff := retry.NewBackoff(minBackoff, maxBackoff)
	var errorLogger retry.ErrorLogger
	lastProgressAt := time.Now()
	for {
		sentBefore := r.SentCount.Load()
		err := r.runSession(ctx, follow, estimator)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			return nil
		}
		if r.SentCount.Load() > sentBefore {
			backoff.Reset()
			lastProgressAt = time.Now()
		}
		_ = r.journal.RecordSourceError(ctx, r.Name, err.Error()) // The error is also logged or returned.
		if retry.IsPermanent(err) || (!follow && time.Since(lastProgressAt) > progressTimeout) {
			return err
		}
		r.setWaitReason(err.Error())
		errorLogger.Log(ctx, err, "the relay failed; retrying from its cursor", "table", r.settings.Table)
		if err := clock.Sleep(ctx, backoff.NextBackOff()); err != nil {
			return err
		}
	}
}

func (r *Relay) setWaitReason(reason string) { r.WaitReason.Store(&reason) }

// GetNextID returns the row ID from which the relay would resume. ok is false if it would start with the first row, or if the
// cursor cannot be read.
func (r *Relay) GetNextID(ctx context.Context) (id int64, ok bool) {
	c, err := r.readCursor(ctx)
	return c.NextID, err == nil && c.NextID != beforeFirstID
}
