package relay

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const (
	// Open transactions are polled at an interval that grows with the time waited, within these limits.
	minWriterPollInterval = 2 * time.Millisecond
	maxWriterPollInterval = time.Second
	// writerReportDelay is how long the relay waits for an open transaction before it reports the wait.
	writerReportDelay = time.Second
)

// session is one connection to the database and one to the broker. It ends when either fails.
type session struct {
	*Relay
	table  *table
	queue  *queue
	cursor cursor
	// nextID is the lowest row ID that has not been read. The cursor follows it as confirmations arrive.
	nextID  int64
	savedAt time.Time
	// savedCount is the value of queue.confirmedCount at savedAt.
	savedCount int64
}

// openSession reads the cursor and opens both connections. estimator may be nil if the session publishes nothing.
func (r *Relay) openSession(ctx context.Context, estimator *capacityEstimator) (s *session, err error) {
	s = &session{Relay: r}
	if s.cursor, err = r.readCursor(ctx); err != nil {
		return nil, err
	}
	if s.table, err = openTable(ctx, r.database, r.settings); err != nil {
		return nil, err
	}
	if s.queue, err = openQueue(ctx, r.settings, estimator); err != nil {
		s.table.close()
		return nil, err
	}
	s.nextID = s.cursor.NextID
	return s, nil
}

func (s *session) close() {
	s.queue.close()
	s.table.close()
}

// runSession connects and publishes rows until an error occurs or, unless follow is set, until it has caught up.
// It saves the cursor in either case.
func (r *Relay) runSession(ctx context.Context, follow bool, estimator *capacityEstimator) (err error) {
	s, err := r.openSession(ctx, estimator)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.queue.loadLimits(); err != nil {
		return err
	}
	defer func() {
		if saveErr := s.saveCursor(context.WithoutCancel(ctx)); err == nil {
			err = saveErr
		}
	}()
	r.setWaitReason("")
	for {
		if err := s.publishNewRows(ctx); err != nil || !follow {
			return err
		}
		if err := clock.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// publishNewRows publishes every row up to the table's current maximum ID.
//
// A lower ID may belong to a transaction that has not committed yet. Such a transaction has held a lock since it allocated
// the ID, so no lower ID can appear after the current lock holders have ended.
func (s *session) publishNewRows(ctx context.Context) error {
	maxID, found, err := s.table.getMaxID(ctx)
	if err != nil || !found || maxID < s.nextID {
		closeErr := s.queue.getCloseError()
		saveErr := s.saveCursorIfDue(ctx, heartbeatInterval)
		return cmp.Or(err, closeErr, saveErr)
	}
	err = s.waitForWriters(ctx, maxID)
	s.setWaitReason("")
	if err != nil {
		return err
	}
	return s.publishRows(ctx, maxID, false)
}

// waitForWriters waits until no open transaction can commit an unpublished ID up to maxID. It first publishes the rows before
// the first gap in the IDs, which cannot be affected.
func (s *session) waitForWriters(ctx context.Context, maxID int64) error {
	writers, err := s.table.listWriters(ctx, nil)
	if err != nil || len(writers) == 0 {
		return err
	}
	if err := s.publishRows(ctx, maxID, true); err != nil {
		return err
	}
	startedAt := time.Now()
	for len(writers) > 0 && s.nextID <= maxID {
		if time.Since(startedAt) > writerReportDelay {
			reason := fmt.Sprintf("waiting for the transaction of PostgreSQL process %d, which may still commit ID %d",
				writers[0].pid, max(s.nextID, 1))
			s.setWaitReason(reason)
			if err := s.journal.RecordSourceError(ctx, s.Name, reason); err != nil {
				return err
			}
		}
		if err := clock.Sleep(ctx, min(minWriterPollInterval+time.Since(startedAt)/10, maxWriterPollInterval)); err != nil {
			return err
		}
		if writers, err = s.table.listWriters(ctx, writers); err != nil {
			return err
		}
	}
	return nil
}

// publishRows publishes the rows up to maxID, waits for their confirmations and saves the cursor. If stopAtGap is set, it
// stops at the first missing ID.
func (s *session) publishRows(ctx context.Context, maxID int64, stopAtGap bool) error {
	publishRow := func(r row) (shouldContinue bool, err error) {
		isConsecutive := r.id == s.nextID || (s.nextID == beforeFirstID && r.id == 1)
		if stopAtGap && !isConsecutive {
			return false, nil
		}
		if !r.hasKey(s.settings.RequiredKey) {
			s.SkippedCount.Add(1)
			s.nextID = r.id + 1
			return true, nil
		}
		if err := s.queue.publish(ctx, r); err != nil {
			return false, err
		}
		s.nextID = r.id + 1
		return true, s.saveCursorIfDue(ctx, saveInterval)
	}
	hasMore := s.nextID <= maxID
	for hasMore {
		var err error
		if hasMore, err = s.table.readPage(ctx, s.nextID, maxID, publishRow); err != nil {
			return err
		}
	}
	if err := s.queue.flush(); err != nil {
		return err
	}
	return s.saveCursor(ctx)
}

// saveCursorIfDue saves the cursor if interval has elapsed since the last save.
func (s *session) saveCursorIfDue(ctx context.Context, interval time.Duration) error {
	if time.Since(s.savedAt) < interval {
		return nil
	}
	return s.saveCursor(ctx)
}

// saveCursor moves the cursor past the confirmed rows, stores it, and counts those rows as sent.
func (s *session) saveCursor(ctx context.Context) error {
	s.cursor.NextID = s.queue.getFirstUnconfirmedID(s.nextID)
	s.savedAt = time.Now()
	position, _ := json.Marshal(s.cursor) // Numbers always encode.
	newlyConfirmed := s.queue.confirmedCount - s.savedCount
	s.savedCount = s.queue.confirmedCount
	s.SentCount.Add(newlyConfirmed)
	return s.journal.Append(ctx, journal.SourceReport{Name: s.Name, Position: string(position), Received: newlyConfirmed}, nil, false)
}
