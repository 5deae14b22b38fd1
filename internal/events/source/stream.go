package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/r3labs/sse/v2"
	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
)

const (
	// listInterval is the age after which the list of partitions is refreshed before the next connection.
	listInterval = 10 * time.Minute
	listTimeout  = 10 * time.Second
	// maxConnectionAge limits the time until a new partition is read. Wikimedia closes connections after 15 minutes.
	maxConnectionAge = 20 * time.Minute
	// maxIDRejections is the number of rejections of Last-Event-ID after which the stream resumes by time instead. It
	// allows one retry with a refreshed list of partitions.
	maxIDRejections = 2
)

// stream reads one EventStreams URL.
type stream struct {
	name, userAgent string
	// extendedURL is configuredURL plus the streams from listAddedStreams. It is empty if there are none.
	configuredURL, extendedURL string
	client                     *http.Client
	router                     rule.Router

	cursor cursor
	recent recentIDs
	// listedAt is when this process last listed the partitions.
	listedAt               time.Time
	addedStreamsRejectedAt time.Time
	idRejectionCount       int
}

// NewStreamSources returns a source for each EventStreams URL.
func NewStreamSources(settings []config.EventStream, userAgent string, transport http.RoundTripper, router rule.Router) []Source {
	urls := make([]streamURL, len(settings))
	for i, entry := range settings {
		urls[i] = parseStreamURL(entry.URL)
	}
	sources := make([]Source, len(settings))
	for i, added := range listAddedStreams(urls, router.Rules) {
		s := &stream{
			name: formatStreamName(settings[i].URL), userAgent: userAgent, configuredURL: settings[i].URL,
			client: &http.Client{Transport: transport}, router: withSuppressions(router, added),
		}
		if len(added) > 0 {
			s.extendedURL = urls[i].withNames(slices.Concat(urls[i].names, added))
		}
		sources[i] = Source{Name: s.name, HeartbeatTimeout: settings[i].InactivityTimeout.Duration, read: s.read}
		// If stream names were appended to the URL, the source inherits the position of the shorter URL.
		for count := len(urls[i].names) - 1; count > 0; count-- {
			previousURL := urls[i].withNames(urls[i].names[:count])
			sources[i].previousNames = append(sources[i].previousNames, formatStreamName(previousURL))
		}
	}
	return sources
}

// formatStreamName returns the source name for configuredURL. The query is replaced by its hash, because it may contain
// an API key.
func formatStreamName(configuredURL string) string {
	name, query, hasQuery := strings.Cut(configuredURL, "?")
	if hasQuery {
		name += fmt.Sprintf("#%.3x", sha256.Sum256([]byte(query)))
	}
	return name
}

// read opens one connection at position, and delivers its events until it ends.
func (s *stream) read(ctx context.Context, position string) (err error) {
	s.cursor = parseCursor(position)
	hasAddedStreams := s.extendedURL != "" && time.Since(s.addedStreamsRejectedAt) >= listInterval
	if position == "" {
		// Store the start time, so that no event is missed even if this connection ends before its first event.
		err = s.saveCursor(ctx)
	} else if len(parsePartitions(s.cursor.ID)) > 0 && time.Since(s.listedAt) >= listInterval {
		err = s.listPartitions(ctx, hasAddedStreams)
	}
	if err != nil {
		return err
	}

	request := streamRequest{hasAddedStreams: hasAddedStreams, timeout: maxConnectionAge}
	configured, _ := url.Parse(s.configuredURL) // The configuration has validated the URL.
	switch {
	case s.idRejectionCount >= maxIDRejections:
		request.since = parsePartitions(s.cursor.ID).findEarliestTime(s.cursor.Since)
	case s.cursor.ID != "":
		request.lastEventID = s.cursor.formatResumeID()
	case position != "" && !configured.Query().Has("since"):
		request.since = s.cursor.Since
	}
	return s.subscribe(ctx, request, func(frames <-chan *sse.Event) error {
		// Frames that have been received are stored even during shutdown.
		return s.deliverFrames(context.WithoutCancel(ctx), frames)
	})
}

func (s *stream) saveCursor(ctx context.Context) error {
	return s.router.Deliver(ctx, journal.SourceReport{Name: s.name, Position: s.cursor.String()}, nil)
}

