package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/console"
	"github.com/wikiflow/wikiflow/internal/purge"
)

func newPurgeCommand(g *globalOptions) *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use:     "purge URL...",
		Short:   "Purge URLs from the configured caches immediately",
		Example: `  wikiflow purge --dry-run https://wiki.example.org/wiki/Finch`,
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(command *cobra.Command, urls []string) error { return runPurge(command.Context(), g, urls, dryRun) },
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "print the requests instead of sending them")
	return command
}

func runPurge(ctx context.Context, g *globalOptions, urls []string, dryRun bool) error {
	settings, err := g.loadConfig()
	if err != nil {
		return err
	}
	if err := settings.CheckPurgeCredentials(); err != nil && !dryRun {
		return err
	}
	printer := errorPrinter{console: g.console}
	for _, rawURL := range urls {
		if err := purgeURL(ctx, g.console, settings.Purge, rawURL, dryRun); err != nil {
			printer.printError(rawURL, err)
		}
	}
	return printer.getCommandError(ctx)
}

func purgeURL(ctx context.Context, out *console.Console, settings config.Purge, rawURL string, dryRun bool) error {
	requests, err := purge.NewPlanner(settings.Entries).Plan(rawURL, time.Now().UTC())
	if err != nil {
		return err
	}
	if len(requests) == 0 {
		return errors.New("no entry of purge.entries matches this URL; " +
			"host must equal the text after https://, and pathMatch must match the path")
	}
	if dryRun {
		for _, request := range requests {
			out.PrintResult("%s%s", formatRequestLine(request), formatRequestDetails(request))
		}
		return nil
	}
	return app.SendPurges(ctx, settings, requests, func(request purge.Request, outcome purge.Outcome, err error) {
		if err != nil {
			out.PrintResult("%s: %v", formatRequestLine(request), err)
		} else {
			out.PrintResult("%s: %s", formatRequestLine(request), formatOutcome(string(outcome)))
		}
	})
}

// formatRequestLine returns the method and URL of request, with any password redacted.
func formatRequestLine(request purge.Request) string {
	if parsed, err := url.Parse(request.URL); err == nil && parsed.User != nil {
		return request.Method + " " + parsed.Redacted()
	}
	return request.Method + " " + request.URL
}

// formatRequestDetails returns the headers and the layer of request, with the header values that may be secrets redacted.
func formatRequestDetails(request purge.Request) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		value := request.Header.Get(name)
		if mayBeSecretHeader(request, name) {
			value = config.Secret(value).String()
		}
		fmt.Fprintf(&text, "  %s: %s", name, value)
	}
	if request.Layer != 0 {
		fmt.Fprintf(&text, "  (layer %d)", request.Layer)
	}
	return text.String()
}

// mayBeSecretHeader reports whether the header name may contain an API key. Only Host
// and the headers that are configured as a single placeholder are known not to.
func mayBeSecretHeader(request purge.Request, name string) bool {
	for configuredName, template := range request.Headers {
		if strings.EqualFold(configuredName, name) && (template == "#url#" || template == "#date#") {
			return false
		}
	}
	return name != "Host"
}
