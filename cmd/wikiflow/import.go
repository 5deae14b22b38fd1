package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/activities"
	"github.com/wikiflow/wikiflow/internal/git/clone"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

type importOptions struct {
	outputOptions
	mirror.ImportOptions
}

func newImportCommand(g *globalOptions) *cobra.Command {
	var opts importOptions
	command := &cobra.Command{
		Use:   "import FILE...",
		Short: "Create or update git repositories from XML exports and dumps",
		Long: `Import reads MediaWiki XML exports and dumps, uncompressed or compressed with
gzip, bzip2, xz, lzma, 7z or zstd. The FILE - is standard input. Each page gets
the same repository as from wikiflow mirror, so a later wikiflow mirror fetches
only the revisions that the files lacked. An imported mirror is private until it
is synced or published.

An import adds revisions and missing text, and erases what the export hides. It
never removes a revision or restores hidden content. An invalid page is reported
with its position and skipped, and the other pages are imported.`,
		Example: `  wikiflow import Wikipedia-export.xml -o finch
  wikiflow import enwiki-history-*.7z --page Anarchism -o anarchism`,
		RunE: func(command *cobra.Command, files []string) error {
			if err := opts.validate(files); err != nil {
				return usageError{err}
			}
			return g.withApp(command.Context(), func(ctx context.Context, c *commandContext) error {
				return runImport(ctx, c, opts, files)
			})
		},
	}
	opts.addFlags(command)
	command.Flags().StringArrayVar(&opts.Titles, "page", nil, "import only the page with this `title`; may be repeated")
	command.Flags().StringVar(&opts.License, "license", "", "the `URL` of the wiki's content license, for new repositories")
	command.Flags().StringVar(&opts.MainPageURL, "wiki", "", "the `URL` of the wiki's main page, if the export lacks it or the wiki has moved")
	return command
}

func (o importOptions) validate(files []string) error {
	if len(files) == 0 {
		return errors.New("give an export file, or - for standard input")
	}
	if o.MainPageURL != "" {
		base, err := wiki.ParseURL(o.MainPageURL)
		if err != nil {
			return fmt.Errorf("--wiki: %w", err)
		}
		// The path distinguishes the wikis on one host. Without it, a later sync would create a second repository.
		if strings.Trim(base.Path, "/") == "" {
			return errors.New("--wiki takes the URL of a page, such as https://wiki.example.org/wiki/Main_Page")
		}
	}
	if o.License != "" && !strings.Contains(o.License, "//") {
		return errors.New("--license takes a URL, such as https://creativecommons.org/licenses/by-sa/4.0/")
	}
	return nil
}

func runImport(ctx context.Context, c *commandContext, opts importOptions, files []string) error {
	// The number of pages is known only after the import, but a clone with local changes is an error for any number.
	if clone.IsClone(opts.outputDirectory) {
		if err := clone.Check(opts.outputDirectory); err != nil {
			return err
		}
	}
	runtime, err := c.runtime.connect()
	if err != nil {
		return err
	}
	printer := newResultPrinter(c, opts.outputOptions)
	summary := service.NewImportSummary(opts.Titles)
	imports := &activities.Imports{Manager: c.Manager, TempDir: c.Dir.TempDir, Files: files, Options: opts.ImportOptions}
	imports.Options.OnPageSkipped = summary.RecordExcludedTitle
	imports.Report = func(result mirror.ImportResult) {
		summary.RecordResult(result)
		if result.Err != nil && result.Title != "" {
			printer.printError(result.Title, result.Err)
		} else if result.Err != nil {
			printer.printMessage(result.Err.Error())
		}
	}

	displayNames := getDisplayNames(files)
	label := filepath.Base(displayNames[0])
	if len(files) > 1 {
		label = console.FormatCount(len(files), "file")
	}
	stopProgress := c.console.ShowProgress(ctx, label, console.Bytes, newImportProgressFunc(imports, summary))
	progress, importErr := runtime.Import(ctx, imports, displayNames)
	stopProgress()

	// The complete pages are stored even if the import has failed, so they are printed first.
	pages := summary.ListPages()
	// A file that was not read to its end may contain further pages.
	mayHaveMorePages := len(progress.Errors) > 0 && len(opts.Titles) == 0 && !clone.IsClone(opts.outputDirectory)
	outputErr := printer.prepareOutputDirectory(len(pages) > 1 || len(opts.Titles) > 1 || mayHaveMorePages)
	for _, page := range pages {
		finishImportedPage(ctx, c, printer, page)
	}
	if importErr != nil {
		return importErr
	}
	printImportErrors(printer, summary, progress.Errors)
	if len(pages) == 0 && !printer.hasErrors.Load() {
		return errors.New("the export has no pages; a wiki returns such a file for a title that does not exist")
	}
	if len(pages) > 0 && outputErr != nil {
		return outputErr
	}
	return printer.getCommandError(ctx)
}

