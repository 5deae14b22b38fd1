package app

import (
	"errors"
	"fmt"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/script"
)

func newScriptHost(settings config.Config, store *Store, directory string) script.Host {
	return script.Host{
		Values:      store.ScriptValues,
		Coordinator: store.Coordinator,
		Journal:     store.Journal,
		Directory:   directory,
		TimeLimit:   settings.Scripts.TimeLimit.Duration,
		MemoryLimit: settings.Scripts.MemoryLimit.Bytes,
	}
}

func (p *Pipeline) addScripts() {
	p.Scripts = newScriptHost(p.opts.Config, p.opts.Store, p.opts.ScriptDirectory)
	if path := p.opts.Config.Scripts.HTTP; path != "" {
		p.ScriptEndpoint = p.loadScript("scripts.http", path).NewEndpoint()
	}
}

// loadScript loads the script at path. An error is added to p.ScriptError, with description as its prefix.
func (p *Pipeline) loadScript(description, path string) *script.Script {
	s, err := p.Scripts.Load(p.opts.Config.ResolvePath(path))
	if err != nil {
		p.ScriptError = errors.Join(p.ScriptError, fmt.Errorf("%s: %w", description, err))
	}
	return s
}
