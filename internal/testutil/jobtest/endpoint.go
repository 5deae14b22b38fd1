// Package jobtest has fakes of EventBus's execute endpoint and of HTTP caches, and creates job and purge events for them.
//
// Start with [StartEndpoint], [Job] and [StartCache].
package jobtest

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha1"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"
	"time"
)

// Secret is the $wgSecretKey of an Endpoint.
const Secret = "example-secret"

// Request is an HTTP request that a Server has received.
type Request struct {
	Method, Host, URI, Body string
	Header                  http.Header
	ReceivedAt              time.Time
}

// Server is an HTTP server that records its requests. It is safe for concurrent use.
type Server struct {
	URL string

	mu        sync.Mutex
	requests  []Request
	intercept func(http.ResponseWriter, Request) bool
}

// StartServer runs a Server on the loopback interface until the test ends. defaultHandler responds to each request that
// is not intercepted.
func StartServer(tb testing.TB, defaultHandler func(http.ResponseWriter, Request)) *Server {
	s := &Server{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		request := Request{Method: r.Method, Host: r.Host, URI: r.RequestURI, Body: string(body), Header: r.Header, ReceivedAt: time.Now()}
		s.mu.Lock()
		intercept := s.intercept
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		if intercept == nil || !intercept(w, request) {
			defaultHandler(w, request)
		}
	}))
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// StartCache runs a fake cache that responds to every purge with 200.
func StartCache(tb testing.TB) *Server { return StartServer(tb, func(http.ResponseWriter, Request) {}) }

// Intercept sets a function that is called before the default handler. If it returns true, the default handler is
// skipped.
func (s *Server) Intercept(intercept func(http.ResponseWriter, Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// SetResponse makes the server respond to every request with status and body. header is empty, or one name and its
// value. A status of 0 restores the default handler.
func (s *Server) SetResponse(status int, body string, header ...string) {
	s.Intercept(func(w http.ResponseWriter, _ Request) bool {
		if len(header) == 2 {
			w.Header().Set(header[0], header[1])
		}
		if status != 0 {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body) // The client may have disconnected.
		}
		return status != 0
	})
}

// ListRequests returns the requests that have been received so far.
func (s *Server) ListRequests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Endpoint responds like the execute endpoint of EventBus 1.39. It verifies the signature against the raw body, so it
// is stricter about whitespace.
type Endpoint = Server

var signaturePattern = regexp.MustCompile(`,"mediawiki_signature":"(\w+)"`)

func computeSignature(unsigned []byte) string {
	mac := hmac.New(sha1.New, []byte(Secret))
	mac.Write(unsigned)
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// StartEndpoint runs an Endpoint on the loopback interface until the test ends.
func StartEndpoint(tb testing.TB) *Endpoint {
	return StartServer(tb, func(w http.ResponseWriter, r Request) {
		body := []byte(r.Body)
		match := signaturePattern.FindSubmatch(body)
		switch {
		case r.Header.Get("Content-Type") != "application/json":
			w.WriteHeader(http.StatusUnsupportedMediaType)
		case !bytes.Contains(body, []byte(`"params":`)):
			const response = `{"missing_params":["database","type","params"],"message":"Invalid event received","httpCode":400}`
			http.Error(w, response, http.StatusBadRequest)
		case match == nil || string(match[1]) != computeSignature(signaturePattern.ReplaceAll(body, nil)):
			http.Error(w, `{"message":"Invalid mediawiki signature","httpCode":403}`, http.StatusForbidden)
		default:
			fmt.Fprint(w, `{"status":true,"error":null,"caught":[],"timeMs":1}`)
		}
	})
}

// Job describes a job event. A field with the zero value is omitted from the event, unless it has a default.
type Job struct {
	// Number is a sequence number, from which the event's ID and params.n are derived.
	Number int
	// Type defaults to refreshLinks. Wiki is the database name without the suffix "wiki", and defaults to lab.
	Type, Wiki string
	// Title is params.title, which is omitted if it is empty.
	Title string
	// SHA1 is the job's deduplication key.
	SHA1 string
	// RootSignature is root_event.signature.
	RootSignature string
	// CreatedAt is meta.dt.
	CreatedAt time.Time
	// RootCreatedAt is root_event.dt.
	RootCreatedAt time.Time
	// NotBefore is delay_until.
	NotBefore time.Time
}

// String returns the signed JSON of the event, which has about 700 bytes.
func (j Job) String() string {
	optionalMembers := formatTimeMember("delay_until", j.NotBefore)
	if j.SHA1 != "" {
		optionalMembers += fmt.Sprintf(`,"sha1":%q`, j.SHA1)
	}
	if j.RootSignature != "" {
		optionalMembers += fmt.Sprintf(`,"root_event":{"signature":%q%s}`, j.RootSignature, formatTimeMember("dt", j.RootCreatedAt))
	}
	titleMember := ""
	if j.Title != "" {
		titleMember = fmt.Sprintf(`,"namespace":0,"title":%q`, j.Title)
	}
	const format = `{"$schema":"/mediawiki/job/1.0.0","meta":{"uri":"https://placeholder.invalid/wiki/Special:Badtitle",` +
		`"request_id":"r%d","id":"00000000-0000-4000-8000-%012[1]d"%s,"domain":"%s.example","stream":"mediawiki.job.%s"},` +
		`"database":"%[3]swiki","type":%[4]q%s,"params":{"n":%[1]d,"pages":{"10":[0,"伊布"],"9":[0,"R&D/Notes"]},` +
		`"big":9007199254740993,"causeAction":"edit-page","causeAgent":"%200[6]s"%s}}`
	unsigned := fmt.Sprintf(format,
		j.Number, formatTimeMember("dt", j.CreatedAt), cmp.Or(j.Wiki, "lab"), cmp.Or(j.Type, "refreshLinks"), optionalMembers, "", titleMember)
	return fmt.Sprintf(`%s,"mediawiki_signature":%q}`, unsigned[:len(unsigned)-1], computeSignature([]byte(unsigned)))
}

// formatTimeMember returns a JSON member with a leading comma, or "" if value is zero.
func formatTimeMember(name string, value time.Time) string {
	if value.IsZero() {
		return ""
	}
	return fmt.Sprintf(`,%q:%q`, name, value.UTC().Format(time.RFC3339))
}

// NewPurgeEvent returns an event that requests a purge of uri. If eventTime is zero, the event has no meta.dt.
func NewPurgeEvent(uri string, eventTime time.Time) string {
	return fmt.Sprintf(`{"$schema":"/resource_change/1.0.0","meta":{"uri":%q%s,"domain":"wiki.example","stream":"cdn-url-purges"},`+
		`"tags":["mediawiki"]}`, uri, formatTimeMember("dt", eventTime))
}
