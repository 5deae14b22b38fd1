// Command wikiflow turns the histories of MediaWiki pages into git repositories, and processes a wiki's events.
//
// This package parses flags, prints results, and connects internal/app to Temporal and to the HTTP API.
// Each command has its own file. Start with newRootCommand, which lists them, and with [commandContext].
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/platform/console"
)

// version is set by the Makefile.
var version = "dev"

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// errReported is returned by a command that has already printed its errors.
var errReported = errors.New("failed")

func main() { os.Exit(runCommandLine()) }

// runCommandLine runs the command that os.Args selects, and returns the exit code.
func runCommandLine() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// After the first signal the default handler is restored, so that a second one terminates the process immediately.
	context.AfterFunc(ctx, stop)
	g := &globalOptions{console: console.New(os.Stdout, os.Stderr)}
	command, err := newRootCommand(g).ExecuteContextC(ctx)
	if writeErr := g.console.Close(); err == nil {
		err = writeErr
	}

	_, isUsageError := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		g.console.PrintNotice("wikiflow: interrupted; the stored progress is kept, and the same command resumes from it")
		return exitInterrupted
	case isUsageError || !g.isCommandStarted:
		g.console.PrintNotice("wikiflow: %s; see %s --help", formatUsageError(err), command.CommandPath())
		return exitUsage
	case !errors.Is(err, errReported):
		g.console.PrintNotice("wikiflow: %v", err)
	}
	return exitFailed
}

func newRootCommand(g *globalOptions) *cobra.Command {
	root := &cobra.Command{
		Use:   "wikiflow",
		Short: "Turn the histories of MediaWiki pages into git repositories",
		Long: fmt.Sprintf(`wikiflow turns the history of a MediaWiki page into a git repository (a mirror)
with one commit for each revision, and keeps it up to date. As a service, it also
processes a wiki's events: it runs jobs, purges caches and tracks citations.

The exit code is 0 on success, %d if anything failed, %d for an invalid command
line, and %d after an interrupt.`, exitFailed, exitUsage, exitInterrupted),
		Example: `  wikiflow mirror https://en.wikipedia.org/wiki/Finch --contact me@example.org -o finch
  wikiflow blame Finch --authors
  wikiflow serve`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(*cobra.Command, []string) {
			g.isCommandStarted = true
			slog.SetDefault(g.console.NewLogger(g.getLogLevel()))
		},
	}
	g.addFlags(root)
	// cobra adds these flags only after it has searched for the subcommand. Until then
	// it assumes that they take a value, and would skip the argument after them.
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	root.AddCommand(
		// Mirrors and their histories.
		newMirrorCommand(g), newImportCommand(g), newMirrorsCommand(g), newBlameCommand(g), newSearchCommand(g), newCitationsCommand(g),
		// Daemons.
		newServeCommand(g), newWorkerCommand(g), newIntakeCommand(g),
		// Events.
		newStatusCommand(g), newRulesCommand(g), newParkedCommand(g), newJobsCommand(g),
		newPurgeCommand(g), newScriptCommand(g), newRelayCommand(g),
		// Administration.
		newConfigCommand(g), newDoctorCommand(g), newBackupCommand(g), newMoveStoreCommand(g),
	)
	return root
}

// newCommandGroup returns a command that has subcommands, and prints its help if none is given.
func newCommandGroup(name, summary string, subcommands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:                        name,
		Short:                      summary,
		Args:                       rejectUnknownSubcommand,
		SuggestionsMinimumDistance: maxSuggestionEditDistance,
		RunE:                       func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(subcommands...)
	return command
}
