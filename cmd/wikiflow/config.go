package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/console"
)

func newConfigCommand(g *globalOptions) *cobra.Command {
	return newCommandGroup("config", "Check the configuration file", &cobra.Command{
		Use:     "check",
		Short:   "Validate the configuration as serve does, without starting or contacting anything",
		Example: `  wikiflow config check --config wikiflow.yaml`,
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return runConfigCheck(g.console, g.configFile) },
	})
}

func runConfigCheck(out *console.Console, configFile string) error {
	settings, err := config.Load(configFile)
	if err != nil {
		return err
	}
	if err := app.CheckConfig(settings); err != nil {
		return fmt.Errorf("%s: %w", configFile, err)
	}
	printConfigWarnings(out, settings)
	out.PrintResult("%s is valid, with %s", configFile, console.FormatCount(len(settings.Rules), "rule"))
	return nil
}

func printConfigWarnings(out *console.Console, settings config.Config) {
	for _, warning := range settings.Warnings {
		out.PrintNotice("warning: %s", warning)
	}
}
