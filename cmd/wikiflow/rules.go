package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newRulesCommand(g *globalOptions) *cobra.Command {
	return newCommandGroup("rules", "Pause and resume rules",
		newSetPausedCommand(g, "pause", "Stop processing a rule's events; new events are still stored", true),
		newSetPausedCommand(g, "resume", "Resume a rule that is paused, or that waits for an unavailable endpoint", false))
}

func newSetPausedCommand(g *globalOptions, verb, summary string, paused bool) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " RULE...",
		Short:   summary,
		Example: "  wikiflow rules " + verb + " jobs purges --config wikiflow.yaml",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, ruleNames []string) error {
			return g.withExistingApp(command.Context(), func(ctx context.Context, c *commandContext) error {
				return setRulesPaused(ctx, c, ruleNames, paused)
			})
		},
	}
}

func setRulesPaused(ctx context.Context, c *commandContext, ruleNames []string, paused bool) error {
	pipeline, err := c.NewCommandPipeline()
	if err != nil {
		return err
	}
	resultText := "resumed"
	if paused {
		resultText = "paused"
	}
	printer := errorPrinter{console: c.console}
	for _, name := range ruleNames {
		if err := pipeline.SetPaused(ctx, name, paused); err != nil {
			printer.printError(name, err)
			continue
		}
		c.console.PrintResult("%s: %s", name, resultText)
	}
	return printer.getCommandError(ctx)
}
