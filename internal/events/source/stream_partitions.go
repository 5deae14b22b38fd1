package source

import (
	"encoding/json/v2"
	"slices"
	"time"
)

// partition is one element of an EventStreams event ID: the position in one Kafka partition.
//
// The server reads exactly the partitions that Last-Event-ID lists, and responds with 404 if the topic of one does not
// exist. Without that header it reads all current partitions of the requested streams, and each event's ID lists them.
type partition struct {
	Topic string `json:"topic"`
	Index int    `json:"partition"`
	// Timestamp is the time of the last event plus 1, in Unix milliseconds.
	Timestamp int64 `json:"timestamp,omitzero"`
	// Offset is set instead of Timestamp until the connection has delivered an event of the partition. -1 means the
	// partition's end.
	Offset *int64 `json:"offset,omitzero"`
}

type partitions []partition

// parsePartitions decodes an EventStreams event ID. It returns nil if id has another format.
func parsePartitions(id string) (list partitions) {
	if json.Unmarshal([]byte(id), &list, jsonOptions) != nil {
		return nil
	}
	if slices.ContainsFunc(list, func(p partition) bool { return p.Topic == "" }) {
		return nil
	}
	return list
}

func (list partitions) String() string {
	text, _ := json.Marshal(list, jsonOptions) // Strings and numbers always encode.
	return string(text)
}

// findPartition returns the element with the same topic and index as other.
func (list partitions) findPartition(other partition) (_ partition, found bool) {
	i := slices.IndexFunc(list, func(p partition) bool { return p.Topic == other.Topic && p.Index == other.Index })
	if i < 0 {
		return partition{}, false
	}
	return list[i], true
}

// findEarliestTime returns the earliest of limit and the partitions' last event times.
func (list partitions) findEarliestTime(limit time.Time) time.Time {
	for _, p := range list {
		if last := time.UnixMilli(p.Timestamp - 1); p.Timestamp > 0 && last.Before(limit) {
			limit = last
		}
	}
	return limit
}

// withStartTime returns a position in the same partition from which reading resumes at start.
func (p partition) withStartTime(start time.Time) partition {
	return partition{Topic: p.Topic, Index: p.Index, Timestamp: start.UnixMilli() + 1}
}

// setID records the ID of the last event. A partition from which the connection has not read keeps its previous
// position, because an offset is valid in one data center only, and -1 would skip the events that arrive before the
// next connection.
func (c *cursor) setID(id string) {
	current, previous := parsePartitions(id), parsePartitions(c.ID)
	if len(current) == 0 {
		c.ID = id
		return
	}
	usesTimestamps := slices.ContainsFunc(current, func(p partition) bool { return p.Timestamp > 0 })
	for i, p := range current {
		if p.Offset == nil {
			continue
		}
		atEnd := *p.Offset < 0
		if previousPosition, found := previous.findPartition(p); found && previousPosition.Timestamp > 0 && (atEnd || usesTimestamps) {
			current[i] = previousPosition
		} else if atEnd {
			current[i] = p.withStartTime(current.findEarliestTime(c.ListedAt))
		}
	}
	c.ID = current.String()
}

// setPartitions drops the partitions that the server no longer has, and adds its new ones.
func (c *cursor) setPartitions(current partitions) {
	previous := parsePartitions(c.ID)
	for i, p := range current {
		if previousPosition, found := previous.findPartition(p); found {
			current[i] = previousPosition
		} else {
			current[i] = p.withStartTime(minTime(c.ListedAt, c.Since))
		}
	}
	c.ID = current.String()
}

// formatResumeID returns the value for Last-Event-ID. It decrements each timestamp to that of the last event, because
// later events may have the same timestamp.
func (c cursor) formatResumeID() string {
	list := parsePartitions(c.ID)
	if len(list) == 0 {
		return c.ID
	}
	for i := range list {
		list[i].Timestamp = max(list[i].Timestamp-1, 0)
	}
	return list.String()
}

func minTime(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
