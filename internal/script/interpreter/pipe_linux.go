package interpreter

import (
	"io"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// maxRawWait is longer than the interval between the runs of a busy endpoint. After it, Read falls back to an
	// ordinary system call, so that the Go runtime can become idle.
	maxRawWait = 50 * time.Millisecond
	// maxAtomicWriteBytes is PIPE_BUF. A write of at most this size is never partial.
	maxAtomicWriteBytes = 4096
	// inputPipeBytes is larger than the default, to reduce the context switches for each batch of messages.
	inputPipeBytes = 512 << 10
)

// pipe reads and writes without notifying the Go scheduler, and falls back to os.File for long waits and for errors. An
// ordinary system call that blocks wakes the scheduler's threads, which adds 50% to the CPU time of a short run.
type pipe struct{ file *os.File }

func openPipes() (io.Reader, io.Writer) {
	_, _ = unix.FcntlInt(os.Stdin.Fd(), unix.F_SETPIPE_SZ, inputPipeBytes) // If this fails, the default size is slower but works.
	return pipe{os.Stdin}, pipe{os.Stdout}
}

func (p pipe) Read(buffer []byte) (int, error) {
	if p.waitUntilReadable() {
		if byteCount, ok := p.transfer(unix.SYS_READ, buffer); ok {
			return byteCount, nil
		}
	}
	return p.file.Read(buffer)
}

func (p pipe) Write(content []byte) (int, error) {
	if len(content) <= maxAtomicWriteBytes {
		if byteCount, ok := p.transfer(unix.SYS_WRITE, content); ok {
			return byteCount, nil
		}
	}
	return p.file.Write(content)
}

func (p pipe) waitUntilReadable() bool {
	request := unix.PollFd{Fd: int32(p.file.Fd()), Events: unix.POLLIN}
	timeout := unix.NsecToTimespec(maxRawWait.Nanoseconds()) // The kernel subtracts the elapsed time from timeout.
	for {
		readyCount, _, errno := unix.RawSyscall6(unix.SYS_PPOLL,
			uintptr(unsafe.Pointer(&request)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
		if errno != unix.EINTR {
			return errno == 0 && readyCount == 1
		}
		runtime.Gosched() // The signal is a preemption request from the scheduler or the garbage collector.
	}
}

// transfer makes a read or write system call, and returns false if that has transferred nothing.
func (p pipe) transfer(systemCall uintptr, data []byte) (int, bool) {
	byteCount, _, errno := unix.RawSyscall(systemCall, p.file.Fd(), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
	return int(byteCount), errno == 0 && byteCount > 0
}
