// Package script runs Lua scripts on batches of events and on HTTP requests, with an API that is compatible with AIDP.
// Start with [Host.Load], and then see [Script.NewTask] and [Script.NewEndpoint].
//
// Scripts are trusted code from the operator. The limits protect against mistakes, not against a malicious script. Lua
// executes in child processes (see package interpreter), and this package owns all state that must outlive them.
package script

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/script/interpreter"
)

const (
	// reloadInterval is the minimum interval between checks for a modified script file.
	reloadInterval = 100 * time.Millisecond
	// minFileAge prevents a partially written file from being loaded.
	minFileAge = 200 * time.Millisecond
)

// Script is a Lua file. It is safe for concurrent use.
type Script struct {
	host       *Host
	path, name string

	mu        sync.Mutex
	source    string
	fileInfo  os.FileInfo
	checkedAt time.Time
}

// Load reads the script at path and checks its syntax. It returns a non-nil script even with an error, but that script
// must not be run.
func (h *Host) Load(path string) (s *Script, err error) {
	s = &Script{host: h, path: path, name: filepath.Base(path)}
	if s.fileInfo, err = os.Stat(path); err == nil {
		s.source, err = s.readSource()
	}
	return s, err
}

// FileDirectory returns the directory that holds the script's files.
func (s *Script) FileDirectory() string {
	return filepath.Join(s.host.Directory, cmp.Or(strings.Trim(strings.TrimSuffix(s.name, ".lua"), "."), "script"))
}

func (s *Script) readSource() (string, error) {
	source, err := interpreter.ReadSource(s.path)
	if err != nil {
		return "", err
	}
	if strings.TrimSpace(source) == "" {
		return "", fmt.Errorf("%s is empty", s.path) // An empty script would consume events without processing them.
	}
	_, err = interpreter.Compile(s.name, source)
	return source, err
}

// getSource returns the latest version of the script that compiles. It reloads the file if it has been modified.
func (s *Script) getSource() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.checkedAt) < reloadInterval {
		return s.source
	}
	s.checkedAt = time.Now()
	info, err := os.Stat(s.path)
	if err != nil || isSameVersion(info, s.fileInfo) || time.Since(info.ModTime()).Abs() < minFileAge {
		return s.source
	}
	s.fileInfo = info
	if source, err := s.readSource(); err != nil {
		slog.Error("failed to reload the modified script; keeping the previous version", "script", s.name, "error", err)
	} else {
		slog.Info("reloaded the modified script", "script", s.name)
		s.source = source
	}
	return s.source
}

func isSameVersion(a, b os.FileInfo) bool {
	return a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && os.SameFile(a, b)
}
