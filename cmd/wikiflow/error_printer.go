package main

import (
	"context"
	"sync/atomic"

	"github.com/wikiflow/wikiflow/internal/platform/console"
)

// errorPrinter prints the errors of a command that continues with its other arguments after one has failed.
// It is safe for concurrent use.
type errorPrinter struct {
	console   *console.Console
	hasErrors atomic.Bool
}

// printError prints err with the argument or title that it belongs to.
func (p *errorPrinter) printError(subject string, err error) {
	p.printMessage(subject + ": " + err.Error())
}

// printMessage prints an error message that already names its subject.
func (p *errorPrinter) printMessage(message string) {
	p.hasErrors.Store(true)
	p.console.PrintNotice("wikiflow: %s", message)
}

// getCommandError returns errReported if an error was printed or ctx has ended, and otherwise nil.
func (p *errorPrinter) getCommandError(ctx context.Context) error {
	if ctx.Err() != nil || p.hasErrors.Load() {
		return errReported
	}
	return nil
}
