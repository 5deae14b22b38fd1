package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

// maxSuggestionEditDistance is the distance that cobra uses for the root command's suggestions.
const maxSuggestionEditDistance = 2

// usageError is an error in the command line. It results in the exit code exitUsage.
type usageError struct{ error }

func newUsageError(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// formatUsageError returns the message of err on one line. For an unknown command, cobra appends its suggestions as a list of lines.
func formatUsageError(err error) string {
	message, suggestions, _ := strings.Cut(err.Error(), "\n\nDid you mean this?\n")
	return appendSuggestions(message, strings.Fields(suggestions))
}

// rejectUnknownSubcommand is cobra.NoArgs with suggestions, which cobra itself gives only for the root command.
func rejectUnknownSubcommand(command *cobra.Command, args []string) error {
	if err := cobra.NoArgs(command, args); err != nil {
		return newUsageError("%s", appendSuggestions(err.Error(), command.SuggestionsFor(args[0])))
	}
	return nil
}

func appendSuggestions(message string, suggestions []string) string {
	if len(suggestions) == 0 {
		return message
	}
	quoted := make([]string, len(suggestions))
	for i, suggestion := range suggestions {
		quoted[i] = strconv.Quote(suggestion)
	}
	return fmt.Sprintf("%s (did you mean %s?)", message, strings.Join(quoted, " or "))
}
