package jobs

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/events/dedupe"
	"github.com/wikiflow/wikiflow/internal/events/event"
)

// job has the fields of a job event that wikiflow uses. The event is never encoded again, because MediaWiki's signature
// covers the order of its keys.
type job struct {
	id, requestID, domain, database, jobType, title, sha1, rootSignature string
	// requestedAt is meta.dt, or else the time of receipt. The other times are zero if the job does not have them.
	requestedAt, rootRequestedAt, notBefore time.Time
}

func parseJob(e event.Event) (j job) {
	gjson.ParseBytes(e.Data).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "meta":
			j.id = value.Get("id").Str
			j.requestID = value.Get("request_id").Str
			j.domain = value.Get("domain").Str
			j.requestedAt = parseTime(value.Get("dt"))
		case "database":
			j.database = value.Str
		case "type":
			j.jobType = value.Str
		case "params":
			j.title = value.Get("title").Str
		case "page_title": // Older versions of EventBus have the title here.
			j.title = value.Str
		case "sha1":
			j.sha1 = value.Str
		case "root_event":
			j.rootSignature = value.Get("signature").Str
			j.rootRequestedAt = parseTime(value.Get("dt"))
		case "delay_until":
			j.notBefore = parseTime(value)
		}
		return true
	})
	j.requestedAt = cmp.Or(j.requestedAt, e.ReceivedAt)
	return j
}

// parseTime accepts RFC 3339, and the Unix seconds that older versions of EventBus send.
func parseTime(value gjson.Result) time.Time {
	if at := value.Time(); !at.IsZero() || value.Int() <= 0 {
		return at
	}
	return time.Unix(value.Int(), 0)
}

// The TTLs of deduplication records are those of Wikimedia's change-propagation.
const (
	recordTTL     = time.Hour
	rootRecordTTL = 24 * time.Hour
)

// buildConditions returns the conditions under which a job is a duplicate: by its ID, by the SHA-1 of its parameters,
// and by its root job.
func (j job) buildConditions(topic string) []dedupe.Condition {
	now := time.Now()
	conditions := make([]dedupe.Condition, 0, 3)
	key := func(kind, value string) dedupe.Key { return dedupe.NewKey(kind, topic, j.database, j.domain, value) }
	if j.id != "" {
		conditions = append(conditions, dedupe.Condition{Key: key("id", j.id), RecordTime: now, TTL: recordTTL})
	}
	if j.sha1 != "" {
		// An equal job must have started after this one was requested. One second is added because meta.dt is truncated
		// to seconds.
		requestedAt := j.requestedAt
		if j.notBefore.After(requestedAt) {
			requestedAt = j.notBefore // A run before delay_until does not replace a delayed job.
		} else if !j.rootRequestedAt.IsZero() && j.rootRequestedAt.Before(requestedAt) {
			requestedAt = j.rootRequestedAt
		}
		conditions = append(conditions, dedupe.Condition{
			Key: key("sha1", j.sha1), After: requestedAt.Add(time.Second), RecordTime: now, TTL: recordTTL,
		})
	}
	if j.rootSignature != "" && !j.rootRequestedAt.IsZero() {
		conditions = append(conditions, dedupe.Condition{
			Key: key("root", j.rootSignature), After: j.rootRequestedAt, RecordTime: j.rootRequestedAt, TTL: rootRecordTTL,
		})
	}
	return conditions
}

// removeMembers removes the members called names from a JSON object, and preserves the bytes of all other members.
func removeMembers(object []byte, names []string) []byte {
	parsed := gjson.ParseBytes(object)
	if len(names) == 0 || !parsed.IsObject() {
		return object
	}
	kept := make([]byte, 0, len(object))
	hasRemoved := false
	parsed.ForEach(func(key, value gjson.Result) bool {
		if slices.Contains(names, key.Str) {
			hasRemoved = true
		} else {
			kept = append(kept, ',')
			kept = append(kept, key.Raw...)
			kept = append(kept, ':')
			kept = append(kept, value.Raw...)
		}
		return true
	})
	if !hasRemoved {
		return object
	}
	return slices.Concat([]byte("{"), kept[min(1, len(kept)):], []byte("}"))
}
