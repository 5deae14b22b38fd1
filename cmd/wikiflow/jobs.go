package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/jobs"
)

func newJobsCommand(g *globalOptions) *cobra.Command {
	return newCommandGroup("jobs", "List recent and waiting MediaWiki jobs", newJobsListCommand(g))
}

type jobsListOptions struct {
	filter jobs.Filter
	maxAge time.Duration
	limit  int
	asJSON bool
}

func newJobsListCommand(g *globalOptions) *cobra.Command {
	var o jobsListOptions
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the jobs that are delayed or between attempts, and then the latest attempts",
		Example: "  wikiflow jobs list --since 1h\n  wikiflow jobs list --type refreshLinks --outcome failed",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if o.filter.Outcome != "" && !slices.Contains(jobs.Outcomes, o.filter.Outcome) {
				return newUsageError("--outcome must be one of %s", strings.Join(jobs.Outcomes, ", "))
			}
			if o.maxAge < 0 || o.limit < 0 {
				return newUsageError("--since and --limit must not be negative")
			}
			if o.maxAge > 0 {
				o.filter.Since = time.Now().Add(-o.maxAge)
			}
			return g.withExistingApp(command.Context(), o.listJobs)
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.filter.Type, "type", "", "list only the jobs of this `type`")
	flags.StringVar(&o.filter.Title, "title", "", "list only the jobs of the page with this `title`, without its namespace")
	flags.StringVar(&o.filter.Outcome, "outcome", "", "list only this `outcome`: "+strings.Join(jobs.Outcomes, ", "))
	flags.DurationVar(&o.maxAge, "since", 0, "list only the attempts of this last `duration`, such as 1h")
	flags.IntVar(&o.limit, "limit", 100, "the maximum `number` of lines, or 0 for all")
	flags.BoolVar(&o.asJSON, "json", false, "print one line of JSON for each entry")
	return command
}

func (o *jobsListOptions) listJobs(ctx context.Context, c *commandContext) error {
	var entries []jobs.Entry
	isTruncated := false
	for entry, err := range jobs.List(ctx, c.Store.Journal, o.filter) {
		if err != nil {
			return err
		}
		if isTruncated = o.limit > 0 && len(entries) == o.limit; isTruncated {
			break
		}
		entries = append(entries, entry)
	}
	switch {
	case o.asJSON:
		c.console.PrintJSON(entries...)
	case len(entries) == 0:
		c.console.PrintNotice("No recent or waiting job matches.")
	default:
		c.console.PrintTable("TIME\tWIKI\tTYPE\tTITLE\tOUTCOME\tATTEMPT\tDURATION\tERROR", entries, formatJobRow)
	}
	if isTruncated {
		c.console.PrintNotice("Only the first %d entries are listed; --limit 0 lists all.", o.limit)
	}
	return nil
}

func formatJobRow(entry jobs.Entry) []string {
	outcome := entry.Outcome
	duration := fmt.Sprintf("%d ms", entry.DurationMillis)
	if entry.ID != 0 {
		duration = "-"
	}
	if entry.WorkflowID != "" {
		outcome += " in " + entry.WorkflowID
	}
	if !entry.DueAt.IsZero() {
		outcome += " until " + formatLocalTime(entry.DueAt)
	}
	timestamp := entry.Time.In(time.Local).Format(time.DateTime)
	return []string{timestamp, entry.Wiki, entry.Type, entry.Title, outcome, strconv.Itoa(entry.Attempt), duration, entry.Error}
}
