package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/semaphore"

	"github.com/wikiflow/wikiflow/internal/events/event"
)

const (
	// maxBufferedBytes limits the total size of the bodies that are received into memory, and maxBufferedBodyBytes the
	// size of each.
	maxBufferedBytes     = 16 << 20
	maxBufferedBodyBytes = 4 << 20
	// chunkedBufferBytes is the memory that is reserved for a body of unknown length.
	chunkedBufferBytes = 64 << 10
	// maxLoadedBytes limits the total size of the bodies that have been read back from temporary files.
	maxLoadedBytes = 2 * event.MaxSize
)

// BodyError is a failure to receive a request's body.
type BodyError struct{ error }

func (e BodyError) Unwrap() error { return e.error }

// bodyLoader limits the memory of request bodies without blocking the sender, because MediaWiki's requests time out
// after seconds and are never retried. A body that exceeds the memory limit is written to a temporary file, and waits
// for memory only when it is complete. A slow sender therefore cannot hold memory that other requests wait for.
type bodyLoader struct {
	tempDirectory    string
	buffered, loaded *semaphore.Weighted
}

func newBodyLoader(tempDirectory string) bodyLoader {
	return bodyLoader{tempDirectory, semaphore.NewWeighted(maxBufferedBytes), semaphore.NewWeighted(maxLoadedBytes)}
}

// load reads a body of at most event.MaxSize bytes. length is the Content-Length, or -1 if it is unknown. The memory of
// data stays reserved until release is called.
func (l bodyLoader) load(body io.Reader, length int64) (data []byte, release func(), err error) {
	body = bodyReader{body}
	if length < 0 {
		length = chunkedBufferBytes
	}
	if length > maxBufferedBodyBytes || !l.buffered.TryAcquire(length) {
		return l.loadThroughFile(body)
	}
	release = func() { l.buffered.Release(length) }
	buffer := bytes.NewBuffer(make([]byte, 0, length+bytes.MinRead))
	if _, err = io.CopyN(buffer, body, length+1); errors.Is(err, io.EOF) {
		return buffer.Bytes(), release, nil
	}
	defer release()
	if err != nil {
		return nil, nil, err
	}
	// The body is longer than the reservation.
	return l.loadThroughFile(io.MultiReader(buffer, body))
}

func (l bodyLoader) loadThroughFile(body io.Reader) (data []byte, release func(), err error) {
	file, err := os.CreateTemp(l.tempDirectory, "intake-")
	if err != nil {
		return nil, nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	size, err := io.Copy(file, io.LimitReader(body, event.MaxSize+1))
	if err != nil {
		return nil, nil, err
	}
	if size > event.MaxSize {
		return nil, nil, errBodyTooLarge
	}
	// The events are stored even if the sender has timed out, so this wait cannot be canceled.
	_ = l.loaded.Acquire(context.Background(), size)
	data = make([]byte, size)
	if _, err := file.ReadAt(data, 0); err != nil {
		l.loaded.Release(size)
		return nil, nil, err
	}
	return data, func() { l.loaded.Release(size) }, nil
}

// ErrTooLarge is wrapped by the error for a request that exceeds one of the intake's limits.
var ErrTooLarge = errors.New("the request is too large")

var errBodyTooLarge = fmt.Errorf("%w: its body exceeds %d MiB", ErrTooLarge, event.MaxSize>>20)

// bodyReader wraps read errors in BodyError, which distinguishes them from errors of the temporary file.
type bodyReader struct{ io.Reader }

func (r bodyReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, BodyError{err}
	}
	return n, err
}
