package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/relay"
)

type relayOptions struct {
	settings config.Relay
	offset   string
	follow   bool
}

// environmentFlag is a string flag that falls back to an environment variable.
type environmentFlag struct {
	value      *string
	name       string
	variable   string
	usage      string
	isRequired bool
}

func newRelayCommand(g *globalOptions) *cobra.Command {
	opts := &relayOptions{}
	command := &cobra.Command{
		Use:   "relay",
		Short: "Send the rows of a PostgreSQL log table to an AMQP queue",
		Long: `Relay sends each row as a persistent message, in the order of the row IDs. It stores
a cursor in the data directory, from which a later run continues. A row is not
skipped if its transaction commits after that of a row with a higher ID.`,
		Example: `  wikiflow relay --database-url postgres://localhost/app --table log --amqp-url amqp://localhost --queue search --follow`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := opts.applyEnvironmentAndValidate(); err != nil {
				return err
			}
			return g.withApp(command.Context(), func(ctx context.Context, c *commandContext) error { return runRelay(ctx, c, opts) })
		},
	}
	flags := command.Flags()
	for _, flag := range opts.listEnvironmentFlags() {
		// The variable is not the flag's default, because --help would then print its value, which may contain a password.
		flags.StringVar(flag.value, flag.name, "", flag.usage+" ($"+flag.variable+")")
	}
	flags.BoolVar(&opts.follow, "follow", false, "keep running, and send new rows as they are added")
	flags.IntVar(&opts.settings.MaxLength, "max-length", 0,
		"the `number` of messages that the queue is guaranteed to accept, such as a policy's max-length")
	columns := &opts.settings.Columns
	flags.StringVar(&columns.ID, "id-column", config.DefaultColumns.ID, "the `name` of the ID column")
	flags.StringVar(&columns.Data, "data-column", config.DefaultColumns.Data, "the `name` of the payload column")
	flags.StringVar(&columns.CreatedAt, "created-at-column", config.DefaultColumns.CreatedAt, "the `name` of the timestamp column")
	return command
}

// listEnvironmentFlags returns the flags that pg-log2amqp-cli reads from the environment, with the same variable names.
func (o *relayOptions) listEnvironmentFlags() []environmentFlag {
	settings := &o.settings
	return []environmentFlag{
		{(*string)(&settings.DatabaseURL), "database-url", "DATABASE_URL", "the `URL` of the PostgreSQL database", true},
		{&settings.Table, "table", "DATABASE_TABLE_NAME", "the `name` of the log table", true},
		{(*string)(&settings.AMQPURL), "amqp-url", "AMQP_URL", "the `URL` of the AMQP broker", true},
		{&settings.Queue, "queue", "AMQP_SEARCH_QUEUE", "the `name` of an existing queue", true},
		{&o.offset, "offset", "LOG_OFFSET", "the first row `ID` to send; each value moves the cursor only once", false},
		{&settings.RequiredKey, "required-key", "REQUIRED_LOG_KEY", "send only rows with this `key` in an item of their payload", false},
	}
}

func (o *relayOptions) applyEnvironmentAndValidate() error {
	for _, flag := range o.listEnvironmentFlags() {
		if *flag.value == "" {
			*flag.value = strings.TrimSpace(os.Getenv(flag.variable))
		}
		if *flag.value == "" && flag.isRequired {
			return newUsageError("give --%s, or set %s", flag.name, flag.variable)
		}
	}
	if o.offset != "" {
		id, err := strconv.ParseInt(o.offset, 10, 64)
		if err != nil {
			return newUsageError("the offset %q is not a row ID", o.offset)
		}
		o.settings.Offset = &id
	}
	if o.settings.MaxLength < 0 {
		return newUsageError("--max-length must be at least 1")
	}
	return nil
}

func runRelay(ctx context.Context, c *commandContext, opts *relayOptions) error {
	r, err := relay.New(opts.settings, c.Store.Journal, c.Store.Coordinator)
	if err != nil {
		return err
	}
	go c.runtime.connect() //nolint:errcheck // Temporal starts during the check, and the next call returns the same error.
	rowCount, checkErr := r.CountRemainingRows(ctx)
	runtime, connectErr := c.runtime.connect()
	if checkErr != nil {
		return checkErr
	}
	if connectErr != nil {
		return connectErr
	}

	stopProgress := c.console.ShowProgress(ctx, opts.settings.Table, console.Rows, func(context.Context) (console.Progress, error) {
		doneCount := r.SentCount.Load() + r.SkippedCount.Load()
		progress := console.Progress{Done: doneCount, Total: max(rowCount, doneCount)}
		if waitReason := r.WaitReason.Load(); waitReason != nil {
			progress.Detail = *waitReason
		}
		return progress, nil
	})
	err = runtime.Relay(ctx, r, opts.follow)
	stopProgress()
	// The summary is printed after an interrupt too.
	c.console.PrintResult("%s: %s", opts.settings.Table, formatRelaySummary(context.WithoutCancel(ctx), r))
	return err
}

func formatRelaySummary(ctx context.Context, r *relay.Relay) string {
	summary := console.FormatCount(int(r.SentCount.Load()), "row") + " sent"
	if skippedCount := r.SkippedCount.Load(); skippedCount > 0 {
		summary += fmt.Sprintf(", %d without the key", skippedCount)
	}
	if nextID, ok := r.GetNextID(ctx); ok {
		summary += fmt.Sprint("; the next id is ", nextID)
	}
	return summary
}
