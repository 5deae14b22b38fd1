package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// historySourceHelp describes the argument URL|TITLE|PATH.
const historySourceHelp = `The page is given by its URL, by the title or ID of its mirror, or by the path of
a repository or complete clone, whose branch main is read. An existing mirror is
read without network access, unless --sync is given or its last sync failed. For a
URL that has no mirror, the mirror is created first.`

// historySourceOptions are the flags of the commands that read a page's history: blame, search and citations history.
type historySourceOptions struct {
	contact   string
	forceSync bool
}

func (o *historySourceOptions) addFlags(command *cobra.Command) {
	command.Flags().BoolVar(&o.forceSync, "sync", false, "update the mirror from its wiki first")
	addContactFlag(command, &o.contact)
}

// findMirror returns the mirror that name refers to, and whether it has just been synced.
func (o *historySourceOptions) findMirror(ctx context.Context, c *commandContext, name string) (_ catalog.Mirror, wasSynced bool, _ error) {
	return c.mirrors.FindReadableMirror(ctx, name, service.ReadOptions{Contact: o.contact, ForceSync: o.forceSync, CheckURL: checkNotPath})
}

// logFunc receives a page, its repository and its commits. The repository is valid only during the call.
type logFunc func(wiki.Page, *repo.Repo, repo.Log) error

// withLog calls read for the repository that name refers to: by a path, or by a mirror's URL, ID or title.
func (o *historySourceOptions) withLog(ctx context.Context, g *globalOptions, name string, read logFunc) error {
	isPath, err := o.withRepoAtPath(name, func(repository *repo.Repo) error {
		log, err := repository.ReadHistory()
		if err != nil {
			return err
		}
		page, err := repository.ReadPage()
		if err != nil {
			return err
		}
		return read(page, repository, log)
	})
	if isPath {
		return err
	}
	return g.withApp(ctx, func(ctx context.Context, c *commandContext) error { return o.withMirrorLog(ctx, c, name, read) })
}

func (o *historySourceOptions) withMirrorLog(ctx context.Context, c *commandContext, name string, read logFunc) error {
	m, wasSynced, err := o.findMirror(ctx, c, name)
	if err != nil {
		return err
	}
	return c.Manager.WithRepository(ctx, m.PageKey, func(repository *repo.Repo) error {
		log, err := repository.ReadHistory()
		if err != nil {
			return err
		}
		if !wasSynced {
			c.mirrors.NotifyIfPossiblyOutdated(m, time.Unix(log[len(log)-1].Time, 0))
		}
		return read(m.Page, repository, log)
	})
}

// withRepoAtPath calls read for the repository that contains the path name. If name is not a path, it does nothing and returns false.
func (o *historySourceOptions) withRepoAtPath(name string, read func(*repo.Repo) error) (isPath bool, _ error) {
	repository, isPath, err := openRepoAtPath(name)
	if !isPath || err != nil {
		return isPath, err
	}
	defer repository.Close()
	if o.forceSync {
		return true, newUsageError("--sync needs the page's URL or title, not a path")
	}
	err = read(repository)
	switch {
	case errors.Is(err, plumbing.ErrObjectNotFound):
		return true, fmt.Errorf("%s lacks part of its history, as a shallow, partial or shared clone does; "+
			"make a full clone, or give the mirror's title", name)
	case errors.Is(err, repo.ErrForeignCommit):
		return true, fmt.Errorf("%w; main must contain only the page's revisions, "+
			"so keep your own commits on another branch, or give the mirror's title", err)
	default:
		return true, err
	}
}

// openRepoAtPath opens the repository that contains the path name. A name that could
// also be a title counts as a path only if it is itself a repository.
func openRepoAtPath(name string) (_ *repo.Repo, isPath bool, _ error) {
	if repository, found := repo.Find(name); found {
		return repository, true, nil
	}
	_, statErr := os.Stat(name)
	isExistingPath := statErr == nil && strings.ContainsAny(name, `./\`)
	if !hasPathPrefix(name) && !isExistingPath {
		return nil, false, nil
	}
	if statErr != nil {
		return nil, true, statErr
	}
	repository, found := repo.FindEnclosing(name)
	if !found {
		return nil, true, fmt.Errorf("%s is not in a git repository; if it is an export, wikiflow import creates one", name)
	}
	return repository, true, nil
}
