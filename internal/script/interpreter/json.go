package interpreter

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"
	"slices"
	"strconv"
	"strings"

	lua "github.com/mmcdole/lunar"
	"github.com/tidwall/gjson"
)

// maxJSONDepth limits the nesting of JSON values. It also stops the encoding of a table that contains itself.
const maxJSONDepth = 100

// arrayLengthField is the metatable field that stores the length of a decoded array that is empty or contains nulls.
// The keys of such a table do not determine its length.
const arrayLengthField = "__jsonlength"

// lenientJSONOptions accept what gjson can parse, because scripts decode data from external producers.
var lenientJSONOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

func decodeJSON(frame lua.Frame) lua.Outcome {
	source := requireText(frame, 0)
	// Validate with jsontext, because gjson's validator does not limit the depth of its recursion.
	if !jsontext.Value(source).IsValid(lenientJSONOptions...) {
		raiseError(frame, "json.decode: %s", json.Unmarshal([]byte(source), new(jsontext.Value), lenientJSONOptions...))
	}
	// Converting the whole tree at once is faster than creating a Go handle for each table.
	switch tree := convertJSON(frame, gjson.Parse(source), 0).(type) {
	case []any, map[string]any:
		return frame.ReturnValue(must(frame.State().NewTableFrom(tree)).Value())
	default:
		return frame.ReturnValue(must(frame.State().NewTableFrom([]any{tree})).RawGetInt(1))
	}
}

// convertJSON returns a tree for lua.State.NewTableFrom.
func convertJSON(frame lua.Frame, value gjson.Result, depth int) any {
	switch value.Type {
	case gjson.String:
		return strings.Clone(value.Str) // A substring would retain the whole document.
	case gjson.Number:
		// A Lua number cannot represent such a large integer exactly, so return it as a string.
		if math.Abs(value.Num) >= 1<<53 && !strings.ContainsAny(value.Raw, ".eE") {
			return strings.Clone(value.Raw)
		}
		return value.Num
	case gjson.True, gjson.False:
		return value.Bool()
	case gjson.Null:
		return nil
	}
	if depth == maxJSONDepth {
		raiseError(frame, "json.decode: the nesting exceeds %d levels", maxJSONDepth)
	}
	if value.IsArray() {
		return convertJSONArray(frame, value, depth+1)
	}
	fields := map[string]any{}
	for key, field := range value.ForEach {
		fields[strings.Clone(key.Str)] = convertJSON(frame, field, depth+1)
	}
	return fields
}

func convertJSONArray(frame lua.Frame, array gjson.Result, depth int) any {
	var elements []any
	for _, element := range array.ForEach {
		elements = append(elements, convertJSON(frame, element, depth))
	}
	if len(elements) > 0 && !slices.Contains(elements, nil) {
		return elements
	}
	state := frame.State()
	table := must(state.NewTableFrom(elements)).Value()
	panicOnError(state.SetMetatable(table, must(state.NewTableFrom(map[string]any{arrayLengthField: len(elements)}))))
	return table
}

func encodeJSON(frame lua.Frame) lua.Outcome {
	value, found := frame.Argument(0)
	if !found {
		frame.ThrowArgError(0, "value expected")
	}
	return frame.ReturnString(string(appendJSON(frame, make([]byte, 0, 512), value, 0)))
}

func appendJSON(frame lua.Frame, output []byte, value lua.Value, depth int) []byte {
	switch value.Kind() {
	case lua.NilKind:
		return append(output, "null"...)
	case lua.BoolKind:
		return strconv.AppendBool(output, value.Truth())
	case lua.StringKind:
		text, _ := value.AsString()
		return gjson.AppendJSONString(output, text)
	case lua.NumberKind:
		if number, _ := value.AsNumber(); !math.IsNaN(number) && !math.IsInf(number, 0) {
			return jsontext.AppendFloat(output, number, 64)
		}
	case lua.TableKind:
		if depth == maxJSONDepth {
			raiseError(frame, "json.encode: a table contains itself, or the nesting exceeds %d levels", maxJSONDepth)
		}
		table, _ := value.AsTable()
		if length, isArray := findArrayLength(frame.State(), table); isArray {
			return appendArray(frame, output, table, length, depth+1)
		}
		return appendObject(frame, output, table, depth+1)
	}
	raiseError(frame, "json.encode: JSON cannot represent %s", value)
	return nil
}

// findArrayLength reports whether table is encoded as an array, and with which length. That is the case if its keys are
// 1 to n, or if it is a decoded array and all its keys are positive integers.
func findArrayLength(state *lua.State, table *lua.Table) (length int, isArray bool) {
	keyCount := 0
	for key := range iterateTable(table) {
		index, ok := key.AsNumber()
		if !ok || index < 1 || index > math.MaxInt32 || index != math.Trunc(index) {
			return 0, false
		}
		keyCount++
		length = max(length, int(index))
	}
	if metatable := must(state.Metatable(table.Value())); metatable != nil {
		if decodedLength, ok := metatable.RawGetString(arrayLengthField).AsNumber(); ok {
			return max(length, int(decodedLength)), true
		}
	}
	return length, keyCount > 0 && keyCount == length
}

func appendArray(frame lua.Frame, output []byte, table *lua.Table, length, depth int) []byte {
	output = append(output, '[')
	for i := range length {
		if i > 0 {
			output = append(output, ',')
		}
		output = appendJSON(frame, output, table.RawGetInt(i+1), depth)
	}
	return append(output, ']')
}

// appendObject sorts the keys, so that the output is deterministic.
func appendObject(frame lua.Frame, output []byte, table *lua.Table, depth int) []byte {
	type field struct {
		name  string
		value lua.Value
	}
	fields := make([]field, 0, 16)
	for key, value := range iterateTable(table) {
		fields = append(fields, field{formatJSONKey(key), value})
	}
	slices.SortFunc(fields, func(a, b field) int { return strings.Compare(a.name, b.name) })
	output = append(output, '{')
	for i, field := range fields {
		if i > 0 {
			output = append(output, ',')
		}
		output = append(gjson.AppendJSONString(output, field.name), ':')
		output = appendJSON(frame, output, field.value, depth)
	}
	return append(output, '}')
}

// formatJSONKey keeps all digits of a number, so that different keys stay different.
func formatJSONKey(key lua.Value) string {
	if number, ok := key.AsNumber(); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return key.String()
}
