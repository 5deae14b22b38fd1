// Package console prints a command's output: results on standard output, and notices and progress on standard error.
// Progress is shown as bars on a terminal, and as plain lines otherwise.
//
// Start with [Console].
package console

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"unicode"

	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"
)

// Console writes whole lines, with the control characters of untrusted text removed. It is safe for concurrent use.
type Console struct {
	stdout, stderr io.Writer
	// showsBars is set if standard error is a terminal that can redraw lines.
	showsBars bool
	// sharesTerminal is set if standard output is a terminal too. Results must then be written through bars.
	sharesTerminal bool

	mu            sync.Mutex
	bars          *mpb.Progress // It is nil until the first bar is added.
	firstWriteErr error
}

// New returns a console that writes to stdout and stderr.
func New(stdout, stderr io.Writer) *Console {
	c := &Console{stdout: stdout, stderr: stderr, showsBars: isTerminal(stderr) && os.Getenv("TERM") != "dumb"}
	c.sharesTerminal = c.showsBars && isTerminal(stdout)
	return c
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Close removes the progress bars, and returns the first error that occurred while writing a result.
func (c *Console) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars != nil {
		c.bars.Wait()
		c.bars = nil
	}
	return c.firstWriteErr
}

// PrintResult prints one line on standard output.
func (c *Console) PrintResult(format string, args ...any) {
	c.writeResult(sanitizeLine(fmt.Sprintf(format, args...)))
}

// PrintBytes writes data unchanged to standard output. On a terminal, it prints data as one sanitized line instead.
func (c *Console) PrintBytes(data []byte) error {
	if isTerminal(c.stdout) {
		c.PrintResult("%s", data)
		return nil
	}
	_, err := c.stdout.Write(data)
	return err
}

func (c *Console) writeResult(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := c.stdout
	if c.bars != nil && c.sharesTerminal {
		out = c.bars
	}
	if _, err := fmt.Fprintln(out, line); c.firstWriteErr == nil {
		c.firstWriteErr = err
	}
}

// PrintNotice prints one line on standard error.
func (c *Console) PrintNotice(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := c.stderr
	if c.bars != nil {
		out = c.bars
	}
	_, _ = fmt.Fprintln(out, sanitizeLine(fmt.Sprintf(format, args...))) // This error cannot be reported anywhere.
}

// sanitizeLine replaces control characters with spaces, so that text from a wiki or a file
// stays on one line and cannot send escape sequences to the terminal.
func sanitizeLine(s string) string {
	return strings.Map(func(r rune) rune {
		// Bidirectional embeddings, overrides and isolates can reverse the rest of the line.
		isBidiControl := '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
		if unicode.IsControl(r) || isBidiControl {
			return ' '
		}
		return r
	}, s)
}

// NewLogger returns a logger that prints the records of at least level as notices.
func (c *Console) NewLogger(level slog.Level) *slog.Logger {
	return slog.New(noticeHandler{console: c, level: level})
}

// noticeHandler is a slog.Handler that prints the message and attributes of a record, without its time and level.
type noticeHandler struct {
	console *Console
	level   slog.Level
	attrs   string
}

func (h noticeHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }
func (h noticeHandler) WithGroup(string) slog.Handler                    { return h }

func (h noticeHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.attrs += fmt.Sprintf(" %s=%q", attr.Key, attr.Value)
	}
	return h
}

func (h noticeHandler) Handle(_ context.Context, record slog.Record) error {
	record.Attrs(func(attr slog.Attr) bool {
		h = h.WithAttrs([]slog.Attr{attr}).(noticeHandler)
		return true
	})
	h.console.PrintNotice("%s%s", record.Message, h.attrs)
	return nil
}
