package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
)

func newStatusCommand(g *globalOptions) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the backlog of each rule, the counters of each event source, and the mirror counts",
		Example: `  wikiflow status --config wikiflow.yaml`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return g.withApp(command.Context(), func(ctx context.Context, c *commandContext) error { return printStatus(ctx, c, asJSON) })
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	return command
}

func printStatus(ctx context.Context, c *commandContext, asJSON bool) error {
	pipeline, err := c.NewCommandPipeline()
	if err != nil {
		return err
	}
	status, err := pipeline.GetStatus(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		c.console.PrintJSON(status)
		return nil
	}
	if _, hasLeader := c.Dir.GetLeader(); !hasLeader {
		c.console.PrintNotice("No service is running on %s.", c.Dir.Path)
	}
	if len(status.Rules) > 0 {
		c.console.PrintTable("RULE\tTASK\tBACKLOG\tOLDEST\tRATE\tDONE\tFAILURES\tPARKED\tSTATE", status.Rules, formatRuleRow)
		c.console.PrintResult("")
	}
	if len(status.Sources) > 0 {
		c.console.PrintTable("SOURCE\tRECEIVED\tDROPPED\tINVALID\tUNMATCHED\tLAST SEEN", status.Sources, formatSourceRow)
		c.console.PrintResult("")
	}
	counts, err := c.Store.Mirrors.CountMirrors(ctx)
	if err != nil {
		return err
	}
	c.console.PrintResult("Mirrors: %d current, %d syncing, %d queued, %d failed, %d withdrawn, %d imported",
		counts[catalog.Current], counts[catalog.Syncing], counts[catalog.Queued],
		counts[catalog.Failed], counts[catalog.Withdrawn], counts[catalog.Imported])
	return nil
}

func formatRuleRow(r app.RuleStatus) []string {
	oldest := "-"
	if r.Backlog > 0 {
		oldest = (time.Duration(r.OldestSeconds) * time.Second).String()
	}
	if r.State == app.RuleRemoved {
		r.State = "not in this configuration"
	}
	var details []string
	if r.Deferred > 0 {
		details = append(details, humanize.Comma(r.Deferred)+" deferred")
	}
	for _, outcome := range slices.Sorted(maps.Keys(r.Outcomes)) {
		details = append(details, humanize.Comma(r.Outcomes[outcome])+" "+formatOutcome(outcome))
	}
	detail := cmp.Or(r.Detail, strings.Join(details, ", "))
	return []string{
		r.Name, cmp.Or(r.Task, "-"), humanize.Comma(r.Backlog), oldest, fmt.Sprintf("%.1f/s", r.Rate),
		humanize.Comma(r.Done), humanize.Comma(r.Failures), humanize.Comma(r.Parked), appendDetail(r.State, detail),
	}
}

func formatSourceRow(s journal.SourceState) []string {
	lastSeen := "never"
	if !s.LastSeenAt.IsZero() {
		lastSeen = humanize.Time(s.LastSeenAt)
	}
	if s.LastError == "" && s.LastInvalid != "" {
		s.LastError = "last invalid: " + s.LastInvalid
	}
	return []string{
		s.Name, humanize.Comma(s.Received), humanize.Comma(s.Dropped), humanize.Comma(s.Invalid), humanize.Comma(s.Unmatched),
		appendDetail(lastSeen, s.LastError),
	}
}
