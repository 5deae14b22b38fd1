package main

import (
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"

	"github.com/adrg/xdg"
	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/console"
)

var (
	defaultConfigFile    = filepath.Join(xdg.ConfigHome, "wikiflow", "config.yaml")
	defaultDataDirectory = filepath.Join(xdg.DataHome, "wikiflow")
)

// globalOptions has the flags that all commands accept, and the console that they print to.
type globalOptions struct {
	dataDirectory   string
	configFile      string
	temporalAddress string
	verbose         bool

	console *console.Console
	// isCommandStarted is set after cobra has accepted the command line. Any earlier error is a usage error.
	isCommandStarted bool
}

func (g *globalOptions) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&g.dataDirectory, "data", defaultDataDirectory, "the data `directory`, which contains the mirrors and the store")
	flags.StringVar(&g.configFile, "config", defaultConfigFile, "the configuration `file`")
	flags.StringVar(&g.temporalAddress, "temporal", "", "use the Temporal server at `host:port` instead of the embedded one")
	flags.BoolVarP(&g.verbose, "verbose", "v", false, "also log each request to a wiki, and Temporal's messages")
}

func (g *globalOptions) getLogLevel() slog.Level {
	if g.verbose {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// loadConfig loads the configuration file. Only the default file may be absent.
func (g *globalOptions) loadConfig() (config.Config, error) {
	settings, err := config.Load(g.configFile)
	if g.configFile == defaultConfigFile && errors.Is(err, fs.ErrNotExist) {
		return config.Load("")
	}
	return settings, err
}
