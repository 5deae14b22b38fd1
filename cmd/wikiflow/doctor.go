package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

const doctorTimeout = 10 * time.Second

func newDoctorCommand(g *globalOptions) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Test the connections to the Kafka brokers, the wiki's job endpoint and the caches",
		Long: `Doctor tests each service that jobs and purges depend on, and prints a remedy for
each failure. It runs no job. It sends each cache a purge request for a page that
does not exist, /wiki/Wikiflow_doctor.`,
		Example: `  wikiflow doctor --config conf/config.yml`,
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return g.withApp(command.Context(), runDoctor) },
	}
}

type checkResult struct {
	description string
	err         error
}

// runDoctor runs all checks concurrently, and prints their results in order.
func runDoctor(ctx context.Context, c *commandContext) error {
	pipeline, err := c.NewCommandPipeline()
	if err != nil {
		return err
	}
	if err := pipeline.CheckRunnable(); err != nil {
		return err
	}
	printConfigWarnings(c.console, c.Config)
	checks := pipeline.ListChecks()
	if len(checks) == 0 {
		c.console.PrintNotice("The configuration has no Kafka, intake, jobs or purges to check.")
	}

	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	results := make([]chan checkResult, len(checks))
	for i, check := range checks {
		results[i] = make(chan checkResult, 1)
		go func() {
			description, err := check.Run(ctx)
			results[i] <- checkResult{description, err}
		}()
	}
	var commandErr error
	for i, check := range checks {
		if result := <-results[i]; result.err != nil {
			c.console.PrintResult("FAIL  %s: %v", check.Name, result.err)
			commandErr = errReported
		} else {
			c.console.PrintResult("ok    %s: %s", check.Name, result.description)
		}
	}
	return commandErr
}
