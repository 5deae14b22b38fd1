package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

func newMirrorsCommand(g *globalOptions) *cobra.Command {
	return newCommandGroup("mirrors", "List, publish, cancel and remove mirrors",
		newMirrorsListCommand(g), newMirrorsCancelCommand(g), newMirrorsPublishCommand(g), newMirrorsRemoveCommand(g))
}

func newMirrorsCancelCommand(g *globalOptions) *cobra.Command {
	return newPerMirrorCommand(g, "cancel", "Cancel the sync of a mirror, and keep the commits that are stored", cancelMirror)
}

func newMirrorsPublishCommand(g *globalOptions) *cobra.Command {
	var undo bool
	command := newPerMirrorCommand(g, "publish", "Make a private or imported mirror public, in the service and on the forge",
		func(ctx context.Context, c *commandContext, name string) error {
			return publishMirror(ctx, c, name, !undo)
		})
	command.Flags().BoolVar(&undo, "undo", false, "make the mirror private again, unless its page is public on the wiki")
	return command
}

func newMirrorsRemoveCommand(g *globalOptions) *cobra.Command {
	var opts mirror.RemoveOptions
	command := newPerMirrorCommand(g, "remove", "Cancel the sync of a mirror and delete it from the data directory; clones are kept",
		func(ctx context.Context, c *commandContext, name string) error {
			return removeMirror(ctx, c, name, opts)
		})
	command.Flags().BoolVar(&opts.Forge, "forge", false, "also delete its repository on the forge")
	command.Flags().BoolVar(&opts.Block, "block", false,
		"reject the page in the web form and the API; to unblock it, remove it again without this flag")
	return command
}

// mirrorAction acts on the mirror that the argument name refers to.
type mirrorAction func(ctx context.Context, c *commandContext, name string) error

// newPerMirrorCommand returns a command that calls action for each argument, and continues after an error.
func newPerMirrorCommand(g *globalOptions, verb, summary string, action mirrorAction) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " MIRROR...",
		Short:   summary,
		Long:    summary + ".\n\nMIRROR is an ID from wikiflow mirrors list, a title, or the URL of a page.",
		Example: "  wikiflow mirrors " + verb + " Finch https://en.wikipedia.org/wiki/Dodo",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			return g.withApp(command.Context(), func(ctx context.Context, c *commandContext) error {
				return applyMirrorAction(ctx, c, names, action)
			})
		},
	}
}

func applyMirrorAction(ctx context.Context, c *commandContext, names []string, action mirrorAction) error {
	printer := errorPrinter{console: c.console}
	for _, name := range names {
		err := action(ctx, c, name)
		if err == nil || ctx.Err() != nil {
			continue
		}
		if service.IsNotFound(err) {
			printer.printMessage(err.Error())
		} else {
			printer.printError(name, err)
		}
	}
	return printer.getCommandError(ctx)
}

func cancelMirror(ctx context.Context, c *commandContext, name string) error {
	m, err := c.mirrors.FindMirror(ctx, name)
	if err != nil {
		return err
	}
	wasRunning, err := c.mirrors.Cancel(ctx, m)
	if err != nil {
		return err
	}
	if wasRunning {
		c.console.PrintResult("%s: cancelled", m.Title)
	} else {
		c.console.PrintResult("%s: no sync is running", m.Title)
	}
	return nil
}

func publishMirror(ctx context.Context, c *commandContext, name string, published bool) error {
	m, err := c.mirrors.FindMirror(ctx, name)
	if err != nil {
		return err
	}
	m, err = c.mirrors.PublishAndWait(ctx, m, published)
	if errors.Is(err, catalog.ErrBlocked) {
		return errors.New("the page is blocked; wikiflow mirrors remove unblocks it")
	}
	if err != nil {
		return err
	}
	switch {
	case m.IsPublic() && !published:
		return errors.New("the mirror stays public, because its page is public on the wiki; wikiflow mirrors remove --block removes it")
	case m.IsPublic() && m.Remote.Head != "":
		c.console.PrintResult("%s: public, at %s", m.Title, m.Remote.WebURL)
	case m.IsPublic():
		c.console.PrintResult("%s: public in the service; no forge is configured", m.Title)
	case m.Remote.Head != "" && c.Manager.GetForge() == nil:
		return fmt.Errorf("the mirror is private in the service, but %s is unchanged: %w", m.Remote.WebURL, mirror.ErrNoForge)
	case m.State == catalog.Withdrawn:
		c.console.PrintResult("%s: private while it is withdrawn, because %s", m.Title, m.Detail)
	case m.IsWithheld() && published:
		c.console.PrintResult("%s: private until a sync has erased the content that its wiki hides; wikiflow mirror %s runs one",
			m.Title, m.URL())
	default:
		c.console.PrintResult("%s: private", m.Title)
	}
	return nil
}

func removeMirror(ctx context.Context, c *commandContext, name string, opts mirror.RemoveOptions) error {
	findMirror := c.mirrors.FindMirror
	if opts.Block {
		findMirror = c.mirrors.FindOrAddMirror
	}
	m, err := findMirror(ctx, name)
	if err != nil {
		return err
	}
	if err := c.mirrors.Remove(ctx, m, opts); err != nil {
		return err
	}

	if opts.Block {
		c.console.PrintResult("%s: removed and blocked", m.Title)
	} else {
		c.console.PrintResult("%s: removed", m.Title)
	}
	isRemoteKept := m.Remote.Head != "" && !opts.Forge
	switch {
	case opts.Forge && m.Remote.Forge == "":
		c.console.PrintNotice("%s: no remote repository is recorded, so nothing was deleted on the forge", m.Title)
	case isRemoteKept && opts.Block:
		c.console.PrintNotice("%s: %s still exists on the forge; the same command with --forge deletes it", m.Title, m.Remote.WebURL)
	case isRemoteKept:
		c.console.PrintNotice("%s: %s still exists on the forge; delete it there if you no longer need it", m.Title, m.Remote.WebURL)
	}
	return nil
}
