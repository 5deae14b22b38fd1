package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/git/clone"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// outputOptions are the flags that the commands mirror and import share.
type outputOptions struct {
	outputDirectory string
	asJSON          bool
}

func (o *outputOptions) addFlags(command *cobra.Command) {
	command.Flags().StringVarP(&o.outputDirectory, "output", "o", "",
		"also create or update a working clone in this `directory`; several pages each get a subdirectory")
	command.Flags().BoolVar(&o.asJSON, "json", false, "print one line of JSON for each page")
}

// pageResult is one line of the --json output of mirror and import.
type pageResult struct {
	wiki.PageKey
	Title   string `json:"title"`
	Repo    string `json:"repo"`
	Head    string `json:"head"`
	Commits int    `json:"commits"`
	// RepoURL is set if the mirror is on a forge.
	RepoURL string `json:"repo_url,omitempty"`
}

// resultPrinter prints the result of each synced or imported page, and updates its working clone. It is safe for concurrent use.
type resultPrinter struct {
	errorPrinter
	outputOptions
	app *app.App

	subdirectoriesMu sync.Mutex
	// subdirectories is nil if the output directory is itself the clone.
	subdirectories *clone.Directories
}

func newResultPrinter(c *commandContext, opts outputOptions) *resultPrinter {
	return &resultPrinter{console: c.console, outputOptions: opts, app: c.App}
}

// prepareOutputDirectory decides whether the output directory is one clone or has a subdirectory for each page.
// If it returns an error, printPage creates no clones.
func (p *resultPrinter) prepareOutputDirectory(hasSeveralPages bool) error {
	if p.outputDirectory == "" {
		return nil
	}
	var err error
	if p.subdirectories, err = readSubdirectories(p.outputDirectory, hasSeveralPages); err != nil {
		p.outputDirectory = ""
	}
	return err
}

// readSubdirectories returns the clones inside outputDirectory, or nil if the directory is itself to be the clone.
func readSubdirectories(outputDirectory string, hasSeveralPages bool) (*clone.Directories, error) {
	subdirectories, err := clone.ReadDirectories(outputDirectory)
	if err != nil {
		return nil, err
	}
	isClone := clone.IsClone(outputDirectory)
	switch {
	case hasSeveralPages && isClone:
		return nil, fmt.Errorf("%s is a git repository, so it cannot contain the clones of several pages; choose another directory",
			outputDirectory)
	case hasSeveralPages || !isClone && !subdirectories.IsEmpty():
		return subdirectories, nil
	default:
		return nil, clone.Check(outputDirectory)
	}
}

// printPage updates the working clone of the mirror key, and prints the result of its sync or import.
func (p *resultPrinter) printPage(ctx context.Context, key wiki.PageKey, page payload.Progress) {
	for _, rewrite := range page.Rewrites {
		p.console.PrintNotice("%s: history rewritten (%s); the head was %s and is now %s",
			page.Title, rewrite.Reason, rewrite.OldHead, rewrite.NewHead)
	}
	if page.Missing > 0 {
		p.console.PrintNotice("%s: the text of %s is missing; each sync requests it again",
			page.Title, console.FormatCount(page.Missing, "revision"))
	}

	m, storeErr := p.app.Store.Mirrors.GetMirror(ctx, key)
	repoPath := p.app.Dir.GetRepoPath(key)
	location := repoPath
	var cloneErr error
	if p.outputDirectory != "" && ctx.Err() == nil {
		// The store's title is preferred, because an export may predate a move of the page.
		var cloneDirectory string
		if cloneDirectory, cloneErr = p.updateClone(ctx, key, cmp.Or(m.Title, page.Title)); cloneErr == nil {
			location = cloneDirectory
		}
	}
	var remoteURL string
	if storeErr == nil && p.checkRemote(m.Remote, page) {
		remoteURL = m.Remote.WebURL
		location += " and at " + remoteURL
	}

	if p.asJSON {
		p.console.PrintJSON(pageResult{
			PageKey: key, Title: page.Title, Repo: repoPath, Head: page.Head, Commits: page.Commits, RepoURL: remoteURL,
		})
	} else {
		p.console.PrintResult("%s: %s (%s new) in %s",
			page.Title, console.FormatCount(page.Commits, "commit"), humanize.Comma(int64(page.Added)), location)
	}
	if cloneErr != nil {
		p.printError(page.Title, cloneErr)
	}
}

// checkRemote reports whether remote is up to date with page. It prints a notice if remote exists and is not.
func (p *resultPrinter) checkRemote(remote catalog.Remote, page payload.Progress) (isCurrent bool) {
	switch {
	case remote.IsExposed():
		p.console.PrintNotice("%s: %s may still have hidden content; run wikiflow mirror --push with that forge in the configuration",
			page.Title, remote.WebURL)
	case remote.Head == page.Head:
		return true
	case remote.Head != "":
		p.console.PrintNotice("%s: %s is behind; wikiflow mirror --push updates it", page.Title, remote.WebURL)
	}
	return false
}

// updateClone creates or updates the working clone of the mirror key, and returns its directory.
func (p *resultPrinter) updateClone(ctx context.Context, key wiki.PageKey, title string) (directory string, err error) {
	directory = p.outputDirectory
	if p.subdirectories != nil {
		if directory, err = p.assignSubdirectory(wiki.Page{PageKey: key, Title: title}); err != nil {
			return "", err
		}
	}
	// An interrupt must not leave the working tree partly updated.
	outcome, err := p.app.Manager.Checkout(context.WithoutCancel(ctx), key, directory)
	switch outcome {
	case clone.Replaced:
		p.console.PrintNotice("%s: %s now has the rewritten history", title, directory)
	case clone.ReplacedWithOldHistory:
		p.console.PrintNotice("%s: main in %s now has the rewritten history, "+
			"but your other branches, tags or stashes there keep the old one",
			title, directory)
	}
	if p.subdirectories != nil {
		titleErr := clone.RecordTitle(directory, title)
		err = cmp.Or(err, titleErr)
	}
	return directory, err
}

func (p *resultPrinter) assignSubdirectory(page wiki.Page) (string, error) {
	p.subdirectoriesMu.Lock()
	defer p.subdirectoriesMu.Unlock()
	directory, renames, err := p.subdirectories.Assign(p.app.Dir.GetRepoPath(page.PageKey), page)
	for _, rename := range renames {
		p.console.PrintNotice("%s: renamed %s to %s, since the page in it no longer has that title", page.Title, rename.From, rename.To)
	}
	return directory, err
}