// listPartitions updates the cursor's partitions from the first event ID on a connection without Last-Event-ID. That
// connection starts at the time of the last event, so the server sends an ID immediately.
func (s *stream) listPartitions(ctx context.Context, hasAddedStreams bool) error {
	startedAt := time.Now().UTC()
	request := streamRequest{since: minTime(s.cursor.Since, startedAt), hasAddedStreams: hasAddedStreams, timeout: listTimeout}
	var current partitions
	err := s.subscribe(ctx, request, func(frames <-chan *sse.Event) error {
		for frame := range frames {
			current = parsePartitions(string(frame.ID))
			if len(current) > 0 {
				break
			}
		}
		return nil
	})
	if len(current) == 0 {
		return err
	}
	s.cursor.setPartitions(current)
	// While the server rejects the added streams, keep ListedAt, so that they later resume from the time of the
	// interruption.
	if hasAddedStreams || s.extendedURL == "" {
		s.cursor.ListedAt = startedAt
	}
	if err := s.saveCursor(ctx); err != nil {
		return err
	}
	s.listedAt = startedAt
	return nil
}

// deliverFrames stores the events of frames in batches, until the channel is closed or an error occurs.
func (s *stream) deliverFrames(ctx context.Context, frames <-chan *sse.Event) error {
	for first := range frames {
		batch := collectBatch(first, frames, func(frame *sse.Event) (int, int) { return 1, len(frame.Data) })
		if err := s.deliverBatch(ctx, batch); err != nil {
			s.recent = recentIDs{} // It may contain the IDs of events that were not stored.
			return err
		}
	}
	return nil
}

// deliverBatch stores the events of frames and the new cursor in one transaction. If the server has sent an error frame, it
// returns that error after storing the other frames.
func (s *stream) deliverBatch(ctx context.Context, frames []*sse.Event) error {
	report := journal.SourceReport{Name: s.name}
	now := time.Now().UTC()
	var events []event.Event
	var serverErr error
	var lastID []byte
	for _, frame := range frames {
		if string(frame.Event) == "error" {
			serverErr = fmt.Errorf("the server sent an error event: %.300s", frame.Data)
			continue
		}
		if len(frame.ID) > 0 && len(frame.Data) > 0 {
			lastID = frame.ID
		}
		if e, ok := s.acceptFrame(frame, &report.SourceCounts); ok {
			e.ReceivedAt = now
			events = append(events, e)
		}
	}
	if lastID != nil {
		s.cursor.setID(string(lastID))
		s.idRejectionCount = 0
	}
	if report.Received > 0 {
		report.Position = s.cursor.String()
		if err := s.router.Deliver(ctx, report, events); err != nil {
			return err
		}
	}
	return serverErr
}

// acceptFrame converts frame to an event, advances the cursor and updates counts. ok is false if the frame is empty, invalid,
// a duplicate or a canary event.
func (s *stream) acceptFrame(frame *sse.Event, counts *journal.SourceCounts) (_ event.Event, ok bool) {
	if len(frame.Data) == 0 {
		return event.Event{}, false
	}
	counts.Received++
	meta := gjson.GetBytes(frame.Data, "meta")
	// Clone the ID, so that s.recent does not retain all of meta.
	e := event.Event{ID: strings.Clone(meta.Get("id").Str), Topic: meta.Get("stream").Str, Data: frame.Data}
	if err := validateFrame(frame, e.Topic); err != nil {
		counts.Invalid++
		counts.LastInvalid = err.Error()
		return event.Event{}, false
	}
	if !s.cursor.advance(meta) || event.IsCanary(meta) || (e.ID != "" && !s.recent.add(e.ID)) {
		counts.Dropped++
		return event.Event{}, false
	}
	if e.ID == "" {
		e.ID = fmt.Sprintf("%.16x", sha256.Sum256(frame.Data))
	}
	return e, true
}

func validateFrame(frame *sse.Event, topic string) error {
	switch {
	case string(frame.Event) == "oversized": // See oversizedFrame.
		return errors.New(string(frame.Data))
	case !gjson.ValidBytes(frame.Data):
		return event.NewInvalidJSONError(frame.Data)
	case topic == "":
		return errors.New("the event has no meta.stream")
	}
	return nil
}
