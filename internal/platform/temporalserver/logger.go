package temporalserver

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"go.temporal.io/server/common/log/tag"
)

// storageErrorMessages are SQLite's messages for a failed write. The server converts errors to strings, so no error
// code is available.
var storageErrorMessages = []string{"database or disk is full", "disk I/O error"}

// logger forwards the server's warnings and errors at debug level, because a healthy server logs a warning for every
// cancelled poll.
type logger struct {
	log            *slog.Logger
	onFailure      func(error)
	onWriteFailure func(error)
}

func (l logger) Debug(string, ...tag.Tag)           {}
func (l logger) Info(string, ...tag.Tag)            {}
func (l logger) Warn(msg string, tags ...tag.Tag)   { l.writeEntry(msg, tags) }
func (l logger) Error(msg string, tags ...tag.Tag)  { l.writeEntry(msg, tags) }
func (l logger) DPanic(msg string, tags ...tag.Tag) { l.writeEntry(msg, tags) }
func (l logger) Panic(msg string, tags ...tag.Tag)  { l.Fatal(msg, tags...) }

func (l logger) Fatal(msg string, tags ...tag.Tag) {
	l.writeEntry(msg, tags)
	l.onFailure(fmt.Errorf("the embedded Temporal server stopped: %s", msg))
}

// writeEntry logs one entry, and calls onWriteFailure if a tag contains a storage error.
func (l logger) writeEntry(msg string, tags []tag.Tag) {
	attrs := make([]slog.Attr, len(tags))
	for i, t := range tags {
		value := fmt.Sprint(t.Value())
		attrs[i] = slog.String(t.Key(), value)
		for _, storageError := range storageErrorMessages {
			if strings.Contains(value, storageError) {
				l.onWriteFailure(fmt.Errorf("the embedded Temporal server cannot write: %s", storageError))
			}
		}
	}
	l.log.LogAttrs(context.Background(), slog.LevelDebug, "temporal server: "+msg, attrs...)
}
