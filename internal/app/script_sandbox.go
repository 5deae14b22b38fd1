package app

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/script"
)

// ScriptSandbox runs Lua scripts on an empty, temporary data directory, for wikiflow script test.
type ScriptSandbox struct {
	Host script.Host
	// SavedValues has the last value that the scripts have saved under each key.
	SavedValues map[string]script.Value

	dir           *datadir.Dir
	tempDirectory string
}

// OpenScriptSandbox creates a sandbox with the script limits of settings.
func OpenScriptSandbox(ctx context.Context, settings config.Config) (*ScriptSandbox, error) {
	tempDirectory, err := os.MkdirTemp("", "wikiflow-script")
	if err != nil {
		return nil, err
	}
	dir, err := datadir.Open(ctx, tempDirectory, datadir.Options{})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(tempDirectory))
	}
	s := &ScriptSandbox{
		Host:          newScriptHost(settings, NewStore(dir.DB, dir.Coordinator), filepath.Join(tempDirectory, "scripts")),
		SavedValues:   map[string]script.Value{},
		dir:           dir,
		tempDirectory: tempDirectory,
	}
	s.Host.OnSave = func(saved map[string]script.Value) { maps.Copy(s.SavedValues, saved) }
	return s, nil
}

// Close stops the interpreters and deletes the temporary data directory.
func (s *ScriptSandbox) Close() error {
	s.Host.Close()
	return errors.Join(s.dir.Close(), os.RemoveAll(s.tempDirectory))
}
