package db

import (
	"database/sql/driver"
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// JSONColumn stores a value as JSON. Scanning NULL leaves the value unchanged.
type JSONColumn[T any] struct{ value *T }

// AsJSON returns an argument or a scan destination for value.
func AsJSON[T any](value *T) JSONColumn[T] { return JSONColumn[T]{value} }

// Value implements driver.Valuer.
func (c JSONColumn[T]) Value() (driver.Value, error) {
	return json.Marshal(c.value, jsontext.AllowInvalidUTF8(true), json.FormatNilSliceAsNull(true))
}

// Scan implements sql.Scanner.
func (c JSONColumn[T]) Scan(stored any) error {
	if data, ok := stored.([]byte); ok {
		return json.Unmarshal(data, c.value, jsontext.AllowInvalidUTF8(true))
	}
	return nil
}
