//go:build !race

package interpreter

import (
	"os"

	psutil "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// addressSpaceFactor allows for fragmentation: the Go runtime returns free memory to the kernel, but keeps its addresses.
const addressSpaceFactor = 2

// limitAddressSpace makes the kernel reject an allocation far above memoryLimit, even before the parent has measured
// the resident size. The runtime then exits with "out of memory".
//
// RLIMIT_DATA is not sufficient: it allows a mapping of any size that replaces a reservation, which is how the Go heap
// grows.
func limitAddressSpace(memoryLimit int64) error {
	memory, err := (&psutil.Process{Pid: int32(os.Getpid())}).MemoryInfo()
	if err != nil {
		return err
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_AS, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, memory.VMS+addressSpaceFactor*uint64(memoryLimit))
	return unix.Setrlimit(unix.RLIMIT_AS, &limit)
}
