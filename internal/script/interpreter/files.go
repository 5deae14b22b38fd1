package interpreter

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	lua "github.com/mmcdole/lunar"

	"github.com/wikiflow/wikiflow/internal/platform/atomicfile"
	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

// maxOpenFiles prevents a script that never closes files from exhausting the file descriptors. When the limit is
// exceeded, the oldest file is closed.
const maxOpenFiles = 256

// defaultBufferBytes is the buffer size for file:setvbuf without a size argument. With a small buffer, a rule that
// appends to a file spends much of its time in system calls.
const defaultBufferBytes = 32 << 10

// fileTable confines a script's paths to its directory, and tracks its open files.
type fileTable struct {
	in        *interpreter
	openFiles []openFile
	// The following fields hold the standard library's original values, because the script can replace the globals.
	ioType, fileFlush, fileClose lua.Value
	standardStreams              []lua.Value
}

type openFile struct {
	handle            lua.Value
	path              string
	writable, appends bool
}

// caller is a lua.State between runs, and a lua.Frame during one.
type caller interface {
	Call(function lua.Value, arguments ...lua.Value) ([]lua.Value, error)
}

// openFileTable returns a new fileTable, and wraps each standard function that takes a path so that it uses the table.
func (in *interpreter) openFileTable() *fileTable {
	io := in.getLibrary("io")
	stdout := io.RawGetString("stdout")
	fileMethods := must(in.state.Metatable(stdout))
	t := &fileTable{
		in:              in,
		ioType:          io.RawGetString("type"),
		fileFlush:       fileMethods.RawGetString("flush"),
		fileClose:       fileMethods.RawGetString("close"),
		standardStreams: []lua.Value{stdout, io.RawGetString("stderr")},
	}
	t.setDefaultBufferSize(fileMethods)
	t.wrapOpener("open", func(frame lua.Frame) string { return getText(frame, 1) })
	t.wrapOpener("input", func(lua.Frame) string { return "r" })
	t.wrapOpener("output", func(lua.Frame) string { return "w" })
	t.confinePaths("io", "lines", in.settings.FileDirectory, 1)
	t.confinePaths("os", "remove", in.settings.FileDirectory, 1)
	t.confinePaths("os", "rename", in.settings.FileDirectory, 2)
	t.confinePaths("_G", "dofile", "", 1) // The module loader adds the directory.
	t.confinePaths("_G", "loadfile", "", 1)
	panicOnError(in.state.SetFunctions(in.getLibrary("os"), functions{
		"tmpname": func(frame lua.Frame) lua.Outcome { return frame.ReturnString("lua_" + rand.Text()) },
	}))
	return t
}

func (t *fileTable) setDefaultBufferSize(fileMethods *lua.Table) {
	original := fileMethods.RawGetString("setvbuf")
	panicOnError(t.in.state.SetFunctions(fileMethods, functions{"setvbuf": func(frame lua.Frame) lua.Outcome {
		arguments := listArguments(frame)
		if len(arguments) == 2 { // The arguments are the file and the mode, without a size.
			arguments = append(arguments, lua.Number(defaultBufferBytes))
		}
		return frame.ReturnValues(callOrRaise(frame, original, arguments...)...)
	}}))
}

