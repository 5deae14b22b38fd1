package script

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const (
	// Prefix is the URL path at which an Endpoint is mounted. The script sees request paths without it.
	Prefix = "/scripts"

	maxRequestBytes       = 4 << 20
	maxConcurrentRequests = 8
	// A body is read before its request acquires an interpreter, so maxConcurrentRequests does not bound the memory for
	// bodies. maxLargeBodyCount therefore limits the number of bodies that exceed maxSmallBodyBytes or have an unknown
	// length.
	maxSmallBodyBytes = 64 << 10
	maxLargeBodyCount = 32
)

// Endpoint responds to HTTP requests with a script. It is safe for concurrent use.
type Endpoint struct {
	script *Script
	// slots is a semaphore that limits the number of running requests.
	slots chan struct{}
	// largeBodySlots is a semaphore that limits the number of large bodies in memory.
	largeBodySlots chan struct{}
	prefetcher     *prefetcher

	mu sync.Mutex
	// idleRunners is a stack, so that an interpreter starts only if all others are busy.
	idleRunners []*runner
}

// NewEndpoint returns the endpoint that runs the script.
func (s *Script) NewEndpoint() *Endpoint {
	s.host.addDirectoryUser(s.FileDirectory())
	return &Endpoint{
		script:         s,
		slots:          make(chan struct{}, maxConcurrentRequests),
		largeBodySlots: make(chan struct{}, maxLargeBodyCount),
		prefetcher:     newPrefetcher(s.host),
	}
}

// Serve responds to a request from clientAddress.
func (e *Endpoint) Serve(w http.ResponseWriter, r *http.Request, clientAddress string) {
	if r.ContentLength < 0 || r.ContentLength > maxSmallBodyBytes {
		select {
		case e.largeBodySlots <- struct{}{}:
			defer func() { <-e.largeBodySlots }()
		default:
			w.Header().Set("Retry-After", "1")
			http.Error(w, "too many requests with large bodies are in progress", http.StatusServiceUnavailable)
			return
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil {
		http.Error(w, "the request body is incomplete, or exceeds 4 MiB", http.StatusRequestEntityTooLarge)
		return
	}
	receivedAt := time.Now()
	runner, ok := e.acquireRunner(r.Context())
	if !ok {
		return
	}
	// A client that disconnects must not interrupt a script that is writing its files.
	response, err := e.execute(context.WithoutCancel(r.Context()), runner, convertRequest(r, body, clientAddress), receivedAt)
	e.releaseRunner(runner) // Release the runner before writing the response, so that a slow client cannot hold it.
	if err != nil {
		slog.Error("script failed to handle a request", "error", err)
		http.Error(w, "the script failed; see the service's log for the error", http.StatusInternalServerError)
		return
	}
	writeResponse(w, response)
}

// execute runs the script on request, and commits the values that it has changed.
func (e *Endpoint) execute(ctx context.Context, r *runner, request protocol.Request, receivedAt time.Time) (protocol.Response, error) {
	run := protocol.Run{Request: request, Prefetched: e.prefetcher.readValues(ctx, request.URI, receivedAt)}
	result, err := r.execute(ctx, run, func(_ *protocol.Result, values map[string]Value) error {
		if len(values) == 0 {
			return nil
		}
		return e.script.host.Values.SaveValues(ctx, values, "", nil)
	})
	if err != nil {
		return protocol.Response{}, err
	}
	e.prefetcher.recordKeys(request.URI, result.ReadKeys)
	return result.Response, nil
}

// acquireRunner waits for a slot, or returns false if ctx ends first.
func (e *Endpoint) acquireRunner(ctx context.Context) (*runner, bool) {
	select {
	case e.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.idleRunners) == 0 {
		return e.script.newRunner(true), true
	}
	last := len(e.idleRunners) - 1
	r := e.idleRunners[last]
	e.idleRunners = e.idleRunners[:last]
	return r, true
}

func (e *Endpoint) releaseRunner(r *runner) {
	e.mu.Lock()
	e.idleRunners = append(e.idleRunners, r)
	e.mu.Unlock()
	<-e.slots
}

func convertRequest(r *http.Request, body []byte, clientAddress string) protocol.Request {
	headers := []protocol.Header{{Name: "Host", Value: r.Host}}
	for name := range r.Header {
		headers = append(headers, protocol.Header{Name: name, Value: r.Header.Get(name)})
	}
	return protocol.Request{
		Method:        r.Method,
		URI:           strings.TrimPrefix(r.URL.RequestURI(), Prefix),
		Path:          strings.TrimPrefix(r.URL.EscapedPath(), Prefix),
		Query:         r.URL.RawQuery,
		ClientAddress: clientAddress,
		Body:          string(body),
		Headers:       headers,
	}
}

func writeResponse(w http.ResponseWriter, response protocol.Response) {
	// The operator's page has the same origin, and a script may echo client input, so sandbox the response against XSS.
	w.Header().Set("Content-Security-Policy", "sandbox allow-scripts allow-forms")
	for _, header := range response.Headers {
		w.Header().Del(header.Name)
	}
	for _, header := range response.Headers {
		w.Header().Add(header.Name, header.Value)
	}
	w.WriteHeader(response.Status)
	_, _ = w.Write(response.Body) // The client may have disconnected.
}
