package pack

import (
	"errors"
	"io"
	"math"
	"os"
)

// NewStreamWriter returns a writer that puts all objects into one pack in tempDir, however many there are. Call
// OpenStream to read the pack.
func NewStreamWriter(tempDir string) *Writer {
	w := NewWriter(tempDir)
	w.maxObjects = math.MaxInt
	w.err = w.openPack() // The pack must exist even if it gets no objects.
	return w
}

// OpenStream completes the pack, without an index, and returns its content. Closing the stream deletes the file.
func (w *Writer) OpenStream() (io.ReadCloser, error) {
	if w.err == nil {
		_, w.err = w.writeHeaderAndChecksum(w.file)
	}
	if w.err == nil {
		_, w.err = w.file.Seek(0, io.SeekStart)
	}
	if w.err != nil {
		return nil, w.err
	}
	stream := temporaryFile{w.file}
	w.file = nil
	return stream, nil
}

// temporaryFile is a file that is deleted when it is closed.
type temporaryFile struct{ *os.File }

func (t temporaryFile) Close() error { return errors.Join(t.File.Close(), os.Remove(t.Name())) }
