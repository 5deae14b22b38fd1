// Package protocol defines the messages between wikiflow (the parent) and an interpreter process. Start with [Run] and
// [Call].
//
// The parent sends Settings, and the interpreter responds with a Ready call. Then, for each Run from the parent, the
// interpreter sends any number of calls, of which the last is Finish.
package protocol

import (
	"encoding/gob"
	"io"
	"log/slog"
	"strconv"
	"time"
)

// Conn is one end of the pipes between the two processes.
type Conn struct {
	*gob.Decoder
	*gob.Encoder
}

// NewConn returns a connection that receives from input and sends to output.
func NewConn(input io.Reader, output io.Writer) Conn {
	return Conn{gob.NewDecoder(input), gob.NewEncoder(output)}
}

// Settings are constant for the lifetime of an interpreter.
type Settings struct {
	ScriptPath    string
	FileDirectory string
	// IsEndpoint selects aidp.http instead of aidp.message.
	IsEndpoint  bool
	TimeLimit   time.Duration
	MemoryLimit int64
	// LogDebug is false if the parent would discard debug records.
	LogDebug bool
}

// Run requests one execution of the script.
type Run struct {
	// Source is the script's source code, or empty if it has not changed since the previous run.
	Source   string
	Messages []Message
	Request  Request
	// Prefetched contains values that the run will probably read. Each avoids a ReadValue call.
	Prefetched []Entry
	// ReportAppends requests a BeginAppend call for each file that the run can append to.
	ReportAppends bool
}

// Message is an element of aidp.message.get().
type Message struct{ ID, Topic, Body string }

// Request is an HTTP request. URI and Path are relative to the endpoint's prefix.
type Request struct {
	Method, URI, Path, Query, ClientAddress, Body string
	Headers                                       []Header
}

// Header is one value of an HTTP header.
type Header struct{ Name, Value string }

// Operation is the type of a Call.
type Operation int

// The parent sends no Reply to these operations.
const (
	Ready         Operation = iota
	Log                     // Log writes Text to the log at Level.
	UpdateMetrics           // UpdateMetrics only delivers MetricUpdates.
	Finish                  // Finish ends the run with Result.
)

// The parent sends a Reply to these operations.
const (
	ReadValue    Operation = Finish + 1 + iota // ReadValue returns the value of the key in Text.
	Lock                                       // Lock excludes all other writers until the run ends.
	BeginAppend                                // BeginAppend precedes the run's first append to the file whose path is in Text.
	CreateMetric                               // CreateMetric finds or creates Metric, and returns its index.
	CountMarks                                 // CountMarks returns the count of the meter at MetricIndex.
)

// Call is a message from the interpreter. Its Operation defines which fields are set.
type Call struct {
	Operation   Operation
	Text        string
	Level       slog.Level
	Metric      *MetricName
	MetricIndex int
	Result      *Result
	// MetricUpdates accompany any call, and are applied before it.
	MetricUpdates []MetricUpdate
}

// Reply is the parent's response to a Call.
type Reply struct {
	// Abort ends the run, because the store has failed. The script cannot catch it.
	Abort bool
	// Error, if it is not empty, is raised as a Lua error in the script.
	Error       string
	Value       Value
	MetricIndex int
	MarkCount   int64
}

// Value is the data stored under a key: a text, a counter, both or neither.
type Value struct {
	HasText, HasCounter bool
	Text                string
	Counter             int64
	// ExpiresAt is the time at which Text expires, or zero if it does not expire.
	ExpiresAt time.Time
}

// String returns the result of storage:get: the text if there is one, and otherwise the counter.
func (v Value) String() string {
	if v.HasText || !v.HasCounter {
		return v.Text
	}
	return strconv.FormatInt(v.Counter, 10)
}

// Entry is a key with its value.
type Entry struct {
	Key   string
	Value Value
}

// Result is the outcome of a run.
type Result struct {
	// ScriptError is an error that the script has raised, as FILE:LINE: MESSAGE.
	ScriptError string
	// OutOfMemory means that the interpreter must be replaced, because its globals may still hold the memory.
	OutOfMemory bool
	// FlushError is a failure to write the buffered content of a file. It is not attributed to the script.
	FlushError string

	// Changes contains the new value of each key that the run has changed.
	Changes []Entry
	// ReadKeys contains the first few keys that the run has read without the lock. The parent prefetches them next
	// time.
	ReadKeys []string
	// RolledBack contains the indexes in Run.Messages of the messages that the script has rolled back.
	RolledBack []int
	Response   Response
}

// Response is an HTTP response.
type Response struct {
	Status  int
	Headers []Header
	Body    []byte
}

// MetricKind is the suffix of a metric's name in Prometheus.
type MetricKind string

// The kinds of metrics that aidp.metrics() creates.
const (
	Counter   MetricKind = "counter"
	Meter     MetricKind = "meter_total"
	Histogram MetricKind = "histogram"
	Timer     MetricKind = "timer_milliseconds"
)

// MetricName identifies a metric.
type MetricName struct {
	Kind         MetricKind
	Module, Name string
}

// MetricUpdate adds Amount to a counter or a meter, or records it in a histogram or a timer.
type MetricUpdate struct {
	MetricIndex int
	Amount      float64
}
