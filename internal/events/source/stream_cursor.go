package source

import (
	"cmp"
	"encoding/json/v2"
	"time"

	"github.com/tidwall/gjson"
)

// cursor is the position of a stream. It is stored as JSON.
type cursor struct {
	// ID is the SSE ID of the last event.
	ID string `json:"id,omitempty"`
	// Since is the time of the last event, or of the first connection. The stream resumes from it if ID is empty or rejected.
	Since time.Time `json:"since"`
	// ListedAt is a time at which ID listed all of the server's partitions. One that appears later is read from this time.
	ListedAt time.Time `json:"listed_at"`
	// Watermarks records how far each Kafka partition of the stream has been read. The key is "TOPIC/PARTITION".
	Watermarks map[string]watermark `json:"marks"`
}

// watermark is the offset of the last event that was read from a partition, and the latest meta.dt of its events.
type watermark struct {
	Offset int64     `json:"offset"`
	Time   time.Time `json:"time"`
}

// parseCursor decodes a stored position. For an empty position it returns a cursor at the current time.
func parseCursor(position string) cursor {
	c := cursor{Since: time.Now().UTC(), Watermarks: map[string]watermark{}}
	_ = json.Unmarshal([]byte(position), &c, jsonOptions) // position is empty on the first run.
	c.ListedAt = cmp.Or(c.ListedAt, c.Since)
	c.setID(c.ID)
	return c
}

func (c cursor) String() string {
	text, _ := json.Marshal(c, jsonOptions) // Strings, numbers and times always encode.
	return string(text)
}

// advance moves the cursor past the event with meta, and reports whether the event is new. It compares times as well as
// offsets, because offsets differ between the data centers that may serve the stream.
func (c *cursor) advance(meta gjson.Result) bool {
	var partition, topic string
	var offset gjson.Result
	var eventTime time.Time
	meta.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "topic":
			topic = value.Str
		case "partition":
			partition = value.Raw
		case "offset":
			offset = value
		case "dt":
			eventTime = value.Time()
		}
		return true
	})
	if !eventTime.IsZero() {
		c.Since = eventTime
	}
	if !offset.Exists() {
		return true
	}
	last, found := c.Watermarks[topic+"/"+partition]
	if eventTime.After(last.Time) {
		last.Time = eventTime
	} else if found && offset.Int() <= last.Offset {
		return false
	}
	c.Watermarks[topic+"/"+partition] = watermark{Offset: offset.Int(), Time: last.Time}
	return true
}

// recentIDs is a set of the latest event IDs, which detects an event that its producer has sent twice. It keeps two
// generations of up to maxIDsPerGeneration IDs each.
type recentIDs struct{ current, previous map[string]bool }

const maxIDsPerGeneration = 20_000

// add inserts id, and reports whether it is new.
func (r *recentIDs) add(id string) bool {
	if r.current[id] || r.previous[id] {
		return false
	}
	if r.current == nil || len(r.current) == maxIDsPerGeneration {
		r.previous = r.current
		r.current = map[string]bool{}
	}
	r.current[id] = true
	return true
}
