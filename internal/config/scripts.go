package config

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	defaultScriptTimeLimit   = 5 * time.Second
	defaultScriptMemoryLimit = 256 << 20
	// minScriptMemoryLimit leaves room for the interpreter itself.
	minScriptMemoryLimit = 64 << 20
)

// Scripts configures all Lua scripts.
type Scripts struct {
	// HTTP is the path of the script that handles requests under /scripts/. By default, no script handles them.
	HTTP string `yaml:"http"`
	// TimeLimit limits the duration of one run. The default is 5s.
	TimeLimit Duration `yaml:"timeLimit"`
	// MemoryLimit limits the memory of one interpreter process. The default is 256MiB.
	MemoryLimit ByteSize `yaml:"memoryLimit"`
}

func (s *Scripts) applyDefaultsAndValidate() error {
	s.TimeLimit.setDefault(defaultScriptTimeLimit)
	if s.MemoryLimit.Bytes == 0 {
		s.MemoryLimit.Bytes = defaultScriptMemoryLimit
	}
	if s.MemoryLimit.Bytes < minScriptMemoryLimit {
		return fmt.Errorf("memoryLimit must be at least %dMiB, but is %s",
			minScriptMemoryLimit>>20, humanize.IBytes(uint64(s.MemoryLimit.Bytes)))
	}
	return nil
}

// ByteSize is a size such as 256MiB. A number without a unit means bytes.
type ByteSize struct{ Bytes int64 }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *ByteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size > math.MaxInt64 {
		return errors.New("must be a size such as 256MiB or 2GiB")
	}
	b.Bytes = int64(size)
	return nil
}
