package relay

import (
	"bufio"
	"net"
	"sync"
	"time"
)

const (
	// flushDelay is the maximum time that written data stays in the buffer.
	flushDelay       = time.Millisecond
	writeBufferBytes = 128 << 10
)

// bufferedConn coalesces writes. The AMQP client writes once per message, and those system calls cost the client and the
// broker more than the messages themselves.
type bufferedConn struct {
	net.Conn

	mu               sync.Mutex
	buffer           *bufio.Writer
	isFlushScheduled bool
}

func newBufferedConn(conn net.Conn) *bufferedConn {
	return &bufferedConn{Conn: conn, buffer: bufio.NewWriterSize(conn, writeBufferBytes)}
}

func (c *bufferedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.isFlushScheduled {
		c.isFlushScheduled = true
		time.AfterFunc(flushDelay, c.flush)
	}
	return c.buffer.Write(p)
}

func (c *bufferedConn) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isFlushScheduled = false
	if c.buffer.Flush() != nil {
		_ = c.Close() // The client's next read then fails, which ends the wait for confirmations.
	}
}
