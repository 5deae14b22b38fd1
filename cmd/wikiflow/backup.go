package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/platform/console"
)

func newBackupCommand(g *globalOptions) *cobra.Command {
	return &cobra.Command{
		Use:   "backup DIRECTORY",
		Short: "Copy the store and the repositories to a new directory, even while the service runs",
		Long: `Backup creates a copy of the data directory, and verifies the store and each
repository in it. The exit code is 1 if a repository is damaged or missing.
To restore a backup, replace the data directory with it, or pass it as --data.`,
		Example: `  wikiflow backup /backups/wikiflow-$(date +%F)
  wikiflow mirrors list --data /backups/wikiflow-2027-01-15`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return g.withExistingApp(command.Context(), func(ctx context.Context, c *commandContext) error {
				return runBackup(ctx, c, filepath.Clean(args[0]))
			})
		},
	}
}

func runBackup(ctx context.Context, c *commandContext, outputDirectory string) error {
	result, err := c.Backup(ctx, outputDirectory)
	if err != nil {
		return err
	}
	c.console.PrintResult("%s has the store and %s", outputDirectory, console.FormatCount(result.RepositoryCount, "mirror"))
	for _, err := range slices.Concat(result.DamageErrors, result.MissingErrors) {
		c.console.PrintNotice("wikiflow: %v", err)
	}
	const remedy = "keep the earlier backups until a backup succeeds"
	if count := len(result.DamageErrors); count > 0 {
		return fmt.Errorf("%s contains %s; %s", outputDirectory, console.FormatCount(count, "damaged mirror"), remedy)
	}
	if count := len(result.MissingErrors); count > 0 {
		missing := console.FormatCount(count, "listed mirror")
		if count == mirror.MaxMissingErrors {
			missing = "at least " + missing
		}
		return fmt.Errorf("%s lacks %s; %s", outputDirectory, missing, remedy)
	}
	return nil
}
