package main

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
)

// jsonLineBatchSize is the number of lines that are buffered for one write.
const jsonLineBatchSize = 1000

// mirrorListEntry is one line of the output of mirrors list --json.
type mirrorListEntry struct {
	ID string `json:"id"`
	pageResult
	State     catalog.State     `json:"state"`
	Detail    string            `json:"detail,omitempty"`
	Public    bool              `json:"public"`
	UpdatedAt time.Time         `json:"updated_at"`
	Rewrites  []catalog.Rewrite `json:"rewrites,omitempty"`
}

func newMirrorsListCommand(g *globalOptions) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the mirrors",
		Example: `  wikiflow mirrors list --json | jq -r .repo`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return g.withApp(command.Context(), func(ctx context.Context, c *commandContext) error { return listMirrors(ctx, c, asJSON) })
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON for each mirror, including its history rewrites")
	return command
}

func listMirrors(ctx context.Context, c *commandContext, asJSON bool) error {
	mirrors, err := c.mirrors.ListMirrors(ctx)
	if err != nil {
		return err
	}
	switch {
	case asJSON:
		return printMirrorsAsJSON(ctx, c, mirrors)
	case len(mirrors) == 0:
		c.console.PrintNotice("There are no mirrors in %s.", c.Dir.Path)
	default:
		c.console.PrintTable("ID\tCOMMITS\tUPDATED\tACCESS\tSTATE\tTITLE", mirrors, formatMirrorRow)
	}
	return nil
}

func printMirrorsAsJSON(ctx context.Context, c *commandContext, mirrors []catalog.Mirror) error {
	rewrites, err := c.Store.Mirrors.ListAllRewrites(ctx)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(mirrors, jsonLineBatchSize) {
		entries := make([]mirrorListEntry, len(batch))
		for i, m := range batch {
			entries[i] = mirrorListEntry{
				ID:        m.Name,
				PageKey:   m.PageKey,
				Title:     m.Title,
				Repo:      c.Dir.GetRepoPath(m.PageKey),
				Head:      m.Head,
				Commits:   m.Commits,
				RepoURL:   m.Remote.WebURL,
				State:     m.State,
				Detail:    m.Detail,
				Public:    m.IsPublic(),
				UpdatedAt: m.UpdatedAt,
				Rewrites:  rewrites[m.PageKey],
			}
		}
		c.console.PrintJSON(entries...)
	}
	return nil
}

func formatMirrorRow(m catalog.Mirror) []string {
	access := "private"
	if m.IsPublic() || m.IsDiscoverable() && m.Commits == 0 {
		access = "public"
	}
	return []string{m.Name, strconv.Itoa(m.Commits), formatLocalTime(m.UpdatedAt), access, string(m.State), appendDetail(m.Title, m.Detail)}
}
