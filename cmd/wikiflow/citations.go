package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	// maxWikitextBytes is far above MediaWiki's limit of 2 MiB for a page, because a file may contain many pages.
	maxWikitextBytes    = 256 << 20
	wikitextBufferBytes = 256 << 10
)

func newCitationsCommand(g *globalOptions) *cobra.Command {
	return newCommandGroup("citations", "List the identifiers (DOI, ISBN and others) that a page cites or has cited",
		newCitationsHistoryCommand(g), newCitationsScanCommand(g))
}

func newCitationsHistoryCommand(g *globalOptions) *cobra.Command {
	var opts historySourceOptions
	var asJSON, asCSV bool
	command := &cobra.Command{
		Use:   "history URL|TITLE|PATH",
		Short: "List every identifier that a revision of a page added or removed",
		Long: `History lists each DOI, PMID, PMC ID, arXiv ID, ISBN, bibcode and handle that an
edit added or removed.` + "\n\n" + historySourceHelp,
		Example: `  wikiflow citations history https://en.wikipedia.org/wiki/CRISPR --contact me@example.org
  wikiflow citations history ./crispr --csv > crispr.csv`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			var deltas []cite.Delta
			err := opts.withLog(command.Context(), g, args[0], func(page wiki.Page, repository *repo.Repo, log repo.Log) (err error) {
				deltas, err = history.ComputeCitationDeltas(command.Context(), page, repository, log)
				return err
			})
			if err != nil {
				return err
			}
			printDeltas(g.console, deltas, asJSON, asCSV)
			return nil
		},
	}
	opts.addFlags(command)
	command.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each addition or removal")
	command.Flags().BoolVar(&asCSV, "csv", false, "print CSV for a spreadsheet")
	command.MarkFlagsMutuallyExclusive("json", "csv")
	return command
}

func printDeltas(out *console.Console, deltas []cite.Delta, asJSON, asCSV bool) {
	switch {
	case asJSON:
		out.PrintJSON(deltas...)
	case asCSV:
		out.PrintCSV("time,revision,action,type,identifier,editor,title,url", deltas, formatDeltaCSVRow)
	case len(deltas) == 0:
		out.PrintNotice("No revision of the page cites an identifier.")
	default:
		out.PrintTable("DATE\tREVISION\tACTION\tTYPE\tID\tEDITOR", deltas, formatDeltaTableRow)
	}
}

func formatDeltaCSVRow(d cite.Delta) []string {
	return []string{
		d.Time.Format(time.RFC3339),
		strconv.FormatInt(d.Revision, 10),
		string(d.Action),
		string(d.Type),
		d.Identifier.String(), // The type prefix keeps a spreadsheet from converting an ISBN or an arXiv ID to a number.
		console.EscapeCSVCell(d.Editor),
		console.EscapeCSVCell(d.Title),
		d.Identifier.URL(),
	}
}

func formatDeltaTableRow(d cite.Delta) []string {
	revision := strconv.FormatInt(d.Revision, 10)
	return []string{d.Time.Format(time.DateOnly), revision, string(d.Action), string(d.Type), d.ID, formatEditor(d.Editor)}
}

func newCitationsScanCommand(g *globalOptions) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "scan FILE",
		Short: "List the identifiers in a wikitext file (- for standard input)",
		Example: `  wikiflow citations scan finch/page.wiki
  git -C finch show HEAD~9:page.wiki | wikiflow citations scan - --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return runCitationsScan(command.Context(), g.console, args[0], asJSON)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, `print one line of JSON for each identifier, with the fields "type" and "id"`)
	return command
}

func runCitationsScan(ctx context.Context, out *console.Console, path string, asJSON bool) error {
	wikitext, err := readInterruptibly(ctx, func() ([]byte, error) { return readWikitext(path) })
	if err != nil {
		return err
	}
	var identifiers []cite.Identifier
	for _, citation := range cite.Scan(wikitext) {
		identifiers = append(identifiers, citation.Identifier)
	}
	switch {
	case asJSON:
		out.PrintJSON(identifiers...)
	case len(identifiers) == 0:
		out.PrintNotice("The text cites no identifier.")
	default:
		out.PrintTable("TYPE\tID", identifiers, func(i cite.Identifier) []string { return []string{string(i.Type), i.ID} })
	}
	return nil
}

// readWikitext reads the file at path as UTF-8. It rejects binary files and XML exports.
func readWikitext(path string) ([]byte, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	errTooLarge := fmt.Errorf("%s exceeds the size limit of %d MiB for wikitext", path, maxWikitextBytes>>20)
	var text bytes.Buffer
	if info, err := file.Stat(); err == nil {
		if info.Size() > maxWikitextBytes {
			return nil, errTooLarge
		}
		text.Grow(int(info.Size()) + bytes.MinRead)
	}

	// Input without a byte order mark is passed through unvalidated, because the scanner accepts any bytes.
	decoded := transform.NewReader(bufio.NewReaderSize(file, wikitextBufferBytes), unicode.BOMOverride(transform.Nop))
	if _, err := text.ReadFrom(io.LimitReader(decoded, maxWikitextBytes+1)); err != nil {
		return nil, err
	}
	switch {
	case text.Len() > maxWikitextBytes:
		return nil, errTooLarge
	case bytes.IndexByte(text.Bytes(), 0) >= 0:
		return nil, fmt.Errorf("%s is not a text file; if it is compressed, decompress it first", path)
	case bytes.HasPrefix(text.Bytes(), []byte("<mediawiki ")):
		return nil, fmt.Errorf("%s is an XML export, not wikitext; use wikiflow import, and then wikiflow citations history", path)
	}
	return text.Bytes(), nil
}
