// Package workflows defines the Temporal workflows, which decide what runs next. Package activities does the work.
// Start with [Mirror], [Rule] and [RetryEvent].
//
// Temporal replays workflow code from its history, so this package must be deterministic and imports no network, SQL or
// git package. Page text never passes through a workflow.
//
// The names of workflow types, activity types, error types, signals, queries and updates, and the JSON names of all
// inputs and results, are stored in running workflows. They must not change, even where the Go identifier differs.
package workflows

// The workflow type names. Register, start and continue each workflow by this name, not by its function.
const (
	MirrorType       = "Mirror"
	ImportType       = "Import"
	IndexHistoryType = "Study"
	RuleType         = "Rule"
	RetryEventType   = "RetryEvent"
	MaintenanceType  = "Chore"
	RelayType        = "Relay"
)
