package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/app"
)

func newMoveStoreCommand(g *globalOptions) *cobra.Command {
	return &cobra.Command{
		Use:   "move-store",
		Short: "Move the store from SQLite to the empty PostgreSQL database at store.url",
		Long: `Move-store moves the data directory's SQLite store to the empty PostgreSQL database
at store.url, so that several machines can share the work. Stop all processes
that use the data directory first.`,
		Example: `  wikiflow move-store --config wikiflow.yaml`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			settings, err := g.loadConfig()
			if err != nil {
				return err
			}
			if settings.Store.URL == "" {
				return errors.New("cannot move the store without a destination; set store.url in the configuration file")
			}
			if err := app.MoveStore(command.Context(), g.dataDirectory, string(settings.Store.URL)); err != nil {
				return err
			}
			g.console.PrintResult("The store is in PostgreSQL.")
			return nil
		},
	}
}
