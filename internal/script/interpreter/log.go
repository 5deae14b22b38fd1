package interpreter

import (
	"bytes"
	"log/slog"
	"strings"

	lua "github.com/mmcdole/lunar"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

// newLogFunction creates a function that logs its arguments as one record.
func (in *interpreter) newLogFunction(level slog.Level) lua.NativeFunc {
	return func(frame lua.Frame) lua.Outcome {
		if level == slog.LevelDebug && !in.settings.LogDebug {
			return frame.Return()
		}
		var parts []string
		for _, argument := range listArguments(frame) {
			part, err := frame.ToString(argument)
			propagateError(frame, err)
			parts = append(parts, part)
		}
		in.output.flush()
		in.parent.writeLog(level, strings.Join(parts, " "))
		return frame.Return()
	}
}

func (p *parent) writeLog(level slog.Level, text string) {
	p.send(protocol.Call{Operation: protocol.Log, Level: level, Text: strings.TrimSpace(text)})
}

// logWriter is the script's standard output and standard error. Each line becomes a log record.
type logWriter struct {
	parent      *parent
	partialLine []byte
}

func (w *logWriter) Write(content []byte) (int, error) {
	for line := range bytes.Lines(content) {
		w.partialLine = append(w.partialLine, line...)
		if bytes.HasSuffix(line, []byte("\n")) {
			w.flush()
		}
	}
	return len(content), nil
}

func (w *logWriter) flush() {
	if len(w.partialLine) > 0 {
		w.parent.writeLog(slog.LevelInfo, string(w.partialLine))
		w.partialLine = nil
	}
}
