package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/wikiflow/wikiflow/internal/events/event"
)

const (
	// maxFrameBytes is the maximum size of an SSE frame: the largest event, plus space for its ID.
	maxFrameBytes   = event.MaxSize + 64<<10
	readBufferBytes = 64 << 10
)

// oversizedFrame replaces a frame larger than maxFrameBytes, which would otherwise terminate every connection that resumes
// before it.
var oversizedFrame = fmt.Appendf(nil, "event: oversized\ndata: an event is larger than %d MiB\n\n", event.MaxSize>>20)

// frameReader wraps a response body, and returns only complete SSE frames. Without it, the SSE library would treat a frame
// that a disconnect has truncated as an event, and would rescan a large frame after each read.
type frameReader struct {
	io.Closer
	lines *bufio.Reader
	// onData is called whenever bytes have been received.
	onData func()
	// frame is the buffer of the current frame, and unread the part that Read has not returned yet.
	frame, unread []byte
}

func newFrameReader(body io.ReadCloser, onData func()) *frameReader {
	return &frameReader{Closer: body, lines: bufio.NewReaderSize(body, readBufferBytes), onData: onData}
}

func (f *frameReader) Read(p []byte) (int, error) {
	if len(f.unread) == 0 {
		if err := f.readFrame(); err != nil {
			return 0, err
		}
	}
	n := copy(p, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

// readFrame reads through the next empty line, and stores the frame in f.unread.
func (f *frameReader) readFrame() error {
	f.frame = f.frame[:0]
	size := 0
	atLineStart := true
	for {
		part, err := f.lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		f.onData()
		size += len(part)
		if size <= maxFrameBytes {
			f.frame = append(f.frame, part...)
		}
		if atLineStart && len(bytes.TrimRight(part, "\r\n")) == 0 {
			break
		}
		atLineStart = err == nil // After ErrBufferFull, the next part continues the same line.
	}
	f.unread = f.frame
	if size > maxFrameBytes {
		f.unread = oversizedFrame
	}
	return nil
}
