package event

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"

	"github.com/tidwall/gjson"
)

// NewInvalidJSONError returns an error with the position at which data stops being valid JSON.
func NewInvalidJSONError(data []byte) error {
	err := json.Unmarshal(data, new(jsontext.Value), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return fmt.Errorf("the event is not JSON: %w", err)
}

// IsCanary reports whether meta is that of a canary event, which Wikimedia sends to monitor a stream. Its fields have
// example values.
func IsCanary(meta gjson.Result) bool { return meta.Get("domain").Str == "canary" }
