package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/console"
)

// maxSummaryAuthors is the number of authors that are listed after the text.
const maxSummaryAuthors = 10

type blameOptions struct {
	historySourceOptions
	revision    string
	asJSON      bool
	authorsOnly bool
}

// blameResult is the output of blame --json.
type blameResult struct {
	Of      history.Edit     `json:"of"`
	Authors []history.Author `json:"authors"`
	Words   []history.Word   `json:"words,omitzero"`
}

func newBlameCommand(g *globalOptions) *cobra.Command {
	var opts blameOptions
	command := &cobra.Command{
		Use:   "blame URL|TITLE|PATH",
		Short: "Show who wrote each word of a page",
		Long: `Blame shows the revision that first added each word, and each editor's share of
the words. A word keeps its author when it is moved, or removed and restored.
A ? marks a revision that follows a hidden one, which may have added the words.` + "\n\n" + historySourceHelp,
		Example: `  wikiflow blame https://en.wikipedia.org/wiki/Finch --contact me@example.org
  wikiflow blame Finch --authors
  wikiflow blame ./finch --rev 123456 --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return runBlame(command.Context(), g, opts, args[0])
		},
	}
	opts.addFlags(command)
	command.Flags().StringVar(&opts.revision, "rev", "", "blame this `revision` (a revision ID or commit hash) instead of the latest")
	command.Flags().BoolVar(&opts.asJSON, "json", false, `print one line of JSON, with the fields "of", "authors" and "words"`)
	command.Flags().BoolVar(&opts.authorsOnly, "authors", false, "print the shares of all editors, without the text")
	return command
}

func runBlame(ctx context.Context, g *globalOptions, opts blameOptions, name string) error {
	isPath, err := opts.withRepoAtPath(name, func(repository *repo.Repo) error {
		h, err := history.BuildInMemory(ctx, repository)
		if err != nil {
			return err
		}
		return printBlame(g.console, h, opts)
	})
	if isPath {
		return err
	}
	return g.withApp(ctx, func(ctx context.Context, c *commandContext) error {
		m, wasSynced, err := opts.findMirror(ctx, c, name)
		if err != nil {
			return err
		}
		h, err := openHistory(ctx, c, m)
		if err != nil {
			return err
		}
		defer h.Close()
		if !wasSynced {
			c.mirrors.NotifyIfPossiblyOutdated(m, getLastEdit(h).Time)
		}
		return printBlame(c.console, h, opts)
	})
}

// openHistory opens the history of m, and shows the progress of indexing. It connects to Temporal only if the index is outdated.
func openHistory(ctx context.Context, c *commandContext, m catalog.Mirror) (*history.History, error) {
	stopProgress := c.console.ShowProgress(ctx, m.Title, console.Revisions, func(context.Context) (console.Progress, error) {
		progress := c.Indexer.GetProgress(m.PageKey)
		return console.Progress{Done: int64(progress.Done), Total: int64(progress.Total), Detail: "indexing words"}, nil
	})
	defer stopProgress()
	return history.NewLoader(c.Indexer, c.runtime).Open(ctx, m)
}

func getLastEdit(h *history.History) history.Edit {
	edits, _ := h.ListEdits(history.Filter{}, 0, 1)
	return edits[0]
}

func printBlame(out *console.Console, h *history.History, opts blameOptions) error {
	blame, err := h.Blame(opts.revision)
	if err != nil {
		return err
	}
	if lastEdit := getLastEdit(h); opts.revision == "" && !lastEdit.HasText {
		out.PrintNotice("The text of revision %d is hidden or missing; this is revision %d.", lastEdit.Revision, blame.Edit.Revision)
	}
	authors := blame.ListAuthors()
	switch {
	case opts.asJSON && opts.authorsOnly:
		out.PrintJSON(blameResult{Of: blame.Edit, Authors: authors})
	case opts.asJSON:
		out.PrintJSON(blameResult{Of: blame.Edit, Authors: authors, Words: blame.ListWords()})
	case len(authors) == 0:
		out.PrintNotice("Revision %d has no words.", blame.Edit.Revision)
	case opts.authorsOnly:
		printAuthors(out, authors)
	default:
		printPassages(out, blame.ListPhrases())
		out.PrintResult("")
		printAuthors(out, authors[:min(len(authors), maxSummaryAuthors)])
		if len(authors) > maxSummaryAuthors {
			out.PrintNotice("--authors lists all %s.", console.FormatCount(len(authors), "editor"))
		}
	}
	return nil
}

// printPassages prints one row for each non-empty line of each passage.
func printPassages(out *console.Console, passages []history.Passage) {
	var rows [][]string
	lineNumber := 1
	for _, passage := range passages {
		for line := range strings.Lines(passage.Text) {
			if text := strings.TrimSpace(line); text != "" {
				rows = append(rows, append(formatAttributionCells(passage.Attribution), strconv.Itoa(lineNumber), text))
			}
			lineNumber += strings.Count(line, "\n")
		}
	}
	out.PrintTable(attributionHeader+"\tLINE\tTEXT", rows, func(row []string) []string { return row })
}

func printAuthors(out *console.Console, authors []history.Author) {
	out.PrintTable("SHARE\tWORDS\tEDITOR", authors, func(author history.Author) []string {
		return []string{fmt.Sprintf("%.1f%%", 100*author.Share), humanize.Comma(int64(author.Words)), formatEditor(author.Editor)}
	})
}
