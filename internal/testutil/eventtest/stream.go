// Package eventtest has fakes of EventStreams, Kafka and a webhook endpoint, and functions that create events for them.
//
// Start with [StartStream], [StartKafka] and [StartReceiver].
package eventtest

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Stream is a fake of EventStreams and its KafkaSSE library. A stream NAME consists of the Kafka topics eqiad.NAME and
// codfw.NAME. It serves three of Wikimedia's streams and the stream "test", which is also the default for any path
// outside /v2/stream/.
type Stream struct {
	// URL reads the stream "test" from its first event. BaseURL ends in /v2/stream/.
	URL, BaseURL string
	// GetConnectionByteLimit, if set, is called for each connection, and returns the number of bytes after which the server disconnects.
	GetConnectionByteLimit func() int

	mu         sync.Mutex
	partitions []Partition
	// records has all partitions' records, in order of arrival.
	records []record
	// appended is closed and replaced whenever records are added.
	appended chan struct{}
}

// Partition is a Kafka partition.
type Partition struct {
	Topic string `json:"topic"`
	Index int    `json:"partition"`
}

func (p Partition) getStreamName() string {
	_, name, _ := strings.Cut(p.Topic, ".")
	return name
}

type record struct {
	Partition
	offset, timestamp int64
	data              string
}

// NewStream returns a Stream that does not listen, for use as an http.Handler.
func NewStream() *Stream {
	s := &Stream{appended: make(chan struct{})}
	for _, name := range []string{"test", "mediawiki.recentchange", "mediawiki.page_change.v1", "mediawiki.revision-visibility-change"} {
		s.partitions = append(s.partitions, Partition{Topic: "eqiad." + name}, Partition{Topic: "codfw." + name})
	}
	return s
}

// StartStream runs a Stream on the loopback interface until the test ends.
func StartStream(tb testing.TB) *Stream {
	s := NewStream()
	server := httptest.NewServer(s)
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.BaseURL = server.URL + "/v2/stream/"
	s.URL = s.BaseURL + "test?since=2001-01-15T00:00:00Z"
	return s
}

// Add appends events to the stream "test".
func (s *Stream) Add(events ...string) { s.AddTo(Partition{Topic: "eqiad.test"}, events...) }

// AddTo appends events to partition, which it creates if necessary. Like EventStreams, it adds topic, partition, offset
// and dt to each event's meta.
func (s *Stream) AddTo(partition Partition, events ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.partitions, partition) {
		s.partitions = append(s.partitions, partition)
	}
	for _, data := range events {
		now := time.Now().UTC()
		offset := int64(len(s.records))
		meta := fmt.Sprintf(`"meta":{"topic":%q,"partition":%d,"offset":%d,"dt":%q,`,
			partition.Topic, partition.Index, offset, now.Format(time.RFC3339))
		s.records = append(s.records, record{partition, offset, now.UnixMilli(), strings.Replace(data, `"meta":{`, meta, 1)})
	}
	close(s.appended)
	s.appended = make(chan struct{})
}

// RemoveTopic deletes all partitions of topic. A stream without topics no longer exists.
func (s *Stream) RemoveTopic(topic string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions = slices.DeleteFunc(s.partitions, func(p Partition) bool { return p.Topic == topic })
}

// getRecords returns the records from startOffset on, and a channel that is closed when more are added.
func (s *Stream) getRecords(startOffset int64) ([]record, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records[startOffset:], s.appended
}

// assignment is a connection's position in one partition. An event ID is a JSON array of assignments.
type assignment struct {
	Partition
	Timestamp int64  `json:"timestamp,omitzero"`
	Offset    *int64 `json:"offset,omitzero"`
	// startOffset is the first offset that the connection reads.
	startOffset int64
}

