package change_test

import (
	"encoding/json/jsontext"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
)

// FuzzParse checks that the white space in an event's JSON does not affect the result.
func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"type":"log","log_type":"delete","log_action":"revision","log_params":{"type":"revision","ids":[1,"2"],"nfield":1},` +
		`"title":"A","server_url":"https://w.example","meta":{"uri":"https://w.example/wiki/A"}}`))
	f.Add([]byte(`{"page_change_kind":"move","page":{"page_id":1,"page_title":"A_b"},"revision":{"rev_id":2,"is_content_visible":false},` +
		`"prior_state":{"page":{"page_title":"C"}},"meta":{"domain":"w.example"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed := change.Parse(data)
		indented := jsontext.Value(data).Clone()
		if indented.Indent() == nil {
			require.Equal(t, parsed, change.Parse(indented))
		}
	})
}