// getDisplayNames returns the names under which files appear in messages.
func getDisplayNames(files []string) []string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file
		if file == activities.StdinPath {
			names[i] = "standard input"
		}
	}
	return names
}

// finishImportedPage updates the remote repository and the working clone of page, and prints its result.
func finishImportedPage(ctx context.Context, c *commandContext, printer *resultPrinter, page mirror.ImportResult) {
	if page.PossiblyHiddenCount > 0 {
		c.console.PrintNotice("%s: the wiki may have hidden the text of %s, which an export omits. "+
			"The text is kept, and the mirror is private until wikiflow mirror compares it with the wiki, "+
			"or wikiflow mirrors publish makes it public",
			page.Title, console.FormatCount(page.PossiblyHiddenCount, "revision"))
	}
	if err := c.mirrors.UpdateRemoteAfterImport(ctx, &page); err != nil {
		printer.printError(page.Title, err)
	}
	printer.printPage(ctx, page.PageKey, page.Progress)
}

// printImportErrors prints fileErrors, the number of skipped parts, and the titles of --page that were not found.
func printImportErrors(printer *resultPrinter, summary *service.ImportSummary, fileErrors []string) {
	for _, message := range fileErrors {
		if pageCount := summary.CountPages(); pageCount > 0 {
			message += fmt.Sprintf("; %s kept", console.FormatCount(pageCount, "complete page"))
		}
		printer.printMessage(message)
	}
	if count := summary.CountInvalidParts(); count > 0 {
		printer.console.PrintNotice("skipped %s of the input; "+
			"correct the XML and import it again, or fetch those pages with wikiflow mirror",
			console.FormatCount(count, "invalid part"))
	}
	for _, missing := range summary.ListMissingTitles() {
		switch {
		case missing.Suggestion != "":
			printer.printMessage(fmt.Sprintf("the input has no page titled %q; did you mean %q?", missing.Title, missing.Suggestion))
		case len(fileErrors) > 0:
			printer.printMessage(fmt.Sprintf("the readable part of the input has no complete page titled %q", missing.Title))
		default:
			printer.printMessage(fmt.Sprintf("the input has no page titled %q; give the title with its namespace, as the export spells it",
				missing.Title))
		}
	}
}

// newImportProgressFunc returns a function that reports how many bytes of the files have been read, before decompression.
// The total is unknown if one of the files is a pipe.
func newImportProgressFunc(imports *activities.Imports, summary *service.ImportSummary) console.ProgressFunc {
	// offsets[i] is the total size of the files before file i.
	offsets := make([]int64, len(imports.Files)+1)
	isTotalKnown := true
	for i, file := range imports.Files {
		offsets[i+1] = offsets[i]
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			offsets[i+1] += info.Size()
		} else {
			isTotalKnown = false
		}
	}
	return func(context.Context) (console.Progress, error) {
		fileIndex, bytesRead := imports.GetPosition()
		progress := console.Progress{Done: offsets[fileIndex] + bytesRead}
		progress.Detail = console.FormatCount(summary.CountPages(), "page") + " done"
		if isTotalKnown {
			progress.Total = offsets[len(imports.Files)]
			progress.Done = min(progress.Done, progress.Total)
		}
		return progress, nil
	}
}
