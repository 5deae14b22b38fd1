package interpreter

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"

	lua "github.com/mmcdole/lunar"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const (
	// maxTextBytes limits a stored value and a response, which the parent holds in its own memory.
	maxTextBytes = 64 << 20
	// maxNameBytes limits a key and the name of a metric.
	maxNameBytes = 1024
	// maxStackValues allows a script to unpack a large table.
	maxStackValues = 1 << 20
	// collectorPause is the heap's size, as a percentage of the live values, at which Lua collects garbage.
	// Lua's default of 200 costs a tenth of a rule's CPU time. Reaching the memory limit starts a collection too.
	collectorPause = 400
)

// interpreter is a Lua state, whose globals persist from run to run.
type interpreter struct {
	settings   protocol.Settings
	scriptName string
	parent     *parent
	watchdog   *watchdog
	state      *lua.State
	chunk      *lua.Function
	globals    *lua.Table
	files      *fileTable
	output     *logWriter

	current *runState
}

// runState is the state of one execution of the script.
type runState struct {
	protocol.Run
	result protocol.Result
	cancel context.CancelCauseFunc
	// messageTable caches the result of aidp.message.get().
	messageTable *lua.Table
	// values caches the keys that the run has read or changed.
	values map[string]cachedValue
	locked bool
	// appendedPaths holds the files that have been reported to the parent.
	appendedPaths map[string]bool
}

func newInterpreter(settings protocol.Settings, p *parent) *interpreter {
	configureRuntime(settings.MemoryLimit)
	in := &interpreter{settings: settings, scriptName: filepath.Base(settings.ScriptPath), parent: p, watchdog: startWatchdog(settings)}
	in.output = &logWriter{parent: p}
	in.state = must(lua.New(lua.Options{
		Libraries:    lua.FullLibraries(),
		ScriptLoader: newModuleLoader(filepath.Dir(settings.ScriptPath)),
		Stdin:        strings.NewReader(""),
		Stdout:       in.output,
		Stderr:       in.output,
		MaxValues:    maxStackValues,
		// The remaining quarter of the limit is for the allocator's overhead, for garbage, and for the batch or
		// request.
		MaxHeapBytes: int(settings.MemoryLimit / 4 * 3),
	}))
	in.globals = in.getLibrary("_G")
	panicOnError(in.state.CallDiscard(in.globals.RawGetString("collectgarbage"), lua.String("setpause"), lua.Number(collectorPause)))
	in.openLibraries()
	return in
}

func configureRuntime(memoryLimit int64) {
	runtime.GOMAXPROCS(2) // One thread runs the script, and the other runs the watchdog or the garbage collector.
	debug.SetMemoryLimit(memoryLimit / 16 * 15)
	panicOnError(limitAddressSpace(memoryLimit))
}

// execute runs the script once, and sends the result to the parent.
func (in *interpreter) execute(run protocol.Run) {
	ctx, cancel := in.watchdog.beginRun()
	defer in.watchdog.endRun()
	in.current = &runState{Run: run, cancel: cancel, values: map[string]cachedValue{}, appendedPaths: map[string]bool{}}
	defer func() { in.current = nil }()
	for _, entry := range run.Prefetched {
		in.current.values[entry.Key] = cachedValue{Value: entry.Value}
	}
	result := &in.current.result
	if in.settings.IsEndpoint {
		result.Response = newResponse()
	}

	if err := in.callScript(ctx); err != nil {
		*result = in.describeError(err)
	} else {
		result.Changes = in.current.listChanges()
	}
	// Flush after an error too. Otherwise, buffered content would be written after the parent has truncated the file.
	in.files.flush()
	in.output.flush()
	in.parent.send(protocol.Call{Operation: protocol.Finish, Result: result})
}

func (in *interpreter) callScript(ctx context.Context) error {
	if source := in.current.Source; source != "" {
		// The parent has checked that it compiles.
		in.chunk = must(in.state.LoadPrototype(must(Compile(in.scriptName, source))))
	}
	if err := in.files.reportOpenAppends(); err != nil {
		return err
	}
	panicOnError(in.state.SetFunctionEnvironment(in.chunk, in.globals)) // The previous run may have called setfenv.
	panicOnError(in.state.SetContext(ctx))
	defer func() { panicOnError(in.state.RemoveContext()) }()
	return in.state.CallDiscard(in.chunk.Value())
}

// describeError returns the result of a failed run, with the position in the script at the start of the message.
func (in *interpreter) describeError(err error) (result protocol.Result) {
	result.ScriptError = err.Error()
	luaError, ok := errors.AsType[*lua.Error](err)
	if !ok {
		return result
	}
	if luaError.Category() == lua.LimitError {
		result = protocol.Result{ScriptError: in.settings.NewMemoryLimitError().Error(), OutOfMemory: true}
	}
	if strings.HasPrefix(result.ScriptError, in.scriptName+":") {
		return result
	}
	position := in.scriptName
	for _, frame := range luaError.Traceback() {
		if frame.Source == "@"+in.scriptName {
			position = fmt.Sprintf("%s:%d", in.scriptName, frame.Line)
			break
		}
	}
	result.ScriptError = position + ": " + result.ScriptError
	return result
}

var errAborted = errors.New("the parent process has aborted the run")

// callParent sends a call and waits for the reply.
func (in *interpreter) callParent(call protocol.Call) (protocol.Reply, error) {
	if call.Operation == protocol.Lock || call.Operation == protocol.BeginAppend {
		defer in.watchdog.pause()() // Waiting for the lock does not count toward the time limit.
	}
	reply := in.parent.sendAndReceive(call)
	if reply.Abort {
		in.current.cancel(errAborted) // Unlike a Lua error, a cancellation cannot be caught by pcall.
		return reply, errAborted
	}
	if reply.Error != "" {
		return reply, errors.New(reply.Error)
	}
	return reply, nil
}

// callParentOrRaise is like callParent, but raises a failure as a Lua error.
func (in *interpreter) callParentOrRaise(frame lua.Frame, call protocol.Call) protocol.Reply {
	reply, err := in.callParent(call)
	if err != nil {
		raiseError(frame, "%s", err)
	}
	return reply
}
