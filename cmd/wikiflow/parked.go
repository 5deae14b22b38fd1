package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

func newParkedCommand(g *globalOptions) *cobra.Command {
	return newCommandGroup("parked", "List, retry and delete parked events (the dead-letter queue)",
		newParkedListCommand(g),
		newParkedShowCommand(g),
		newParkedActionCommand(g, "retry", "Retry parked events, with their attempt counts reset",
			"will be retried", (*journal.Journal).RetryParked),
		newParkedActionCommand(g, "drop", "Delete parked events permanently",
			"dropped", (*journal.Journal).DropParked),
	)
}

func newParkedListCommand(g *globalOptions) *cobra.Command {
	var asJSON bool
	var ruleName string
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the events that a rule has parked after a permanent error or too many attempts",
		Example: `  wikiflow parked list --rule jobs`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return g.withExistingApp(command.Context(), func(ctx context.Context, c *commandContext) error {
				return listParkedEvents(ctx, c, ruleName, asJSON)
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each event")
	command.Flags().StringVar(&ruleName, "rule", "", "list only the events of the rule with this `name`")
	return command
}

func listParkedEvents(ctx context.Context, c *commandContext, ruleName string, asJSON bool) error {
	if err := checkRuleFlag(ctx, c, ruleName); err != nil {
		return err
	}
	events, err := c.Store.Journal.ListParked(ctx, journal.ParkedFilter{Rule: ruleName}, 0, math.MaxInt32)
	if err != nil {
		return err
	}
	switch {
	case asJSON:
		c.console.PrintJSON(events...)
	case len(events) == 0:
		c.console.PrintNotice("No event is parked.")
	default:
		c.console.PrintTable("ID\tRULE\tTOPIC\tPARKED\tATTEMPTS\tERROR", events, formatParkedRow)
	}
	return nil
}

func formatParkedRow(e event.Deferred) []string {
	id := strconv.FormatInt(e.Number, 10)
	return []string{id, e.Rule, e.Topic, formatLocalTime(e.DueAt), strconv.Itoa(e.Attempts), fmt.Sprintf("%.200s", e.Error)}
}

func newParkedShowCommand(g *globalOptions) *cobra.Command {
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Print a parked event's data on standard output, and its error on standard error",
		Example: `  wikiflow parked show 7 | jq .`,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ids, err := parseEventIDs(args)
			if err != nil {
				return err
			}
			return g.withExistingApp(command.Context(), func(ctx context.Context, c *commandContext) error {
				return showParkedEvent(ctx, c, ids[0])
			})
		},
	}
}

func showParkedEvent(ctx context.Context, c *commandContext, id int64) error {
	e, err := c.Store.Journal.GetDeferredEvent(ctx, id)
	if errors.Is(err, db.ErrNotFound) || err == nil && !e.Parked {
		return fmt.Errorf("no parked event has the ID %d", id)
	}
	if err != nil {
		return err
	}
	c.console.PrintNotice("The event %s of the topic %s was received at %s. The rule %s parked it at %s, after %s: %s",
		e.ID, e.Topic, formatLocalTime(e.ReceivedAt), e.Rule, formatLocalTime(e.DueAt), console.FormatCount(e.Attempts, "attempt"), e.Error)
	return c.console.PrintBytes(e.Data)
}

// newParkedActionCommand returns a command that applies action to the selected events, and prints their count followed by resultText.
func newParkedActionCommand(g *globalOptions, verb, summary, resultText string, action journal.ParkedAction) *cobra.Command {
	var ruleName string
	var selectAll bool
	command := &cobra.Command{
		Use:     verb + " [ID...]",
		Short:   summary,
		Example: "  wikiflow parked " + verb + " 7 8\n  wikiflow parked " + verb + " --rule jobs",
		RunE: func(command *cobra.Command, args []string) error {
			ids, err := parseEventIDs(args)
			if err != nil {
				return err
			}
			if len(ids) == 0 && ruleName == "" && !selectAll {
				return newUsageError("give IDs, --rule or --all")
			}
			return g.withExistingApp(command.Context(), func(ctx context.Context, c *commandContext) error {
				return applyParkedAction(ctx, c, action, journal.ParkedFilter{Rule: ruleName, Numbers: ids}, resultText)
			})
		},
	}
	command.Flags().StringVar(&ruleName, "rule", "", verb+" the parked events of the rule with this `name`")
	command.Flags().BoolVar(&selectAll, "all", false, verb+" the parked events of every rule")
	return command
}

func applyParkedAction(
	ctx context.Context, c *commandContext, action journal.ParkedAction, filter journal.ParkedFilter, resultText string,
) error {
	if err := checkRuleFlag(ctx, c, filter.Rule); err != nil {
		return err
	}
	count, err := action(c.Store.Journal, ctx, filter)
	if err != nil {
		return err
	}
	c.console.PrintResult("%s %s", console.FormatCount(int(count), "event"), resultText)
	if missingCount := len(filter.Numbers) - int(count); missingCount > 0 {
		return fmt.Errorf("%d of the IDs matched no parked event", missingCount)
	}
	return nil
}

func parseEventIDs(args []string) ([]int64, error) {
	ids := make([]int64, len(args))
	for i, arg := range args {
		id, err := strconv.ParseInt(arg, 10, 64)
		if err != nil {
			return nil, newUsageError("%q is not an ID from wikiflow parked list", arg)
		}
		ids[i] = id
	}
	return ids, nil
}

// checkRuleFlag returns an error if --rule was given and names no rule.
func checkRuleFlag(ctx context.Context, c *commandContext, ruleName string) error {
	if ruleName == "" {
		return nil
	}
	return c.CheckRuleExists(ctx, ruleName)
}
