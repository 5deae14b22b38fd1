package event_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/events/event"
)

func TestEvent_GetSubject(t *testing.T) {
	for data, expected := range map[string]event.Subject{
		`{"meta":{"domain":"w.example"},"type":"refreshLinks","params":{"title":"Sea_otter"}}`: {"refreshLinks", "w.example", "Sea otter"},
		`{"meta":{"uri":"https://placeholder.invalid/wiki/Special:Badtitle","domain":"w.example"},"type":"null","params":{}}`: {
			"null", "w.example", "",
		},
		`{"meta":{"uri":"https://w.example/wiki/Caf%C3%A9_(a)/b"}}`:           {"topic", "w.example", "Café (a)/b"},
		`{"meta":{"uri":"//w.example/w/index.php?title=A_b&action=history"}}`: {"topic", "w.example", "A b"},
		`{"meta":{"uri":"https://user:secret@w.example/images/a_b.png"}}`:     {"topic", "w.example", "https://user:xxxxx@w.example/images/a_b.png"},
		`{"page":{"page_title":"Finch"}}`:                                     {"topic", "", "Finch"},
		`{"type":"edit","title":"a\u001b[0m\nb"}`:                             {"edit", "", "a [0m b"},
		`{"title":"` + strings.Repeat("é", 200) + `"}`:                        {"topic", "", strings.Repeat("é", 127)},
		"not JSON": {"topic", "", ""},
	} {
		require.Equal(t, expected, event.Event{Topic: "topic", Data: []byte(data)}.GetSubject(), data)
	}
}
