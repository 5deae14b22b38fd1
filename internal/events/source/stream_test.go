package source_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/testutil/eventtest"
)

// pipeTransport is an http.RoundTripper that calls a handler in memory, and streams the response while the handler
// writes it.
type pipeTransport struct{ http.Handler }

type pipeWriter struct {
	*io.PipeWriter
	response      *http.Response
	headerWritten chan struct{}
}

func (w *pipeWriter) Header() http.Header { return w.response.Header }
func (w *pipeWriter) Flush()              {}

func (w *pipeWriter) WriteHeader(status int) {
	if w.response.StatusCode == 0 {
		w.response.StatusCode, w.response.Status = status, fmt.Sprint(status)
		close(w.headerWritten)
	}
}

func (w *pipeWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.PipeWriter.Write(p)
}

func (p pipeTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	body, writer := io.Pipe()
	w := &pipeWriter{writer, &http.Response{Header: http.Header{}, Body: body}, make(chan struct{})}
	context.AfterFunc(r.Context(), func() { writer.CloseWithError(context.Cause(r.Context())) })
	go func() { p.ServeHTTP(w, r.Clone(r.Context())); _ = writer.Close() }()
	<-w.headerWritten
	return w.response, nil
}

// runStreamTest runs test in a synctest bubble, whose clock advances whenever all goroutines are blocked. newSource
// returns a stream source that reads from a handler.
func runStreamTest(t *testing.T, test func(t *testing.T, f *fixture, newSource func(http.Handler) source.Source)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "eventStreams: [{url: 'https://stream.example/v2/stream/test'}]")
		test(t, f, func(h http.Handler) source.Source {
			return source.NewStreamSources(f.config.EventStreams, "test", pipeTransport{h}, f.Router)[0]
		})
	})
}

func TestStream_DeliversExactlyOnceAcrossDisconnectsAndRestarts(t *testing.T) {
	runStreamTest(t, func(t *testing.T, f *fixture, newSource func(http.Handler) source.Source) {
		stream := eventtest.NewStream()
		random := rand.New(rand.NewPCG(1, 1))
		disconnectRandom := rand.New(rand.NewPCG(2, 2))
		stream.GetConnectionByteLimit = func() int { return 1 + disconnectRandom.IntN(20_000) }
		stream.Add(eventtest.NewNumberedEvent("from before the first start", 0))
		time.Sleep(time.Second)
		const eventCount = 400
		for n := 0; n < eventCount; {
			stop := f.startSource(newSource(stream))
			synctest.Wait()
			if random.IntN(2) == 1 {
				stop() // Events that are added while the source is stopped must not be missed.
			}
			end := min(n+random.IntN(30), eventCount)
			for ; n < end; n++ {
				stream.Add(eventtest.NewNumberedEvent("test", n))
				time.Sleep(time.Duration(random.IntN(2)) * time.Duration(random.IntN(2000)) * time.Millisecond)
			}
			stop()
		}
		s := newSource(stream)
		f.startSource(s)
		require.Len(t, f.waitForEvents(eventCount), eventCount)
		for n, e := range f.events {
			require.Equal(t, fmt.Sprint("test-", n), e.ID)
		}
		require.Zero(t, f.getSourceState(s).Invalid, "a truncated frame must not count as an event")
	})
}

func TestStream_SkipsDuplicateCanaryInvalidAndOversizedEvents(t *testing.T) {
	runStreamTest(t, func(t *testing.T, f *fixture, newSource func(http.Handler) source.Source) {
		stream := eventtest.NewStream()
		s := newSource(stream)
		f.startSource(s)
		synctest.Wait()
		newEvent := func(id string, size int) string {
			return `{"meta":{"id":"` + id + `","stream":"test"},"text":"` + strings.Repeat("x", size) + `"}`
		}
		stream.Add(newEvent("a", 1), newEvent("a", 1), `{"meta":{"domain":"canary","stream":"test"}}`, `{"meta":{`, `{"no":"topic"}`,
			newEvent("b", 9<<20), newEvent("c", event.MaxSize+1<<20), newEvent("d", 1))
		require.Len(t, f.waitForEvents(3), 3)
		require.Greater(t, len(f.events[1].Data), 9<<20)
		state := f.getSourceState(s)
		require.Equal(t, []int64{8, 2, 3}, []int64{state.Received, state.Dropped, state.Invalid})
		require.Contains(t, state.LastInvalid, "larger than 16 MiB")
	})
}

func TestStream_RecoversFromEveryFailure(t *testing.T) {
	runStreamTest(t, func(t *testing.T, f *fixture, newSource func(http.Handler) source.Source) {
		stream, startedAt := eventtest.NewStream(), time.Now()
		var requests []string
		sendFrames := func(w http.ResponseWriter, r *http.Request, frames string) {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, frames)
			<-r.Context().Done()
		}
		f.startSource(newSource(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			elapsedMinutes := int(time.Since(startedAt).Minutes())
			requests = append(requests, fmt.Sprint(elapsedMinutes, " ", r.FormValue("since"), r.Header.Get("Last-Event-ID")))
			switch len(requests) {
			case 1, 4, 7:
				const id = `[{"topic":"a","partition":0,"timestamp":5001},{"topic":"b","partition":0,"offset":-1}]`
				sendFrames(w, r, "id: "+id+"\r\ndata: "+eventtest.NewNumberedEvent("test", 0)+"\r\n\r\n")
			case 2:
				w.Header().Set("Retry-After", "600")
				w.WriteHeader(http.StatusTooManyRequests)
			case 3:
				w.Header().Set("Retry-After", time.Now().Add(5*time.Minute+time.Second).UTC().Format(http.TimeFormat))
				w.WriteHeader(http.StatusServiceUnavailable)
			case 5:
				sendFrames(w, r, "event: error\ndata: Kafka is unavailable\n\n")
			case 6, 8:
				w.WriteHeader(http.StatusBadRequest)
			case 9:
				sendFrames(w, r, ":ok\n\n")
			default:
				stream.Add(eventtest.NewNumberedEvent("test", 1))
				stream.ServeHTTP(w, r)
			}
		})))
		f.waitForEvents(2)
		const (
			id        = `[{"topic":"a","partition":0,"timestamp":5000},{"topic":"b","partition":0,"timestamp":5000}]`
			listSince = "2000-01-01T00:00:00Z" // The since parameter of a request that lists the partitions.
		)
		require.Equal(t, []string{
			"0 ", "2 " + listSince, "12 " + listSince, "17 " + listSince, "17 " + id, "17 " + id,
			"17 " + listSince, "17 " + id, "17 " + listSince, "17 1970-01-01T00:00:05Z",
		}, requests)
	})
}
