package citations

import "github.com/wikiflow/wikiflow/internal/events/event"

var NewPushEvent = newPushEvent

func NewHeartbeatEvent() event.Event { return queuedPush{}.encodeEvent("heartbeat") }

// ReencodeQueuedPush decodes the data of a push event and encodes it again.
func ReencodeQueuedPush(data []byte) ([]byte, error) {
	queued, err := decodeQueuedPush(event.Event{Data: data})
	return queued.encodeEvent("id").Data, err
}