// resolvePath joins the argument at index to directory. It returns false if the argument is not a string. An absolute
// path is also resolved from directory, so that a script that uses /tmp/x works unchanged.
func resolvePath(frame lua.Frame, index int, directory string) (string, bool) {
	argument, ok := frame.CoerceString(index)
	if !ok {
		return "", false
	}
	name, _, _ := strings.Cut(argument, "\x00") // Lua ignores everything after a NUL byte.
	path := filepath.FromSlash(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(path) {
		raiseError(frame, "%q is outside the script's directory", argument)
	}
	return filepath.Join(directory, path), true
}

// confinePaths wraps the function libraryName.name so that its first pathCount arguments are resolved from directory.
func (t *fileTable) confinePaths(libraryName, name, directory string, pathCount int) {
	library := t.in.getLibrary(libraryName)
	original := library.RawGetString(name)
	panicOnError(t.in.state.SetFunctions(library, functions{name: func(frame lua.Frame) lua.Outcome {
		arguments := listArguments(frame)
		for index := range pathCount {
			if path, ok := resolvePath(frame, index, directory); ok {
				arguments[index] = lua.String(path)
			}
		}
		return frame.ReturnValues(callOrRaise(frame, original, arguments...)...)
	}}))
}

// wrapOpener wraps io.name, which opens the path in its first argument, to confine the path and track the returned
// file.
func (t *fileTable) wrapOpener(name string, getMode func(lua.Frame) string) {
	io := t.in.getLibrary("io")
	original := io.RawGetString(name)
	panicOnError(t.in.state.SetFunctions(io, functions{name: func(frame lua.Frame) lua.Outcome {
		arguments := listArguments(frame)
		path, ok := resolvePath(frame, 0, t.in.settings.FileDirectory)
		if !ok {
			return frame.ReturnValues(callOrRaise(frame, original, arguments...)...)
		}
		mode := getMode(frame)
		file := openFile{path: path, writable: strings.ContainsAny(mode, "wa+"), appends: strings.HasPrefix(mode, "a")}
		if file.writable {
			_ = os.MkdirAll(filepath.Dir(path), atomicfile.DirMode) // If this fails, opening the file reports the error.
		}
		if err := t.reportAppend(file); err != nil {
			raiseError(frame, "%s", err)
		}
		arguments[0] = lua.String(path)
		results := callOrRaise(frame, original, arguments...)
		file.handle = results[0]
		if !file.handle.IsNil() {
			t.addFile(frame, file)
		}
		return frame.ReturnValues(results...)
	}}))
}

func (t *fileTable) addFile(frame lua.Frame, file openFile) {
	t.openFiles = append(t.openFiles, file)
	if len(t.openFiles) > maxOpenFiles {
		t.removeClosedFiles(frame)
	}
	if len(t.openFiles) > maxOpenFiles {
		t.recordError(callFileMethod(frame, t.fileClose, t.openFiles[0].handle))
		t.openFiles = t.openFiles[1:]
	}
}

// recordError stores err as the run's FlushError if it is the first failure to write buffered content. The script
// cannot observe such a failure.
func (t *fileTable) recordError(err error) {
	if err != nil {
		result := &t.in.current.result
		result.FlushError = cmp.Or(result.FlushError, err.Error())
	}
}

func (t *fileTable) removeClosedFiles(c caller) {
	t.openFiles = slices.DeleteFunc(t.openFiles, func(file openFile) bool {
		results, err := c.Call(t.ioType, file.handle)
		return err == nil && results[0].String() != "file"
	})
}

// callFileMethod calls method on handle, and converts Lua's failure result (nil and a message) to an error.
func callFileMethod(c caller, method, handle lua.Value) error {
	results, err := c.Call(method, handle)
	if err == nil && results[0].IsNil() {
		return errors.New(results[1].String())
	}
	return err
}

// flush writes the buffered content of all open files.
func (t *fileTable) flush() {
	state := t.in.state
	for _, stream := range t.standardStreams {
		_ = state.CallDiscard(t.fileFlush, stream) // logWriter never fails.
	}
	t.removeClosedFiles(state)
	for _, file := range t.openFiles {
		if file.writable {
			t.recordError(callFileMethod(state, t.fileFlush, file.handle))
		}
	}
}

// reportAppend asks the parent to record the size of file, so that the parent can truncate it if the run fails.
func (t *fileTable) reportAppend(file openFile) error {
	run := t.in.current
	if !file.appends || !run.ReportAppends || run.appendedPaths[file.path] {
		return nil
	}
	run.appendedPaths[file.path] = true
	_, err := t.in.callParent(protocol.Call{Operation: protocol.BeginAppend, Text: file.path})
	return err
}

// reportOpenAppends reports the files that an earlier run has left open.
func (t *fileTable) reportOpenAppends() error {
	for _, file := range t.openFiles {
		if err := t.reportAppend(file); err != nil {
			return err
		}
	}
	return nil
}
