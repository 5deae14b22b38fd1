package relay

import (
	"encoding/json/jsontext"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/tidwall/gjson"
)

// row is one row of the log table. Its payload is valid only until the next row is read.
type row struct {
	id        int64
	createdAt pgtype.Timestamptz
	payload   []byte
}

// compactOptions make jsontext remove whitespace and change nothing else.
var compactOptions = []jsontext.Options{
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true),
}

// getJSONValue returns the payload as JSON. Numbers are never parsed, so large integers keep all their digits.
func (r row) getJSONValue() []byte {
	switch {
	case r.payload == nil:
		return []byte("null")
	case !gjson.ValidBytes(r.payload): // A text column can hold any string.
		return gjson.AppendJSONString(nil, string(r.payload))
	case r.payload[0] == '"':
		// Clients of knex-log often store JSON inside a JSON string.
		if inner := gjson.ParseBytes(r.payload).Str; gjson.Valid(inner) {
			return []byte(inner)
		}
	}
	return r.payload
}

// hasKey reports whether the payload, or its member "logs", is an array in which some object has key. It returns true if key
// is empty.
func (r row) hasKey(key string) bool {
	if key == "" {
		return true
	}
	list := gjson.ParseBytes(r.getJSONValue())
	if !list.IsArray() {
		list = list.Get("logs")
	}
	return list.IsArray() && slices.ContainsFunc(list.Array(), func(item gjson.Result) bool {
		return item.IsObject() && item.Get(gjson.Escape(key)).Exists()
	})
}

// appendBody appends the row's message body to buffer, in the format of pg-log2amqp-cli.
func (r row) appendBody(buffer []byte) []byte {
	buffer = append(buffer, `{"offset":{"id":`...)
	buffer = strconv.AppendInt(buffer, r.id, 10)
	buffer = append(buffer, `,"timestamp":`...)
	if r.createdAt.Valid && r.createdAt.InfinityModifier == pgtype.Finite {
		buffer = r.createdAt.Time.UTC().AppendFormat(buffer, `"2006-01-02T15:04:05.000Z"`)
	} else {
		buffer = append(buffer, "null"...)
	}
	buffer = append(buffer, `},"value":`...)
	// The value is valid JSON, so AppendFormat fails only above 10,000 levels of nesting. It then appends the value unchanged.
	buffer, _ = jsontext.AppendFormat(buffer, r.getJSONValue(), compactOptions...)
	return append(buffer, '}')
}
