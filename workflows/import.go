package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"
)

// ImportFile is the activity of an Import workflow.
const ImportFile Activity[ExportFile, ImportProgress] = "ImportFile"

// ImportInput is the input of an Import workflow, and its state across continue-as-new.
type ImportInput struct {
	Files    []string       `json:"files"`
	Progress ImportProgress `json:"progress,omitzero"`
}

// ExportFile identifies a file by its index in ImportInput.Files.
type ExportFile struct {
	Index int    `json:"index"`
	Name  string `json:"name"`
}

// ImportProgress counts the files and pages that an import has processed.
type ImportProgress struct {
	Files       int `json:"files"`
	Pages       int `json:"pages"`
	FailedPages int `json:"failed_pages,omitzero"`
	// Errors contains one message for each file that could not be read completely.
	Errors []string `json:"errors,omitempty"`
}

// Import merges export files into the mirrors sequentially. A file that fails does not stop the remaining files. The
// workflow runs on the task queue of the process that can read the files.
func Import(ctx workflow.Context, input ImportInput) (ImportProgress, error) {
	progress := &input.Progress
	if err := workflow.SetQueryHandler(ctx, ProgressQuery, func() (ImportProgress, error) { return *progress, nil }); err != nil {
		return *progress, err
	}
	options := newLongActivityOptions()
	options.HeartbeatTimeout = time.Minute // The timeout is long because no other worker can take over.
	ctx = workflow.WithActivityOptions(ctx, options)
	for ; progress.Files < len(input.Files); progress.Files++ {
		if workflow.GetInfo(ctx).GetContinueAsNewSuggested() {
			return *progress, workflow.NewContinueAsNewError(ctx, ImportType, input)
		}
		file := ExportFile{Index: progress.Files, Name: input.Files[progress.Files]}
		fileResult, err := ImportFile.execute(ctx, file)
		if ctx.Err() != nil {
			return *progress, ctx.Err()
		}
		if err != nil {
			fileResult.Errors = []string{file.Name + ": " + GetErrorMessage(err)}
		}
		progress.Pages += fileResult.Pages
		progress.FailedPages += fileResult.FailedPages
		progress.Errors = append(progress.Errors, fileResult.Errors...)
	}
	return *progress, nil
}
