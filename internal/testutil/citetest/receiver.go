package citetest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
)

// Token is the authentication token that a Receiver accepts.
const Token = "the-receivers-token"

// Receiver is a fake of Crossref's former receivers: the Cocytus push API at /api/push, and the Event Bus at /events.
type Receiver struct {
	URL string
	// Unavailable, while set, makes the receiver respond with HTTP 503.
	Unavailable atomic.Bool

	mu      sync.Mutex
	bodies  []string
	seenIDs map[string]bool
}

// StartReceiver serves a receiver on the loopback interface until the test ends.
func StartReceiver(tb testing.TB) *Receiver {
	r := &Receiver{seenIDs: map[string]bool{}}
	server := httptest.NewServer(r)
	tb.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// ListBodies returns the bodies of the accepted requests, in order.
func (r *Receiver) ListBodies() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	fields := gjson.ParseBytes(body).Map()
	isEventBus := request.URL.Path == "/events"
	isAuthorized := request.Header.Get("Token") == Token
	requiredFields := []string{"source", "type"}
	if isEventBus {
		isAuthorized = request.Header.Get("Authorization") == "Bearer "+Token
		requiredFields = []string{"id", "subj_id", "obj_id", "relation_type_id", "source_id", "occurred_at"}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.Unavailable.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case !isAuthorized:
		w.WriteHeader(http.StatusUnauthorized)
	case err != nil, !hasAllFields(fields, requiredFields):
		w.WriteHeader(http.StatusBadRequest)
	case isEventBus && r.seenIDs[fields["id"].Str]:
		w.WriteHeader(http.StatusConflict)
	default:
		r.seenIDs[fields["id"].Str] = true
		r.bodies = append(r.bodies, string(body))
		if isEventBus {
			w.WriteHeader(http.StatusCreated)
		}
	}
}

func hasAllFields(fields map[string]gjson.Result, names []string) bool {
	for _, name := range names {
		if fields[name].Str == "" {
			return false
		}
	}
	return true
}
