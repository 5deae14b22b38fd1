package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

// maxConcurrentPages exceeds a wiki's request concurrency, so that the wiki's slots stay in use while some pages are between activities.
const maxConcurrentPages = 6

type mirrorOptions struct {
	outputOptions
	service.SyncOptions
	urlListFile string
}

func newMirrorCommand(g *globalOptions) *cobra.Command {
	var opts mirrorOptions
	command := &cobra.Command{
		Use:   "mirror URL...",
		Short: "Create or update the git repositories of wiki pages",
		Long: `Mirror fetches the history of each page from its wiki's API, and stores it as a
git repository in the data directory. A later run adds the new revisions, and
rewrites the history if the wiki has hidden, deleted or imported revisions.`,
		Example: `  wikiflow mirror https://en.wikipedia.org/wiki/Finch --contact me@example.org -o finch
  wikiflow mirror --from pages.txt -o pages`,
		RunE: func(command *cobra.Command, args []string) error {
			urls, err := opts.collectURLs(command.Context(), args)
			if err != nil {
				return err
			}
			return g.withApp(command.Context(), func(ctx context.Context, c *commandContext) error { return runMirror(ctx, c, opts, urls) })
		},
	}
	opts.addFlags(command)
	addContactFlag(command, &opts.Contact)
	command.Flags().StringVar(&opts.urlListFile, "from", "", "read page URLs from this `file`, one per line (- for standard input)")
	command.Flags().BoolVar(&opts.KeepRedirects, "no-follow", false, "mirror a redirect page itself instead of its target")
	command.Flags().BoolVar(&opts.Push, "push", false, "also push to the configured forge (git host); later runs push automatically")
	return command
}

func addContactFlag(command *cobra.Command, contact *string) {
	const usage = "your e-mail `address` or URL, which is sent to the wiki in the User-Agent header"
	command.Flags().Func("contact", usage, func(value string) error {
		*contact = value
		return config.CheckContact(value)
	})
}

// collectURLs returns args followed by the URLs in the file of --from.
func (o mirrorOptions) collectURLs(ctx context.Context, args []string) ([]string, error) {
	if o.urlListFile == "" {
		if len(args) == 0 {
			return nil, newUsageError("give the URL of a page, or a list of URLs with --from")
		}
		return args, nil
	}
	if exportFileNamePattern.MatchString(o.urlListFile) {
		return nil, fmt.Errorf("--from takes a text file with one URL per line; if %s is an export, use wikiflow import", o.urlListFile)
	}
	listedURLs, err := readInterruptibly(ctx, func() ([]string, error) { return readURLList(o.urlListFile) })
	return append(args, listedURLs...), err
}

func runMirror(ctx context.Context, c *commandContext, opts mirrorOptions, urls []string) error {
	batch, err := c.mirrors.NewSyncBatch(opts.SyncOptions)
	if err != nil {
		return err
	}
	printer := newResultPrinter(c, opts.outputOptions)
	if err := printer.prepareOutputDirectory(len(urls) > 1 || opts.urlListFile != ""); err != nil {
		return err
	}

	var group errgroup.Group
	group.SetLimit(maxConcurrentPages)
	// Temporal starts concurrently with the lookup of the first page.
	group.Go(func() error {
		_, err := c.runtime.connect()
		return err
	})
	for _, rawURL := range urls {
		group.Go(func() error {
			if err := mirrorURL(ctx, batch, printer, rawURL); err != nil && ctx.Err() == nil {
				printer.printError(formatURLArgument(rawURL), err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return printer.getCommandError(ctx)
}

func mirrorURL(ctx context.Context, batch *service.SyncBatch, printer *resultPrinter, rawURL string) error {
	if err := checkNotPath(rawURL); err != nil {
		return err
	}
	key, progress, err := batch.SyncURL(ctx, rawURL)
	if errors.Is(err, service.ErrDuplicatePage) {
		return nil
	}
	if err != nil {
		return err
	}
	printer.printPage(ctx, key, progress)
	return nil
}

// userInfoPattern matches the start of a URL up to the end of its user name and password. The URL need not be valid.
var userInfoPattern = regexp.MustCompile(`^(?:\w+:)?(?://)?[^/]*@`)

// formatURLArgument returns rawURL for an error message: truncated, and without credentials.
func formatURLArgument(rawURL string) string {
	return fmt.Sprintf("%.200s", userInfoPattern.ReplaceAllString(rawURL, ""))
}
