package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

type searchOptions struct {
	historySourceOptions
	query  history.Query
	asJSON bool
}

func newSearchCommand(g *globalOptions) *cobra.Command {
	var opts searchOptions
	command := &cobra.Command{
		Use:   "search URL|TITLE|PATH WORDS...",
		Short: "List the revisions that added or removed a phrase",
		Long: `Search finds a sequence of whole words. It ignores their case, and the spaces,
punctuation and brackets between them, so "a small bird" matches "a [[small]] bird".` + "\n\n" + historySourceHelp,
		Example: `  wikiflow search https://en.wikipedia.org/wiki/Finch "true finches" --contact me@example.org
  wikiflow search ./finch --exact "{{Featured article}}" --json`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			opts.query.Text = strings.Join(args[1:], " ")
			if strings.TrimSpace(opts.query.Text) == "" {
				return newUsageError("the search text is empty")
			}
			return runSearch(command.Context(), g, opts, args[0])
		},
	}
	opts.addFlags(command)
	command.Flags().BoolVar(&opts.query.Exact, "exact", false, "match the exact characters, also inside words")
	command.Flags().BoolVar(&opts.asJSON, "json", false, "print one line of JSON for each revision")
	return command
}

func runSearch(ctx context.Context, g *globalOptions, opts searchOptions, name string) error {
	var matches []history.SearchMatch
	err := opts.withLog(ctx, g, name, func(_ wiki.Page, repository *repo.Repo, log repo.Log) (err error) {
		matches, err = history.Search(ctx, repository, log, opts.query)
		return err
	})
	if err != nil {
		return err
	}
	switch {
	case opts.asJSON:
		g.console.PrintJSON(matches...)
	case len(matches) == 0 && opts.query.Exact:
		g.console.PrintNotice("No visible revision contains that text.")
	case len(matches) == 0:
		g.console.PrintNotice("No visible revision contains those words; --exact also matches inside words.")
	default:
		g.console.PrintTable(attributionHeader+"\tCHANGE\tSUMMARY", matches, func(match history.SearchMatch) []string {
			return append(formatAttributionCells(match.Attribution), string(match.Transition), match.Summary)
		})
	}
	return nil
}
