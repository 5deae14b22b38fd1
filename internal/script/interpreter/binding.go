package interpreter

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"

	lua "github.com/mmcdole/lunar"
)

// functions maps Lua names to the Go functions that implement them.
type functions = map[string]lua.NativeFunc

// panicOnError panics if err is not nil. Use it for operations that fail only because of a programming error, such as a
// closed Lua state or a value from another state.
func panicOnError(err error) {
	if err != nil {
		panic(err)
	}
}

// must returns result, or panics if err is not nil. See panicOnError.
func must[T any](result T, err error) T {
	panicOnError(err)
	return result
}

// raiseError raises a Lua error at the position of the caller. It does not return.
func raiseError(frame lua.Frame, format string, arguments ...any) {
	frame.ThrowString(frame.Where(1) + fmt.Sprintf(format, arguments...))
}

// getText returns the argument at index as AIDP does: a number is converted to a string, and any other non-string is
// empty. An integer keeps all its digits. Lua's own conversion keeps 14, which would give different IDs the same key.
func getText(frame lua.Frame, index int) string {
	if number, ok := frame.Number(index); ok && number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
		return strconv.FormatInt(int64(number), 10)
	}
	text, _ := frame.CoerceString(index)
	return text
}

// getNumber returns the argument at index as AIDP does: a numeric string is converted, and any other non-number is 0.
func getNumber(frame lua.Frame, index int) float64 {
	number, _ := frame.CoerceNumber(index)
	return number
}

// requireText returns the argument at index as Lua's own functions do: it raises an error unless that is a string or a
// number.
func requireText(frame lua.Frame, index int) string {
	text, ok := frame.CoerceString(index)
	if !ok {
		frame.ThrowArgTypeError(index, lua.StringKind)
	}
	return text
}

func listArguments(frame lua.Frame) []lua.Value {
	arguments := make([]lua.Value, frame.ArgumentCount())
	for i := range arguments {
		arguments[i], _ = frame.Argument(i)
	}
	return arguments
}

// callOrRaise calls a Lua function, and propagates its error.
func callOrRaise(frame lua.Frame, function lua.Value, arguments ...lua.Value) []lua.Value {
	results, err := frame.Call(function, arguments...)
	propagateError(frame, err)
	return results
}

// propagateError raises the error of a nested Lua operation, unless it is nil.
func propagateError(frame lua.Frame, err error) {
	if luaError, ok := errors.AsType[*lua.Error](err); ok {
		frame.Rethrow(luaError)
	}
	panicOnError(err)
}

// returnConstant creates a function that returns value.
func returnConstant(value lua.Value) lua.NativeFunc {
	return func(frame lua.Frame) lua.Outcome { return frame.ReturnValue(value) }
}

// newModule creates a table of functions.
func (in *interpreter) newModule(members functions) *lua.Table {
	module := must(in.state.NewTable())
	panicOnError(in.state.SetFunctions(module, members))
	return module
}

// newObject creates a table of methods, whose arguments start at index 1. They raise an error if they are called with a dot.
func (in *interpreter) newObject(methods functions) *lua.Table {
	checkedMethods := make(functions, len(methods))
	for name, method := range methods {
		checkedMethods[name] = func(frame lua.Frame) lua.Outcome {
			if frame.Kind(0) != lua.TableKind {
				raiseError(frame, "call %s with a colon, as in object:%[1]s()", name)
			}
			return method(frame)
		}
	}
	return in.newModule(checkedMethods)
}

// getLibrary returns a global table of the standard library, or _G.
func (in *interpreter) getLibrary(name string) *lua.Table {
	library, _ := must(in.state.RawGlobal(name)).AsTable()
	return library
}

// iterateTable yields the keys and values of a table, as next does.
func iterateTable(table *lua.Table) iter.Seq2[lua.Value, lua.Value] {
	return func(yield func(key, value lua.Value) bool) {
		previous := lua.Nil()
		for {
			key, value, found, err := table.Next(previous)
			panicOnError(err)
			if !found || !yield(key, value) {
				return
			}
			previous = key
		}
	}
}
