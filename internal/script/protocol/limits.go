package protocol

import (
	"fmt"

	"github.com/dustin/go-humanize"
)

// Either process can detect that a limit is exceeded, and both report it with these errors.

// NewTimeLimitError returns the error of a run that has exceeded TimeLimit.
func (s Settings) NewTimeLimitError() error {
	return fmt.Errorf("the script has exceeded its time limit of %s (scripts.timeLimit)", s.TimeLimit)
}

// NewMemoryLimitError returns the error of a run that has exceeded MemoryLimit.
func (s Settings) NewMemoryLimitError() error {
	return fmt.Errorf("the script has exceeded its memory limit of %s (scripts.memoryLimit)", humanize.IBytes(uint64(s.MemoryLimit)))
}
