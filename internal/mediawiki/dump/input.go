package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	initialBufferBytes = 512 << 10
	minReadBytes       = 64 << 10
	maxReadBytes       = 256 << 10
)

var (
	// errTooLong is replaced with a limitError by the caller that knows the name of the field.
	errTooLong       = errors.New("input exceeds the size limit")
	errMarkupTooLong = newSizeError("a tag or an XML comment", maxMarkupBytes)
)

// readError is an error of the underlying reader, including io.EOF, as opposed to an error in the XML.
type readError struct{ error }

func (e readError) Unwrap() error { return e.error }

// Position is a location in the decompressed XML, encoded as UTF-8.
type Position struct {
	// Line counts from 1, and Offset from 0.
	Line, Offset int64
}

func (p Position) String() string { return fmt.Sprintf("line %d, byte %d", p.Line, p.Offset) }

// inputBuffer is a read buffer with two consumers. encoding/xml reads markup from it byte by byte, and never reads past
// a tag. readUntil reads the texts, which are nearly all of a history, many times faster than encoding/xml would.
type inputBuffer struct {
	reader io.Reader
	err    error

	buffer []byte
	// next is the index of the first unread byte.
	next int
	// tokenStart is the index of the current tag or text. The buffer keeps all bytes from there on.
	tokenStart int
	// bufferOffset is the offset of buffer[0] in the input.
	bufferOffset int64

	// newlineCount is the number of line feeds in the input before buffer[countedEnd].
	newlineCount int64
	countedEnd   int
}

func (in *inputBuffer) getOffset() int64 { return in.bufferOffset + int64(in.next) }

// countBytesRead returns the number of bytes that have been read from reader.
func (in *inputBuffer) countBytesRead() int64 { return in.bufferOffset + int64(len(in.buffer)) }

// getTokenPosition returns the start of the current token.
func (in *inputBuffer) getTokenPosition() Position {
	in.countNewlines()
	return Position{Line: in.newlineCount + 1, Offset: in.bufferOffset + int64(in.tokenStart)}
}

func (in *inputBuffer) countNewlines() {
	in.newlineCount += int64(bytes.Count(in.buffer[in.countedEnd:in.tokenStart], []byte{'\n'}))
	in.countedEnd = in.tokenStart
}

// isExhausted reports whether reader has ended and the whole buffer has been consumed.
func (in *inputBuffer) isExhausted() bool { return in.err != nil && in.next == len(in.buffer) }

// fill appends at least one byte to the buffer, or returns a readError.
func (in *inputBuffer) fill() error {
	if cap(in.buffer)-len(in.buffer) < minReadBytes {
		in.compact()
	}
	for in.err == nil {
		free := in.buffer[len(in.buffer):cap(in.buffer)]
		var n int
		n, in.err = in.reader.Read(free[:min(len(free), maxReadBytes)])
		in.buffer = in.buffer[:len(in.buffer)+n]
		if n > 0 {
			return nil
		}
	}
	return readError{in.err}
}

// compact discards the bytes before the current token, and grows the buffer if the token fills half of it.
func (in *inputBuffer) compact() {
	in.countNewlines()
	retained := in.buffer[in.tokenStart:]
	if 2*len(retained) >= cap(in.buffer) {
		in.buffer = make([]byte, 0, max(2*cap(in.buffer), initialBufferBytes))
	}
	in.buffer = append(in.buffer[:0], retained...)
	in.bufferOffset += int64(in.tokenStart)
	in.next -= in.tokenStart
	in.tokenStart, in.countedEnd = 0, 0
}

// ReadByte implements io.ByteReader, which prevents encoding/xml from adding a buffer of its own.
func (in *inputBuffer) ReadByte() (byte, error) {
	if in.next-in.tokenStart >= maxMarkupBytes {
		return 0, errMarkupTooLong
	}
	if in.next == len(in.buffer) {
		if err := in.fill(); err != nil {
			return 0, err
		}
	}
	in.next++
	return in.buffer[in.next-1], nil
}

// Read exists because xml.NewDecoder takes an io.Reader. The decoder calls only ReadByte.
func (*inputBuffer) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// peek returns the next size bytes without consuming them, or fewer at the end of the input.
func (in *inputBuffer) peek(size int) []byte {
	for len(in.buffer)-in.next < size {
		if in.fill() != nil { // The next read returns the error again.
			return in.buffer[in.next:]
		}
	}
	return in.buffer[in.next : in.next+size]
}

// readUntil consumes and returns the bytes before delimiter, which are valid until
// the next read. If there are more than limit, it consumes nothing and returns errTooLong.
func (in *inputBuffer) readUntil(delimiter string, limit int) ([]byte, error) {
	in.tokenStart = in.next
	for searched := 0; searched <= limit; {
		unread := in.buffer[in.next:]
		if i := bytes.Index(unread[searched:], []byte(delimiter)); i >= 0 {
			size := searched + i
			if size > limit {
				break
			}
			in.next += size
			return unread[:size], nil
		}
		searched = max(0, len(unread)-len(delimiter)+1)
		if searched <= limit {
			if err := in.fill(); err != nil {
				return nil, err
			}
		}
	}
	return nil, errTooLong
}

// skipUntil discards the bytes before delimiter. It returns errTooLong when it has passed maxOffset.
func (in *inputBuffer) skipUntil(delimiter string, maxOffset int64) error {
	for in.getOffset() <= maxOffset {
		if i := bytes.Index(in.buffer[in.next:], []byte(delimiter)); i >= 0 {
			in.next += i
			in.tokenStart = in.next
			return nil
		}
		in.next = max(in.next, len(in.buffer)-len(delimiter)+1)
		in.tokenStart = in.next
		if err := in.fill(); err != nil {
			return err
		}
	}
	return errTooLong
}
