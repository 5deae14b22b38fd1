package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/cosnicolaou/pbzip2"
	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/ulikunitz/xz/lzma"
)

// For a truncated file, the readers in this file return all data that can be decoded, and then io.ErrUnexpectedEOF. By
// default, the libraries discard up to several megabytes before the point of truncation.

var errWindowTooLarge = fmt.Errorf("%w; decompress the file with its own program, and pipe the XML to: wikiflow import -",
	newSizeError("the decompression window", maxWindowBytes))

// errorMapper passes each error of Reader through mapError.
type errorMapper struct {
	io.Reader
	mapError func(error) error
}

func (m errorMapper) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if err != nil {
		err = m.mapError(err)
	}
	return n, err
}

// newBzip2Reader decompresses blocks in parallel. Its goroutines end when ctx is cancelled.
func newBzip2Reader(ctx context.Context, in io.Reader) io.Reader {
	scanner := pbzip2.NewScanner(in)
	decompressor := pbzip2.NewDecompressor(ctx)
	context.AfterFunc(ctx, func() { decompressor.Cancel(context.Cause(ctx)) })
	go func() {
		for scanner.Scan(ctx) {
			if decompressor.Append(scanner.Block()) != nil {
				break
			}
		}
		_ = decompressor.Finish() // It returns only the context's error.
	}()
	return errorMapper{decompressor, func(err error) error {
		if !errors.Is(err, io.EOF) || scanner.Err() == nil {
			return err
		}
		// The library exports no error values, so a missing trailer is recognized by its message.
		if strings.Contains(scanner.Err().Error(), "trailer") {
			return io.ErrUnexpectedEOF
		}
		return scanner.Err()
	}}
}

// newXZReader uses mikelolasagasti/xz, although newLZMAReader's library also reads xz. That library discards the last LZMA2 chunk
// of a truncated file: 2.1 MB of a page history in a test, and with it complete pages. Neither is faster on all input:
// mikelolasagasti/xz takes 1.75 times the CPU time on a page history, and 0.78 times on a dump of current pages.
func newXZReader(in io.Reader) (io.Reader, error) {
	mapError := func(err error) error {
		switch {
		case errors.Is(err, xz.ErrBuf):
			return io.ErrUnexpectedEOF
		case errors.Is(err, xz.ErrMemlimit):
			return errWindowTooLarge
		}
		return err
	}
	decoder, err := xz.NewReader(in, maxWindowBytes)
	return errorMapper{decoder, mapError}, mapError(err)
}

func newZstdReader(in io.Reader) (io.Reader, error) {
	// A decoder without concurrency starts no goroutines, so it need not be closed.
	decoder, err := zstd.NewReader(in, zstd.WithDecoderMaxWindow(maxWindowBytes), zstd.WithDecoderConcurrency(1))
	return errorMapper{decoder, func(err error) error {
		if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			return errWindowTooLarge
		}
		return err
	}}, err
}

func newLZMAReader(in io.Reader) (io.Reader, error) {
	decoder, err := lzma.NewReader(in) // The default window limit is maxWindowBytes-1.
	if _, isTooLarge := errors.AsType[*lzma.ErrDictSize](err); isTooLarge {
		return nil, errWindowTooLarge
	}
	isTruncated := false
	return errorMapper{decoder, func(err error) error {
		// The decoder reports a truncation immediately, and returns the data that precedes it on later reads.
		if isTruncated {
			return io.ErrUnexpectedEOF
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			isTruncated = true
			return nil
		}
		return err
	}}, err
}
