package jobs

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzWithout checks that removeMembers preserves the bytes of all other members.
func FuzzWithout(f *testing.F) {
	f.Add([]byte(` {"a": [1, {"cut": 2}], "cut": "\"", "b": 9007199254740993}`))
	f.Fuzz(func(t *testing.T, object []byte) {
		var expected, actual map[string]jsontext.Value
		options := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		if json.Unmarshal(object, &expected, options) == nil {
			delete(expected, "cut")
			require.NoError(t, json.Unmarshal(removeMembers(object, []string{"cut"}), &actual, options))
			require.Equal(t, expected, actual)
		}
	})
}
