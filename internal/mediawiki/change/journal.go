package change

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// journalSchema is the $schema of an event that Encode has written. The format is stored data.
const journalSchema = "/wikiflow/change/1.0.0"

type journalEvent struct {
	Schema string `json:"$schema"`
	Change `json:",inline"`
}

// Encode returns an event from which Parse reconstructs c. A rule stores it in the journal instead of the original
// event, whose edit summaries and user names the wiki may hide while the event is still stored. It contains only the
// fields of Change, so a field that is added to a wiki's events cannot leak.
func (c Change) Encode() []byte {
	data, _ := json.Marshal(journalEvent{journalSchema, c}, jsontext.AllowInvalidUTF8(true)) // Every field can be encoded.
	return data
}

func decodeJournalEvent(data []byte) Change {
	var decoded journalEvent
	if json.Unmarshal(data, &decoded) != nil || len(decoded.Titles) == 0 {
		return Change{}
	}
	return decoded.Change
}
