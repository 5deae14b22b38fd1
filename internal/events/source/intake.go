package source

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// IntakeName is the source name under which the intake's counters are stored.
const IntakeName = "intake"

// Intake stores the events that EventBus posts. It depends only on the database, and is safe for concurrent use.
// [Intake.Accept] blocks unless [Intake.Run] is running.
type Intake struct {
	settings config.Options
	router   rule.Router
	bodies   bodyLoader
	requests chan *intakeRequest
	// inFlight is read-locked by each call of Accept, so that Run returns only after every received body is stored.
	inFlight sync.RWMutex
	stopped  bool
}

// intakeRequest is a parsed request body that waits to be stored.
type intakeRequest struct {
	events    []event.Event
	bodyBytes int
	counts    journal.SourceCounts
	// result receives the error of the transaction, or nil.
	result chan error
}

// NewIntake returns an intake that appends all events to the journal of intakeRule, which routes or forwards them.
// Bodies that exceed the memory limit are buffered in tempDirectory.
func NewIntake(settings config.Options, intakeRule *rule.Rule, eventJournal *journal.Journal, tempDirectory string) *Intake {
	return &Intake{
		settings: settings,
		router:   rule.Router{Journal: eventJournal, Rules: []*rule.Rule{intakeRule}, Durable: true},
		bodies:   newBodyLoader(tempDirectory),
		requests: make(chan *intakeRequest),
	}
}

// Rejection describes an invalid event, which has not been stored.
type Rejection struct {
	// Event is the event's JSON. It is nil once the rejected events of a request exceed maxEchoedBytes.
	Event jsontext.Value
	Cause error
}

const (
	// maxEventsPerRequest is five times the number of events that fit into EventBus's largest request, of 4 MiB.
	maxEventsPerRequest = 100_000
	// maxRejections limits the size of a response. A body with this many invalid events is rejected entirely.
	maxRejections  = 10_000
	maxEchoedBytes = 256 << 10
	// idPrefixLength is the number of random characters that make the event IDs of a request unique.
	idPrefixLength = 16
	// maxDatabaseOutage is how long requests wait for an unavailable database. It covers a restart or a failover.
	maxDatabaseOutage = time.Minute
)

// Accept stores the events of body, which is one JSON event or an array of events. length is the Content-Length, or -1 if
// it is unknown. If err is nil, the valid events are on disk. acceptedCount includes canary events, which are dropped.
func (in *Intake) Accept(body io.Reader, length int64) (acceptedCount int, rejections []Rejection, err error) {
	in.inFlight.RLock()
	defer in.inFlight.RUnlock()
	if in.stopped {
		return 0, nil, errors.New("the intake is shutting down")
	}
	if length > event.MaxSize {
		return 0, nil, errBodyTooLarge
	}
	data, release, err := in.bodies.load(body, length)
	if err != nil {
		return 0, nil, err
	}
	defer release()

	r := &intakeRequest{bodyBytes: len(data), result: make(chan error, 1)}
	// Only trim a UTF-8 BOM. Transcoding would invalidate the signatures of jobs.
	rejections = in.parseBody(bytes.TrimPrefix(data, []byte("\ufeff")), r)
	if len(r.events) > maxEventsPerRequest {
		return 0, nil, fmt.Errorf("%w: it has more than %d events", ErrTooLarge, maxEventsPerRequest)
	}
	r.counts.Invalid = int64(len(rejections))
	if len(rejections) > 0 {
		r.counts.LastInvalid = rejections[0].Cause.Error()
	}
	r.counts.Received = r.counts.Invalid + r.counts.Dropped + int64(len(r.events))
	in.requests <- r
	return len(r.events) + int(r.counts.Dropped), rejections, <-r.result
}

// parseBody appends the valid events of body to r.events, and returns the invalid ones. The events share body's memory.
func (in *Intake) parseBody(body []byte, r *intakeRequest) (rejections []Rejection) {
	if !jsontext.Value(body).IsValid(jsonOptions) { // Unlike gjson, jsontext limits the nesting depth.
		return []Rejection{{Cause: event.NewInvalidJSONError(body)}}
	}
	body = bytes.TrimSpace(body)
	echoedBytes := 0
	rejectEvent := func(data []byte, reason string) {
		rejection := Rejection{Cause: errors.New(reason)}
		echoedBytes += len(data)
		if echoedBytes <= maxEchoedBytes {
			rejection.Event = bytes.Clone(data) // The response is written after the body's memory is released.
		}
		rejections = append(rejections, rejection)
	}
	now := time.Now().UTC()
	idPrefix := rand.Text()[:idPrefixLength] + "/"
	parseEvent := func(_, item gjson.Result) bool {
		e := event.Event{
			ID:         idPrefix + strconv.Itoa(len(r.events)),
			ReceivedAt: now,
			Topic:      in.settings.DefaultTopic,
			Data:       body[item.Index:][:len(item.Raw)],
		}
		if topic := item.Get(in.settings.TopicKey).Str; topic != "" && in.settings.TopicKey != "" {
			e.Topic = topic
		}
		switch {
		case !item.IsObject():
			rejectEvent(e.Data, "the event is not a JSON object")
		case e.Topic == "":
			rejectEvent(e.Data, "the event has no "+in.settings.TopicKey)
		case event.IsCanary(item.Get("meta")):
			r.counts.Dropped++
		default:
			r.events = append(r.events, e)
		}
		return len(rejections) < maxRejections && len(r.events) <= maxEventsPerRequest
	}
	if root := gjson.ParseBytes(body); root.IsArray() {
		root.ForEach(parseEvent)
	} else {
		parseEvent(gjson.Result{}, root)
	}
	if len(rejections) == maxRejections {
		*r = intakeRequest{result: r.result} // Discard the valid events too.
	}
	return rejections
}

// Run stores the accepted requests, and combines concurrent ones into one transaction. It returns when ctx has ended
// and no request is in flight.
func (in *Intake) Run(ctx context.Context) {
	context.AfterFunc(ctx, func() {
		in.inFlight.Lock()
		defer in.inFlight.Unlock()
		in.stopped = true
		close(in.requests)
	})
	for first := range in.requests {
		in.storeRequests(ctx, collectBatch(first, in.requests, func(r *intakeRequest) (int, int) { return len(r.events), r.bodyBytes }))
	}
}

func (in *Intake) storeRequests(ctx context.Context, requests []*intakeRequest) {
	report := journal.SourceReport{Name: IntakeName}
	var events []event.Event
	for _, r := range requests {
		events = append(events, r.events...)
		report.Add(r.counts)
	}
	err := in.router.Deliver(context.WithoutCancel(ctx), report, events)
	// MediaWiki never resends an event, so retry even if the sender has timed out.
	startedAt := time.Now()
	for db.IsUnavailable(err) && time.Since(startedAt) < maxDatabaseOutage {
		if clock.Sleep(ctx, minBackoff) != nil {
			break
		}
		err = in.router.Deliver(context.WithoutCancel(ctx), report, events)
	}
	for _, r := range requests {
		r.result <- err
	}
}
