package interpreter

import (
	"log/slog"
	"math"
	"math/rand/v2"

	lua "github.com/mmcdole/lunar"
)

// openLibraries adds AIDP's API to the standard library, and disables the functions that would bypass the limits.
func (in *interpreter) openLibraries() {
	in.disableFunction("os", "exit")
	in.disableFunction("os", "execute")
	in.disableFunction("io", "popen")
	in.files = in.openFileTable()
	panicOnError(in.state.SetFunctions(in.getLibrary("math"), functions{"log10": computeLog10}))
	// Without a seed, all interpreters would produce the same random sequence, and repeat it after each restart.
	panicOnError(in.state.CallDiscard(in.getLibrary("math").RawGetString("randomseed"), lua.Number(float64(rand.Int32()))))

	log := in.newModule(functions{
		"debug": in.newLogFunction(slog.LevelDebug),
		"info":  in.newLogFunction(slog.LevelInfo),
		"warn":  in.newLogFunction(slog.LevelWarn),
		"error": in.newLogFunction(slog.LevelError),
	})
	panicOnError(in.state.RawSetGlobal("print", log.RawGetString("info")))
	json := in.newModule(functions{"encode": encodeJSON, "decode": decodeJSON})
	for name, module := range map[string]*lua.Table{"log": log, "json": json, "cjson": json} {
		panicOnError(in.state.PreloadModule(name, returnConstant(module.Value())))
		panicOnError(in.state.RawSetGlobal(name, module.Value()))
	}

	aidp := in.newModule(functions{
		"storage": returnConstant(in.newStorageObject().Value()),
		"metrics": returnConstant(in.newMetricsObject().Value()),
	})
	if in.settings.IsEndpoint {
		panicOnError(aidp.RawSetString("http", in.newHTTPModule().Value()))
	} else {
		panicOnError(aidp.RawSetString("message", in.newMessageModule().Value()))
	}
	panicOnError(in.state.RawSetGlobal("aidp", aidp.Value()))
}

// computeLog10 is exact for a power of ten, as in C. Go's function gives 14.999999999999998 for 1e15.
func computeLog10(frame lua.Frame) lua.Outcome {
	number, ok := frame.CoerceNumber(0)
	if !ok {
		frame.ThrowArgTypeError(0, lua.NumberKind)
	}
	logarithm := math.Log10(number)
	if exponent := math.Round(logarithm); math.Pow10(int(exponent)) == number {
		return frame.ReturnNumber(exponent)
	}
	return frame.ReturnNumber(logarithm)
}

func (in *interpreter) disableFunction(library, name string) {
	panicOnError(in.state.SetFunctions(in.getLibrary(library), functions{name: func(frame lua.Frame) lua.Outcome {
		raiseError(frame, "%s.%s is not available to scripts", library, name)
		return frame.Return()
	}}))
}
