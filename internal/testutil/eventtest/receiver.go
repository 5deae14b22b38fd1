package eventtest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// Receiver is a fake webhook endpoint that counts the numbered test events that it accepts.
type Receiver struct {
	URL string

	mu            sync.Mutex
	getStatus     func(n int, body []byte) int
	accepted      map[int]bool
	acceptedCount int
}

// StartReceiver runs a Receiver on the loopback interface until the test ends.
func StartReceiver(tb testing.TB) *Receiver {
	r := &Receiver{accepted: map[int]bool{}}
	server := httptest.NewServer(r)
	tb.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// SetResponse sets the function that returns the HTTP status for the event with sequence number n. If getStatus is nil,
// all events are accepted.
func (r *Receiver) SetResponse(getStatus func(n int, body []byte) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.getStatus = getStatus
}

// CountEvents returns the number of distinct events that were accepted, and the number of additional deliveries of them.
func (r *Receiver) CountEvents() (distinctCount, duplicateCount int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.accepted), r.acceptedCount - len(r.accepted)
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	r.mu.Lock()
	getStatus := r.getStatus
	r.mu.Unlock()
	n := int(gjson.GetBytes(body, "n").Int())
	if getStatus != nil {
		if status := getStatus(n, body); status != http.StatusOK {
			http.Error(w, "The <b>fake</b> rejects the event.", status)
			return
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepted[n] = true
	r.acceptedCount++
}
