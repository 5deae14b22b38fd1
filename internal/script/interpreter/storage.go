package interpreter

import (
	"math"
	"slices"
	"time"

	lua "github.com/mmcdole/lunar"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

// maxReadKeys limits Result.ReadKeys.
const maxReadKeys = 8

type cachedValue struct {
	protocol.Value
	changed bool
}

// newStorageObject creates the result of aidp.storage(). Changes stay in the interpreter until the run has succeeded.
func (in *interpreter) newStorageObject() *lua.Table {
	return in.newObject(functions{
		"incr": in.newAddFunction(1),
		"decr": in.newAddFunction(-1),
		"set":  in.setText,
		"get": func(frame lua.Frame) lua.Outcome {
			value := in.readValue(frame, getKey(frame))
			return frame.ReturnString(value.String())
		},
		"exists": func(frame lua.Frame) lua.Outcome {
			value := in.readValue(frame, getKey(frame))
			return frame.ReturnBool(value.HasText || value.HasCounter)
		},
		"del": func(frame lua.Frame) lua.Outcome {
			in.changeValue(frame, func(value *protocol.Value) { *value = protocol.Value{} })
			return frame.ReturnBool(true)
		},
	})
}

func (in *interpreter) newAddFunction(sign int64) lua.NativeFunc {
	return func(frame lua.Frame) lua.Outcome {
		delta := sign * int64(getNumber(frame, 2))
		value := in.changeValue(frame, func(value *protocol.Value) {
			value.HasCounter = true
			value.Counter += delta
		})
		return frame.ReturnNumber(float64(value.Counter))
	}
}

func (in *interpreter) setText(frame lua.Frame) lua.Outcome {
	text := getText(frame, 2)
	if len(text) > maxTextBytes {
		raiseError(frame, "the value exceeds the limit of %d MiB", maxTextBytes>>20)
	}
	ttlSeconds := min(getNumber(frame, 3), math.MaxInt32)
	in.changeValue(frame, func(value *protocol.Value) {
		value.HasText, value.Text, value.ExpiresAt = true, text, time.Time{}
		if ttlSeconds > 0 {
			value.ExpiresAt = time.Now().Add(time.Duration(ttlSeconds * float64(time.Second)))
		}
	})
	return frame.ReturnBool(true)
}

func getKey(frame lua.Frame) string {
	key := getText(frame, 1)
	if len(key) > maxNameBytes {
		raiseError(frame, "the key exceeds the limit of %d bytes", maxNameBytes)
	}
	return key
}

func (in *interpreter) readValue(frame lua.Frame, key string) protocol.Value {
	run := in.current
	if keys := run.result.ReadKeys; !run.locked && len(keys) < maxReadKeys && !slices.Contains(keys, key) {
		run.result.ReadKeys = append(keys, key)
	}
	cached, found := run.values[key]
	if !found {
		cached.Value = in.callParentOrRaise(frame, protocol.Call{Operation: protocol.ReadValue, Text: key}).Value
		run.values[key] = cached
	}
	return cached.Value
}

// changeValue applies edit to the value of the key in the first argument, and returns the new value.
func (in *interpreter) changeValue(frame lua.Frame, edit func(*protocol.Value)) protocol.Value {
	run, key := in.current, getKey(frame)
	if !run.locked {
		in.callParentOrRaise(frame, protocol.Call{Operation: protocol.Lock})
		run.locked = true
		clear(run.values) // Another run may have changed the cached values before the lock was acquired.
	}
	value := in.readValue(frame, key)
	edit(&value)
	run.values[key] = cachedValue{Value: value, changed: true}
	return value
}

func (r *runState) listChanges() (changes []protocol.Entry) {
	for key, cached := range r.values {
		if cached.changed {
			changes = append(changes, protocol.Entry{Key: key, Value: cached.Value})
		}
	}
	return changes
}