// assignPartitions returns the partitions that r reads for the lifetime of its connection, or an HTTP error status.
func (s *Stream) assignPartitions(r *http.Request) (assignments []assignment, errorStatus int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	names, found := strings.CutPrefix(r.URL.Path, "/v2/stream/")
	if !found {
		names = "test"
	}
	var available []Partition
	for name := range strings.SplitSeq(names, ",") {
		streamPartitions := slices.DeleteFunc(slices.Clone(s.partitions), func(p Partition) bool {
			return p.getStreamName() != name && p.getStreamName() != "mediawiki."+name
		})
		if len(streamPartitions) == 0 {
			return nil, http.StatusBadRequest
		}
		available = append(available, streamPartitions...)
	}

	if id := r.Header.Get("Last-Event-ID"); id == "" {
		since, _ := time.Parse(time.RFC3339, r.FormValue("since")) // It is zero if the parameter is absent.
		for _, p := range available {
			assignments = append(assignments, assignment{Partition: p, Timestamp: max(since.UnixMilli(), 0)})
		}
	} else if json.Unmarshal([]byte(id), &assignments) != nil || len(assignments) == 0 {
		return nil, http.StatusBadRequest
	}
	for i := range assignments {
		if !slices.Contains(available, assignments[i].Partition) {
			return nil, http.StatusNotFound
		}
		s.resolveOffset(&assignments[i])
	}
	return assignments, 0
}

// resolveOffset replaces a's timestamp by the offset of the first record at or after it, or by -1 for the partition's
// end.
func (s *Stream) resolveOffset(a *assignment) {
	offset := int64(-1)
	if a.Offset != nil {
		offset = *a.Offset
	} else if a.Timestamp > 0 {
		offset = int64(slices.IndexFunc(s.records, func(r record) bool {
			return r.timestamp >= a.Timestamp && r.Partition == a.Partition
		}))
	}
	a.Timestamp = 0
	a.Offset = &offset
	a.startOffset = offset
	if offset < 0 || offset > int64(len(s.records)) {
		a.startOffset = int64(len(s.records))
	}
}

func (s *Stream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	assignments, errorStatus := s.assignPartitions(r)
	if errorStatus != 0 {
		w.WriteHeader(errorStatus)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	remainingBytes := math.MaxInt
	if s.GetConnectionByteLimit != nil {
		remainingBytes = s.GetConnectionByteLimit()
	}
	frames := frameWriter{assignments: assignments}
	frames.WriteString(":ok\n\n")
	const maxWriteBytes = 64 << 10
	nextOffset := slices.MinFunc(assignments, func(a, b assignment) int { return cmp.Compare(a.startOffset, b.startOffset) }).startOffset
	for {
		records, appended := s.getRecords(nextOffset)
		for len(records) > 0 && frames.Len() < maxWriteBytes {
			frames.writeIfAssigned(records[0])
			records = records[1:]
			nextOffset++
		}
		n, err := w.Write(frames.Next(remainingBytes))
		remainingBytes -= n
		if err != nil || http.NewResponseController(w).Flush() != nil || remainingBytes == 0 {
			return
		}
		if len(records) > 0 {
			continue
		}
		select {
		case <-appended:
		case <-r.Context().Done():
			return
		}
	}
}

// frameWriter formats the records of one connection as SSE frames.
type frameWriter struct {
	bytes.Buffer
	assignments []assignment
	// id is the JSON of assignments.
	id []byte
}

func (f *frameWriter) writeIfAssigned(r record) {
	i := slices.IndexFunc(f.assignments, func(a assignment) bool { return a.Partition == r.Partition })
	if i < 0 || r.offset < f.assignments[i].startOffset {
		return
	}
	if a := &f.assignments[i]; a.Timestamp != r.timestamp+1 {
		a.Timestamp = r.timestamp + 1
		a.Offset = nil
		f.id, _ = json.Marshal(f.assignments) // Strings and numbers always encode.
	}
	f.WriteString("event: message\nid: ")
	f.Write(f.id)
	f.WriteString("\ndata: ")
	f.WriteString(r.data)
	f.WriteString("\n\n")
}
