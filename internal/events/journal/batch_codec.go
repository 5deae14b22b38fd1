package journal

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/wikiflow/wikiflow/internal/events/event"
)

// The encoding of a batch is stored data. It is one S2 block that contains, for each event, the time of receipt in Unix
// milliseconds, followed by the ID, the topic and the data, each prefixed with its length. All numbers are varints.

func encodeBatch(events []event.Event) []byte {
	size := 0
	for _, e := range events {
		size += len(e.ID) + len(e.Topic) + len(e.Data) + 2*binary.MaxVarintLen64
	}
	uncompressed := make([]byte, 0, size)
	for _, e := range events {
		uncompressed = binary.AppendUvarint(uncompressed, uint64(e.ReceivedAt.UnixMilli()))
		uncompressed = appendField(uncompressed, e.ID)
		uncompressed = appendField(uncompressed, e.Topic)
		uncompressed = appendField(uncompressed, e.Data)
	}
	return s2.Encode(nil, uncompressed) //nolint:staticcheck // Journals on disk are in this format.
}

func appendField[T string | []byte](buffer []byte, field T) []byte {
	return append(binary.AppendUvarint(buffer, uint64(len(field))), field...)
}

var errDamaged = errors.New("a batch in the journal is damaged")

func decodeBatch(stored []byte) (events []event.Event, err error) {
	rest, err := s2.Decode(nil, stored)
	if err != nil {
		return nil, errDamaged
	}
	for len(rest) > 0 {
		var fields [3][]byte
		received, n := binary.Uvarint(rest)
		rest = rest[max(n, 0):]
		for i := range fields {
			length, n := binary.Uvarint(rest)
			if n <= 0 || length > uint64(len(rest)-n) {
				return nil, errDamaged
			}
			rest = rest[n:]
			fields[i] = rest[:length:length]
			rest = rest[length:]
		}
		events = append(events, event.Event{
			ID:         string(fields[0]),
			Topic:      string(fields[1]),
			Data:       fields[2],
			ReceivedAt: time.UnixMilli(int64(received)).UTC(),
		})
	}
	return events, nil
}
